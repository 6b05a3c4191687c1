"""Keeping decoded bytes on disk, where decoding them again would cost too much."""

import mmap
import os
import tempfile
import weakref
from collections.abc import Iterable
from typing import NamedTuple

from cypix.io._gdal import LOCK

# Images share a file, so that they need few descriptors. It is deleted when none of them is left,
# so a new one is begun at this size to let the space of closed images go.
_FILE_BYTES = 1 << 30
_ALIGNMENT = 64


class _ScratchFile:
    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile(prefix="cypix")  # noqa: SIM115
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


def stash(pieces: Iterable[bytes | memoryview]) -> Stashed:
    """Write `pieces` one after another to a temporary file."""
    global _newest
    with LOCK:
        scratch = _newest() if _newest else None
        # A forked child may read what its parent wrote, but must not write there.
        if scratch is None or scratch.owner != os.getpid() or scratch.size > _FILE_BYTES:
            scratch = _ScratchFile()
            _newest = weakref.ref(scratch)
        offset = scratch.file.seek(scratch.size + -scratch.size % _ALIGNMENT)
        try:
            size = sum(map(scratch.file.write, pieces))
        finally:
            scratch.file.flush()
        scratch.size = offset + size
        return Stashed(scratch, offset, size)
