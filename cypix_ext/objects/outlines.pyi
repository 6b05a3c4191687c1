from cypix._core.types import Array
from cypix.models.superslice.soft_objects import ReducedCopy

def add_objects(
    labels: Array, smooth: Array, valid: Array, copy: ReducedCopy, count: int, nested: bool
) -> int: ...
def number_in_raster_order(labels: Array, count: int) -> None: ...
