"""Where an output's pixels wait until all have been computed.

Tiles arrive in any order and size, and compressed formats must be written in their own order. So
a large output is first gathered uncompressed in a temporary file, which keeps memory constant and
makes the finished file the same for any number of workers.
"""

import math
import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np

from cypix._core.atomic import naming
from cypix._core.types import Array

# Each call gives the whole array. A memory map that stayed open would come to fill memory.
Spool: TypeAlias = Callable[[], Array]
Index: TypeAlias = int | slice | EllipsisType

IN_MEMORY_BYTES = 16 * 2**20
_FILL_ITEMS = 2**18


@contextmanager
def spooling(
    path: Path, shape: tuple[int, ...], dtype: np.dtype[Any], nodata: float
) -> Iterator[Spool]:
    """An array full of `nodata`, in memory or in a nameless file beside the output `path`."""
    size = math.prod(shape)
    if size * dtype.itemsize <= IN_MEMORY_BYTES:
        pixels = np.full(shape, nodata, dtype)
        yield lambda: pixels
        return
    lock = threading.Lock()

    def mapped() -> Array:
        with lock:  # mapping moves the file's position
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))

    with ExitStack() as stack:
        # Filling the file claims its space, so a full disk shows now, as an error and no crash.
        with naming(path):
            folder = os.path.dirname(os.path.realpath(path))
            file = stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=folder))
            fill, left = np.full(_FILL_ITEMS, nodata, dtype).tobytes(), size * dtype.itemsize
            while left:
                left -= file.write(fill[-left % len(fill) :])
        yield mapped


class ImageWriter:
    """An image file that is being written: pass it as `out=`, or assign to slices of it.

    `create_image` makes one. Masked values are stored as nodata, and so are pixels that are never
    assigned. Threads may share it.

    Attributes:
        shape: (rows, columns) or (planes, rows, columns), and then the bands if they were named.
        dtype: The type of the values that it takes.

    Example:
        >>> cypix.io.write_image("scene.tif", np.zeros((2, 3), np.uint8))
        >>> with cypix.io.create_image("labels.tif", "scene.tif", classes=[1, 2]) as out:
        ...     out[0] = np.array([1, 2, 2])
        >>> cypix.io.read_image("labels.tif").tolist()
        [[1, 2, 2], [None, None, None]]
    """

    def __init__(self, spool: Spool, dtype: np.dtype[Any], nodata: float, names: Sequence[str]):
        self._spool, self._nodata, self._names = spool, nodata, names
        self.shape: tuple[int, ...] = spool().shape
        self.dtype = dtype

    @property
    def maps(self) -> dict[str, "ImageWriter"]:
        """A writer for each band by its name: the `out=` of `measure_map` and `glcm_map`."""
        return {name: self._part((..., i), ()) for i, name in enumerate(self._names)}

    def frame(self, index: int) -> "ImageWriter":
        """A writer for one frame of a stack.

        Args:
            index: The frame, counted from 0.
        """
        if len(self.shape) - bool(self._names) != 3:
            raise ValueError(f"an output of shape {self.shape} is no stack of frames")
        return self._part((index,), self._names)

    def __setitem__(self, key: Index | tuple[Index, ...], values: Array) -> None:
        pixels = self._spool()
        if np.ma.is_masked(values):
            valid = np.ma.filled(values, 0).astype(pixels.dtype, copy=False)
            values = np.where(np.ma.getmask(values), pixels.dtype.type(self._nodata), valid)
        pixels[key] = values

    def _part(self, key: tuple[Index, ...], names: Sequence[str]) -> "ImageWriter":
        return ImageWriter(lambda: self._spool()[key], self.dtype, self._nodata, names)
