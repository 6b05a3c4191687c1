from cypix._core.types import Array

RESPONSES: int
SHAPES: int
STRENGTHS: int
ROOT_SCALE: int

def smooth(image: Array, sums: Array, out: Array) -> None: ...
def respond(
    image: Array,
    counted: Array,
    sigma: float,
    shapes: Array,
    strengths: Array,
    moments: Array,
    tensor: Array,
) -> None: ...
def count_pairs(fine: Array, coarse: Array, counted: Array, counts: Array) -> None: ...
