"""Co-occurrence features of every window of a tile, from the window engine's sums."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile
from cypix._core.levels import Levels
from cypix._core.measure import Measure, Planes
from cypix._core.survey import Purpose
from cypix._core.term_means import TermMeans, term_means
from cypix._core.tiles import Cost
from cypix._core.window_layout import box_of, longest_edge
from cypix._core.windows import BoxSum, Matrix, WindowPlan
from cypix.features.glcm.definitions import NAMES, Settings
from cypix.features.glcm.sums import Source, plan_sums
from cypix_ext.glcm import windows as kernels

# A window's pixels within the image, times the offsets that fit in it.
MAX_PAIRS = 2**26
MAX_MERGED_PAIRS = 2**24

# The features that are the mean of one term, times this factor.
_TERM_MEANS = {"contrast": 1, "dissimilarity": 1, "homogeneity": 1, "sum_average": 1, "mean": 0.5}


class _Scan(NamedTuple):
    """The sums to take, and what the kernel needs to turn them into features.

    `small` says that a double holds even the number of pairs times a sum of squares exactly.
    """

    engine: WindowPlan
    features: list[int]
    sources: list[Source]
    symmetric: bool
    origin: int
    small: bool


class _Plan(NamedTuple):
    """A scan for all the features; and shortcuts for some, by column, with a scan for the rest."""

    whole: _Scan
    shortcuts: dict[int, TermMeans]
    rest: _Scan | None


class WindowFeatures(Measure):
    """The co-occurrence features of the window around each pixel or voxel."""

    dtype = np.float32

    def __init__(
        self, settings: Settings, levels: Levels, window: tuple[int, ...], purpose: Purpose
    ):
        _check_size(settings, window, purpose.shape or window)
        self.columns, self.window = settings.columns, window
        self.levels, self.purpose = levels, purpose
        self.plan = _plan(settings, levels.bins, levels.origin, window)

    def cost(self) -> Cost:
        return self.plan.whole.engine.cost(self.purpose.step, self.purpose.shape)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        scan: _Scan | None
        (scan, shortcuts, rest), levels = self.plan, self.levels.of(tile.pixels)
        if shortcuts and TermMeans.suits(tile):
            for column, shortcut in shortcuts.items():
                shortcut.fill(tile, levels, out[column])
            scan, out = rest, [plane for column, plane in enumerate(out) if column not in shortcuts]
        if scan:
            kernels.fill(scan.engine.scan(tile, levels), scan, out)


def _check_size(settings: Settings, window: Sequence[int], shape: Sequence[int]) -> None:
    within = [min(side, 2 * size - 1) for side, size in zip(window, shape, strict=True)]
    merged = settings.combine == "merge"
    most = (MAX_MERGED_PAIRS if merged else MAX_PAIRS) // math.prod(within)
    offsets = settings.offsets
    if len(offsets) > most and sum(all(box_of(within, offset)) for offset in offsets) > most:
        raise ValueError(
            "the window's area times the number of offsets must be at most "
            f"{MAX_MERGED_PAIRS if merged else MAX_PAIRS}{' when they are merged' * merged}: "
            "give a smaller window or fewer offsets"
        )


@lru_cache(maxsize=16)
def _plan(settings: Settings, bins: int, origin: int, window: tuple[int, ...]) -> _Plan:
    def scan(names: Sequence[str]) -> _Scan:
        return _scan(settings._replace(names=tuple(names)), bins, origin, window)

    def shortcut(name: str) -> TermMeans | None:
        if name not in _TERM_MEANS or settings.combine != "mean":
            return None
        alone = scan([name])
        source, total = alone.sources[0], alone.engine.matrices[0].sums[0]
        if not isinstance(total, BoxSum) or (total.key == "sum" and origin):
            return None
        return term_means(window, bins, settings.offsets, total, _TERM_MEANS[name] * source.unit)

    found = {name: each for name in settings.names if (each := shortcut(name))}
    if others := [name for name in settings.names if name not in found]:
        # A sum that the scan takes anyway costs less there.
        scanned = {source.name for source in scan(others).sources}
        found = {n: each for n, each in found.items() if scan([n]).sources[0].name not in scanned}
    rest = [name for name in settings.names if name not in found]
    shortcuts = {settings.names.index(name): each for name, each in found.items()}
    return _Plan(scan(settings.names), shortcuts, scan(rest) if found and rest else None)


def _scan(settings: Settings, bins: int, origin: int, window: tuple[int, ...]) -> _Scan:
    # Precision follows the window as given, so that cropping an image changes no bits.
    names, groups, symmetric = settings.names, settings.groups, settings.symmetric
    pairs = max(sum(math.prod(box_of(window, offset)) for offset in group) for group in groups)
    pairs = min(max(pairs, 1), MAX_PAIRS)
    sums, sources = plan_sums(names, symmetric, bins, pairs, longest_edge(window))
    engine = WindowPlan(window, bins, [Matrix(group, sums) for group in groups])
    features = [NAMES.index(name) for name in names]
    return _Scan(engine, features, sources, symmetric, origin, (2 * bins * pairs) ** 2 < 2**53)
