"""Type names used across the package."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]

# An array, nested lists, or anything with `shape`, `dtype` and slicing: a memory map, Zarr, Dask.
ImageLike: TypeAlias = Any

# One slice an axis.
Box: TypeAlias = tuple[slice, ...]

# One number for all axes, or (rows, columns), or (planes, rows, columns) in a volume.
Size: TypeAlias = int | tuple[int, ...]

# The least and the greatest value that the grey levels span.
Limits: TypeAlias = tuple[float, float]

# A number of grey levels, their edges (or a row of edges a band), or None for whole numbers.
Bins: TypeAlias = int | Sequence[float] | Sequence[Sequence[float]] | Array | None

# (low, high), a pair for each band, "region", or None for the default.
LimitsLike: TypeAlias = Sequence[float] | Sequence[Sequence[float]] | Array | str | None

# The axis of colours or bands: its number, its name in a DataArray, or None if there is none.
ChannelAxis: TypeAlias = int | str | None

# Positions in a tile's core, as an array of coordinates for each axis.
Points: TypeAlias = tuple[Array, ...]

# Called in the caller's thread with the share of the work that is done, rising to 1.
Progress: TypeAlias = Callable[[float], object] | None
