"""One run of a command: its threads, its progress bar, and the files that failed."""

import math
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

import click
import rich.console
import rich.progress

from cypix._core.threads import check_workers, run
from cypix.io._errors import FileError, blaming

Result = TypeVar("Result")


class Share(NamedTuple):
    """What one file of a batch may use: `workers=` and `progress=` for the library."""

    workers: int
    progress: Callable[[float], None]


class Job:
    """What the steps of a command share."""

    def __init__(self) -> None:
        self.workers = -1
        self.failures = 0
        self.stopped = False

    @contextmanager
    def bar(self, title: str) -> Iterator[Callable[[float], None]]:
        """A callback for the share done. It draws a bar if a person is watching."""
        console = rich.console.Console(stderr=True)
        with rich.progress.Progress(
            console=console, transient=True, disable=not console.is_terminal
        ) as bar:
            task = bar.add_task(title, total=None)

            def progress(done: float) -> None:
                if self.stopped:
                    raise KeyboardInterrupt
                bar.update(task, completed=done, total=1)

            yield progress

    def each(
        self, title: str, paths: Sequence[Path], work: Callable[[Path, Share], Result]
    ) -> dict[Path, Result]:
        """The result of `work` for each file. One that fails is reported, and left out."""
        cpus = check_workers(self.workers)
        threads = min(cpus, len(paths))
        shares, total, lock = dict.fromkeys(paths, 0.0), 0.0, threading.Lock()

        def advance(path: Path, done: float) -> None:
            nonlocal total
            with lock:
                total += done - shares[path]
                shares[path] = done
                progress(total / len(paths))

        def attempt(path: Path) -> Result | FileError:
            share = Share(math.ceil(cpus / threads), lambda done: advance(path, done))
            try:
                with blaming(path):
                    return work(path, share)
            except FileError as error:
                return FileError(*error.args)  # without the traceback, which holds the image
            finally:
                advance(path, 1)

        results = {}
        with self.bar(title) as progress:
            for path, result in zip(paths, run(attempt, paths, threads or 1), strict=True):
                if isinstance(result, FileError):
                    self.report(result)
                else:
                    results[path] = result
        return results

    def report(self, error: FileError) -> None:
        """Say why a file is left out, and have the command fail once it has done the rest."""
        self.failures += 1
        complain(str(error))


def complain(message: str) -> None:
    """Print one line on the error stream."""
    print(
        _printable("cypix: " + " ".join(message.splitlines()), sys.stderr.encoding), file=sys.stderr
    )


def say(message: str = "") -> None:
    """Print one line of the command's report."""
    click.echo(_printable(message, sys.stdout.encoding))


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def _printable(text: str, encoding: str | None) -> str:
    encoding = encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)
