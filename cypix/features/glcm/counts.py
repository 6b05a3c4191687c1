"""The co-occurrence matrices of a large band, counted a tile at a time."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.levels import Levels
from cypix._core.pairs import Offset
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix_ext.glcm import stencils as kernels

_MOST_DENSE_BINS = 1_024
_CELLS_A_SCAN = 2**21  # of all the dense matrices that are counted together
_MOST_STENCIL_CELLS = 2**19  # more would not stay in the cache


class Cells(NamedTuple):
    """The entries of a matrix that are not zero, in raster order.

    A symmetric matrix keeps one triangle, with each pair counted there once.
    """

    first: Array
    second: Array
    counts: Array

    @classmethod
    def of(cls, matrix: Array) -> "Cells":
        """The cells of a dense matrix."""
        first, second = np.nonzero(matrix)
        return cls(first.astype(np.uint16), second.astype(np.uint16), matrix[first, second])


def count_band(
    band: Band,
    levels: Levels,
    groups: Sequence[Sequence[Offset]],
    symmetric: bool,
    workers: int,
    progress: Progress,
) -> Iterator[Cells]:
    """The matrix of each group of offsets. There is one group, or one offset in each."""
    dense = levels.bins <= _MOST_DENSE_BINS
    together = min(max(_CELLS_A_SCAN // levels.bins**2, 4), 64) if dense else 1
    offsets = [offset for group in groups for offset in group]
    merged: Array | int = 0
    sparse = _SparseSum()
    for start in range(0, len(offsets), together):
        some = offsets[start : start + together]
        done = start + len(some)
        # An offset that is longer than the band has no pairs, and needs no halo.
        reach = np.abs(some)
        halo = reach[(reach < band.shape).all(1)].max(0, initial=0)
        scan = partial(
            scan_tiles,
            [band],
            workers=workers,
            progress=stage(progress, start / len(offsets), done / len(offsets)),
        )
        if dense:
            cost = Cost(tuple(halo.tolist()), 3, len(some))
            matrices: Any = sum(scan(partial(_dense_tile, levels, some), cost))
            if len(groups) == 1:
                merged = merged + np.sum(matrices, 0)
                matrices = [merged] if done == len(offsets) else []
            for matrix in matrices:
                yield Cells.of(np.triu(matrix) + np.tril(matrix, -1).T if symmetric else matrix)
        else:
            cost = Cost(tuple(halo.tolist()), 30, 20)
            for part in scan(partial(_sparse_tile, levels, some[0], symmetric), cost):
                sparse.add(*part)
            if len(groups) > 1 or done == len(offsets):
                yield sparse.cells()
                sparse = _SparseSum()


def _dense_tile(levels: Levels, offsets: Sequence[Offset], tile: Tile) -> Array:
    absent = levels.bins  # one more level, for invalid pixels and those outside the image
    values = levels.of(tile.pixels).astype(np.min_scalar_type(absent), copy=False)
    if tile.valid is not None:
        np.maximum(values, ~tile.valid * values.dtype.type(absent), out=values)
    flat = 3 - values.ndim
    core = np.array([(0, 1)] * flat + [(side.start, side.stop) for side in tile.core], np.intp)
    most_cells = min(_MOST_STENCIL_CELLS, math.prod(tile.shape) // 4)
    most_points = max(n for n in (2, 3, 4) if n == 2 or (absent + 1) ** n <= most_cells)
    matrices = np.zeros((len(offsets), absent + 1, absent + 1), np.int64)
    for points, ends in _stencils([(0,) * flat + offset for offset in offsets], most_points):
        unused = 4 - len(points)
        counts = np.zeros((1,) * unused + (absent + 1,) * len(points), np.uint32)
        stencil = np.array(points[:1] * unused + points, np.intp)
        kernels.count_stencil(values[(None,) * flat], core, stencil, absent, counts)
        kernels.add_margins(counts, np.add(ends, (0, unused, unused), dtype=np.intp), matrices)
    return matrices[:, :absent, :absent]


def _stencils(
    offsets: Sequence[Offset], most_points: int
) -> Iterator[tuple[list[Offset], list[tuple[int, int, int]]]]:
    """Cover `offsets` by stencils: their points, and (offset's number, its two points).

    A pair is counted at the least corner of its bounding box, which every tiling has in one core.
    So the four directions at one distance share the corners of one square.
    """
    waiting = {
        k: (tuple(max(-d, 0) for d in offset), tuple(max(d, 0) for d in offset))
        for k, offset in enumerate(offsets)
    }
    while waiting:
        points: list[Offset] = []
        ends = []
        for k, pair in list(waiting.items()):
            if len(grown := list(dict.fromkeys([*points, *pair]))) <= most_points:
                points = grown
                ends.append((k, points.index(pair[0]), points.index(pair[1])))
                del waiting[k]
        yield points, ends


def _sparse_tile(
    levels: Levels, offset: Offset, symmetric: bool, tile: Tile
) -> tuple[Array, Array]:
    """The distinct pairs that start in the core, each as one number, and their counts."""
    here, there = [], []
    for side, d, size in zip(tile.core, offset, tile.pixels.shape, strict=True):
        start, stop = max(side.start, -d), min(side.stop, size - d)
        if start >= stop:
            return np.empty(0, np.uint32), np.empty(0, np.int64)
        here.append(slice(start, stop))
        there.append(slice(start + d, stop + d))
    first, second = levels.of(tile.pixels[*here]), levels.of(tile.pixels[*there])
    if symmetric:
        first, second = np.minimum(first, second), np.maximum(first, second)
    codes = first.astype(np.uint32) << 16 | second
    if tile.valid is not None:
        codes = codes[tile.valid[*here] & tile.valid[*there]]
    return np.unique(codes, return_counts=True)


class _SparseSum:
    """A sum of sparse matrices, kept in bands of rows so that no one sort is long."""

    _STARTS = np.arange(1, 64, dtype=np.uint32) << 26

    def __init__(self) -> None:
        self.bands: list[list[tuple[Array, Array]]] = [[] for _ in range(len(self._STARTS) + 1)]

    def add(self, codes: Array, counts: Array) -> None:
        cuts = [0, *np.searchsorted(codes, self._STARTS).tolist(), len(codes)]
        for parts, start, stop in zip(self.bands, cuts, cuts[1:], strict=False):
            if start < stop:
                parts.append((codes[start:stop].copy(), counts[start:stop].copy()))
                if sum(len(part[0]) for part in parts) > 4 * len(parts[0][0]):
                    parts[:] = [_summed(parts)]

    def cells(self) -> Cells:
        nothing = np.empty(0, np.uint32), np.empty(0, np.int64)
        bands = [nothing, *(_summed(parts) for parts in self.bands if parts)]
        codes, counts = map(np.concatenate, zip(*bands, strict=True))
        return Cells((codes >> 16).astype(np.uint16), codes.astype(np.uint16), counts)


def _summed(parts: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    if len(parts) == 1:
        return parts[0]
    codes, counts = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(codes, kind="stable")
    codes = codes[order]
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    return codes[starts], np.add.reduceat(counts[order], starts)
