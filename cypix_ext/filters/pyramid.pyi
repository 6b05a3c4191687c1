from enum import IntEnum

from cypix._core.types import Array

class Filter(IntEnum):
    BLUR = 0
    MINIMUM = 1
    MAXIMUM = 2

class Response(IntEnum):
    SLOPE = 0
    CURVATURE = 4
    ABSOLUTE_CURVATURE = 8
    GRADIENT = 12
    GREATER_CURVATURE = 13
    LESSER_CURVATURE = 14
    LAPLACIAN = 15
    ABSOLUTE_LAPLACIAN = 16
    VALLEY = 17
    RIDGE = 18

def apply_filter(kind: Filter, image: Array, step: int, row: Array, out: Array) -> None: ...
def place_in_range(
    image: Array, darkest: Array, brightest: Array, above: Array, below: Array, place: Array
) -> None: ...
def respond(
    image: Array,
    step: int,
    responses: Array,
    rooted: bool,
    weights: Array | None,
    scratch: Array,
    out: Array,
) -> None: ...
