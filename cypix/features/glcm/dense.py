"""The dense co-occurrence matrices of a large band, counted a tile at a time by stencils."""

import math
import operator
from collections.abc import Iterator
from functools import partial, reduce

import numpy as np

from cypix._core.image import Band, Tile, as_volume
from cypix._core.levels import Levels
from cypix._core.pairs import Offset, halo_of
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Box, Progress
from cypix.features.glcm.definitions import Settings
from cypix.features.glcm.stencils import cover
from cypix_ext.glcm import stencils as kernels

MOST_DENSE_BINS = 1_024
_CELLS_A_SCAN = 2**21  # of all the matrices that are counted together
_MOST_STENCIL_CELLS = 2**19  # more would not stay in the cache
_PIXELS_A_CELL = 4  # a tile with fewer would spend its time on summing the stencil's table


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
    if pixels := math.prod(max(side.stop - side.start, 0) for side in core):
        values = levels.of(tile.pixels).astype(np.min_scalar_type(absent), copy=False)
        if tile.valid is not None:
            marks = np.multiply((~tile.valid).view(np.uint8), absent, dtype=values.dtype)
            np.maximum(values, marks, out=values)
        most_cells = min(_MOST_STENCIL_CELLS, pixels // _PIXELS_A_CELL)
        points = min(int(math.log(max(most_cells, 1), absent + 1)), kernels.MOST_POINTS)
        passes, reversed_offsets = cover(offsets, max(points, 2))
        for each in passes:
            kernels.count_tile(as_volume(values), core, each, matrices)
        for k in reversed_offsets:
            matrices[k] = matrices[k].T.copy()
    return matrices[:, :absent, :absent]


def _occupied_core(tile: Tile) -> Box:
    """The core with three axes, less the planes and rows before or after all valid pixels."""
    core = [slice(0, 1), *tile.core][-3:]
    if tile.valid is not None:
        rows = np.asarray(as_volume(tile.valid).any(axis=2))
        for axis in (0, 1):
            occupied = np.flatnonzero(rows.any(axis=1 - axis))
            start, stop = (int(occupied[0]), int(occupied[-1]) + 1) if occupied.size else (0, 0)
            core[axis] = slice(max(core[axis].start, start), min(core[axis].stop, stop))
    return tuple(core)
