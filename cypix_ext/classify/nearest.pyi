from cypix._core.types import Array

FAR: float
LANES: int
BOX_COLUMNS: int
SQUARES: int
ABSOLUTE: int
CHI_SQUARE: int

def find_homes(split_columns: Array, split_values: Array, queries: Array, homes: Array) -> None: ...
def screen(
    kind: int,
    leaves: Array,
    boxes: Array,
    weights: Array,
    queries: Array,
    homes: Array,
    k: int,
    slacks: Array,
    stretch: float,
    heaps: Array,
    candidates: Array,
    distances: Array,
    counts: Array,
) -> None: ...
def decide(
    kind: int,
    points: Array,
    weights: Array,
    queries: Array,
    candidates: Array,
    counts: Array,
    k: int,
    heaps: Array,
    rows: Array,
    distances: Array,
) -> None: ...
