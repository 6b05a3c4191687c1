from cypix._core.types import Array, Box

FEATURE_NAMES: tuple[str, ...]
LINE_TIME: int

def estimate_times(
    runs: Array, first_run: Array, *, distance: int, bins: int, as_matrix: bool, out: Array
) -> None: ...
def pixel_time(shape: tuple[int, ...], *, distance: int, bins: int, as_matrix: bool) -> float: ...
def measure_regions(
    levels: Array,
    valid: Array | None,
    runs: Array,
    first_run: Array,
    chosen: Array,
    *,
    numbers: Array | None,
    steps: Array,
    distance: int,
    bins: int,
    as_matrix: bool,
    counts: Array | None = None,
    weights: Array | None = None,
    features: Array | None = None,
) -> None: ...
def count_slice(
    levels: Array,
    valid: Array | None,
    core: Box,
    *,
    step: Array,
    distance: int,
    bins: int,
    as_matrix: bool,
    out: Array,
) -> None: ...
def describe_vectors(vectors: Array, weights: Array, out: Array) -> None: ...
def lde_weights(weights: Array) -> None: ...
