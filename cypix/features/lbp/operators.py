"""The LBP operators on a tile: its codes as an image, or as the bins of a histogram."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import check_choice
from cypix._core.codes import Codes
from cypix._core.image import Tile
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features.lbp.median import comparable
from cypix.features.lbp.ring import MAPPINGS, Plane, Ring, circle, square
from cypix_ext.lbp import square as kernels

MAX_UNMAPPED_POINTS = 16  # in a histogram


class Square:
    """The 3x3 operator."""

    @property
    def ring(self) -> Ring:
        """The pixels that it reads."""
        return square()

    def labels(self) -> Array:
        """The code of each bin."""
        return np.arange(256)

    def cost(self) -> Cost:
        """What `fill` takes."""
        return Cost((1, 1), 1, 0.2)

    def fill(self, tile: Tile, out: list[Array]) -> None:
        """Write the core's codes to `out[0]`."""
        top, left = (side.start for side in tile.core)
        kernels.patterns(comparable(tile.pixels), top, left, out[0])
        if tile.valid is not None:
            # The mask's own pattern has a 0 for each invalid neighbour, which ties with the centre.
            present = np.empty(tile.shape, np.uint8)
            kernels.patterns(tile.valid.view(np.uint8), top, left, present)
            out[0] |= np.invert(present, out=present)

    def codes(self, tile: Tile) -> list[Codes]:
        """The core's codes, for a histogram."""
        values = np.empty(tile.shape, np.uint8)
        self.fill(tile.cropped(1, 1), [values])
        return [Codes(values, self.ring.counted(tile), 256, 1)]


class Circular(NamedTuple):
    """The circular operator."""

    ring: Ring
    mapping: str | None

    @classmethod
    def checked(cls, points: Any, radius: Any, mapping: Any) -> "Circular":
        """The operator of a public call's arguments."""
        return cls(circle(points, radius), check_choice("mapping", mapping, MAPPINGS))

    @property
    def largest(self) -> int:
        """The greatest code."""
        points = self.ring.points
        if self.mapping == "riu2":
            return points + 1
        return points * (points - 1) + 2 if self.mapping == "u2" else (1 << points) - 1

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest type that holds a code."""
        return np.min_scalar_type(self.largest)

    def labels(self) -> Array:
        """The code of each bin. A histogram with too many bins is refused here."""
        if self.largest >> MAX_UNMAPPED_POINTS:
            raise ValueError(
                f"with mapping={self.mapping!r} a histogram takes at most {MAX_UNMAPPED_POINTS} "
                f"points, not {self.ring.points}: give mapping='u2' or 'riu2'"
            )
        if self.mapping == "ri":
            return _least_rotations(self.ring.points)[0]
        return np.arange(self.largest + 1)

    def cost(self) -> Cost:
        """What `fill` takes."""
        return ring_cost(self.ring)

    def fill(self, tile: Tile, out: list[Array]) -> None:
        """Write the core's codes to `out[0]`."""
        Plane(tile, self.ring.reach).patterns(self.ring, self.mapping, out[0])

    def codes(self, tile: Tile) -> list[Codes]:
        """The core's codes, for a histogram."""
        values = self.binned(unmasked_plane(tile, self.ring.reach))
        return [Codes(values, self.ring.counted(tile), len(self.labels()), self.ring.reach)]

    def binned(self, plane: Plane, at_least: float = 0, at_most: float = -math.inf) -> Array:
        """`Plane.patterns`, as the numbers of their bins."""
        values = np.empty(plane.centres.shape, self.dtype)
        if self.mapping != "ri":
            return plane.patterns(self.ring, self.mapping, values, at_least, at_most)
        bins = _least_rotations(self.ring.points)[1]
        return bins[plane.patterns(self.ring, None, values, at_least, at_most)]


def unmasked_plane(tile: Tile, reach: int) -> Plane:
    """A plane for histograms, which count no code that reads an invalid pixel.

    Only floats keep their mask, lest a huge invalid value have the others shrunk.
    """
    return Plane(tile if tile.pixels.dtype.kind == "f" else tile._replace(valid=None), reach)


def ring_cost(ring: Ring, passes: int = 1) -> Cost:
    """What some passes over a ring take, at most."""
    return Cost((ring.reach, ring.reach), 24 * passes, (2 + ring.points) * passes)


@lru_cache(maxsize=MAX_UNMAPPED_POINTS)
def _least_rotations(points: int) -> tuple[Array, Array]:
    """The codes of the mapping "ri" in ascending order, and each pattern's place among them."""
    patterns, turns = np.arange(1 << points)[:, None], np.arange(points)
    rotations = (patterns >> turns | patterns << (points - turns)) & ((1 << points) - 1)
    codes, places = np.unique(rotations.min(axis=1), return_inverse=True)
    return codes, places.astype(np.min_scalar_type(len(codes) - 1))
