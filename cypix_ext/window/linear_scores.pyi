from cypix._core.types import Array

def window_sums(
    values: Array,
    top: int,
    left: int,
    half_rows: int,
    half_columns: int,
    columns: Array,
    sums: Array,
) -> None: ...
def add_window_means(
    codes: Array,
    counted: Array | None,
    bins: int,
    tables: Array,
    digits: int,
    factors: Array,
    otherwise: Array,
    top: int,
    left: int,
    half_rows: int,
    half_columns: int,
    packed: Array,
    recent: Array,
    columns: Array,
    sums: Array,
    scores: Array,
) -> None: ...
def add_products(
    planes: Array, otherwise: Array, weights: Array, sums: Array, scores: Array
) -> None: ...
