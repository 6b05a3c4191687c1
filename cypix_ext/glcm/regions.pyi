from collections.abc import Callable

from cypix._core.types import Array

def scratch_size(bins: int, pairs: int) -> int: ...
def count_regions(
    levels: Array,
    valid: Array | None,
    runs: Array,
    first_run: Array,
    regions: Array,
    offsets: Array,
    pairs: int,
    scratch: Array,
    bins: int,
    symmetric: bool,
    counts: Array,
) -> None: ...
def describe_regions(
    levels: Array,
    valid: Array | None,
    runs: Array,
    first_run: Array,
    regions: Array,
    offsets: Array,
    pairs: int,
    scratch: Array,
    features: Array,
    fractions: Array,
    symmetric: bool,
    origin: float,
    checkpoint: Callable[[], None],
    values: Array,
) -> None: ...
def describe_cells(
    first: Array,
    second: Array,
    weight: Array,
    scratch: Array,
    features: Array,
    fractions: Array,
    symmetric: bool,
    origin: float,
    checkpoint: Callable[[], None],
    values: Array,
) -> None: ...
