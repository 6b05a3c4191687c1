"""The brightness, shape and surroundings of a pixel, at each scale of a pyramid."""

import enum
import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cypix._core.checks import check_choice, check_flag, check_int, check_real, check_sequence
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix.features._family import Family
from cypix.features.filters.graph import Operation, Program, Tap
from cypix.features.filters.pyramid import Pyramid
from cypix.features.filters.stream import GraphMeasure

MAX_SCALES = 7

# A model asks for fewer values where texture decides, and in the lesser components of its bands.
_DETAILS = ("full", "energy", "colour", "level")
_ENERGY_SCALES = 4  # over which edges are averaged, unless widely
_DEEPEST = 4  # how many planes away a value may look


class Kind(enum.Enum):
    """How a value changes when the image is multiplied by a gain g, and an offset is added."""

    LEVEL = enum.auto()  # as the pixels do
    CONTRAST = enum.auto()  # by g
    ENERGY = enum.auto()  # by the square root of g
    RATIO = enum.auto()  # not at all


class Column(NamedTuple):
    """One value of `Multiscale`: what it measures, and the scale of the pyramid that it is from."""

    name: str
    scale: int
    kind: Kind


class Multiscale(Family):
    """A pixel's brightness, shape and surroundings, at scales that double.

    The values are the smoothed grey level; the gradient's length and the Hessian's eigenvalues; the
    contrast with the mean, darkest and brightest of the surroundings, and where the pixel lies
    between those two; the darkest and brightest straight line through it; top-hat transforms; and
    the local strength of edges, ridges and valleys. They hardly change under rotation. In a volume,
    each plane is also compared with the mean of those near it. The image is mirrored at its edge,
    and an invalid neighbour takes the centre's value. Values are clipped at 1e17 either side of 0.

    Args:
        scales: How many scales, from 2 to 7. The values look up to 2^scales - 1 pixels away.
        brightness: Whether to include grey levels. Without them, an offset changes nothing.
        spacing: For volumes, the voxel's size along (planes, rows, columns), in any one unit.

    Example:
        >>> spot = np.pad([[8]], 4)
        >>> float(cypix.measure_map(spot, Multiscale(2))["lesser_curvature_scale0"][4, 4])
        -16.0
    """

    _kind = "multiscale"
    _describes_images = False
    _takes_volumes = True

    def __init__(
        self, scales: int = 6, *, brightness: bool = True, spacing: Sequence[float] | None = None
    ):
        self.scales = scales
        self.brightness = brightness
        self.spacing = spacing

    def _build(self, learned: Learned, purpose: Purpose) -> "MultiscaleMeasure":
        detail = check_choice("detail", learned.get("detail", "full"), _DETAILS)
        gap = plane_gap_of(self.spacing)
        return _measure(
            check_int("scales", self.scales, 2, MAX_SCALES),
            detail,
            check_flag("brightness", self.brightness),
            gap if purpose.axes == 3 else None,
        )


class MultiscaleMeasure(GraphMeasure):
    """The values of `Multiscale`. `plane_gap` is the distance between planes, in pixels."""

    def __init__(self, scales: int, detail: str, brightness: bool, plane_gap: float | None):
        values = _Values(scales, plane_gap)
        self.layout = _layout(scales, detail, brightness, plane_gap)
        program = Program(values, [getattr(values, name)(scale) for name, scale, _ in self.layout])
        columns = [f"{name}_scale{scale}" for name, scale, _ in self.layout]
        super().__init__(columns, program, 2 if plane_gap is None else 3)


_measure = functools.lru_cache(64)(MultiscaleMeasure)


def plane_gap_of(spacing: object) -> float:
    """The distance between planes, in pixels."""
    between, down, across = check_spacing(spacing)
    return between / math.sqrt(down * across)


def check_spacing(spacing: object) -> tuple[float, ...]:
    """A voxel's size along (planes, rows, columns). None stands for cubes."""
    sizes = (1, 1, 1) if spacing is None else check_sequence("spacing", spacing, "numbers")
    if len(sizes) != 3:
        raise ValueError(f"spacing must be three sizes, (planes, rows, columns), not {spacing!r}")
    return tuple(check_real("spacing", size, 1e-30, 1e30) for size in sizes)


def _layout(scales: int, detail: str, brightness: bool, plane_gap: float | None) -> list[Column]:
    """The columns, with the finest level first.

    Neighbouring scales say much the same, so most values are taken at only some of them. None is
    taken at a scale from which it would look farther than the coarsest level does.
    """

    def columns(names: str, at: Iterable[int], kind: Kind = Kind.CONTRAST) -> list[Column]:
        return [Column(name, scale, kind) for scale in at for name in names.split()]

    def up_to(coarsest: int, *listed: int) -> list[int]:
        return [scale for scale in listed if scale <= coarsest]

    coarse = range(scales, 1, -2)
    levels = {"level": (0, 2, 4, 6), "colour": (0, 2)}.get(detail, (0, 1, 2, 4))
    layout = columns("level", up_to(scales, *levels) if brightness else (), Kind.LEVEL)
    if detail == "level":
        return layout or columns("above_mean", [scales])
    if detail == "colour":
        layout += columns("gradient_energy", up_to(scales - 2, 1), Kind.ENERGY)
        layout += columns("detail", up_to(scales - 1, 1, 3))
        return layout + columns("above_mean", [scale for scale in coarse[:2] if scale > 2])
    layout += columns("gradient_energy", up_to(scales - 2, 0, 2), Kind.ENERGY)
    layout += columns("wide_gradient_energy", [2] * (scales > _ENERGY_SCALES), Kind.ENERGY)
    layout += columns("valley_energy ridge_energy", up_to(scales - 3, 1, 3), Kind.ENERGY)
    if detail == "energy":
        return layout
    layout += columns("gradient", up_to(scales - 1, 0, 1, 2, 3))
    layout += columns("greater_curvature lesser_curvature", up_to(scales - 1, 0, 1, 2, 3, 4))
    layout += columns("darkest_line brightest_line", up_to(scales - 2, 1, 2, 3))
    layout += columns("above_opening below_closing", up_to(scales - 1, 3, 4))
    layout += columns("above_mean", coarse[:2])
    layout += columns("above_darkest below_brightest", coarse)
    layout += columns("place_in_range", range(2, scales + 1), Kind.RATIO)
    if plane_gap is not None:
        adjacent = "adjacent_greater_curvature adjacent_lesser_curvature"
        layout += columns(adjacent, up_to(scales - 1, 1, 2))
        # Differences between planes that lie farther apart than a scale's taps are mostly noise.
        resolved = [scale for scale in up_to(scales - 1, 0, 1, 2) if plane_gap <= 1 << scale]
        layout += columns("depth_curvature depth_slope", resolved)
    return layout


class _Values(Pyramid):
    """A method for each name in a layout, which gives its layer at a scale."""

    def __init__(self, scales: int, plane_gap: float | None):
        super().__init__()
        self.scales, self.plane_gap = scales, plane_gap

    def detail(self, scale: int) -> int:
        return self.difference(self.level(scale), self.level(scale + 1))

    def above_mean(self, scale: int) -> int:
        return self.difference(self.level(1), self.level(scale))

    def gradient(self, scale: int) -> int:
        return self.shapes(self.level(scale), scale)[0]

    def greater_curvature(self, scale: int) -> int:
        return self.shapes(self.level(scale), scale)[1]

    def lesser_curvature(self, scale: int) -> int:
        return self.shapes(self.level(scale), scale)[2]

    def above_darkest(self, scale: int) -> int:
        return self._in_range(scale)[0]

    def below_brightest(self, scale: int) -> int:
        return self._in_range(scale)[1]

    def place_in_range(self, scale: int) -> int:
        return self._in_range(scale)[2]

    def above_opening(self, scale: int) -> int:
        level, scales = self.level(1), range(1, scale)
        return self.difference(level, self.brightest(self.darkest(level, scales), scales))

    def below_closing(self, scale: int) -> int:
        level, scales = self.level(1), range(1, scale)
        return self.difference(self.darkest(self.brightest(level, scales), scales), level)

    def darkest_line(self, scale: int) -> int:
        return self.difference(self.lines(self.level(scale), scale)[0], self.level(scale + 2))

    def brightest_line(self, scale: int) -> int:
        return self.difference(self.lines(self.level(scale), scale)[1], self.level(scale + 2))

    def gradient_energy(self, scale: int) -> int:
        pooling = range(scale + 1, min(self.scales, _ENERGY_SCALES))
        return self.blurred(self.roots(self.gradient(scale))[0], pooling)

    def wide_gradient_energy(self, scale: int) -> int:
        return self.blurred(self.gradient_energy(scale), range(_ENERGY_SCALES, self.scales))

    def valley_energy(self, scale: int) -> int:
        return self.blurred(self.roots(self.greater_curvature(scale))[0], range(scale, scale + 2))

    def ridge_energy(self, scale: int) -> int:
        return self.blurred(self.roots(self.lesser_curvature(scale))[1], range(scale, scale + 2))

    def depth_curvature(self, scale: int) -> int:
        return self.difference(self._across_planes(scale, 1), self.level(scale))

    def depth_slope(self, scale: int) -> int:
        slope = self._across_planes(scale, -1)
        return self.apply(Operation.MAXIMUM, *map(Tap, (slope, slope, self.sum({slope: -1}))))[0]

    def adjacent_greater_curvature(self, scale: int) -> int:
        return self.shapes(self._across_planes(scale, 1), scale)[1]

    def adjacent_lesser_curvature(self, scale: int) -> int:
        return self.shapes(self._across_planes(scale, 1), scale)[2]

    def _in_range(self, scale: int) -> range:
        level, scales = self.level(1), range(1, scale)
        layers = level, self.darkest(level, scales), self.brightest(level, scales)
        return self.apply(Operation.PLACE, *map(Tap, layers))

    def _across_planes(self, scale: int, sign: int) -> int:
        """The level of the mean of nearby planes, of which the earlier count with `sign`."""
        depth = min(max(round((1 << scale) / (self.plane_gap or 1)), 1), _DEEPEST)
        terms = {self.pixels(away): 0.5 / depth for away in range(1, depth + 1)}
        terms |= {self.pixels(-away): sign * 0.5 / depth for away in range(1, depth + 1)}
        return self.blurred(self.sum(terms), range(scale))
