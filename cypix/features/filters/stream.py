"""Running a filter graph over a tile, in swaths of a few rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cypix._core.aligned import aligned_rows, staggered_planes
from cypix._core.image import Tile, as_volume
from cypix._core.measure import PixelMeasure, Planes
from cypix._core.threads import checkpoint
from cypix._core.tiles import Cost
from cypix._core.types import Array, Box
from cypix.features.filters.graph import Program
from cypix_ext.filters import graph as kernels

_LARGEST = 1e17  # values are clipped to this, so that float32 holds their squared differences
_WIDEST_STRIP = 768  # columns; wider rings would leave the cache
_SWATH_PIXELS = 8_192  # whose results stay in the cache until they are used
_CACHE_LINE = kernels.LINE_FLOATS


class Stream:
    """A program that runs over the core of a tile, and gives its results a swath at a time."""

    def __init__(self, program: Program, tile: Tile):
        tile = tile.cropped(*program.halo[-tile.pixels.ndim :])
        self.tables, self.corner = program.tables, (0, *(side.start for side in tile.core))[-3:]
        self.image = as_volume(_as_floats(tile))
        self.has_invalid = np.zeros(self.image.shape[:2], np.uint8)
        if tile.valid is not None:
            self.has_invalid[...] = ~tile.valid.all(axis=-1)
        self.margin = (math.ceil(program.halo[-1] / _CACHE_LINE) + 1) * _CACHE_LINE
        # With an odd number of lines a row, the rows of a ring do not compete for the cache.
        lines = math.ceil((_strip_width(tile.shape[-1]) + 2 * self.margin) / _CACHE_LINE) | 1
        self.rings = aligned_rows(program.ring_rows, lines * _CACHE_LINE, np.float32)

    def fill(self, swath: Box, out: Array) -> None:
        """Write (results, rows, columns) for the next of `swaths`."""
        plane, top, left = self.corner
        plane += swath[0].start if len(swath) == 3 else 0
        kernels.run(
            *self.tables,
            self.image,
            self.has_invalid[plane],
            (plane, top, left + swath[-1].start),
            swath[-2].start,
            self.margin,
            self.rings,
            out,
        )


def swaths(shape: Sequence[int]) -> Iterator[Box]:
    """Cut a core into a few rows at a time, going down each strip of each plane in turn."""
    height, width = shape[-2:]
    columns = _strip_width(width)
    rows = max(_SWATH_PIXELS // columns, 1)
    for plane in np.ndindex(*shape[:-2]):
        for left in range(0, width, columns):
            checkpoint()
            for top in range(0, height, rows):
                yield (
                    *(slice(z, z + 1) for z in plane),
                    slice(top, min(top + rows, height)),
                    slice(left, min(left + columns, width)),
                )


def swath_planes(count: int) -> Array:
    """Scratch for `count` results of any of `swaths`, as (results, pixels)."""
    return staggered_planes(count, [_SWATH_PIXELS])


def _strip_width(width: int) -> int:
    return math.ceil(width / math.ceil(width / _WIDEST_STRIP))


def _as_floats(tile: Tile) -> Array:
    """The core and halo as float32, with NaN where they are invalid."""
    values: Array = np.empty(tile.pixels.shape, np.float32)
    if tile.pixels.dtype.kind == "f":
        np.clip(tile.pixels, -_LARGEST, _LARGEST, out=values, casting="same_kind")
    else:
        values[...] = tile.pixels
    if tile.valid is not None:
        np.copyto(values, np.nan, where=~tile.valid)
    return values


def run(program: Program, tile: Tile, out: Array) -> None:
    """Write all the results for a core that has no steps to float32 (results, *tile.shape)."""
    stream = Stream(program, tile)
    for swath in swaths(tile.shape):
        stream.fill(swath, out[:, *swath][:, 0] if len(swath) == 3 else out[:, *swath])


class GraphMeasure(PixelMeasure):
    """A measure whose columns are the results of a program."""

    dtype = np.float32

    def __init__(self, columns: Sequence[str], program: Program, axes: int):
        self.columns, self.program = list(columns), program
        self.window = tuple(2 * reach + 1 for reach in program.halo[-axes:])

    def cost(self) -> Cost:
        return Cost(self.halo, 16 + 4 * len(self.columns), 2 * len(self.columns))

    def sparse_cost(self) -> Cost:
        return self.cost()

    def describe(self, tile: Tile) -> Array:
        values = np.empty((len(self.columns), *tile.shape), np.float32)
        run(self.program, tile, values)
        return values

    def of_windows(self, tile: Tile, out: Planes) -> None:
        has_steps = any((side.step or 1) > 1 for side in tile.core)
        if isinstance(out, np.ndarray) and out.dtype == np.float32 and not has_steps:
            run(self.program, tile, out)
        else:
            super().of_windows(tile, out)
