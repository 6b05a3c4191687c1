"""The co-occurrence matrices of a large band with too many levels for dense ones.

Each tile sorts its pairs, and the sorted lists of all tiles are merged.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.levels import Levels
from cypix._core.pairs import Offset, halo_of
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix.features.glcm.definitions import Settings


class Cells(NamedTuple):
    """The entries of a matrix that are not zero, in raster order.

    A symmetric matrix keeps one triangle, with each pair counted there once.
    """

    first: Array
    second: Array
    counts: Array


def sparse_matrices(
    band: Band, levels: Levels, settings: Settings, workers: int, progress: Progress
) -> Iterator[Cells]:
    """Yield the matrix of each offset, or the one that merges them."""
    total, count = _SparseSum(), len(settings.offsets)
    for k, offset in enumerate(settings.offsets):
        count_tile = partial(_count_tile, levels, offset, settings.symmetric)
        cost = Cost(halo_of([offset], band.shape), 30, 20)
        part = stage(progress, k / count, (k + 1) / count)
        for codes, counts in scan_tiles([band], count_tile, cost, workers=workers, progress=part):
            total.add(codes, counts)
        if settings.combine != "merge" or k == count - 1:
            yield total.cells()
            total = _SparseSum()


def _count_tile(levels: Levels, offset: Offset, symmetric: bool, tile: Tile) -> tuple[Array, Array]:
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
    distinct, counts = np.unique(codes, return_counts=True)
    return distinct, counts.astype(np.int64, copy=False)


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
