"""The codes of LTP, CLBP and MRELBP on a tile, and the image means that they compare with."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cypix._core.codes import Codes, counted_pixels, inside
from cypix._core.image import Band, Tile, relative
from cypix._core.means import Summed, at_least, exact_mean, kept
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features.lbp.median import median_filter
from cypix.features.lbp.operators import Circular, ring_cost, unmasked_plane
from cypix.features.lbp.ring import Plane, Ring, circle, ring_through, square
from cypix_ext.lbp import circular as kernels

MEDIAN_POINTS = 8
MEDIAN_BINS = 2 * (MEDIAN_POINTS + 2) ** 2


class Ternary(NamedTuple):
    """LTP: the patterns of `sample >= centre + threshold` and `sample <= centre - threshold`."""

    operator: Circular
    threshold: float

    def cost(self) -> Cost:
        """What `codes` takes."""
        return ring_cost(self.operator.ring, 2)

    def codes(self, tile: Tile) -> list[Codes]:
        """The upper and the lower pattern of each pixel of the core."""
        ring, bins = self.operator.ring, len(self.operator.labels())
        plane, counted = unmasked_plane(tile, ring.reach), ring.counted(tile)
        return [
            Codes(self.operator.binned(plane, *bounds), counted, bins, ring.reach)
            for bounds in ((self.threshold, -math.inf), (math.inf, -self.threshold))
        ]


class Completed(NamedTuple):
    """CLBP, given the mean grey value and the mean of abs(sample - centre)."""

    ring: Ring
    mean: float = 0
    magnitude: float = 0

    def means(self, bands: Sequence[Band], workers: int) -> dict[str, float]:
        """Those two means over some bands."""
        sums = exact_mean(bands, partial(magnitudes, self.ring), self.cost(), workers)
        mean = exact_mean(bands, grey_values, Cost((0, 0), 24, 3), workers)
        return {"mean": mean, "magnitude": sums / self.ring.points}

    def cost(self) -> Cost:
        """What `codes` takes."""
        return ring_cost(self.ring, 2)

    def codes(self, tile: Tile) -> list[Codes]:
        """The joint code of each pixel of the core."""
        return [completed_codes(tile, self.ring, self.mean, self.magnitude)]


class MedianRobust(NamedTuple):
    """MRELBP, given the mean of the 3x3 medians."""

    radii: tuple[int, ...]
    mean: float = 0

    def means(self, bands: Sequence[Band], workers: int) -> dict[str, float]:
        """That mean over some bands."""
        return {"mean": exact_mean(bands, central_medians, Cost((1, 1), 32, 8), workers)}

    def cost(self) -> Cost:
        """What `codes` takes."""
        halo = (median_reach(self.radii[-1]),) * 2
        return Cost(halo, 24 + 24 * len(self.radii), sum(15 + r**3 / 8 for r in self.radii))

    def codes(self, tile: Tile) -> list[Codes]:
        """The joint code of each pixel of the core, at each radius."""
        return median_codes(tile, self.radii, self.mean)


def grey_values(tile: Tile) -> Array:
    """The valid pixels of a tile with no halo."""
    return kept(tile.pixels, tile.valid)


def magnitudes(ring: Ring, tile: Tile) -> Array | Summed:
    """The sum of abs(sample - centre) over each whole ring."""
    plane, sums = unmasked_plane(tile, ring.reach), np.zeros(tile.shape)
    kernels.magnitudes(plane.centres, plane.described(ring), plane.unit, sums)
    sums = _of_whole_rings(sums, ring, tile)
    if tile.pixels.itemsize == 1 and sums.size * ring.points * 255 / plane.unit < 2**53:
        return Summed(float(sums.sum()), sums.size)  # whole units, too few for a float to round
    return sums


def _of_whole_rings(values: Array, ring: Ring, tile: Tile) -> Array:
    """Those of the core's values whose ring is inside the image and valid."""
    if tile.valid is None and (inner := inside(tile, ring.reach)):
        return values[relative(inner, tile.core)]
    return kept(values, ring.counted(tile))


def completed_codes(tile: Tile, ring: Ring, mean: float, magnitude: float) -> Codes:
    """CLBP: `((P + 2) * riu2(sign) + riu2(magnitude)) * 2 + centre`."""
    plane, values = unmasked_plane(tile, ring.reach), np.empty(tile.shape, np.uint16)
    kernels.completed_patterns(plane.centres, plane.described(ring), magnitude / plane.unit, values)
    values += values
    values += at_least(tile.pixels[tile.core], mean)
    return Codes(values, ring.counted(tile), 2 * (ring.points + 2) ** 2, ring.reach)


def central_medians(tile: Tile) -> Array:
    """The median of each whole 3x3 neighbourhood."""
    return _of_whole_rings(median_filter(tile.mirrored(1, 1).pixels, 3), square(), tile)


def median_reach(radius: int) -> int:
    """How far MRELBP looks: to the ring, and half a median's square beyond."""
    return radius + radius // 2


def median_codes(tile: Tile, radii: Sequence[int], mean: float) -> list[Codes]:
    """MRELBP at each radius: `(10 * riu2(around) + riu2(radial)) * 2 + centre`."""
    outermost, sides = radii[-1], sorted({3, *(radius + 1 for radius in radii)})
    padded = tile.mirrored(*[median_reach(outermost)] * 2)
    if padded.valid is not None:  # lest a huge invalid value have the others shrunk
        padded = padded._replace(pixels=np.where(padded.valid, padded.pixels, 0))
    layers = [
        median_filter(padded.cropped(*[outermost + side // 2] * 2).pixels, side) for side in sides
    ]
    core = tuple(slice(outermost, outermost + size) for size in tile.shape)
    plane = Plane(Tile(layers[0], None, core, (0, 0)), outermost, layers)
    bright = at_least(layers[0][core], mean)
    images = []
    inner, inner_radius = plane.described(_centre()), 0
    for radius in radii:
        outer = plane.described(circle(MEDIAN_POINTS, radius), sides.index(radius + 1))
        values = np.empty(tile.shape, np.uint8)
        kernels.extended_patterns(plane.centres, outer, inner, values)
        values += values
        values += bright
        reach = median_reach(radius)
        counted = counted_pixels(tile, _footprint(inner_radius, radius), reach)
        images.append(Codes(values, counted, MEDIAN_BINS, reach))
        inner, inner_radius = outer, radius
    return images


@lru_cache(maxsize=1)
def _centre() -> Ring:
    return ring_through([(0, 0)] * MEDIAN_POINTS, 0)


@lru_cache(maxsize=64)
def _footprint(inner_radius: int, radius: int) -> tuple[tuple[int, int], ...]:
    """The pixels of all the medians that a code reads."""
    squares = [((0, 0), 1)] + [
        (tap, each // 2)
        for each in (inner_radius, radius)
        if each
        for tap in circle(MEDIAN_POINTS, each).footprint
        if any(tap)
    ]
    return tuple(
        {
            (row + y, column + x)
            for (row, column), half in squares
            for y in range(-half, half + 1)
            for x in range(-half, half + 1)
        }
    )
