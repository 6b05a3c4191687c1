"""The LBP operators on a tile: its codes as an image, or as the bins of a histogram."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_choice
from cypix._core.codes import Codes
from cypix._core.image import Tile
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features.lbp.median import comparable
from cypix.features.lbp.ring import Footprint, Ring, circle, square
from cypix.features.lbp.sources import code_source, histogram_source
from cypix_ext.lbp import circular as ring_kernels
from cypix_ext.lbp import square as square_kernels

MAX_UNMAPPED_POINTS = 16  # in a histogram


@dataclass(frozen=True)
class Square:
    """The 3x3 operator."""

    @property
    def ring(self) -> Ring:
        """The pixels that it reads."""
        return square()

    def footprints(self) -> list[Footprint]:
        """The pixels that a code reads."""
        return [self.ring.footprint]

    def labels(self) -> Array:
        """The code of each bin."""
        return np.arange(256)

    def cost(self) -> Cost:
        """What `fill` takes."""
        return Cost((1, 1), 1, 0.2)

    def fill(self, tile: Tile, out: list[Array]) -> None:
        """Write the core's codes to `out[0]`."""
        top, left = (side.start for side in tile.core)
        square_kernels.patterns(comparable(tile.pixels), top, left, out[0])
        if tile.valid is not None:
            # The mask's own pattern has a 0 for each invalid neighbour, which ties with the centre.
            present = np.empty(tile.shape, np.uint8)
            square_kernels.patterns(tile.valid.view(np.uint8), top, left, present)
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
    def checked(cls, points: int, radius: float, mapping: str | None) -> "Circular":
        """The operator of a public call's arguments."""
        return cls(circle(points, radius), check_choice("mapping", mapping, ring_kernels.MAPPINGS))

    @property
    def largest(self) -> int:
        """The greatest code."""
        points = self.ring.points
        if self.mapping == "riu2":
            return points + 1
        return points * (points - 1) + 2 if self.mapping == "u2" else (1 << points) - 1

    @property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        """The narrowest type that holds a code."""
        return np.min_scalar_type(self.largest)

    def footprints(self) -> list[Footprint]:
        """The pixels that a code reads."""
        return [self.ring.footprint]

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
        ring_kernels.patterns(code_source(tile), self.ring, self.mapping, out[0])

    def codes(self, tile: Tile) -> list[Codes]:
        """The core's codes, for a histogram."""
        values = np.empty(tile.shape, self.dtype)
        ring_kernels.patterns(histogram_source(tile), self.ring, self.histogram_mapping, values)
        return [self.binned(values, self.ring.counted(tile))]

    @property
    def histogram_mapping(self) -> str | None:
        """The mapping that the kernel applies before `binned`, which looks "ri" up itself."""
        return None if self.mapping == "ri" else self.mapping

    def binned(self, values: Array, counted: Array | None) -> Codes:
        """Codes of `histogram_mapping` as the numbers of their bins."""
        if self.mapping != "ri":
            return Codes(values, counted, self.largest + 1, self.ring.reach)
        codes, bins = _least_rotations(self.ring.points)
        return Codes(bins.take(values), counted, len(codes), self.ring.reach)


def ring_cost(ring: Ring, passes: int = 1) -> Cost:
    """What some passes over a ring take, at most."""
    return Cost((ring.reach, ring.reach), 24 * passes, (2 + ring.points / 2) * passes)


@lru_cache(maxsize=MAX_UNMAPPED_POINTS)
def _least_rotations(points: int) -> tuple[Array, Array]:
    """The codes of the mapping "ri" in ascending order, and each pattern's place among them."""
    patterns, turns = np.arange(1 << points)[:, None], np.arange(points)
    rotations = (patterns >> turns | patterns << (points - turns)) & ((1 << points) - 1)
    codes, places = np.unique(rotations.min(axis=1), return_inverse=True)
    return codes, places.astype(np.min_scalar_type(len(codes) - 1))
