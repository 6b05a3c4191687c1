"""Rings of sample points, and a tile's pixels in the form in which the kernels sample them.

Bilinear weights are multiples of 2^-20. Every sample of an integer image is then exact, so that
equal values give equal codes in any dtype, and ties are ties.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from cypix._core.checks import check_int, check_real
from cypix._core.codes import counted_pixels
from cypix._core.image import Tile
from cypix._core.types import Array
from cypix_ext.lbp import circular as kernels

MAX_POINTS = 32
MAX_RADIUS = 1_023
MAPPINGS = (None, "ri", "u2", "riu2")

_ONE = 1 << 20  # a weight of 1
_HUGE = 2.0**1022  # differences of smaller floats cannot overflow


@dataclass(frozen=True, eq=False)
class Ring:
    """Sample points around a pixel.

    Attributes:
        taps: (point, 4, 2): the (row, column) of the nearest pixel, the one beside it, the one
            above or below it, and the far one.
        weights: (point, 3): the weights of the last three.
        reach: The radius, rounded up.
        footprint: The pixels that must be valid for the ring to be whole.
    """

    taps: Array
    weights: Array
    reach: int
    footprint: tuple[tuple[int, int], ...]

    @property
    def points(self) -> int:
        """The number of points."""
        return len(self.taps)

    def counted(self, tile: Tile) -> Array | None:
        """Where in the core the ring is inside the image and valid; None if everywhere."""
        return counted_pixels(tile, self.footprint, self.reach)


def ring_through(positions: Sequence[tuple[float, float]], reach: int) -> Ring:
    """The ring with points at these (row, column) offsets."""
    taps, weights = [], []
    for position in positions:
        # Measured outwards, so that mirrored and turned points get the very same weights.
        (row, down), (column, across) = (divmod(round(abs(d) * _ONE), _ONE) for d in position)
        rows, columns = (
            [int(math.copysign(at, d)) for at in (whole, whole + (part > 0))]
            for d, whole, part in zip(position, (row, column), (down, across), strict=True)
        )
        far = (down * across + _ONE // 2) // _ONE
        taps.append([(y, x) for y in rows for x in columns])
        weights.append((across - far, down - far, far))
    # With the ends of both axes, a rectangle of valid pixels counts what it would if cut out.
    ends = [(0, 0), (reach, 0), (-reach, 0), (0, reach), (0, -reach)]
    footprint = tuple(sorted({*ends, *(tap for point in taps for tap in point)}))
    return Ring(np.array(taps, np.intp), np.array(weights, np.int32), reach, footprint)


def circle(points: Any, radius: Any) -> Ring:
    """The ring of a public call's `points` and `radius`."""
    points = check_int("points", points, 1, MAX_POINTS)
    if (radius := check_real("radius", radius)) <= 0 or radius > MAX_RADIUS:
        raise ValueError(f"radius must be above 0 and at most {MAX_RADIUS}, not {radius}")
    return _circle(points, radius)


@lru_cache(maxsize=64)
def _circle(points: int, radius: float) -> Ring:
    angles = [2 * math.pi * p / points for p in range(points)]
    # Rounded, so that the last bits of the platform's sine cannot matter.
    units = [(-round(math.sin(angle), 12), round(math.cos(angle), 12)) for angle in angles]
    return ring_through([(radius * y, radius * x) for y, x in units], math.ceil(radius))


@lru_cache(maxsize=1)
def square() -> Ring:
    """The eight neighbours."""
    return ring_through([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x], 1)


class Plane:
    """A tile, mirrored out to `reach`, ready for sampling.

    `layers` stands in for its pixels with several images of their shape and dtype. The first
    holds the centres.

    Attributes:
        centres: The core, as a view of all that a ring can reach.
        unit: What 1 in the kernels' samples stands for.
    """

    def __init__(self, tile: Tile, reach: int, layers: Sequence[Array] = ()):
        pixels, valid, core, _ = tile.cropped(reach, reach) if not layers else tile
        layers = layers or [pixels]
        dtype = pixels.dtype
        wide = dtype.kind != "f" and dtype.itemsize == 8 and not _fit_32_bits(layers)
        rows, columns = tile.shape
        shape = (1 + wide, len(layers), rows + 2 * reach, columns + 2 * reach)
        values = np.empty(shape, np.int32 if dtype.itemsize == 1 else np.float64)
        box = tuple(
            slice(reach - side.start, reach - side.start + size)
            for side, size in zip(core, pixels.shape, strict=True)
        )
        known = values[:, :, box[0], box[1]]
        for i, layer in enumerate(layers):
            if wide:
                known[0, i], known[1, i] = layer >> 32 << 32, layer & 0xFFFF_FFFF
            else:
                known[0, i] = layer.view(np.uint8) ^ 128 if dtype == np.int8 else layer
        if valid is not None and dtype.itemsize == 1:
            known |= valid.view(np.int8) - 1  # -1 where invalid, with no branch to mispredict
        elif valid is not None:
            np.copyto(known, np.nan, where=~valid)
        self._gain = _shrink(known) if dtype.kind == "f" else 1
        _mirror(values, box[1])
        _mirror(values.swapaxes(2, 3), box[0])
        self._gaps = valid is not None
        self._low_half = values[0].size if wide else 0
        self._steps = np.array([shape[2] * shape[3], shape[3], 1], np.intp)
        self.centres = values[0, 0, reach : reach + rows, reach : reach + columns]
        self.unit = 1 / _ONE if dtype.itemsize == 1 else 1.0

    def described(self, ring: Ring, layer: int = 0) -> tuple[Any, ...]:
        """A ring on one of the layers, for the kernels."""
        taps = ring.taps @ self._steps[1:] + layer * self._steps[0]
        return taps, ring.weights, self._gaps, self._low_half, self._gain

    def patterns(
        self,
        ring: Ring,
        mapping: str | None,
        out: Array,
        at_least: float = 0,
        at_most: float = -math.inf,
    ) -> Array:
        """Fill `out` with codes whose bits say that sample - centre is `at_least` or `at_most`."""
        high, low = at_least / self.unit, at_most / self.unit
        index = MAPPINGS.index(mapping)
        kernels.patterns(self.centres, self.described(ring), high, low, index, out)
        return out


def _fit_32_bits(layers: Sequence[Array]) -> bool:
    """Whether 64-bit integers are small enough for their samples to be exact as they are."""
    return all(int(each.min()) >= -(2**31) and int(each.max()) < 2**31 for each in layers)


def _shrink(values: Array) -> int:
    """Bring infinities and the largest floats within `_HUGE`, and return the divisor."""
    if not (np.fmax.reduce(values, None) >= _HUGE or np.fmin.reduce(values, None) <= -_HUGE):
        return 1
    values /= 4
    np.clip(values, -_HUGE, _HUGE, out=values)
    return 4


def _mirror(values: Array, known: slice) -> None:
    """Fill the last axis beyond `known` as `numpy.pad(..., "symmetric")` would, in place."""
    start, stop, size = known.start, known.stop, values.shape[-1]
    while start > 0 or stop < size:
        before, after = min(start, stop - start), min(size - stop, stop - start)
        values[..., start - before : start] = values[..., start : start + before][..., ::-1]
        values[..., stop : stop + after] = values[..., stop - after : stop][..., ::-1]
        start, stop = start - before, stop + after
