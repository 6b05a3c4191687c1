"""Histograms of local binary patterns and their kin."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

from cypix._core.binning import band_limits
from cypix._core.checks import check_int, check_real, check_sequence, check_window
from cypix._core.codes import check_grid, check_sliding
from cypix._core.measure import Measure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose, Survey
from cypix._core.types import LimitsLike, Size
from cypix.features._family import Family
from cypix.features.lbp.measures import HistogramsWithOwnMeans, PatternHistograms
from cypix.features.lbp.operators import Circular, Square
from cypix.features.lbp.ring import circle
from cypix.features.lbp.variants import Completed, MedianRobust, Ternary
from cypix_ext.lbp import circular as kernels

MAX_MEDIAN_RADIUS = 16


class LBP(Family):
    """The histogram of circular local binary patterns (Ojala, Pietikainen and Maenpaa 2002).

    A pattern has a bit for each sample on a ring, which is 1 if the sample is at least the centre.
    Only pixels whose whole ring is valid and inside the image, region or window are counted.

    Args:
        points: P, the number of samples on the ring, from 1 to 32.
        radius: R, the ring's radius in pixels: any number above 0 and up to 1,023.
        mapping: How patterns become codes. None keeps the pattern, and "ri" is its least rotation.
            "riu2" is its number of ones if it is uniform (has at most two transitions), and else
            P + 1. "u2" gives each uniform pattern a code, and the rest P (P - 1) + 2.
        window: For maps and pixel models, the odd side of the window that describes a pixel, or
            (rows, columns). It must hold a whole ring.
        grid: For images and regions, the rows and columns of cells that get a histogram each.

    Example:
        >>> LBP(points=4).columns()[:2]
        ['lbp_4_1_riu2_0', 'lbp_4_1_riu2_1']
    """

    ignores_gain = True
    _kind = "lbp"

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

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        operator = Circular.checked(self.points, self.radius, self.mapping)
        stem = _stem("lbp", self.points, self.radius, self.mapping)
        return pattern_histograms(operator, stem, self.window, self.grid, purpose)


def pattern_histograms(
    operator: Square | Circular,
    stem: str,
    window: Size,
    grid: Size,
    purpose: Purpose,
    *,
    normalize: bool = True,
) -> Measure:
    """The measure of an operator's histograms, whose columns start with `stem`."""
    sides, bins = check_window(window), len(operator.labels())
    rows, columns = cells = check_grid(grid, bins)
    if purpose.per_pixel:
        if cells != (1, 1):
            raise ValueError("grid is for whole images: leave it out to describe pixels")
        check_sliding(sides, operator.ring.reach, bins)
    names = _bin_names(stem, operator)
    if cells != (1, 1):
        codes, places = operator.labels().tolist(), itertools.product(range(rows), range(columns))
        names = [f"{stem}_cell{y}_{x}_{code}" for y, x in places for code in codes]
    return PatternHistograms(operator, names, sides, purpose, cells, normalize=normalize)


class LTP(Family):
    """Local ternary patterns (Tan and Triggs 2010), which ignore differences as small as noise.

    There are two histograms: of the patterns of `sample >= centre + t`, and of those of
    `sample <= centre - t`.

    Args:
        points: P, the number of samples on the ring, from 1 to 32.
        radius: R, the ring's radius in pixels: any number above 0 and up to 1,023.
        mapping: How patterns become codes. None keeps the pattern, and "ri" is its least rotation.
            "riu2" is its number of ones if it is uniform (has at most two transitions), and else
            P + 1. "u2" gives each uniform pattern a code, and the rest P (P - 1) + 2.
        threshold: t, in grey values. By default it is 5/255 of the span of `limits`.
        limits: (low, high), or a pair for each band. By default they are (0, 255) for uint8 and
            (0, 1) for booleans. For other types they span each band's values, less any far
            outliers and fill values.
        window: For maps and pixel models, the odd side of the window that describes a pixel, or
            (rows, columns). It must hold a whole ring.

    Example:
        >>> LTP(4, threshold=5).fit_transform([[0, 9, 0], [0, 0, 9], [0, 4, 0]]).tolist()
        [[0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0]]
    """

    threshold_: float
    _kind = "ltp"

    def __init__(
        self,
        points: int = 8,
        radius: float = 1,
        *,
        mapping: str | None = "riu2",
        threshold: float | None = None,
        limits: LimitsLike = None,
        window: Size = 15,
    ):
        self.points = points
        self.radius = radius
        self.mapping = mapping
        self.threshold = threshold
        self.limits = limits
        self.window = window

    def _learn(self, survey: Survey) -> Learned:
        limits = None if self.limits is None else band_limits(self.limits, survey.channel)
        if self.threshold is not None:
            return {"threshold": check_real("threshold", self.threshold, 0)}
        low, high = limits or survey.default_limits()
        return {"threshold": _default_threshold(low, high)}

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        operator = Circular.checked(self.points, self.radius, self.mapping)
        window, codes = check_window(self.window), operator.labels().tolist()
        if purpose.per_pixel:
            check_sliding(window, operator.ring.reach, len(codes))
        stem = _stem("ltp", self.points, self.radius, self.mapping)
        names = [f"{stem}_{half}_{code}" for half in ("upper", "lower") for code in codes]
        coding = Ternary(operator, check_real("threshold", learned["threshold"], 0))
        return PatternHistograms(coding, names, window, purpose)


class _ComparedWithMeans(Family):
    """Codes that compare with means over the image.

    An image or a region is described with its own means. For pixels they are frozen at those of
    the training images, so that cropping changes nothing.
    """

    ignores_gain = True
    window: Size

    def _coding(self) -> tuple[Completed | MedianRobust, list[str]]:
        """The coding, without its means, and the names of its bins."""
        raise NotImplementedError

    def _learn(self, survey: Survey) -> Learned:
        if not survey.purpose.per_pixel:
            return {}
        coding, _ = self._coding()
        check_sliding(check_window(self.window), max(coding.cost().halo))
        return coding.means(survey.pictures(), survey.workers)

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        (coding, names), window = self._coding(), check_window(self.window)
        if not purpose.per_pixel:
            return HistogramsWithOwnMeans(coding, names, window, purpose)
        means = {name: learned[name] for name in coding._fields[1:]}
        check_real("magnitude", means.get("magnitude", 0), 0)
        return PatternHistograms(coding._replace(**means), names, window, purpose)


class CLBP(_ComparedWithMeans):
    """Completed local binary patterns (Guo, Zhang and Zhang 2010).

    The joint histogram, of 2 (P + 2)^2 bins, of riu2(sample >= centre), of
    riu2(abs(sample - centre) >= its mean over the image), and of centre >= the image's mean.
    Here riu2 is a pattern's number of ones if it has at most two transitions, and else P + 1.

    Args:
        points: P, the number of samples on the ring, from 1 to 32.
        radius: R, the ring's radius in pixels: any number above 0 and up to 1,023.
        window: For maps and pixel models, the odd side of the window that describes a pixel, or
            (rows, columns). It must hold a whole ring.

    Example:
        >>> CLBP().columns()[-1]
        'clbp_8_1_s9_m9_c1'
    """

    _kind = "clbp"

    def __init__(self, points: int = 8, radius: float = 1, *, window: Size = 15):
        self.points = points
        self.radius = radius
        self.window = window

    def _coding(self) -> tuple[Completed, list[str]]:
        ring = circle(self.points, self.radius)
        stem = _stem("clbp", ring.points, self.radius)
        return Completed(ring), _joint_names(stem, "s", "m", ring.points + 2)


class MRELBP(_ComparedWithMeans):
    """Median robust extended local binary patterns (Liu et al. 2016), which withstand noise.

    The 8 points at radius r are sampled from the image median-filtered at side r + 1. Each radius
    has a joint histogram of 200 bins: of riu2(sample >= the ring's mean), of riu2(sample >= the
    same point of the next ring in), and of centre >= its mean over the image. The centre is the
    3x3 median, which also stands for the ring within the first.

    Args:
        radii: Even numbers from 2 to 16, in ascending order. A code looks 1.5 r pixels away.
        window: For maps and pixel models, the odd side of the window that describes a pixel, or
            (rows, columns). It must hold a whole ring.

    Example:
        >>> len(MRELBP().columns())
        800
    """

    _kind = "mrelbp"

    def __init__(self, radii: Sequence[int] = (2, 4, 6, 8), *, window: Size = 41):
        self.radii = radii
        self.window = window

    def _radii(self) -> list[int]:
        given = check_sequence("radii", self.radii, "even numbers")
        radii = [check_int("a radius", radius, 2, MAX_MEDIAN_RADIUS) for radius in given]
        if any(radius % 2 for radius in radii) or radii != sorted(set(radii)):
            raise ValueError(f"radii must be even and in ascending order, not {self.radii!r}")
        return radii

    def _coding(self) -> tuple[MedianRobust, list[str]]:
        radii = self._radii()
        codes = kernels.MEDIAN_POINTS + 2
        names = [
            name for radius in radii for name in _joint_names(f"mrelbp_{radius}", "n", "r", codes)
        ]
        return MedianRobust(tuple(radii)), names


@lru_cache(maxsize=8)  # naming 256 bins takes as long as counting them in a small patch
def _bin_names(stem: str, operator: Square | Circular) -> list[str]:
    return [f"{stem}_{code}" for code in operator.labels().tolist()]


@lru_cache(maxsize=32)
def _joint_names(stem: str, first: str, second: str, codes: int) -> list[str]:
    """The columns of a joint histogram of two patterns and the centre's bit."""
    pairs = [f"{stem}_{first}{i}_{second}{j}_c" for i in range(codes) for j in range(codes)]
    return [pair + centre for pair in pairs for centre in "01"]


def _default_threshold(low: float, high: float) -> float:
    """Tan and Triggs's 5 grey levels of 255, also where the span itself would overflow."""
    parts = 255 // 5
    return (high - low) / parts if high - low < 1e308 else high / parts - low / parts


def _stem(name: str, points: int, radius: float, mapping: str | None = None) -> str:
    return f"{name}_{points}_{float(radius):g}" + (f"_{mapping}" if mapping else "")
