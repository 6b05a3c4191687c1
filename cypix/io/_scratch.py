"""Keeping decoded bytes on disk, where decoding them again would cost too much."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from cypix.io._errors import Refusal, reason
from cypix.io._gdal import LOCK

# Images share a file, so that they need few descriptors. It is deleted when none of them is left,
# so a new one is begun at this size to let the space of closed images go.
_FILE_BYTES = 1 << 30
_ALIGNMENT = 64


class NoScratchSpace(Refusal):
    """The temporary folder is full or cannot be written to."""


class _ScratchFile:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self.owner = os.getpid()
        self.size = 0
        weakref.finalize(self, self.file.close)


class Stashed(NamedTuple):
    """Bytes in a temporary file. They stay there while this object lives."""

    scratch: _ScratchFile
    offset: int
    size: int

    def mapped(self) -> memoryview:
        """The bytes, in a memory map that should not be kept."""
        end = self.offset + self.size
        whole = mmap.mmap(self.scratch.file.fileno(), end, access=mmap.ACCESS_READ)
        return memoryview(whole)[self.offset :]


_newest: "weakref.ref[_ScratchFile] | None" = None


def stash(pieces: Iterable[bytes | memoryview], size: int) -> Stashed:
    """Write `pieces`, of `size` bytes in all, one after another to a temporary file.

    Raises:
        NoScratchSpace: If they cannot be written.
    """
    global _newest
    with _writing():
        scratch = _newest() if _newest else None
        # A forked child may read what its parent wrote, but must not write there.
        if scratch is None or scratch.owner != os.getpid() or scratch.size > _FILE_BYTES:
            scratch = _ScratchFile()
            _newest = weakref.ref(scratch)
        offset = position = scratch.size + -scratch.size % _ALIGNMENT
        scratch.size = offset + size
    for piece in pieces:  # made outside the lock, so that threads can decode at once
        with _writing():
            scratch.file.seek(position)
            rest = memoryview(piece).cast("B")
            position += len(rest)
            while rest:
                rest = rest[scratch.file.write(rest) :]
    return Stashed(scratch, offset, size)


@contextmanager
def _writing() -> Iterator[None]:
    try:
        with LOCK:
            yield
    except OSError as error:
        raise NoScratchSpace(
            f"reading it needs a temporary file ({reason(error)}): set TMPDIR to a folder with room"
        ) from error
