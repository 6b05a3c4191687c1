"""First-order statistics of the values themselves, which need no grey levels."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from cypix._core.image import Band, Tile, as_flags
from cypix._core.labelled import LabelledBand
from cypix._core.levels import for_level_kernels
from cypix._core.regions import schedule
from cypix._core.threads import checkpoint
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix.features.ibsi.counts import LARGE_REGION
from cypix.features.ibsi.windows import PIXELS_A_CALL, Padded, SetMeasure, WindowKernel
from cypix_ext.ibsi import first_order as kernels

NANOSECONDS_A_VALUE = 5  # to gather, sort and describe it
LONGEST_SORT = 2**23  # values, which take about a tenth of a second


class Statistics(SetMeasure):
    """Moments, percentiles and deviations of the valid pixels."""

    def __init__(self, names: Sequence[str], window: tuple[int, ...]):
        super().__init__("firstorder", names, kernels.STATISTICS, window)

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        values, size = np.full(self.computed, np.nan), math.prod(band.shape)
        cost = Cost((0,) * len(band.shape), 16, 2)
        if is_narrow(band.dtype) and size > 4 * 256**band.dtype.itemsize:
            # A histogram of 8 or 16 bits is smaller and quicker than the sorted values.
            tiles = scan_tiles(
                [band], _histogram, cost, workers=workers, progress=progress, merge=operator.add
            )
            counts = np.asarray(sum(tiles), np.int64)
            if (found := np.flatnonzero(counts)).size:
                occurring = found.astype(np.float64) + least_of(band.dtype)
                kernels.describe_counts(occurring, counts[found], counts.sum(), values)
            return values[self.kept]
        row, filled = np.empty((1, size), _exact_float(band.dtype)), 0
        for part in scan_tiles([band], _valid_values, cost, workers=workers, progress=progress):
            row[0, filled : filled + part.size] = part.ravel()
            filled += part.size
        if filled:
            _sort_in_steps(row[0, :filled])
            kernels.describe_rows(row[:, :filled], values[None])
        return values[self.kept]

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        (pixels, valid, *_), regions = labelled.tile, labelled.regions
        source = for_level_kernels(pixels)
        flags = as_flags(valid)
        values, areas = np.empty((len(labelled), len(self.kept))), regions.areas()

        def together(chosen: Array) -> None:
            # Rows are padded to one length, so only areas within a factor of two go together.
            octaves = np.frexp(areas[chosen])[1]
            for octave in np.unique(octaves).tolist():
                alike, most = chosen[octaves == octave], max(PIXELS_A_CALL >> octave, 1)
                for start in range(0, len(alike), most):
                    some = alike[start : start + most]
                    rows = np.empty((len(some), areas[some].max()), _exact_float(pixels.dtype))
                    kernels.gather_regions(
                        source, flags, regions.runs, regions.first_run, some, rows
                    )
                    _describe(rows, computed := np.empty((len(some), self.computed)))
                    values[some] = computed[:, self.kept]

        def alone(region: int, progress: Progress) -> None:
            values[region] = self.of_band(labelled.cut_out(region), workers, progress)

        schedule(
            (areas + 30) * NANOSECONDS_A_VALUE,
            together,
            alone,
            is_large=areas > LARGE_REGION,
            workers=workers,
            progress=progress,
        )
        return values

    def cost(self) -> Cost:
        nanoseconds = (math.prod(self.window) + 30) * NANOSECONDS_A_VALUE
        return Cost(self.halo, 64 + 8 * len(self.columns), nanoseconds)

    def padded(self, tile: Tile) -> Padded:
        values = tile.pixels.astype(_exact_float(tile.pixels.dtype), copy=False)
        return Padded.around(values, tile.valid, self.halo, np.inf)

    def window_kernel(self, padded: Padded) -> WindowKernel:
        offsets = padded.flat(*np.indices(padded.window)).ravel()
        rows = np.empty((self.windows_a_call(padded), offsets.size), padded.array.dtype)

        def kernel(corners: Array, out: Array) -> None:
            kernels.gather_windows(padded.array.ravel(), corners, offsets, rows[: len(corners)])
            _describe(rows[: len(corners)], out)

        return kernel


def _describe(rows: Array, out: Array) -> None:
    rows.sort()
    kernels.describe_rows(rows, out)


def _sort_in_steps(values: Array) -> None:
    """Sort in place, in calls that are short enough for Ctrl-C."""
    checkpoint()
    if values.size <= LONGEST_SORT:
        values.sort()
        return
    values.partition(half := values.size // 2)
    _sort_in_steps(values[:half])
    _sort_in_steps(values[half:])


def _exact_float(dtype: np.dtype[np.generic]) -> type[np.floating]:
    """The narrower of the two float types that holds the values. It sorts faster."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def is_narrow(dtype: np.dtype[np.generic]) -> bool:
    """Whether a type holds whole numbers of 8 or 16 bits."""
    return dtype.kind != "f" and dtype.itemsize <= 2


def least_of(dtype: np.dtype[np.generic]) -> int:
    """The least value of a type of whole numbers."""
    return -(256**dtype.itemsize) // 2 if dtype.kind == "i" else 0


def _valid_values(tile: Tile) -> Array:
    return tile.pixels if tile.valid is None else tile.pixels[tile.valid]


def _histogram(tile: Tile) -> Array:
    """The count of each value of the tile's type, from the least."""
    places = np.subtract(_valid_values(tile), least_of(tile.pixels.dtype), dtype=np.intp)
    return np.bincount(places.ravel(), minlength=256**tile.pixels.itemsize)
