from cypix._core.types import Array

MOST_SHAPES: int
MOST_WIDTH: int

def fill(levels: Array, plan: object, top: int, left: int, out: Array) -> None: ...
