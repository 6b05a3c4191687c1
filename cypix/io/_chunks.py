"""Reading one band at a time from a file that must be decoded in larger pieces.

Where the bands of a pixel are stored together, decoding a block yields all of them. Measures read
band after band, so the time would grow with the square of their number. Decoded chunks are
therefore kept in a cache that all images share. A chunk that left the cache when little of it had
been read, and is needed again, is moved to a temporary file. So the work of decoding stays within
a few times that of the values read, in whatever order they are read.
"""

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from cypix._core.types import Array, Box
from cypix.io._gdal import LOCK
from cypix.io._scratch import NoScratchSpace, Stashed, stash

# Up to this many interleaved bands, decoding all of them for each one costs little.
FEW_BANDS = 4

CACHE_BYTES = 64_000_000
CHUNK_BYTES = 16_000_000
_CHUNK_SIDE = 512
_MAX_WASTE = 4  # values decoded for each one that is read

_Corner = tuple[int, int]


class _Cache:
    """The sizes of the chunks in memory, from the least recently used on."""

    def __init__(self) -> None:
        self.sizes: OrderedDict[tuple[weakref.ref[Chunks], _Corner], int] = OrderedDict()
        self.total = 0

    def touch(self, chunks: "Chunks", corner: _Corner, chunk: Array) -> None:
        with LOCK:
            key = weakref.ref(chunks), corner
            self.total += chunk.nbytes - self.sizes.pop(key, 0)
            self.sizes[key] = chunk.nbytes
            chunks.in_memory[corner] = chunk
            while self.total > CACHE_BYTES and len(self.sizes) > 1:
                (reference, oldest), size = self.sizes.popitem(last=False)
                self.total -= size
                if owner := reference():
                    del owner.in_memory[oldest]


_cache = _Cache()


class Chunks:
    """An image that is decoded in chunks of whole blocks, with all their bands.

    Args:
        decode: Gives the (bands, rows, columns) of a box that starts and ends at blocks.
        shape: The image's (bands, rows, columns).
        dtype: The type of its values.
        block: The (rows, columns) of the file's tiles or strips.
    """

    def __init__(
        self,
        decode: Callable[[Box], Array],
        shape: tuple[int, int, int],
        dtype: np.dtype[Any],
        block: tuple[int, int],
    ):
        self.decode = decode
        self.count, *self.size = shape
        self.dtype = dtype
        pixels = min(_CHUNK_SIDE**2, CHUNK_BYTES // (self.count * dtype.itemsize))
        columns = block[1] * max(min(_CHUNK_SIDE, pixels // block[0]) // block[1], 1)
        self.sides = block[0] * max(pixels // min(columns, shape[2]) // block[0], 1), columns
        self.in_memory: dict[_Corner, Array] = {}
        self.on_disk: dict[_Corner, Stashed] = {}
        self.values_read: dict[_Corner, int] = {}  # since each chunk was last decoded

    def read(self, box: Box, band: int) -> Array:
        """The values of one band."""
        rows, columns = box
        values = np.empty((rows.stop - rows.start, columns.stop - columns.start), self.dtype)
        starts = [
            range(side.start - side.start % step, side.stop, step)
            for side, step in zip(box, self.sides, strict=True)
        ]
        for top, left in itertools.product(*starts):
            part = self._chunk((top, left))[band, : rows.stop - top, : columns.stop - left]
            part = part[max(rows.start - top, 0) :, max(columns.start - left, 0) :]
            y, x = max(top - rows.start, 0), max(left - columns.start, 0)
            values[y : y + part.shape[0], x : x + part.shape[1]] = part
            self.values_read[top, left] += part.size
        return values

    def _chunk(self, corner: _Corner) -> Array:
        box = tuple(
            slice(start, min(start + side, length))
            for start, side, length in zip(corner, self.sides, self.size, strict=True)
        )
        if (chunk := self.in_memory.get(corner)) is None:
            if stashed := self.on_disk.get(corner):
                sides = [side.stop - side.start for side in box]
                return np.frombuffer(stashed.mapped(), self.dtype).reshape(self.count, *sides)
            chunk = np.require(self.decode(box), self.dtype, ["C", "O"])
            is_wasted = _MAX_WASTE * self.values_read.get(corner, chunk.size) < chunk.size
            self.values_read[corner] = 0
            if is_wasted:
                with suppress(NoScratchSpace):  # decoding it again is only slower
                    self.on_disk[corner] = stash([chunk.data], chunk.nbytes)
        _cache.touch(self, corner, chunk)
        return chunk
