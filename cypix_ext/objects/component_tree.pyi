from collections.abc import Callable

from cypix._core.types import Array

def threshold_ranks(levels: Array, valid: Array, usual: int, spacing: int) -> Array: ...
def flood(
    ranks: Array, width: int, nodes: Array, report: Callable[[float], object]
) -> tuple[Array, Array]: ...
