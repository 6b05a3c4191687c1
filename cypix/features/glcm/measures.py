"""Co-occurrence matrices and their features, as measures of images and regions."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.grouped import GroupedMeasure, RegionGroup
from cypix._core.image import Band
from cypix._core.levels import Levels
from cypix._core.pairs import as_columns, kernel_offsets
from cypix._core.regions import Regions
from cypix._core.threads import checkpoint
from cypix._core.types import Array, Progress
from cypix.features.glcm.definitions import NAMES, Settings
from cypix.features.glcm.dense import MOST_DENSE_BINS, dense_matrices
from cypix.features.glcm.sparse import sparse_matrices
from cypix_ext.glcm import regions as kernels

MAX_ENTRIES = 2**29  # of all the matrices that one call returns

# Counting by tiles is faster for each pair, but first has to set up its tables.
_SMALL_IMAGE = 2**18  # pairs at all offsets
# A larger region would keep Ctrl-C waiting, or need much memory for its list of pairs.
_SMALL_REGION = 2**23  # pairs at all offsets
_SMALL_MATRIX = 2**20  # pairs of one matrix


class Request(NamedTuple):
    """What the kernels are to compute from each matrix.

    Attributes:
        features: The features, as places in `NAMES`.
        symmetric: Whether each pair counts both ways.
        bins, origin: The number of levels, and the number that level 0 stands for.
        checkpoint: Raises to stop the long iteration of `mcc`.
    """

    features: tuple[int, ...]
    symmetric: bool
    bins: int
    origin: int
    checkpoint: Callable[[], None]


class _CoOccurrence(GroupedMeasure):
    """What matrices and features share: the offsets, and what counting them costs."""

    def __init__(self, settings: Settings, levels: Levels):
        self.settings, self.levels = settings, levels
        self.offsets = kernel_offsets(settings.offsets, settings.combine)

    def is_small(self, shape: tuple[int, ...]) -> bool:
        return math.prod(shape) * len(self.settings.offsets) <= _SMALL_IMAGE

    def region_costs(self, regions: Regions) -> tuple[Array, Array]:
        areas, names = regions.areas(), self.settings.names
        matrices, pooled = self.offsets.shape[:2]
        # Rough nanoseconds for a pair and for a cell. mcc visits the cells many times.
        cells = np.minimum(areas * pooled, self.levels.bins**2 / 4) + 50
        nanoseconds = matrices * (areas * pooled + cells * (200 if "mcc" in names else 10))
        return nanoseconds, areas * pooled > min(_SMALL_REGION // matrices, _SMALL_MATRIX)


class CoOccurrenceMatrices(_CoOccurrence):
    """Counts by (offset, level, level), padded to `size` levels, for one of `bands` bands."""

    def __init__(self, settings: Settings, levels: Levels, size: int, bands: int):
        super().__init__(settings, levels)
        self.size, self.bands = size, bands

    def blank(self, rows: int) -> Array:
        shape = (rows, len(self.offsets), self.size, self.size)
        if (entries := self.bands * math.prod(shape)) > MAX_ENTRIES:
            raise ValueError(
                f"the matrices would have {entries:,} entries, and the limit is {MAX_ENTRIES:,}: "
                f"give fewer bins or offsets, or use glcm_features, which needs no dense matrix"
            )
        return np.zeros(shape, np.int64)

    def of_group(self, group: RegionGroup, numbers: Array | None) -> Array:
        counts, symmetric = self.blank(len(group.chosen)), self.settings.symmetric
        kernels.count_regions(group, self.offsets, symmetric, counts)
        return counts

    def of_large(self, band: Band, levels: Levels, workers: int, progress: Progress) -> Array:
        counts: Array = self.blank(1)[0]
        if levels.bins <= MOST_DENSE_BINS:
            for places, some in dense_matrices(band, levels, self.settings, workers, progress):
                both_ways = some + some.swapaxes(1, 2) if self.settings.symmetric else some
                counts[places, : levels.bins, : levels.bins] = both_ways
            return counts
        found = sparse_matrices(band, levels, self.settings, workers, progress)
        for (first, second, pairs), matrix in zip(found, counts, strict=True):
            matrix[first, second] = pairs
            if self.settings.symmetric:
                matrix[second, first] += pairs
        return counts


class CoOccurrenceFeatures(_CoOccurrence):
    """The features that `settings` names."""

    def __init__(self, settings: Settings, levels: Levels):
        super().__init__(settings, levels)
        self.columns, features = _plan(settings)
        self.request = Request(features, settings.symmetric, levels.bins, levels.origin, checkpoint)

    def of_group(self, group: RegionGroup, numbers: Array | None) -> Array:
        values = self.blank(len(group.chosen))
        kernels.describe_regions(group, self.offsets, self.request, values)
        return values

    def of_large(self, band: Band, levels: Levels, workers: int, progress: Progress) -> Array:
        values = np.empty((len(self.offsets), len(self.settings.names)))
        if levels.bins <= MOST_DENSE_BINS:
            for places, some in dense_matrices(band, levels, self.settings, workers, progress):
                kernels.describe_matrices(some, request=self.request, out=values[places])
        else:
            found = sparse_matrices(band, levels, self.settings, workers, progress)
            for cells, row in zip(found, values, strict=True):
                kernels.describe_cells(*cells, request=self.request, out=row)
        row_of_band: Array = as_columns(values[None], self.settings.combine)[0]
        return row_of_band


def describe_probabilities(matrices: Array, names: tuple[str, ...]) -> Array:
    """The features of float64 matrices, as (matrix, feature)."""
    request = Request(tuple(map(NAMES.index, names)), False, matrices.shape[-1], 0, checkpoint)
    values = np.empty((len(matrices), len(names)))
    kernels.describe_matrices(matrices, request=request, out=values)
    return values


@lru_cache(maxsize=8)  # which spares a call on a small patch much of its time
def _plan(settings: Settings) -> tuple[tuple[str, ...], tuple[int, ...]]:
    """The names of the columns, and the features as the kernels number them."""
    return tuple(settings.columns), tuple(map(NAMES.index, settings.names))
