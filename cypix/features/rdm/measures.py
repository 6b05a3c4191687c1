"""Run difference matrices, vectors and features, as measures of images and regions."""

import math
from collections.abc import Iterator
from functools import partial
from typing import ClassVar, TypedDict

import numpy as np

from cypix._core.grouped import GroupedMeasure, RegionGroup
from cypix._core.image import Band, Tile, as_flags, as_volume
from cypix._core.levels import Levels
from cypix._core.pairs import as_columns, combined, kernel_offsets
from cypix._core.regions import Regions
from cypix._core.threads import check_workers, run
from cypix._core.tiles import SHARED_NANOSECONDS, TILE_NANOSECONDS, Cost, plan, scan_tiles
from cypix._core.types import Array, Progress
from cypix.features.rdm.definitions import FEATURES, Settings, lde_weights, shared_distance
from cypix_ext.rdm import regions as kernels

_CELL_NANOSECONDS = 25  # for a cell of a result; high, so that it bounds a group's memory too


class _Layout(TypedDict):
    """How the kernels lay out a row of counts."""

    distance: int
    bins: int
    as_matrix: bool


class _RunDifferences(GroupedMeasure):
    """Counts the pairs of each step, or of all steps together if they are merged.

    Args:
        settings: What to count. Its distance must be known.
        levels: The grey levels.
        differences: How many differences a result has room for, if more than there are levels.
    """

    needs_numbers = True
    as_matrix: ClassVar[bool] = False

    def __init__(self, settings: Settings, levels: Levels, differences: int = 0):
        self.settings, self.levels = settings, levels
        self.steps = kernel_offsets(settings.steps, settings.combine)
        distance, bins = settings.distance or 1, max(differences, levels.bins)
        self.layout = _Layout(distance=distance, bins=bins, as_matrix=self.as_matrix)
        self.cells = self.row_length(distance, bins)

    @classmethod
    def row_length(cls, distance: int, differences: int) -> int:
        """How many counts one matrix, or its three vectors, have."""
        return distance * differences if cls.as_matrix else distance + 2 * differences

    def finish(self, counts: Array) -> Array:
        """Rows of values, from counts by (row, matrix, cell)."""
        raise NotImplementedError

    def finishing_time(self) -> float:
        """The rough nanoseconds from a region's counts to its values."""
        return _CELL_NANOSECONDS * len(self.steps) * self.cells

    def is_small(self, shape: tuple[int, ...]) -> bool:
        pixel_time = kernels.pixel_time((1, *shape)[-3:], **self.layout)
        return pixel_time * math.prod(shape) * len(self.settings.steps) < SHARED_NANOSECONDS

    def region_costs(self, regions: Regions) -> tuple[Array, Array]:
        counting = np.empty(len(regions.labels))
        kernels.estimate_times(regions.runs, regions.first_run, out=counting, **self.layout)
        counting *= len(self.settings.steps)
        return counting + self.finishing_time(), counting > TILE_NANOSECONDS

    def of_group(self, group: RegionGroup, numbers: Array | None) -> Array:
        counts = np.zeros((len(group.chosen), len(self.steps), self.cells), np.int64)
        kernels.measure_regions(
            *group, numbers=numbers, steps=self.steps, counts=counts, **self.layout
        )
        return self.finish(counts)

    def of_large(self, band: Band, levels: Levels, workers: int, progress: Progress) -> Array:
        counts = np.stack(list(self.count_in_slices(band, levels, workers, progress)))
        values: Array = self.finish(counts[None])[0]
        return values

    def count_in_slices(
        self, band: Band, levels: Levels, workers: int, progress: Progress
    ) -> Iterator[Array]:
        """Yield each matrix's row of counts, from tasks of one step and one part of the band."""
        image, valid = _whole_levels(band, levels, workers)
        steps = self.steps.reshape(-1, 3)
        # Long steps make short lines, and each of those reads its whole reach.
        stride = int(np.abs(steps).max())
        nanoseconds = kernels.pixel_time(image.shape, **self.layout)
        nanoseconds = (nanoseconds + kernels.LINE_TIME * (stride > 1)) * min(stride, 32)
        whole = tuple(slice(0, side) for side in image.shape)
        cores = list(plan(whole, Cost((0, 0, 0), 4, nanoseconds), check_workers(workers)))

        def count(task: int) -> Array:
            step, core = divmod(task, len(cores))
            row = np.zeros(self.cells, np.int64)
            kernels.count_slice(image, valid, cores[core], step=steps[step], out=row, **self.layout)
            return row

        tasks_a_matrix = self.steps.shape[1] * len(cores)
        total = np.zeros(self.cells, np.int64)
        for done, row in enumerate(
            run(count, range(len(steps) * len(cores)), workers, progress), 1
        ):
            total += row
            if done % tasks_a_matrix == 0:
                yield total
                total = np.zeros_like(total)


class RunDifferenceMatrices(_RunDifferences):
    """Counts by (step, distance - 1, difference)."""

    as_matrix = True

    def blank(self, rows: int) -> Array:
        shape = (rows, len(self.steps), self.layout["distance"], self.layout["bins"])
        return np.empty(shape, np.int64)

    def finish(self, counts: Array) -> Array:
        return counts.reshape(*counts.shape[:2], -1, self.layout["bins"])


class RunDifferenceVectors(_RunDifferences):
    """DGD, DAD and DOD end to end, after an axis of steps unless those are combined."""

    def blank(self, rows: int) -> Array:
        steps = () if self.settings.combine else (len(self.steps),)
        return np.empty((rows, *steps, self.cells))

    def finish(self, counts: Array) -> Array:
        pairs = counts[..., : self.layout["bins"]].sum(axis=-1, keepdims=True)
        return combined(counts / np.where(pairs > 0, pairs, np.nan), self.settings.combine)


class RunDifferenceFeatures(_RunDifferences):
    """The features that `settings` names. Small regions need no array of counts."""

    def __init__(self, settings: Settings, levels: Levels):
        super().__init__(settings, levels)
        self.columns = settings.columns
        self.weights = lde_weights(levels.bins)
        self.wanted = [FEATURES.index(name) for name in settings.names]

    def finishing_time(self) -> float:
        return len(self.steps) * self.cells / 2

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        if self.settings.distance is None:
            settings = self.settings._replace(distance=shared_distance([band.shape]))
            return RunDifferenceFeatures(settings, self.levels).of_band(band, workers, progress)
        return super().of_band(band, workers, progress)

    def of_group(self, group: RegionGroup, numbers: Array | None) -> Array:
        values = np.empty((len(group.chosen), len(self.steps), len(FEATURES)))
        kernels.measure_regions(
            *group,
            numbers=numbers,
            steps=self.steps,
            weights=self.weights,
            features=values,
            **self.layout,
        )
        return as_columns(values.take(self.wanted, axis=2), self.settings.combine)

    def of_large(self, band: Band, levels: Levels, workers: int, progress: Progress) -> Array:
        values = np.empty((1, len(self.steps), len(FEATURES)))
        for k, vectors in enumerate(self.count_in_slices(band, levels, workers, progress)):
            kernels.describe_vectors(vectors, self.weights, values[0, k])
        row: Array = as_columns(values.take(self.wanted, axis=2), self.settings.combine)[0]
        return row


def _whole_levels(band: Band, levels: Levels, workers: int) -> tuple[Array, Array | None]:
    """A band's levels and validity with three axes. A pair may span the band, so all are held."""
    image: Array = np.empty(band.shape, levels.dtype)
    valid = None
    cost = Cost((0,) * len(band.shape), 10)
    for tile in scan_tiles([band], partial(_quantized, levels), cost, workers=workers):
        sides = zip(tile.origin, tile.pixels.shape, strict=True)
        box = tuple(slice(start, start + size) for start, size in sides)
        image[box] = tile.pixels
        if tile.valid is not None:
            valid = np.ones(band.shape, bool) if valid is None else valid
            valid[box] = tile.valid
    return as_volume(image), as_flags(valid)


def _quantized(levels: Levels, tile: Tile) -> Tile:
    return tile._replace(pixels=levels.of(tile.pixels))
