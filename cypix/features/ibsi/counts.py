"""The measures that count grey levels: runs, zones, dependence, tone difference and histogram."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from cypix._core.grouped import GroupedMeasure, RegionGroup
from cypix._core.image import Band, Tile
from cypix._core.levels import Levels
from cypix._core.regions import Regions
from cypix._core.tiles import Cost
from cypix._core.types import Array, Progress
from cypix.features.ibsi.names import COMPUTED
from cypix.features.ibsi.slabs import SLAB_PIXELS, levels_from_one, slabs
from cypix.features.ibsi.windows import Padded, SetMeasure, WindowKernel
from cypix_ext.ibsi import sets

LARGE_REGION = 2**20  # pixels; a larger one is streamed like an image, so that Ctrl-C is quick


class Counts(SetMeasure, GroupedMeasure):
    """One family's features on some grey levels.

    Args:
        family: A key of `COMPUTED`.
        names: The features to keep.
        levels: The grey levels.
        directions: 4 for neighbours within a plane, or 13.
        window: For pixels, the window's sides.
        merged: Whether the runs of all directions are counted in one matrix.
    """

    def __init__(
        self,
        family: str,
        names: Sequence[str],
        levels: Levels,
        *,
        directions: int,
        window: tuple[int, ...],
        merged: bool = False,
    ):
        prefix = "firstorder" if family == "histogram" else family
        super().__init__(prefix, names, COMPUTED[family], window)
        self.family, self.levels, self.directions, self.merged = family, levels, directions, merged

    def counter(self) -> sets.Counter:
        """Empty counts, for one task."""
        return sets.Counter(
            self.family, self.levels.bins, self.directions, self.merged, log_table()
        )

    def nanoseconds_a_pixel(self) -> float:
        """The rough time to count one pixel of a set."""
        return {"glrlm": 2 * self.directions, "glszm": 10, "histogram": 1}.get(self.family, 4)

    def is_small(self, shape: tuple[int, ...]) -> bool:
        return math.prod(shape) <= SLAB_PIXELS

    def region_costs(self, regions: Regions) -> tuple[Array, Array]:
        areas = regions.areas()
        return self._nanoseconds(areas), areas > LARGE_REGION

    def of_group(self, group: RegionGroup, numbers: Array | None) -> Array:
        values = np.empty((len(group.chosen), self.computed))
        self.counter().of_regions(*group, values)
        return values[:, self.kept]

    def of_large(self, band: Band, levels: Levels, workers: int, progress: Progress) -> Array:
        counter, values = self.counter(), np.empty(self.computed)
        for slab in slabs(band, levels, progress):
            counter.add_slab(slab, len(band.shape) == 3)
        counter.finish(values)
        return values[self.kept]

    def _nanoseconds(self, pixels: Array) -> Array:
        """The rough time to measure sets of so many pixels."""
        level_pairs = np.minimum(pixels, self.levels.bins) ** 2.0 if self.family == "ngtdm" else 0
        return (pixels + 30) * self.nanoseconds_a_pixel() + level_pairs / 4

    def cost(self) -> Cost:
        nanoseconds = self._nanoseconds(np.array(math.prod(self.window)))
        return Cost(self.halo, 64 + 8 * len(self.columns), float(nanoseconds))

    def padded(self, tile: Tile) -> Padded:
        return Padded.around(levels_from_one(self.levels, tile.pixels), tile.valid, self.halo, 0)

    def window_kernel(self, padded: Padded) -> WindowKernel:
        counter = self.counter()
        return lambda corners, out: counter.of_windows(padded.array, corners, padded.window, out)


@cache
def log_table() -> Array:
    """n log2 n for the counts that are common. The kernels compute the rest."""
    logs = np.empty(2**13)
    sets.fill_logs(logs)
    return logs
