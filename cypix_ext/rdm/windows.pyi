from cypix._core.types import Array

def add_sums(
    levels: Array,
    valid: Array,
    height: int,
    across: int,
    r: float,
    last: bool,
    rows: Array,
    columns: Array,
    terms: Array,
    differences: Array,
    by_column: Array,
    sums: Array,
) -> None: ...
def add_features(sums: Array, features: Array, logarithm_unit: float, totals: Array) -> None: ...
def mark_corners(
    differences: Array,
    height: int,
    width: int,
    row_windows: Array,
    column_windows: Array,
    corners: Array,
) -> None: ...
def square_corners(corners: Array, scratch: Array, squares: Array) -> None: ...
def square_running_counts(
    levels: Array,
    valid: Array,
    offsets: Array,
    top: int,
    bottom: int,
    columns: Array,
    counts: Array,
    squares: Array,
) -> None: ...
