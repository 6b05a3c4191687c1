"""A finished result, as the writer of each format takes it."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.io._notes import Notes
from cypix.io._placement import Placement


class Finished(NamedTuple):
    """The pixels of an output, and all that the file says about them.

    Attributes:
        read: `read(band, key)` gives `band[key]` in `dtype`, with nodata where it is invalid.
        size: (rows, columns) or (planes, rows, columns).
        bands: How many there are.
        nodata: The value of invalid pixels, or None if every value is taken.
        palette: uint8 rows of red, green and blue for 256 labels, or None.
        tags: Further metadata, for formats that have a place for it.
    """

    read: Callable[[int, Any], Array]
    size: tuple[int, ...]
    bands: int
    dtype: np.dtype[Any]
    nodata: float | None
    palette: Array | None
    notes: Notes
    tags: Mapping[str, object]
    placement: Placement

    @property
    def nbytes(self) -> int:
        """The size of the pixels before compression."""
        return math.prod(self.size) * self.bands * self.dtype.itemsize

    def whole(self) -> Array:
        """Every pixel, with the bands first if there are several."""
        bands = [self.read(band, ...) for band in range(self.bands)]
        return bands[0] if self.bands == 1 else np.stack(bands)
