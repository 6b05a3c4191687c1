from cypix._core.types import Array

def quantize(
    values: Array, shrink: float, low: float, span: float, bins: float, levels: Array
) -> None: ...
