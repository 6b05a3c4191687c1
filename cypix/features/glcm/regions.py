"""Co-occurrence matrices and their features as measures of bands and regions.

Small regions, and small images as one region, go to one compiled call. Large ones go through the
tiler. The choice depends on sizes alone, so that tiles and workers change no bits.
"""

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from cypix._core.image import Band
from cypix._core.labelled import LabelledBand
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.threads import checkpoint, stage
from cypix._core.types import Array, Progress
from cypix.features.glcm.counts import Cells, count_band
from cypix.features.glcm.definitions import FRACTIONS, NAMES, Settings
from cypix_ext.glcm import regions as kernels

MAX_ENTRIES = 2**29  # of all the matrices that one call returns

_SMALL_IMAGE = 2**18  # pairs at all offsets
_SMALL_REGION = 2**23  # pairs at all offsets
_SMALL_MATRIX = 2**20  # pairs of one matrix of a small region

# Levels, validity, runs, first runs, which regions, offsets, the most pairs, and scratch.
_Arguments: TypeAlias = tuple[Array, Array | None, Array, Array, Array, Array, int, Array]


class _Measure(Measure):
    """What matrices and features share: the choice between one call and the tiler."""

    def __init__(self, settings: Settings, levels: Levels):
        self.settings, self.levels = settings, levels
        self.offsets = _grouped_offsets(settings)

    def blank(self, regions: int) -> Array:
        """Zeros for the values of some regions."""
        raise NotImplementedError

    def measure_small(self, arguments: _Arguments, values: Array) -> None:
        """Call a kernel on regions, given the `arguments` that both kernels start with."""
        raise NotImplementedError

    def measure_large(self, matrices: Iterable[Cells], values: Array) -> None:
        """Fill one region's values from its matrices."""
        raise NotImplementedError

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        values = self.blank(1)
        if (area := math.prod(band.shape)) * len(self.settings.offsets) > _SMALL_IMAGE:
            self.measure_large(self._matrices(band, self.levels, workers, progress), values[0])
            return self.finished(values)[0]
        tile = band.read()
        levels = self.levels.of(tile.pixels)
        self._small(levels, tile.valid, *_one_region(band.shape), area, values)
        if progress:
            progress(1.0)
        return self.finished(values)[0]

    def finished(self, values: Array) -> Array:
        """The rows of `blank`, once filled, as the measure returns them."""
        return values

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        tile, regions = labelled.tile, labelled.regions
        values = self.blank(len(regions.labels))
        levels, areas = labelled.quantized(self.levels), regions.areas()
        offsets, merged = len(self.settings.offsets), self.offsets.shape[1]
        is_large = areas > min(_SMALL_REGION // offsets, _SMALL_MATRIX // merged)
        small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
        shares = (np.cumsum([0, areas[small].sum(), *areas[large]]) / max(areas.sum(), 1)).tolist()
        shares[-1] = 1.0

        def measure(first: int, end: int) -> None:
            if len(some := small[first:end]):
                runs = regions.runs, regions.first_run
                self._small(levels, tile.valid, *runs, some, areas[some].max(), values)

        nanoseconds = (areas[small] + 50) * (offsets * self._nanoseconds_a_pair())
        regions.in_groups(measure, nanoseconds, workers, stage(progress, *shares[:2]))
        unchanged = Levels.unchanged(self.levels.bins, self.levels.origin)
        for k, region in enumerate(large.tolist(), 1):
            band, part = labelled.cut_out(region, self.levels), stage(progress, *shares[k : k + 2])
            self.measure_large(self._matrices(band, unchanged, workers, part), values[region])
        return self.finished(values)

    def _nanoseconds_a_pair(self) -> int:
        names = self.settings.names
        return 1 if self.levels.bins <= 64 else 10 + len(names) + 200 * ("mcc" in names)

    def _matrices(
        self, band: Band, levels: Levels, workers: int, progress: Progress
    ) -> Iterator[Cells]:
        groups, symmetric = self.settings.groups, self.settings.symmetric
        return count_band(band, levels, groups, symmetric, workers, progress)

    def _small(
        self,
        levels: Array,
        valid: Array | None,
        runs: Array,
        first_run: Array,
        some: Array,
        area: int,
        out: Array,
    ) -> None:
        """Measure `some` regions, none of more than `area` pixels, in one compiled call."""
        pairs = area * self.offsets.shape[1]
        if levels.ndim == 2:
            levels = levels[None]
        flags = None if valid is None else valid.view(np.uint8).reshape(levels.shape)
        scratch = np.empty(kernels.scratch_size(self.levels.bins, pairs))
        self.measure_small(
            (levels, flags, runs, first_run, some, self.offsets, pairs, scratch), out
        )


class Matrices(_Measure):
    """Counts by (offset, level, level), padded to `size` levels, for one of `bands` bands."""

    def __init__(self, settings: Settings, levels: Levels, size: int, bands: int):
        super().__init__(settings, levels)
        self.size, self.bands = size, bands

    def blank(self, regions: int) -> Array:
        shape = (regions, len(self.offsets), self.size, self.size)
        if (entries := self.bands * math.prod(shape)) > MAX_ENTRIES:
            raise ValueError(
                f"the matrices would have {entries:,} entries, and the limit is {MAX_ENTRIES:,}: "
                f"give fewer bins or offsets, or use glcm_features, which needs no dense matrix"
            )
        return np.zeros(shape, np.int64)

    def measure_small(self, arguments: _Arguments, values: Array) -> None:
        kernels.count_regions(*arguments, self.levels.bins, self.settings.symmetric, values)

    def measure_large(self, matrices: Iterable[Cells], values: Array) -> None:
        for (first, second, counts), matrix in zip(matrices, values, strict=True):
            matrix[first, second] = counts
            if self.settings.symmetric:
                matrix[second, first] += counts


class Features(_Measure):
    """Values by feature, after an axis of offsets unless they are combined."""

    def __init__(self, settings: Settings, levels: Levels):
        super().__init__(settings, levels)
        tables = _request(settings.names, levels.bins)
        self.request = (*tables, settings.symmetric, levels.origin, checkpoint)

    @property
    def columns(self) -> list[str]:  # type: ignore[override]
        return self.settings.columns

    def finished(self, values: Array) -> Array:
        if self.settings.combine:
            return values
        return values.swapaxes(1, 2).reshape(len(values), math.prod(values.shape[1:]))

    def blank(self, regions: int) -> Array:
        rows = () if self.settings.combine else (len(self.offsets),)
        return np.zeros((regions, *rows, len(self.settings.names)))

    def measure_small(self, arguments: _Arguments, values: Array) -> None:
        rows = values[:, None] if self.settings.combine else values
        kernels.describe_regions(*arguments, *self.request, rows)

    def measure_large(self, matrices: Iterable[Cells], values: Array) -> None:
        values = np.atleast_2d(values)
        found = np.zeros((len(values), 1))
        scratch = np.empty(kernels.scratch_size(self.levels.bins, 0))
        for k, (first, second, counts) in enumerate(matrices):
            checkpoint()
            if len(counts):
                row = k % len(values)
                weights = counts.astype(np.float64)
                kernels.describe_cells(first, second, weights, scratch, *self.request, values[row])
                found[row] += 1
        values /= np.where(found, found, np.nan)


# These caches spare a call on a small patch most of its time.


@lru_cache(maxsize=8)
def _request(names: tuple[str, ...], bins: int) -> tuple[Array, Array]:
    """The features' numbers, and a row by |i - j| for each that is the mean of a fraction."""
    d = np.arange(bins, dtype=np.float64)
    fractions = [np.divide(*FRACTIONS[name](d, bins)) for name in names if name in FRACTIONS]
    return np.array([NAMES.index(name) for name in names], np.intp), np.array(fractions or [d])


@lru_cache(maxsize=8)
def _grouped_offsets(settings: Settings) -> Array:
    """(plane, row, column) by matrix and offset."""
    return np.array([[(0, *o)[-3:] for o in group] for group in settings.groups], np.intp)


@lru_cache(maxsize=8)
def _one_region(shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The runs, first runs and number of a region that is the whole image."""
    runs = np.zeros((math.prod(shape[:-1]), 4), np.intp)
    runs[:, 0], runs[:, 1] = np.divmod(np.arange(len(runs)), shape[-2])
    runs[:, 3] = shape[-1]
    first_run = np.array([0, len(runs)], np.intp)
    return runs, first_run, first_run[:1]
