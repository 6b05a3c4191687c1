"""The `cypix` command: it parses options, calls `cypix.workflows`, and prints."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, by default that of `sys.argv`, and return its exit status."""
    try:
        with _never_collected() if arguments is None else nullcontext():
            from cypix.cli._app import run
    except ModuleNotFoundError as error:
        advice = 'in a clone of cypix, run pip install ".[cli]"'
        print(f"cypix: the command needs {error.name}: {advice}", file=sys.stderr)
        return 1
    except ImportError as error:  # a system library is missing, as on slim container images
        print("cypix:", *str(error).split(), file=sys.stderr)
        return 1
    return run(arguments)


@contextmanager
def _never_collected() -> Iterator[None]:
    """Keep the garbage collector off the modules, which would take a fifth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
