from cypix._core.types import Array

def blur(image: Array, spacing: int, row: Array, out: Array) -> None: ...
def bin_values(values: Array, edges: Array, codes: Array) -> None: ...
def respond(
    image: Array,
    spacing: int,
    rows: int,
    responses: Array,
    edges: Array | None,
    codes: Array | None,
) -> None: ...
