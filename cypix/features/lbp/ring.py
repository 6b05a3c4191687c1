"""Rings of sample points around a pixel.

Bilinear weights are multiples of 2^-20. Every sample of an integer image is then exact, so that
equal values give equal codes in any dtype, and ties are ties.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

import numpy as np

from cypix._core.checks import check_int, check_real
from cypix._core.codes import counted_pixels
from cypix._core.image import Tile
from cypix._core.types import Array
from cypix_ext.lbp import circular as kernels

MAX_RADIUS = 1_023

Offset: TypeAlias = tuple[int, int]  # (row, column)
Footprint: TypeAlias = tuple[Offset, ...]  # the pixels that a code reads, in raster order

_ONE = kernels.UNIT_WEIGHT
_ABSENT = -1  # in place of a point's number


@dataclass(frozen=True, eq=False)
class Ring:
    """Sample points around a pixel.

    Attributes:
        points: The number of points.
        quads: int32 of shape (quads, 4, 4): the points in the groups of four that the kernels
            sample together. `Quad` in cypix_ext/lbp/ring.pxd describes one.
        reach: The radius, rounded up.
        footprint: The pixels that must be valid for the ring to be whole.
    """

    points: int
    quads: Array
    reach: int
    footprint: Footprint

    def counted(self, tile: Tile) -> Array | None:
        """Where in the core the ring is inside the image and valid; None if everywhere."""
        return counted_pixels(tile, self.footprint, self.reach)


def ring_through(positions: Sequence[tuple[float, float]], reach: int) -> Ring:
    """The ring with points at these (row, column) offsets."""
    # With the ends of both axes, a rectangle of valid pixels counts what it would if cut out.
    footprint = {(0, 0), (reach, 0), (-reach, 0), (0, reach), (0, -reach)}
    on_pixels: list[tuple[int, int, int]] = []
    mirror_images: dict[Offset, list[list[int]]] = {}
    for point, position in enumerate(positions):
        # Measured outwards, so that mirrored and turned points get the very same weights.
        y, x = (round(abs(distance) * _ONE) for distance in position)
        down, right = (1 if distance >= 0 else -1 for distance in position)
        rows, columns = ({distance // _ONE, -(-distance // _ONE)} for distance in (y, x))
        footprint |= {(down * row, right * column) for row in rows for column in columns}
        if len(rows) == len(columns) == 1:
            on_pixels.append((point, down * y // _ONE, right * x // _ONE))
        else:
            quadrants = mirror_images.setdefault((y, x), [[], [], [], []])
            quadrants[2 * (down > 0) + (right < 0)].append(point)
    on_pixels += [(_ABSENT, 0, 0)] * (-len(on_pixels) % 4)
    quads: list[Sequence[Sequence[int]]] = [
        [*zip(*on_pixels[i : i + 4], strict=True), (_ONE, 0, 0, 0)]
        for i in range(0, len(on_pixels), 4)
    ]
    for (y, x), quadrants in mirror_images.items():
        for points in itertools.zip_longest(*quadrants, fillvalue=_ABSENT):
            quads.append(_mirrored_quad(points, y, x))
    return Ring(len(positions), np.array(quads, np.int32), reach, tuple(sorted(footprint)))


def _mirrored_quad(points: Sequence[int], y: int, x: int) -> Sequence[Sequence[int]]:
    """The quad of the points that lie `y` up or down and `x` sideways, in fixed point."""
    (row, down), (column, across) = divmod(y, _ONE), divmod(x, _ONE)
    far = (down * across + _ONE // 2) // _ONE
    weights = (_ONE - across - down + far, across - far, down - far, far)
    return points, (-row, -row, row, row), (column, -column, column, -column), weights


def circle(points: int, radius: float) -> Ring:
    """The ring of a public call's `points` and `radius`, which are checked here."""
    points = check_int("points", points, 1, kernels.MAX_POINTS)
    if (radius := check_real("radius", radius)) <= 0 or radius > MAX_RADIUS:
        raise ValueError(f"radius must be above 0 and at most {MAX_RADIUS}, not {radius}")
    return _circle(points, radius)


@lru_cache(maxsize=64)
def _circle(points: int, radius: float) -> Ring:
    angles = [2 * math.pi * p / points for p in range(points)]
    # Rounded, so that the last bits of the platform's sine cannot matter.
    units = [(-round(math.sin(angle), 12), round(math.cos(angle), 12)) for angle in angles]
    return ring_through([(radius * y, radius * x) for y, x in units], math.ceil(radius))


@lru_cache(maxsize=1)
def square() -> Ring:
    """The eight neighbours."""
    return ring_through([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x], 1)
