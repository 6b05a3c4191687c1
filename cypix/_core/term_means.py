"""A shortcut of the window engine, for a map that is only the mean of one term over a few offsets.

It gives the same bits as the scan, so a tile may take either way. Both work out the same fraction
T / D in doubles, with a relative error under 2^-50, and then round it to float32 with ties going
up (see `mean_scale` in cypix_ext/window/means.pxd). Unless it is a tie, the fraction lies at least
min(2^-25 / D, 1 / T) of itself away from one, if the powers of two in a term's unit are left out
of D. So the two agree when D is at most 2^24 and T at most 2^49.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cypix._core.image import Tile
from cypix._core.pairs import Offset
from cypix._core.types import Array
from cypix._core.window_layout import BoxSum, Reciprocal, box_of
from cypix_ext.window import scan
from cypix_ext.window import term_means as kernels

_MOST_OFFSETS = 4  # more would add rounding errors
_MOST_DENOMINATOR, _MOST_NUMERATOR = 2**24, 2**49


class TermMeans(NamedTuple):
    """The mean over offsets of a term's mean in each window, times `unit`, a power of two."""

    window: Sequence[int]
    shapes: list[list[Offset]]
    key: str
    term: int
    scale: float
    unit: float
    greatest_term: int
    lane_bytes: int

    @staticmethod
    def suits(tile: Tile) -> bool:
        """Whether the shortcut can serve this tile: all of it valid, and no pixel skipped."""
        return tile.valid is None and all(side.step in (None, 1) for side in tile.core)

    def fill(self, tile: Tile, levels: Array, out: Array) -> None:
        """Write the map of the tile's core, given the level of each of its pixels."""
        kernels.fill(levels, self, tile.core[0].start, tile.core[1].start, out)


def term_means(
    window: Sequence[int], bins: int, offsets: Sequence[Offset], total: BoxSum, unit: float
) -> TermMeans | None:
    """The shortcut for the mean of a box sum, or None if there is none for these settings."""
    key, term, _ = total
    if isinstance(term, Reciprocal) and key == "difference":
        kind, scale, greatest = scan.RECIPROCAL, term.scale, int(term.scale)
    elif isinstance(term, int) and (key, term) in [
        ("difference", 1),
        ("difference", 2),
        ("sum", 1),
    ]:
        kind, scale, greatest = term, 0.0, ((bins - 1) * (2 if key == "sum" else 1)) ** term
    else:
        return None
    shapes = defaultdict(list)
    for offset in offsets:
        shapes[box_of(window, offset)].append(offset)
    # Each offset's number of pairs, in a clipped window too, divides this product of sides.
    sides = math.prod(math.prod(set(lengths)) for lengths in zip(*shapes, strict=True))
    most_across = max(len(each) * shape[-1] for shape, each in shapes.items()) * greatest
    if (
        len(window) != 2
        or max(window) > kernels.MOST_WIDTH
        or bins > 256
        or len(offsets) > _MOST_OFFSETS
        or len(shapes) > kernels.MOST_SHAPES
        or max(map(len, shapes.values())) > 2
        or not 0
        < len(offsets) * sides
        <= min(_MOST_DENOMINATOR, _MOST_NUMERATOR / max(greatest, 1))
        or most_across >= 2**31
    ):
        return None
    lane_bytes = 2 if most_across < 2**16 and not scale else 4
    return TermMeans(window, list(shapes.values()), key, kind, scale, unit, greatest, lane_bytes)
