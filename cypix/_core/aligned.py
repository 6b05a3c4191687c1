"""Scratch arrays for kernels whose vector loads and stores should not straddle cache lines."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from cypix._core.types import Array

LINE_BYTES = 64

_WAY_BYTES = 4_096  # addresses this far apart share their places in the first cache
_STAGGER = 11  # lines; any odd number spreads 64 planes over all the places


def aligned(
    shape: Sequence[int], dtype: DTypeLike, allocate: Callable[..., Array] = np.zeros
) -> Array:
    """A contiguous array that starts a cache line. It holds what `allocate` gives."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = allocate(size + LINE_BYTES, np.uint8)
    return memory[-memory.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(shape)


def aligned_rows(rows: int, columns: int, dtype: DTypeLike) -> Array:
    """Rows of at least `columns` zeros, which each start a cache line."""
    line = LINE_BYTES // np.dtype(dtype).itemsize
    return aligned((rows, math.ceil(columns / line) * line), dtype)


def staggered_planes(count: int, shape: Sequence[int]) -> Array:
    """Empty float32 (count, *shape), whose planes are aligned and do not compete for the cache.

    Planes that lay a power of 2 apart would all be cached in the same few places.
    """
    size, line = math.prod(shape), LINE_BYTES // 4
    gap = size + (_STAGGER * line - size) % (_WAY_BYTES // 4)
    return aligned((count, gap), np.float32, np.empty)[:, :size].reshape(count, *shape)
