"""Measures of grey levels whose kernel takes many small regions in one call."""

import math
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from cypix._core.image import Band, as_flags, as_volume
from cypix._core.labelled import LabelledBand
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.regions import Regions, schedule
from cypix._core.types import Array, Progress


class RegionGroup(NamedTuple):
    """Some regions of a band, as region kernels take them.

    Attributes:
        levels: The band's grey levels, by (plane, row, column).
        valid: 1 where they are valid, as uint8, or None if all are.
        runs, first_run: As in `Regions`.
        chosen: The numbers of the regions to measure.
    """

    levels: Array
    valid: Array | None
    runs: Array
    first_run: Array
    chosen: Array


class GroupedMeasure(Measure):
    """Sends small regions and small images to one compiled call, and large ones through tiles.

    Which way a region goes depends on sizes alone, so that tiles and workers change no bits.

    Attributes:
        levels: The grey levels to measure on.
        needs_numbers: Whether `of_group` must be told each pixel's region.
    """

    levels: Levels
    needs_numbers: ClassVar[bool] = False

    def blank(self, rows: int) -> Array:
        """An array for the values of so many regions."""
        return np.empty((rows, len(self.columns)))

    def is_small(self, shape: tuple[int, ...]) -> bool:
        """Whether a whole band of this shape is best measured as one region."""
        raise NotImplementedError

    def region_costs(self, regions: Regions) -> tuple[Array, Array]:
        """Each region's rough time in nanoseconds, and whether it is too large for a group."""
        raise NotImplementedError

    def of_group(self, group: RegionGroup, numbers: Array | None) -> Array:
        """A row of values for each chosen region. `numbers` is None for a whole band."""
        raise NotImplementedError

    def of_large(self, band: Band, levels: Levels, workers: int, progress: Progress) -> Array:
        """The values of a band of any size, whose pixels `levels` turns into grey levels."""
        raise NotImplementedError

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        if not self.is_small(band.shape):
            return self.of_large(band, self.levels, workers, progress)
        tile = band.read()
        levels = as_volume(self.levels.of(tile.pixels))
        group = RegionGroup(levels, as_flags(tile.valid), *_one_region(levels.shape))
        values: Array = self.of_group(group, None)[0]
        if progress:
            progress(1.0)
        return values

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        values, regions = self.blank(len(labelled)), labelled.regions
        levels, valid = as_volume(labelled.quantized(self.levels)), as_flags(labelled.tile.valid)
        numbers = as_volume(labelled.numbers) if self.needs_numbers else None
        unchanged = Levels.unchanged(self.levels.bins, self.levels.origin)

        def together(chosen: Array) -> None:
            group = RegionGroup(levels, valid, regions.runs, regions.first_run, chosen)
            values[chosen] = self.of_group(group, numbers)

        def alone(region: int, part: Progress) -> None:
            band = labelled.cut_out(region, self.levels)
            values[region] = self.of_large(band, unchanged, workers, part)

        nanoseconds, is_large = self.region_costs(regions)
        schedule(
            nanoseconds, together, alone, is_large=is_large, workers=workers, progress=progress
        )
        return values


@lru_cache(maxsize=8)  # which spares a call on a small patch much of its time
def _one_region(shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The runs, first runs and number of a region that is a whole volume."""
    runs = np.zeros((math.prod(shape[:-1]), 4), np.intp)
    runs[:, 0], runs[:, 1] = np.divmod(np.arange(len(runs)), shape[-2])
    runs[:, 3] = shape[-1]
    first_run = np.array([0, len(runs)], np.intp)
    return runs, first_run, first_run[:1]
