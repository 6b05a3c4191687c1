"""Scratch arrays for kernels whose vector loads and stores should not straddle cache lines."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from cypix._core.types import Array

LINE_BYTES = 64

_WAY_BYTES = 4_096  # addresses this far apart share their places in the first cache
_STAGGER = 11  # lines; any odd number spreads 64 planes over all the places


def aligned_rows(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """Rows of at least `columns` zeros, which each start a cache line."""
    width = math.ceil(columns * np.dtype(dtype).itemsize / LINE_BYTES) * LINE_BYTES
    memory = np.zeros(rows * width + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][: rows * width].view(dtype).reshape(rows, -1)


def staggered_planes(count: int, shape: Sequence[int]) -> Array:
    """Empty float32 (count, *shape), whose planes are aligned and do not compete for the cache.

    Planes that lay a power of 2 apart would all be cached in the same few places.
    """
    size, line = math.prod(shape), LINE_BYTES // 4
    gap = size + (_STAGGER * line - size) % (_WAY_BYTES // 4)
    memory = np.empty(count * gap + line, np.float32)
    planes = memory[-memory.ctypes.data % LINE_BYTES // 4 :][: count * gap].reshape(count, gap)
    return planes[:, :size].reshape(count, *shape)
