"""Whole-image means that are exact, and so the same for any tiles and threads."""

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
    """Stands for `size` floats whose sum is exactly `total`."""

    total: float
    size: int


Values = Callable[[Tile], Array | Summed]


def exact_mean(bands: Sequence[Band], values_of: Values, cost: Cost, workers: int = 1) -> float:
    """The mean of the finite values that `values_of` gives for the bands' tiles; 0 if none.

    It is rounded up, to an integer if the values are integers, so that `value >= mean` is exact.
    """
    total = count = 0
    whole = True
    for band in bands:
        own = with_mirror(cost, band.shape)
        for part in scan_tiles([band], partial(_sum, values_of), own, workers=workers):
            total, count, whole = total + part[0], count + part[1], whole and part[2]
    divisor = max(count, 1) << _SCALE
    if whole:
        return -(-total // divisor)
    numerator, denominator = (mean := total / divisor).as_integer_ratio()
    return math.nextafter(mean, math.inf) if numerator * divisor < total * denominator else mean


def _sum(values_of: Values, tile: Tile) -> tuple[int, int, bool]:
    """The sum in multiples of 2^-1074, the count, and whether the values are integers."""
    values = values_of(tile)
    if isinstance(values, Summed):
        numerator, denominator = values.total.as_integer_ratio()
        return (numerator << _SCALE) // denominator, values.size, False
    if values.dtype.kind != "f":
        parts = [values] if values.itemsize < 8 else [values & 0xFFFF_FFFF, values >> 32]
        wide = np.int32 if values.size << 8 * values.itemsize < 2**31 else np.int64
        total = sum(int(part.sum(dtype=wide)) << 32 * i for i, part in enumerate(parts))
        return total << _SCALE, values.size, True
    if not (finite := np.isfinite(values)).all():
        values = values[finite]
    sums = np.zeros((4096, 2), np.int64)
    kernels.add(np.ascontiguousarray(values, np.float64).ravel(), sums)
    total = 0
    for row in np.flatnonzero(sums[:, 0] | sums[:, 1]).tolist():
        (negative, exponent), (high, low) = divmod(row, 2048), sums[row].tolist()
        total += (-1) ** negative * ((high << 26) + low) << max(exponent - 1, 0)
    return total, values.size, False


def at_least(values: Array, mean: float) -> Array:
    """`values >= mean`, with no rounding of either."""
    if values.dtype.kind == "f":
        return values.astype(np.float64, copy=False) >= float(mean)
    kind, least = np.iinfo(values.dtype), math.ceil(mean)
    if least > kind.max:
        return np.zeros(values.shape, bool)
    return values >= values.dtype.type(max(least, kind.min))


def kept(values: Array, where: Array | None) -> Array:
    """The values `where` it is true, or all if it is None."""
    return values if where is None else values[where]
