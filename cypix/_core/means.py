"""Means that are exact, and so the same for any tiles and threads.

A mean is rounded up, to an integer if the values are integers, so that `value >= mean` is exact.
Values that are not finite are left out, and the mean of no values is 0.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cypix._core.codes import with_mirror
from cypix._core.image import Band, Tile
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array
from cypix_ext.core import exact_sum as kernels

_SCALE = 1074  # every float is a whole multiple of 2^-1074


class Summed(NamedTuple):
    """Stands for `size` floats whose sum is exactly that of `subtotals`."""

    subtotals: Array
    size: int


Values = Callable[[Tile], Array | Summed]


def exact_mean(bands: Sequence[Band], values_of: Values, cost: Cost, workers: int = 1) -> float:
    """The mean of the values that `values_of` gives for the bands' tiles."""
    total = count = 0
    are_integers = True
    for band in bands:
        own = with_mirror(cost, band.shape)
        for part in scan_tiles([band], partial(_sum, values_of), own, workers=workers):
            total, count, are_integers = total + part[0], count + part[1], are_integers and part[2]
    return -(-total // (max(count, 1) << _SCALE)) if are_integers else _float_mean(total, count)


def group_means(values: Array, sizes: Array) -> Array:
    """The mean of each consecutive group of `sizes` values: float64, or the integers' own type."""
    if values.dtype.kind == "f":
        return np.array([_float_mean(*pair) for pair in _float_sums(values, sizes)], np.float64)
    means, filled = np.zeros(len(sizes), values.dtype), np.flatnonzero(sizes)
    starts = (np.cumsum(sizes) - sizes)[filled]
    totals = sum(
        np.add.reduceat(part, starts, dtype=np.int64).astype(object) << shift
        for part, shift in _summable_parts(values)
    )
    means[filled] = -(-totals // sizes[filled].astype(object))
    return means


def at_least(values: Array, mean: float) -> Array:
    """`values >= mean`, with no rounding of either."""
    if values.dtype.kind == "f":
        return values.astype(np.float64, copy=False) >= float(mean)
    kind, least = np.iinfo(values.dtype), math.ceil(mean)
    if least > kind.max:
        return np.zeros(values.shape, bool)
    return values >= values.dtype.type(max(least, kind.min))


def _sum(values_of: Values, tile: Tile) -> tuple[int, int, bool]:
    """The sum in multiples of 2^-1074, the count, and whether the values are integers."""
    values = values_of(tile)
    if isinstance(values, Summed):
        return _float_sums(values.subtotals, [values.subtotals.size])[0][0], values.size, False
    if values.dtype.kind == "f":
        return *_float_sums(values, [values.size])[0], False
    wide = np.int32 if values.size << 8 * values.itemsize < 2**31 else np.int64
    total = sum(int(part.sum(dtype=wide)) << shift for part, shift in _summable_parts(values))
    return total << _SCALE, values.size, True


def _summable_parts(integers: Array) -> list[tuple[Array, int]]:
    """Parts whose sums fit in 64 bits, each with the shift that puts it back in its place."""
    if integers.itemsize < 8:
        return [(integers, 0)]
    return [(integers & 0xFFFF_FFFF, 0), (integers >> 32, 32)]


def _float_sums(values: Array, sizes: Array | Sequence[int]) -> list[tuple[int, int]]:
    """Each group's sum in multiples of 2^-1074, and its number of finite values."""
    counts, sums = np.array(sizes, np.intp), np.empty((len(sizes), kernels.SUM_BYTES), np.uint8)
    kernels.sum_groups(np.ascontiguousarray(values, np.float64).ravel(), counts, sums)
    totals = [int.from_bytes(row.tobytes(), "little", signed=True) for row in sums]
    return list(zip(totals, counts.tolist(), strict=True))


def _float_mean(total: int, count: int) -> float:
    divisor = max(count, 1) << _SCALE
    numerator, denominator = (mean := total / divisor).as_integer_ratio()
    return math.nextafter(mean, math.inf) if numerator * divisor < total * denominator else mean
