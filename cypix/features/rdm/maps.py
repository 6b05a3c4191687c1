"""Run difference features of each pixel's window."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from cypix._core.checks import check_choice, check_size, check_window
from cypix._core.image import Tile, as_image
from cypix._core.levels import Levels, band_levels
from cypix._core.pairs import COMBINE, Offset, check_features, check_offsets, check_out
from cypix._core.results import COLUMNS, ROWS, Output
from cypix._core.threads import checkpoint
from cypix._core.tiles import TILE_BYTES, TILE_NANOSECONDS, Cost, map_bands
from cypix._core.types import Array, ImageLike, Progress, Size
from cypix.features.rdm.functions import FEATURES, check_max_distance, lde_weights
from cypix.features.rdm.windows import SquaredCounts, Windows, choose_method
from cypix_ext.rdm import windows as kernels

_LOGARITHM_UNIT = 2.0**-36  # the finest at which the largest window's sum fits 63 bits
_CACHED_WINDOWS = 36_000
_SUMS = 7  # planes, as in cypix_ext/rdm/windows.pyx


def rdm_map(
    image: ImageLike,
    window: Size,
    features: str | Sequence[str] | None = None,
    *,
    bins: int | None = 32,
    limits: Any = None,
    max_distance: int | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    combine: str | None = "mean",
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: int | None = None,
    workers: int = 1,
    out: Mapping[str, Any] | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """`rdm_features` of the window around each pixel, clipped at the image's edge.

    Args:
        image: An array of any real dtype.
        window: An odd side, or (rows, columns).
        max_distance: By default half the shorter side of the unclipped window, and at least 1.
        step: Measure every `step`-th row and column: the result is `full[::step, ::step]`.
        out: A dict with a float32 array for each feature.

    The other arguments are those of `rdm_features`.

    Returns:
        A float32 array of the image's shape for each name, after an axis of offsets if `combine`
        is None. It is NaN where the centre is invalid or the window has no pairs.

    Example:
        >>> rdm_map([[0, 1, 3, 3]], 3, "sharpness", bins=None)["sharpness"].tolist()
        [[1.0, 4.5, 4.0, 0.0]]
    """
    checked = as_image(image, mask, channel_axis)
    every = check_size("step", step)
    settings = WindowSettings(window, features, max_distance, offsets, combine)
    given = check_out(out, settings.names)
    maps = [WindowMap(settings, each) for each in band_levels([checked], bins, limits, workers)]
    costs = [each.cost(checked.shape, every) for each in maps]
    axes = (ROWS, COLUMNS) if combine else (len(settings.steps), ROWS, COLUMNS)
    arrays = map_bands(
        checked,
        maps,
        [Output(np.float32, axes)] * len(settings.names),
        Cost(settings.halo, max(c.bytes for c in costs), max(c.nanoseconds for c in costs)),
        step=every,
        out=given,
        workers=workers,
        progress=progress,
    )
    return dict(zip(settings.names, arrays, strict=True))


class WindowSettings:
    """The checked settings of a map, other than its levels."""

    def __init__(self, window: Any, features: Any, max_distance: Any, offsets: Any, combine: Any):
        self.window = check_window(window)
        self.halo = (self.window[0] // 2, self.window[1] // 2)
        self.names = check_features(features, FEATURES, FEATURES)
        self.distance = check_max_distance(max_distance) or max(min(self.halo), 1)
        self.steps = check_offsets(offsets, None, 2)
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


class WindowMap:
    """Computes the features of one band's tiles."""

    def __init__(self, settings: WindowSettings, levels: Levels):
        self.settings = settings
        self.levels = levels
        g = np.arange(levels.bins, dtype=np.int64)
        logarithm = np.rint(lde_weights(levels.bins) / _LOGARITHM_UNIT)
        self.terms = np.zeros((levels.bins + 1, 6), np.int64)  # the last row is for no pair
        self.terms[:-1].T[...] = (g**0, g, g**2, logarithm, g**3 % 2**24, g**3 >> 24)

    def cost(self, shape: Sequence[int], step: tuple[int, ...] = (1, 1)) -> Cost:
        """What the tiles of an image of `shape` need. Refuses windows with too many pairs."""
        step = tuple(map(min, step, shape))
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

    def __call__(self, tile: Tile, out: Sequence[Array]) -> None:
        """Write each feature's values over the tile's core."""
        tile = tile.cropped(*self.settings.halo)
        windows = Windows(tile, self.levels, self.settings.window)
        features = np.array([FEATURES.index(name) for name in self.settings.names], np.intp)
        sums, totals = np.split(np.zeros((_SUMS + len(out) + 1, *tile.shape)), [_SUMS])
        for k, group in enumerate(self.settings.groups(tile.pixels.shape)):
            self._sum(windows, group, sums)
            kernels.add_features(sums, features, _LOGARITHM_UNIT, totals)
            if self.settings.combine is None:
                _write_means(totals, [array[k] for array in out])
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


def _write_means(totals: Array, out: Sequence[Array]) -> None:
    with np.errstate(invalid="ignore"):  # 0 / 0 is the NaN of a window without pairs
        for array, total in zip(out, totals[:-1], strict=True):
            np.divide(total, totals[-1], out=array, casting="same_kind")
