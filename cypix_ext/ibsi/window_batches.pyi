from cypix._core.types import Array

WINDOWS_A_BATCH: int
MATRICES_AT_ONCE: int

def of_windows(
    corners: Array,
    features: Array,
    *,
    are_zones: bool,
    levels: Array,
    offsets: Array,
    places: Array,
    strides: tuple[int, int],
    directions: int,
    canvases: Array,
    counts: Array,
    is_counted: Array,
    by_size: Array,
    logs: Array,
) -> None: ...
