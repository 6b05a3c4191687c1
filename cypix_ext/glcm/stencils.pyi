from collections.abc import Sequence

from cypix._core.types import Array

MOST_POINTS: int

def count_tile(
    levels: Array,
    core: Array,
    stencils: Sequence[tuple[Sequence[tuple[int, ...]], Sequence[tuple[int, int, int]]]],
    out: Array,
) -> None: ...
