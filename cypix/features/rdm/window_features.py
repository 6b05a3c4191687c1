"""Run difference features of each pixel's window."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cypix._core.checks import check_choice, check_window
from cypix._core.image import Tile
from cypix._core.levels import Levels
from cypix._core.measure import Measure, Planes
from cypix._core.pairs import COMBINE, Offset, check_features, check_offsets, pair_columns
from cypix._core.survey import Purpose
from cypix._core.threads import checkpoint
from cypix._core.tiles import TILE_BYTES, TILE_NANOSECONDS, Cost
from cypix._core.types import Array
from cypix.features.rdm.definitions import FEATURES, lde_weights
from cypix.features.rdm.windows import SquaredCounts, Windows, choose_method
from cypix_ext.rdm import windows as kernels

_LOGARITHM_UNIT = 2.0**-36  # the finest at which the largest window's sum fits 63 bits
_CACHED_WINDOWS = 36_000
_SUMS = 7  # planes, as in cypix_ext/rdm/windows.pyx


class WindowSettings:
    """The checked settings of a map, other than its levels."""

    def __init__(
        self,
        window: Any,
        features: Any,
        max_distance: Any,
        offsets: Any,
        combine: Any,
        purpose: Purpose,
    ):
        self.window = check_window(window, axes=purpose.axes)
        self.halo = tuple(side // 2 for side in self.window)
        self.names = check_features(features, FEATURES, FEATURES)
        self.distance = max_distance or max(min(self.halo), 1)
        self.steps = check_offsets(offsets, None, purpose)
        self.combine = check_choice("combine", combine, COMBINE)

    def groups(self, shape: Sequence[int]) -> Iterator[list[list[Offset]]]:
        """For each matrix, the offsets at r = 1, 2, ... that fit a window in an image of `shape`.

        None of them points up: a pair is the same from either end.
        """
        height, width = map(min, self.window, shape)
        steps = [(-down, -right) if down < 0 else (down, right) for down, right in self.steps]
        for group in [steps] if self.combine == "merge" else [[step] for step in steps]:
            by_distance: list[list[Offset]] = []
            for r in range(1, self.distance + 1):
                group = [(y, x) for y, x in group if r * y < height and r * abs(x) < width]
                if not group:
                    break
                by_distance.append([(r * y, r * x) for y, x in group])
            yield by_distance


class WindowMap(Measure):
    """Computes the features of one band's tiles."""

    def __init__(self, settings: WindowSettings, levels: Levels, purpose: Purpose):
        self.settings, self.purpose, self.window = settings, purpose, settings.window
        self.columns = pair_columns(
            "rdm", settings.names, None if settings.combine else settings.steps
        )
        self.levels = levels
        g = np.arange(levels.bins, dtype=np.int64)
        logarithm = np.rint(lde_weights(levels.bins) / _LOGARITHM_UNIT)
        self.terms = np.zeros((levels.bins + 1, 6), np.int64)  # the last row is for no pair
        self.terms[:-1].T[...] = (g**0, g, g**2, logarithm, g**3 % 2**24, g**3 >> 24)

    def cost(self) -> Cost:
        shape, step = self.purpose.shape or self.window, self.purpose.step or (1, 1)
        spread = math.prod(step)
        window = tuple(map(min, self.settings.window, shape))
        size, time = 200.0, 0.0
        for group in self.settings.groups(shape):
            time += sum(map(len, group)) * (3 * spread + 5)
            if "smg" in self.settings.names:
                method = choose_method(group, window, step, self.levels.bins)
                size, time = max(size, 200 + method.bytes), time + method.nanoseconds
        # A tile much smaller than the window would be all halo, however long it takes. One much
        # larger would only push its sums out of the cache.
        least = max(math.prod(window) / spread, 1)
        size = max(size, TILE_BYTES / max(32 * least, _CACHED_WINDOWS))
        return Cost(self.settings.halo, 8 + size / spread, min(time + 1, TILE_NANOSECONDS / least))

    def of_windows(self, tile: Tile, out: Planes) -> None:
        tile = tile.cropped(*self.settings.halo)
        windows = Windows(tile, self.levels, self.settings.window)
        features = np.array([FEATURES.index(name) for name in self.settings.names], np.intp)
        sums, totals = np.split(np.zeros((_SUMS + len(features) + 1, *tile.shape)), [_SUMS])
        for k, group in enumerate(self.settings.groups(tile.pixels.shape)):
            self._sum(windows, group, sums)
            kernels.add_features(sums, features, _LOGARITHM_UNIT, totals)
            if self.settings.combine is None:
                _write_means(totals, out[k :: len(self.settings.steps)])
                totals[...] = 0
        if self.settings.combine is not None:
            _write_means(totals, out)

    def _sum(self, windows: Windows, group: list[list[Offset]], sums: Array) -> None:
        """For one matrix a window, fill in its number of pairs and the features of its counts."""
        smg = SquaredCounts(windows, group) if "smg" in self.settings.names else None
        (height, width), (rows, columns) = windows.levels.shape, windows.spans
        by_column = np.empty((width, self.terms.shape[1]), np.int64)
        for r, offsets in enumerate(group, 1):
            for i, (down, right) in enumerate(offsets, 1):
                checkpoint()
                differences = np.empty((height - down, width - abs(right)), np.int32)
                pairs = windows.levels, windows.valid, down, right, r, i == len(offsets)
                kernels.add_sums(*pairs, rows, columns, self.terms, differences, by_column, sums)
                if smg:
                    smg.add(differences, down, abs(right))
        if smg:
            smg.total(sums[FEATURES.index("smg")])


def _write_means(totals: Array, out: Planes) -> None:
    with np.errstate(invalid="ignore"):  # 0 / 0 is the NaN of a window without pairs
        for array, total in zip(out, totals[:-1], strict=True):
            np.divide(total, totals[-1], out=array, casting="same_kind")
