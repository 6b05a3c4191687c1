from cypix._core.types import Array

def add_sums(
    image: Array, classes: Array, strip: Array, running: Array, products: Array, sums: Array
) -> None: ...
