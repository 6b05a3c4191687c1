"""The brightness, shape and surroundings of a pixel, at each scale of a pyramid."""

import enum
import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_choice, check_flag, check_int, check_real, check_sequence
from cypix._core.image import Tile
from cypix._core.measure import PixelMeasure, Planes
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features._family import Family
from cypix.features.filters.pyramid import filtered, middle, padded, pool, pyramid, reach, respond
from cypix_ext.filters import pyramid as kernels

MAX_SCALES = 7

# A model asks for fewer values where texture decides, and in the lesser components of its bands.
_DETAILS = ("full", "energy", "colour", "level")
_SHAPES = ("gradient", "greater_curvature", "lesser_curvature")
_RANGES = ("above_darkest", "below_brightest", "place_in_range")
_SHAPE_SCALES = 5  # a few images hold too few coarser shapes to learn from
_TEXTURE_SCALES = 4  # coarser responses are shapes, and are not averaged
_DEPTH_SCALES, _DEEPEST = 4, 4  # how many scales look across planes, and how many planes away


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
    between those two; and the local strength of edges, ridges and valleys. They hardly change under
    rotation. In a volume, each plane is also compared with those above and below it. The image is
    mirrored at its edge, and an invalid neighbour takes the centre's value.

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
        between, down, across = check_spacing(self.spacing)
        return MultiscaleMeasure(
            check_int("scales", self.scales, 2, MAX_SCALES),
            detail,
            check_flag("brightness", self.brightness),
            between / math.sqrt(down * across) if purpose.axes == 3 else None,
        )


class MultiscaleMeasure(PixelMeasure):
    """The values of `Multiscale`. `plane_gap` is the distance between planes, in pixels."""

    dtype = np.float32

    def __init__(self, scales: int, detail: str, brightness: bool, plane_gap: float | None):
        self.scales = scales
        self.depths = [
            min(max(round((1 << scale) / plane_gap), 1), _DEEPEST)
            for scale in range(min(scales, _DEPTH_SCALES))
            if plane_gap
        ]
        self.layout = _layout(scales, detail, brightness, len(self.depths))
        self.columns = [f"{name}_scale{scale}" for name, scale, _ in self.layout]
        side = 2 * reach(scales) + 1
        self.window = (2 * self.depths[-1] + 1, side, side) if self.depths else (side, side)

    def cost(self) -> Cost:
        return Cost(self.halo, 60 + 4 * len(self.columns), 2 * len(self.columns))

    def sparse_cost(self) -> Cost:
        return self.cost()

    def describe(self, tile: Tile) -> Array:
        values = np.empty((len(self.columns), *tile.shape), np.float32)
        self.of_windows(tile, values)
        return values

    def of_windows(self, tile: Tile, out: Planes) -> None:
        has_steps = any((side.step or 1) > 1 for side in tile.core)
        if has_steps or not (isinstance(out, np.ndarray) and out.dtype == np.float32):
            super().of_windows(tile, out)
            return
        values = padded(tile, *self.halo)
        for plane in np.ndindex(tile.shape[:-2]):
            slab = values[plane[0] : plane[0] + self.window[0]] if plane else values[None]
            _Picture(slab, self.scales, self.layout, out[:, *plane]).describe(self.depths)


def check_spacing(spacing: object) -> tuple[float, ...]:
    """A voxel's size along (planes, rows, columns). None stands for cubes."""
    sizes = (1, 1, 1) if spacing is None else check_sequence("spacing", spacing, "numbers")
    if len(sizes) != 3:
        raise ValueError(f"spacing must be three sizes, (planes, rows, columns), not {spacing!r}")
    return tuple(check_real("spacing", size, 1e-30, 1e30) for size in sizes)


def _layout(scales: int, detail: str, brightness: bool, depth_scales: int) -> list[Column]:
    """The columns. The finest level comes first."""
    every, fine = range(scales + 1), range(min(scales - 1, _TEXTURE_SCALES))
    levels = [s for s in every if s % 2 == 0 or (s == 1 and detail != "level")]
    columns = [Column("level", s, Kind.LEVEL) for s in levels if brightness]
    if detail == "level":
        return columns or [Column("above_mean", scales, Kind.CONTRAST)]
    columns += [Column("gradient_energy", s, Kind.ENERGY) for s in fine[:3]]
    if detail == "energy":
        return columns
    columns += [Column("depth_curvature", s, Kind.CONTRAST) for s in range(depth_scales)]
    if detail == "colour":
        columns += [Column("detail", s, Kind.CONTRAST) for s in fine]
        return columns + [Column("above_mean", s, Kind.CONTRAST) for s in every[-1:1:-2][:2][::-1]]
    shaped = range(min(scales, _SHAPE_SCALES))
    columns += [Column(name, s, Kind.CONTRAST) for s in shaped for name in _SHAPES]
    columns += [Column("above_mean", s, Kind.CONTRAST) for s in every[3:]]
    for name in ("above_darkest", "below_brightest"):
        columns += [Column(name, s, Kind.CONTRAST) for s in every[2:]]
    columns += [Column("place_in_range", s, Kind.RATIO) for s in every[2:]]
    for name in ("valley_energy", "ridge_energy"):
        columns += [Column(name, s, Kind.ENERGY) for s in fine]
    columns += [Column("depth_slope", s, Kind.CONTRAST) for s in range(depth_scales)]
    adjacent = [f"adjacent_{name}" for name in _SHAPES[1:]]
    columns += [Column(name, s, Kind.CONTRAST) for s in range(1, depth_scales) for name in adjacent]
    return columns


class _Picture:
    """The middle plane of `slab`, whose values go to `planes`, one for each column of `layout`."""

    def __init__(self, slab: Array, scales: int, layout: Sequence[Column], planes: Array):
        self.slab, self.scales, self.planes, self.shape = slab, scales, planes, planes.shape[1:]
        self.numbers = {(name, scale): i for i, (name, scale, _) in enumerate(layout)}
        self.out = {key: planes[i] for key, i in self.numbers.items()}
        self.levels = pyramid(slab[len(slab) // 2], scales)
        self.cores = [middle(level, self.shape) for level in self.levels]

    def describe(self, depths: Sequence[int]) -> None:
        """Fill all the arrays. `depths` is how many planes each scale looks up and down."""
        cores, out = self.cores, self.out
        for (name, scale), plane in out.items():
            if name == "level":
                plane[...] = cores[scale]
            elif name == "detail":
                np.subtract(cores[scale], cores[scale + 1], out=plane)
            elif name == "above_mean":
                np.subtract(cores[1], cores[scale], out=plane)
        for scale in range(self.scales):
            self._shapes(self.levels[scale], scale, "")
            self._energies(scale)
        if ("place_in_range", 2) in out:
            self._ranges()
        for scale, depth in enumerate(depths):
            if ("depth_curvature", scale) in out:
                self._across_planes(scale, depth)

    def _shapes(self, level: Array, scale: int, prefix: str) -> None:
        if names := [name for name in _SHAPES if (prefix + name, scale) in self.out]:
            first = self.numbers[prefix + names[0], scale]  # those of a scale lie side by side
            responses = [kernels.Response[name.upper()] for name in names]
            respond(level, scale, responses, self.planes[first : first + len(names)])

    def _energies(self, scale: int) -> None:
        # Lines are averaged over four times their width, and edges as widely as the halo allows.
        widest = self.scales - 1
        pooling = {
            "gradient": range(scale, min(_TEXTURE_SCALES, widest)),
            **dict.fromkeys(("valley", "ridge"), range(scale, min(scale + 2, widest))),
        }
        if names := [name for name in pooling if (f"{name}_energy", scale) in self.out]:
            margins = [reach(pooling[name].stop) - reach(scale) for name in names]
            sides = [side + 2 * max(margins) for side in self.shape]
            roots = np.empty((len(names), *sides), np.float32)
            responses = [kernels.Response[name.upper()] for name in names]
            respond(self.levels[scale], scale, responses, roots, rooted=True)
            for name, root, margin in zip(names, roots, margins, strict=True):
                out = self.out[f"{name}_energy", scale]
                pool(middle(root, self.shape, margin), pooling[name], out)

    def _ranges(self) -> None:
        darkest = brightest = self.levels[1]
        for scale in range(2, self.scales + 1):
            darkest = filtered(darkest, scale - 1, kernels.Filter.MINIMUM)
            brightest = filtered(brightest, scale - 1, kernels.Filter.MAXIMUM)
            extremes = middle(darkest, self.shape), middle(brightest, self.shape)
            kernels.place_in_range(self.cores[1], *extremes, *(self.out[n, scale] for n in _RANGES))

    def _across_planes(self, scale: int, depth: int) -> None:
        slab, at = middle(self._filled, self.shape, reach(scale + 1)), len(self.slab) // 2
        before, after = (
            sum(slab[first + 1 : first + depth], slab[first]) for first in (at - depth, at + 1)
        )
        adjacent = pyramid((before + after) / np.float32(2 * depth), scale)[-1]
        curvature = self.out["depth_curvature", scale]
        np.subtract(middle(adjacent, self.shape), self.cores[scale], out=curvature)
        self._shapes(adjacent, scale, "adjacent_")
        if ("depth_slope", scale) in self.out:
            slope = pyramid((after - before) / np.float32(depth), scale)[-1]
            np.abs(middle(slope, self.shape), out=self.out["depth_slope", scale])

    @cached_property
    def _filled(self) -> Array:
        """The slab, with the middle plane's value wherever that or another plane is invalid."""
        slab = middle(self.slab, self.shape, reach(min(self.scales, _DEPTH_SCALES)))
        invalid, centre = np.isnan(slab), len(slab) // 2
        return np.where(invalid | invalid[centre], slab[centre], slab) if invalid.any() else slab
