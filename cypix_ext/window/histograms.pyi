from cypix._core.measure import Planes
from cypix._core.types import Array

def count_cells(
    codes: Array, counted: Array, rows: Array, columns: Array, counts: Array
) -> None: ...
def slide(
    codes: Array,
    counted: Array,
    half_height: int,
    half_width: int,
    rows: Array,
    columns: Array,
    shares: Array,
) -> None: ...
def stack_planes(planes: Array, stacked: Array) -> None: ...
def split_into_planes(shares: Array, planes: Planes, top: int) -> None: ...
