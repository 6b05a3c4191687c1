from collections.abc import Callable

from cypix._core.types import Array

WINDOWS_IN_LANES: int
COUNTERS_A_CELL: int
WINDOWS_AT_ONCE: int

def n_log_n(start: int, scale: float, table: Array) -> None: ...

class Scan:
    levels: Array
    bins: int
    symmetric: bool
    origin: float
    height: int
    width: int
    step_y: int
    step_x: int
    offsets: Array
    features: Array
    terms: Array
    keys: Array
    tallies: Array
    changes: Array
    given: Array
    fields: Array
    wide: int
    small: bool
    n_log_n: Array
    log_unit: float
    words: Array
    columns: Array
    before: Array
    numbers: Array
    counters: Array
    def run(self, maps: list[Array], checkpoint: Callable[[], None]) -> None: ...
