"""Errors that name their file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DAMAGED = "the file is damaged or of a kind that cannot be read: "
CUT_SHORT = "the file is cut short: copy or save it again"


class FileError(ValueError):
    """A file cannot be used. The message starts with its name."""

    def __init__(self, path: Path, reason: str):
        super().__init__(path, reason)

    def __str__(self) -> str:
        return "{}: {}".format(*self.args)


class Refusal(ValueError):
    """Why a file cannot be used, in words for the user. `blaming` adds only the file's name."""


def reason(error: BaseException) -> str:
    """What went wrong, on one line and without an error number."""
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    if "See previous exception" in str(error) and error.__cause__:  # as rasterio puts it
        return reason(error.__cause__)
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return " ".join(text.split()) or type(error).__name__


@contextmanager
def blaming(path: Path, prefix: str = "") -> Iterator[None]:
    """Raise any error as one about `path`. Decoders raise every kind on a damaged file."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        is_clear = isinstance(error, MemoryError | ImportError | Refusal)
        raise FileError(path, ("" if is_clear else prefix) + reason(error)) from error
