from cypix._core.types import Array

BLOCK_SIDE: int

def extremes(values: Array, valid: Array | None, kind: str, ends: Array) -> bool: ...
def sample(
    values: Array,
    valid: Array | None,
    first: int,
    plane_size: int,
    row_size: int,
    stride: int,
    chosen: Array,
) -> int: ...
def flat_values(values: Array, valid: Array | None, found: Array) -> int: ...
