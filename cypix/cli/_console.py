"""What a command shows: its report, its progress bar, and the files that failed."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

import click

from cypix.models.evaluation import printable


class Console:
    """The state of one run of a command.

    Attributes:
        failures: How many files were left out. If any were, the command fails at its end.
        stopped: Whether a signal has asked the command to stop.
    """

    def __init__(self) -> None:
        self.failures = 0
        self.stopped = False

    @contextmanager
    def progress(self, title: str) -> Iterator[Callable[[float], None]]:
        """A callback for the share done. It draws a bar if a person is watching."""
        with ExitStack() as stack:
            draw = stack.enter_context(_bar(title)) if _is_terminal() else None

            def advance(done: float) -> None:
                if self.stopped:
                    raise KeyboardInterrupt
                if draw:
                    draw(done)

            yield advance

    @contextmanager
    def batch(self, title: str) -> Iterator[dict[str, Any]]:
        """`progress=` and `on_error=` for a job that goes on after a bad file."""
        with self.progress(title) as progress:
            yield {"progress": progress, "on_error": self.leave_out}

    def leave_out(self, error: ValueError) -> None:
        """Say why a file is left out."""
        self.failures += 1
        complain(str(error))


def complain(message: str) -> None:
    """Print one line on the error stream."""
    line = printable("cypix: " + " ".join(message.splitlines()))
    print(_encodable(line, sys.stderr), file=sys.stderr)


def say(*lines: str) -> None:
    """Print lines of the command's report. Control characters in names are shown as escapes."""
    for line in lines:
        click.echo(_encodable(printable(line), sys.stdout))


def say_written(*paths: object) -> None:
    """Name those of a command's optional outputs that were asked for."""
    say(*(f"Wrote {path}." for path in paths if path))


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _is_terminal() -> bool:
    return sys.stderr.isatty() or os.environ.get("TTY_COMPATIBLE") == "1"


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float], None]]:
    import rich.console  # here, since a script that runs many commands never needs it
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(console=console, transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done: bar.update(task, completed=done, total=1)
