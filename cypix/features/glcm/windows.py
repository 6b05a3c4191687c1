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
from cypix._core.window_layout import box_of
from cypix._core.windows import BoxSum, Matrix, WindowPlan
from cypix.features.glcm.definitions import NAMES, Settings
from cypix.features.glcm.sums import Source, plan_sums
from cypix_ext.glcm import windows as kernels

# A window's pixels within the image, times the offsets that fit in it.
MAX_PAIRS = 2**26
MAX_MERGED_PAIRS = 2**24

# The features that are a multiple of the mean of one term, in a symmetric matrix of levels from 0.
_TERM_MEANS = {
    "contrast": ("d2", 1.0),
    "dissimilarity": ("d1", 1.0),
    "homogeneity": ("homogeneity", 1.0),
    "sum_average": ("s1", 1.0),
    "mean": ("s1", 0.5),
}


class _Plan(NamedTuple):
    """The sums to take, and what the kernel needs to turn them into features.

    Attributes:
        small: Whether a double holds even the number of pairs times a sum of squares exactly.
        shortcuts: If every feature has one, the engine's shortcut for each.
    """

    engine: WindowPlan
    features: list[int]
    sources: list[Source]
    symmetric: bool
    origin: int
    small: bool
    shortcuts: list[TermMeans]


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
        return self.plan.engine.cost(self.purpose.step, self.purpose.shape)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        plan, levels = self.plan, self.levels.of(tile.pixels)
        if plan.shortcuts and TermMeans.suits(tile):
            for shortcut, plane in zip(plan.shortcuts, out, strict=True):
                shortcut.fill(tile, levels, plane)
        else:
            kernels.fill(plan.engine.scan(tile, levels), plan, out)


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
    # Precision follows the window as given, so that cropping an image changes no bits.
    names, groups = settings.names, settings.groups
    pairs = max(sum(math.prod(box_of(window, offset)) for offset in group) for group in groups)
    pairs = min(max(pairs, 1), MAX_PAIRS)
    entering = math.prod(window) // window[-2]
    sums, sources = plan_sums(names, settings.symmetric, bins, pairs, entering)

    def shortcut(name: str) -> TermMeans | None:
        term, factor = _TERM_MEANS.get(name, ("", 0))
        source = next((each for each in sources if each.name == term), None)
        if source is None or (term == "s1" and (origin or not settings.symmetric)):
            return None
        total = sums[source.row - 1]
        assert isinstance(total, BoxSum)
        return term_means(window, bins, settings.offsets, total, factor * source.unit)

    shortcuts = [each for name in names if settings.combine == "mean" and (each := shortcut(name))]
    return _Plan(
        WindowPlan(window, bins, [Matrix(group, sums) for group in groups]),
        [NAMES.index(name) for name in names],
        sources,
        settings.symmetric,
        origin,
        (2 * bins * pairs) ** 2 < 2**53,
        shortcuts if len(shortcuts) == len(names) else [],
    )
