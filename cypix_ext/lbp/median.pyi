from cypix._core.types import Array

SPARE_CELLS: int

def medians(
    pixels: Array, row_length: int, side: int, steps: Array, wires: Array, result: Array
) -> None: ...
