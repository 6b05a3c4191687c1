"""Covering a set of offsets with few stencils, each of which costs one increment a pixel.

A pair is counted by the tile whose core holds its anchor, the least corner of its bounding box. So
the four directions at one distance share the corners of one square.
"""

from functools import lru_cache
from typing import NamedTuple

from cypix._core.pairs import Offset

_HERE, _BELOW, _DIAGONAL = (0, 0, 0), (0, 1, 0), (0, 1, 1)


class Stencil(NamedTuple):
    """Points whose levels are counted jointly, and the pairs of them that are wanted.

    Attributes:
        points: (plane, row, column) from the stencil's place, in ascending order.
        anchors: Likewise, what must lie in the core for each point to be read; None if nothing.
        pairs: The number of an offset, and the places in `points` of its two ends, ascending.
    """

    points: tuple[Offset, ...]
    anchors: tuple[Offset | None, ...]
    pairs: tuple[tuple[int, int, int], ...]


class Pass(NamedTuple):
    """Stencils that are counted together, at every column of every `row_step`-th row."""

    stencils: tuple[Stencil, ...]
    row_step: int = 1


@lru_cache(maxsize=16)
def cover(offsets: tuple[Offset, ...], most_points: int) -> tuple[list[Pass], list[int]]:
    """Passes that count every offset, and which offsets they count from the far end."""
    steps = [(0, *offset)[-3:] for offset in offsets]
    waiting = {
        k: sorted([tuple(max(-d, 0) for d in step), tuple(max(d, 0) for d in step)])
        for k, step in enumerate(steps)
    }
    stencils = []
    while waiting:
        chosen: dict[int, list[Offset]] = {}
        points: list[Offset] = []
        for k, ends in list(waiting.items()):
            if len(grown := sorted({*points, *ends})) <= most_points:
                points, chosen[k] = grown, waiting.pop(k)
        pairs = tuple((k, points.index(a), points.index(b)) for k, (a, b) in chosen.items())
        stencils.append(Stencil(tuple(points), (_HERE,) * len(points), pairs))
    passes = [_pass(stencils[k : k + 2], most_points) for k in range(0, len(stencils), 2)]
    return passes, [k for k, step in enumerate(steps) if step < _HERE]


def _pass(stencils: list[Stencil], most_points: int) -> Pass:
    """One or two stencils as they are, unless the second is a lone diagonal with a point to spare.

    A triangle of three directions leaves that diagonal over. A chain of three points then counts
    two of its pairs at once, so that two rows take three increments and not four.
    """
    if most_points < 3 or len(stencils) < 2 or stencils[1].points != (_HERE, _DIAGONAL):
        return Pass(tuple(stencils))
    upper, diagonal = stencils
    moved = tuple((plane, row + 1, column) for plane, row, column in upper.points)
    lower = Stencil(moved, (_BELOW,) * len(moved), upper.pairs)
    links = tuple((k, end, end + 1) for k, _, _ in diagonal.pairs for end in (0, 1))
    chain = Stencil((_HERE, _DIAGONAL, (0, 2, 2)), (_HERE, None, _DIAGONAL), links)
    return Pass((upper, lower, chain), row_step=2)
