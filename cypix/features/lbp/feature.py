"""Histograms of local binary patterns and their kin."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from cypix._core.checks import check_int, check_real, check_sequence, check_window
from cypix._core.codes import Codes, check_grid, check_sliding
from cypix._core.image import Band, Tile
from cypix._core.levels import check_limits, settle_limits
from cypix._core.means import exact_mean
from cypix._core.tiles import Cost
from cypix._core.types import Array, Size
from cypix.features._histogram import Histogram
from cypix.features.lbp import variants
from cypix.features.lbp.operators import Circular, ring_cost, unmasked_plane
from cypix.features.lbp.ring import circle

MAX_MEDIAN_RADIUS = 16


class LBP(Histogram):
    """The histogram of `circular_lbp`'s codes, as `lbp_histogram` gives it.

    Args:
        points, radius, mapping: As for `circular_lbp`.
        window: The window that describes a pixel.
        grid: The cells that describe an image, each with a histogram of its own.

    Example:
        >>> LBP(points=4).columns()[:2]
        ['lbp_4_1_riu2_0', 'lbp_4_1_riu2_1']
    """

    ignores_gain = True

    def __init__(
        self,
        points: int = 8,
        radius: float = 1,
        *,
        mapping: str | None = "riu2",
        window: Size = 15,
        grid: Size = (1, 1),
    ):
        self.points = points
        self.radius = radius
        self.mapping = mapping
        self.window = window
        self.grid = grid

    def _operator(self) -> Circular:
        return Circular.checked(self.points, self.radius, self.mapping)

    def cells(self) -> tuple[int, int]:
        return check_grid(self.grid, len(self._operator().labels()))

    def columns(self) -> list[str]:
        check_window(self.window)
        (rows, columns), labels = self.cells(), self._operator().labels().tolist()
        stem = _stem("lbp", self.points, self.radius, self.mapping)
        cells = [f"_cell{y}_{x}" for y in range(rows) for x in range(columns)]
        return [f"{stem}{c}_{code}" for c in (cells if cells[1:] else [""]) for code in labels]

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        if per_pixel:
            if self.cells() != (1, 1):
                raise ValueError("grid is for whole images: leave it out to describe pixels")
            _check_slides(self._operator(), self.window)

    def codes_cost(self) -> Cost:
        return self._operator().cost()

    def codes(self, tile: Tile) -> list[Codes]:
        return self._operator().codes(tile)


class LTP(Histogram):
    """Local ternary patterns (Tan and Triggs 2010), which ignore differences as small as noise.

    There are two histograms: of the patterns of `sample >= centre + t`, and of those of
    `sample <= centre - t`.

    Args:
        points, radius, mapping: As for `circular_lbp`.
        threshold: t, in grey values. By default it is 5/255 of the span of `limits`.
        limits: As for `quantize`.
        window: The window that describes a pixel.

    Example:
        >>> LTP(4, threshold=5).fit_transform([[0, 9, 0], [0, 0, 9], [0, 4, 0]]).tolist()
        [[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]]
    """

    threshold_: float

    def __init__(
        self,
        points: int = 8,
        radius: float = 1,
        *,
        mapping: str | None = "riu2",
        threshold: float | None = None,
        limits: Any = None,
        window: Size = 15,
    ):
        self.points = points
        self.radius = radius
        self.mapping = mapping
        self.threshold = threshold
        self.limits = limits
        self.window = window

    def _operator(self) -> Circular:
        return Circular.checked(self.points, self.radius, self.mapping)

    def columns(self) -> list[str]:
        check_window(self.window)
        if self.threshold is not None:
            check_real("threshold", self.threshold, 0)
        if self.limits is not None:
            check_limits(self.limits)
        labels = self._operator().labels().tolist()
        stem = _stem("ltp", self.points, self.radius, self.mapping)
        return [f"{stem}_{half}_{code}" for half in ("upper", "lower") for code in labels]

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        if per_pixel:
            _check_slides(self._operator(), self.window)
        if self.threshold is None:
            low, high = settle_limits(bands, self.limits, workers=workers)
            self.threshold_ = (high - low) / 51 if high - low < 1e308 else high / 51 - low / 51
        else:
            self.threshold_ = float(self.threshold)

    def codes_cost(self) -> Cost:
        return ring_cost(self._operator().ring, 2)

    def codes(self, tile: Tile) -> list[Codes]:
        operator, threshold = self._operator(), check_real("threshold", self.threshold_, 0)
        ring, bins = operator.ring, len(operator.labels())
        plane, counted = unmasked_plane(tile, ring.reach), ring.counted(tile)
        return [
            Codes(operator.binned(plane, *bounds), counted, bins, ring.reach)
            for bounds in ((threshold, -math.inf), (math.inf, -threshold))
        ]


class _WithMeans(Histogram):
    """Codes that compare with means over the image.

    A whole image is described with its own means. For pixels they are frozen at those of the
    training images, so that cropping changes nothing.
    """

    ignores_gain = True

    def _measure(self, bands: Sequence[Band], workers: int) -> None:
        raise NotImplementedError

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        if per_pixel:
            check_sliding(check_window(self.window), max(self.codes_cost().halo))
            self._measure(bands, workers)

    def describe_image(self, band: Band) -> Array:
        own = copy.copy(self)
        own._measure([band], 1)
        return Histogram.describe_image(own, band)


class CLBP(_WithMeans):
    """Completed local binary patterns (Guo, Zhang and Zhang 2010).

    The joint histogram, of 2 (P + 2)^2 bins, of riu2(sample >= centre), of
    riu2(abs(sample - centre) >= its mean over the image), and of centre >= the image's mean.

    Args:
        points, radius: As for `circular_lbp`.
        window: The window that describes a pixel.

    Example:
        >>> CLBP().columns()[-1]
        'clbp_8_1_s9_m9_c1'
    """

    mean_: float
    magnitude_: float

    def __init__(self, points: int = 8, radius: float = 1, *, window: Size = 15):
        self.points = points
        self.radius = radius
        self.window = window

    def columns(self) -> list[str]:
        check_window(self.window)
        points = circle(self.points, self.radius).points
        return _joint(_stem("clbp", points, self.radius), "s", "m", points + 2)

    def _measure(self, bands: Sequence[Band], workers: int) -> None:
        ring = circle(self.points, self.radius)
        self.mean_ = exact_mean(bands, variants.grey_values, Cost((0, 0), 24, 3), workers)
        sums = partial(variants.magnitudes, ring)
        self.magnitude_ = exact_mean(bands, sums, ring_cost(ring, 2), workers) / ring.points

    def codes_cost(self) -> Cost:
        return ring_cost(circle(self.points, self.radius), 2)

    def codes(self, tile: Tile) -> list[Codes]:
        ring, magnitude = (
            circle(self.points, self.radius),
            check_real("magnitude", self.magnitude_, 0),
        )
        return [variants.completed_codes(tile, ring, self.mean_, magnitude)]


class MRELBP(_WithMeans):
    """Median robust extended local binary patterns (Liu et al. 2016), which withstand noise.

    The 8 points at radius r are sampled from the image median-filtered at side r + 1. Each radius
    has a joint histogram of 200 bins: of riu2(sample >= the ring's mean), of riu2(sample >= the
    same point of the next ring in), and of centre >= its mean over the image. The centre is the
    3x3 median, which also stands for the ring within the first.

    Args:
        radii: Even numbers from 2 to 16, in ascending order. A code looks 1.5 r pixels away.
        window: The window that describes a pixel.

    Example:
        >>> len(MRELBP().columns())
        800
    """

    mean_: float

    def __init__(self, radii: Sequence[int] = (2, 4, 6, 8), *, window: Size = 41):
        self.radii = radii
        self.window = window

    def _radii(self) -> list[int]:
        given = check_sequence("radii", self.radii, "even numbers")
        radii = [check_int("a radius", radius, 2, MAX_MEDIAN_RADIUS) for radius in given]
        if any(radius % 2 for radius in radii) or radii != sorted(set(radii)):
            raise ValueError(f"radii must be even and in ascending order, not {self.radii!r}")
        return radii

    def columns(self) -> list[str]:
        check_window(self.window)
        codes = variants.MEDIAN_POINTS + 2
        return [name for r in self._radii() for name in _joint(f"mrelbp_{r}", "n", "r", codes)]

    def _measure(self, bands: Sequence[Band], workers: int) -> None:
        self.mean_ = exact_mean(bands, variants.central_medians, Cost((1, 1), 32, 8), workers)

    def codes_cost(self) -> Cost:
        radii = self._radii()
        reach = variants.median_reach(radii[-1])
        return Cost((reach, reach), 24 + 24 * len(radii), sum(15 + r**3 / 8 for r in radii))

    def codes(self, tile: Tile) -> list[Codes]:
        return variants.median_codes(tile, self._radii(), self.mean_)


def _check_slides(operator: Circular, window: Size) -> None:
    check_sliding(check_window(window), operator.ring.reach, len(operator.labels()))


def _joint(stem: str, first: str, second: str, codes: int) -> list[str]:
    """The columns of a joint histogram of two patterns and the centre's bit."""
    pairs = [f"{stem}_{first}{i}_{second}{j}_c" for i in range(codes) for j in range(codes)]
    return [pair + centre for pair in pairs for centre in "01"]


def _stem(name: str, points: int, radius: float, mapping: str | None = None) -> str:
    return f"{name}_{points}_{float(radius):g}" + (f"_{mapping}" if mapping else "")
