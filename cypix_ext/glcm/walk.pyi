from cypix._core.types import Array

WINDOWS_AT_ONCE: int

def pair_cells(
    first: Array, second: Array, key: int, bins: int, symmetric: bool, cells: Array
) -> None: ...
def hashed_pair_cells(
    first: Array, second: Array, used: int, symmetric: bool, slots: Array, cells: Array
) -> int: ...
def count_by_walking(
    cells: Array,
    boxes: Array,
    step_y: int,
    step_x: int,
    diagonal: int,
    n_log_n: Array,
    counts: Array,
    heights: Array,
    logs: Array | None,
    squares: Array | None,
    peaks: Array | None,
) -> None: ...
