from cypix._core.types import Array

INVALID: int
FRAME: int
MARGIN_PIXELS: int

def label_best(
    levels: Array,
    ranks: Array,
    noise: Array,
    width: int,
    nodes: Array,
    shape_of_tree: tuple[Array, Array],
    nested: bool,
) -> int: ...
