from collections.abc import Callable

from cypix._core.types import Array

KEYS: dict[str, int]
METHODS: dict[str, int]
STATISTICS: tuple[str, ...]
RECIPROCAL: int
TABLE: int
TABLES_A_BUNDLE: int
MOST_MATCHED_PAIRS: int
MOST_COLUMN_PAIRS: int
MOST_COLUMN_CELLS: int
MOST_BYTE_PAIRS: int
MOST_LANE_PAIRS: int
MOST_LISTED_CELLS: int
MOST_TALLIED_CELLS: int
BYTES_AT_ONCE: int
SPARE_LEVELS: int
TABLE_LENGTH: int

def fill_tables(tables: Array) -> None: ...
def pad(
    levels: Array, valid: Array | None, padded: Array, front: int, top: int, left: int
) -> None: ...

class Scan:
    def __init__(
        self,
        padded: Array,
        layout: object,
        shape: tuple[int, ...],
        alike: tuple[int, int],
        tables: Array,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def cursor(self) -> object: ...
    def copy_sums(self, out: Array) -> None: ...
