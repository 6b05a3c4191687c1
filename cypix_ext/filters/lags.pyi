from cypix._core.types import Array

LAGS_AT_ONCE: int

def add_sums(
    image: Array,
    classes: Array,
    strip: Array,
    running: Array,
    levels: Array,
    places: Array,
    products: Array,
    sums: Array,
) -> None: ...
