"""Type names used across the package."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

# An array, nested lists, or anything with `shape`, `dtype` and slicing: a memory map, Zarr, Dask.
ImageLike: TypeAlias = Any

# One slice an axis.
Box: TypeAlias = tuple[slice, ...]

# One number for both axes, or (rows, columns).
Size: TypeAlias = int | tuple[int, int]

# Called in the caller's thread with the share of the work that is done, rising to 1.
Progress: TypeAlias = Callable[[float], object] | None
