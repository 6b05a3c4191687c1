from cypix._core.types import Array
from cypix.features.glcm.measures import Request

def count_regions(
    levels: Array,
    valid: Array | None,
    runs: Array,
    first_run: Array,
    chosen: Array,
    *,
    offsets: Array,
    symmetric: bool,
    out: Array,
) -> None: ...
def describe_regions(
    levels: Array,
    valid: Array | None,
    runs: Array,
    first_run: Array,
    chosen: Array,
    *,
    offsets: Array,
    request: Request,
    out: Array,
) -> None: ...
def describe_cells(
    first: Array, second: Array, counts: Array, *, request: Request, out: Array
) -> None: ...
def describe_matrices(matrices: Array, *, request: Request, out: Array) -> None: ...
