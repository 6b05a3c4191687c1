from cypix._core.types import Array

def erode(
    runs: Array,
    first_run: Array,
    height: int,
    width: int,
    segments: Array,
    eroded: Array,
    first_eroded: Array,
) -> None: ...
def gather(pixels: Array, itemsize: int, runs: Array, out: Array) -> None: ...
def count(codes: Array, areas: Array, counts: Array) -> None: ...
