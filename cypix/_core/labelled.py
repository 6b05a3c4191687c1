"""One band in memory with its labelled regions, and what the measures of a table share of it."""

from functools import cached_property

import numpy as np

from cypix._core.image import Band, Tile, as_flags, as_volume
from cypix._core.levels import EXACT_INTEGER, Levels, RowLevels, for_level_kernels
from cypix._core.limits import exact_range
from cypix._core.regions import Regions
from cypix._core.types import Array, Box
from cypix_ext.core import levels as kernels


class LabelledBand:
    """The pixels of a whole band, and the regions to measure in it.

    Attributes:
        tile: The whole band.
        regions: Its regions, which may hold invalid pixels.
    """

    def __init__(self, tile: Tile, regions: Regions, own_levels: Array | None = None):
        self.tile, self.regions = tile, regions
        self._own_levels = own_levels
        self._relevelled: LabelledBand | None = None
        self._quantized: dict[Levels, Array] = {}
        self._by_region: dict[RowLevels, tuple[Array, list[Levels], Array]] = {}

    def __len__(self) -> int:
        return len(self.regions.labels)

    @cached_property
    def numbers(self) -> Array:
        """int32 of the band's shape: each valid pixel's region, or -1."""
        return self.regions.numbers(self.tile.valid)

    def counts(self) -> Array:
        """Each region's number of valid pixels."""
        if self.tile.valid is None:
            return self.regions.areas()
        return np.bincount(self.numbers[self.numbers >= 0], minlength=len(self))

    def quantized(self, levels: Levels) -> Array:
        """The band's grey levels, as contiguous uint8 or uint16. Do not write to them.

        Only the levels inside the regions are sure to be below `levels.bins`.

        A measure must take its levels from here and not from `levels.of(tile.pixels)`, because
        each region may be on a scale of its own.
        """
        if self._own_levels is not None:
            return self._own_levels
        if levels not in self._quantized:
            self._quantized[levels] = levels.of(self.tile.pixels)
        return self._quantized[levels]

    def cut_out(self, region: int, levels: Levels | None = None) -> Band:
        """A region's bounding box, masked outside it: its values, or else its grey levels."""
        box, inside = self._outline(region)
        if self.tile.valid is not None:
            inside &= self.tile.valid[box]
        pixels = self.tile.pixels if levels is None else self.quantized(levels)
        return Band(pixels[box], None if inside.all() else inside)

    def _outline(self, region: int) -> tuple[Box, Array]:
        """A region's bounding box, and which pixels of that belong to it."""
        runs = self.regions.runs[
            self.regions.first_run[region] : self.regions.first_run[region + 1]
        ]
        start, stop = runs[:, :3].min(axis=0), runs[:, [0, 1, 3]].max(axis=0) + np.array([1, 1, 0])
        moved = runs - start[[0, 1, 2, 2]]
        alone = Regions(np.ones(1), moved, np.array([0, len(runs)], np.intp), tuple(stop - start))
        axes = self.tile.pixels.ndim
        inside = alone.numbers() == 0
        return tuple(map(slice, start, stop))[-axes:], inside.reshape(inside.shape[-axes:])

    def some(self, regions: Array, own_levels: Array | None) -> "LabelledBand":
        """The same band with only some of its regions, given by their ascending numbers."""
        if len(regions) == len(self):
            # It is kept, so that the families of one table share what it caches.
            if self._relevelled is None or self._relevelled._own_levels is not own_levels:
                self._relevelled = LabelledBand(self.tile, self.regions, own_levels)
            return self._relevelled
        starts = self.regions.first_run[regions]
        lengths = self.regions.first_run[regions + 1] - starts
        first_run = np.concatenate([[0], np.cumsum(lengths)]).astype(np.intp)
        runs = self.regions.runs[
            np.repeat(starts - first_run[:-1], lengths) + np.arange(first_run[-1])
        ]
        chosen = Regions(self.regions.labels[regions], runs, first_run, self.regions.shape)
        return LabelledBand(self.tile, chosen, own_levels)

    def in_planes(self) -> tuple["LabelledBand", Array]:
        """A volume as one tall picture, with a region for each plane that a region meets.

        Also returns which region each of those parts came from.
        """
        runs, (planes, rows, columns) = self.regions.runs.copy(), self.regions.shape
        starts_part = np.ones(len(runs) + 1, bool)
        starts_part[1:-1] = runs[1:, 0] != runs[:-1, 0]
        starts_part[self.regions.first_run] = True
        first_run = np.flatnonzero(starts_part)
        owners = np.searchsorted(self.regions.first_run, first_run[:-1], "right") - 1
        runs[:, 1] += runs[:, 0] * rows
        runs[:, 0] = 0
        shape = (planes * rows, columns)
        valid = None if self.tile.valid is None else self.tile.valid.reshape(shape)
        levels = None if self._own_levels is None else self._own_levels.reshape(shape)
        tile = Tile(
            self.tile.pixels.reshape(shape), valid, tuple(slice(0, n) for n in shape), (0, 0)
        )
        parts = Regions(np.arange(1, len(owners) + 1), runs, first_run, shape)
        return LabelledBand(tile, parts, levels), owners

    def levels_by_region(self, rule: RowLevels) -> tuple[Array, list[Levels], Array]:
        """The level image with each region on its own scale, those scales, and each region's.

        The last is an index into the list of scales.
        """
        if rule not in self._by_region:
            self._by_region[rule] = self._quantize_each(rule)
        return self._by_region[rule]

    def _quantize_each(self, rule: RowLevels) -> tuple[Array, list[Levels], Array]:
        pixels = for_level_kernels(self.tile.pixels)
        runs = self.regions.runs, self.regions.first_run
        ranges = np.empty((len(self), 2))
        kernels.region_ranges(pixels, as_flags(self.tile.valid), *runs, ranges)
        kind = self.tile.pixels.dtype.kind
        # Huge integers are not exact as floats, and only `bins=None` must look for fractions.
        check_each = kind == "f" and rule == (None, None)
        if check_each or (kind != "f" and np.abs(ranges).max(initial=0) > EXACT_INTEGER):
            return self._quantize_one_by_one(rule)
        with np.errstate(over="ignore"):  # too many levels are refused below
            # Ranges that touch the same bins of a fixed width have the same levels.
            ends = ranges if rule.width is None else np.floor(ranges / rule.width)
        as_one = ends.view(np.complex128).ravel()
        _, examples, which = np.unique(as_one, return_index=True, return_inverse=True)
        scales = [rule.between((low, high)) for low, high in ranges[examples].tolist()]
        image = self._blank_levels(scales)
        numbers = np.array([each.scale() for each in scales], float).reshape(-1, 6)
        kernels.quantize_regions(pixels, *runs, numbers[which], as_volume(image))
        return image, scales, which

    def _quantize_one_by_one(self, rule: RowLevels) -> tuple[Array, list[Levels], Array]:
        bands = map(self.cut_out, range(len(self)))
        scales = [levels_of_band(rule, band) for band in bands]
        image = self._blank_levels(scales)
        for region, levels in enumerate(scales):
            box, inside = self._outline(region)
            np.copyto(image[box], levels.of(self.tile.pixels[box]), where=inside)
        return image, scales, np.arange(len(self))

    def _blank_levels(self, scales: list[Levels]) -> Array:
        widest = max(scales, key=lambda each: each.bins, default=Levels(1, 0, 0))
        return np.zeros(self.tile.pixels.shape, widest.dtype)


def levels_of_band(rule: RowLevels, band: Band, workers: int = 1) -> Levels:
    """The levels of a band that is a row of its own."""
    return rule.between(exact_range(band, workers, whole_numbers=rule == (None, None)) or (0, 0))
