from cypix._core.types import Array

BRANCH_BYTES: int

def grow(
    levels: Array,
    noise: Array,
    width: int,
    pixels: Array,
    all_outside: int,
    branch_of: Array,
    storage: Array,
    count: int,
) -> int: ...
def choose(storage: Array, objects: Array, thresholds: Array) -> None: ...
