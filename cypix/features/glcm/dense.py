"""The dense co-occurrence matrices of a large band, counted a tile at a time by stencils."""

import math
import operator
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial, reduce
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Tile, as_volume
from cypix._core.levels import Levels
from cypix._core.pairs import Offset, halo_of
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix.features.glcm.definitions import Settings
from cypix_ext.glcm import stencils as kernels

MOST_DENSE_BINS = 1_024
_CELLS_A_SCAN = 2**21  # of all the matrices that are counted together
_MOST_STENCIL_CELLS = 2**19  # more would not stay in the cache
_PIXELS_A_CELL = 4  # a tile with fewer would spend its time on summing the stencil's table


class Stencil(NamedTuple):
    """Points whose levels are counted jointly, and the pairs of them that are wanted.

    Attributes:
        points: (plane, row, column), none negative.
        pairs: The number of an offset, and the places in `points` of its two ends, ascending.
    """

    points: tuple[Offset, ...]
    pairs: tuple[tuple[int, int, int], ...]


def dense_matrices(
    band: Band, levels: Levels, settings: Settings, workers: int, progress: Progress
) -> Iterator[tuple[slice, Array]]:
    """Yield some of the matrices at a time, after their places. Each pair is counted one way."""
    offsets = settings.offsets
    together = min(max(_CELLS_A_SCAN // levels.bins**2, 4), 64)
    merged: Array = np.zeros((1, 1, 1), np.int64)
    for start in range(0, len(offsets), together):
        some = offsets[start : start + together]
        cost = Cost(halo_of(some, band.shape), 3, len(some))
        part = stage(progress, start / len(offsets), (start + len(some)) / len(offsets))
        count = partial(_count_tile, levels, some)
        tiles = scan_tiles([band], count, cost, workers=workers, progress=part, merge=operator.add)
        matrices = reduce(operator.iadd, tiles)
        if settings.combine == "merge":
            merged = merged + matrices.sum(axis=0)
        else:
            yield slice(start, start + len(some)), matrices
    if settings.combine == "merge":
        yield slice(0, 1), merged


def _count_tile(levels: Levels, offsets: tuple[Offset, ...], tile: Tile) -> Array:
    absent = levels.bins  # one more level, for invalid pixels and those outside the image
    matrices = np.zeros((len(offsets), absent + 1, absent + 1), np.int64)
    core = _occupied_core(tile)
    if pixels := math.prod(max(stop - start, 0) for start, stop in core):
        values = levels.of(tile.pixels).astype(np.min_scalar_type(absent), copy=False)
        if tile.valid is not None:
            marks = np.multiply((~tile.valid).view(np.uint8), absent, dtype=values.dtype)
            np.maximum(values, marks, out=values)
        most_cells = min(_MOST_STENCIL_CELLS, pixels // _PIXELS_A_CELL)
        points = min(int(math.log(max(most_cells, 1), absent + 1)), kernels.MOST_POINTS)
        stencils, reversed_offsets = _cover(offsets, max(points, 2))
        kernels.count_tile(as_volume(values), np.array(core, np.intp), stencils, matrices)
        for k in reversed_offsets:
            matrices[k] = matrices[k].T.copy()
    return matrices[:, :absent, :absent]


def _occupied_core(tile: Tile) -> list[tuple[int, int]]:
    """The core's (start, stop) along three axes, less planes and rows before or after all valid."""
    core = [(0, 1), *((side.start, side.stop) for side in tile.core)][-3:]
    if tile.valid is not None:
        rows = as_volume(tile.valid).any(axis=2)
        for axis in (0, 1):
            occupied = np.flatnonzero(rows.any(axis=1 - axis))
            start, stop = (int(occupied[0]), int(occupied[-1]) + 1) if occupied.size else (0, 0)
            core[axis] = max(core[axis][0], start), min(core[axis][1], stop)
    return core


@lru_cache(maxsize=16)
def _cover(offsets: Sequence[Offset], most_points: int) -> tuple[list[Stencil], list[int]]:
    """Stencils that cover the offsets, and which offsets they count from the far end.

    A pair is counted at the least corner of its bounding box, which every tiling has in one core.
    So the four directions at one distance share the corners of one square.
    """
    waiting = {
        k: (tuple(max(-d, 0) for d in step), tuple(max(d, 0) for d in step))
        for k, step in enumerate((0, *offset)[-3:] for offset in offsets)
    }
    stencils, reversed_offsets = [], []
    while waiting:
        points: list[Offset] = []
        pairs = []
        for k, ends in list(waiting.items()):
            if len(grown := list(dict.fromkeys([*points, *ends]))) <= most_points:
                points = grown
                first, second = map(points.index, waiting.pop(k))
                pairs.append((k, min(first, second), max(first, second)))
                if first > second:
                    reversed_offsets.append(k)
        stencils.append(Stencil(tuple(points), tuple(pairs)))
    return stencils, reversed_offsets
