"""Grey levels: how one band's values become small whole numbers."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.checks import MAX_BINS
from cypix._core.image import as_volume
from cypix._core.types import Array, Limits
from cypix_ext.core import levels as kernels

# Integers up to this, times MAX_BINS, are exact in float64.
EXACT_INTEGER = 2**36


class Levels(NamedTuple):
    """How one band's values become the levels 0 to `bins - 1`. Values outside the limits clip.

    Attributes:
        bins: The number of levels.
        low, high: The limits. Unless `width` or `edges` is set, they are cut into equal bins.
        origin: The number that level 0 stands for in a formula: the least value under
            `bins=None`, 1 under `bin_width`, and otherwise 0.
        width: A fixed width of the bins, which then start at `start` or a whole number of widths
            from it.
        edges: The least value of each level after the first.
    """

    bins: int
    low: float
    high: float
    origin: int = 0
    width: float | None = None
    start: float = 0
    edges: tuple[float, ...] | None = None

    @classmethod
    def of_integers(cls, limits: Limits) -> "Levels":
        """A level for each integer within the limits, as `bins=None` asks."""
        if any(end != int(end) for end in limits):
            raise ValueError(f"with bins=None, limits must be whole numbers, not {limits}")
        low, high = map(int, limits)
        if high - low >= MAX_BINS:
            raise ValueError(
                f"bins=None needs values within a range of {MAX_BINS}, but they run from {low} to "
                f"{high}: give a number of bins"
            )
        return cls(high - low + 1, low, high + 1, low)

    @classmethod
    def of_width(cls, limits: Limits, width: float, start: float) -> "Levels":
        """As many bins of a fixed width, counted from `start`, as the limits touch."""
        if any(isinstance(end, int) and abs(end) > 2**53 for end in limits):
            raise ValueError(
                f"bin_width is exact only for integers up to 2**53, but the values run from "
                f"{limits[0]} to {limits[1]}: subtract an offset, or mask a fill value"
            )
        first, last = ((end - start) / width for end in limits)
        if not last - first < MAX_BINS - 1:
            raise ValueError(
                f"bin_width={width:g} cuts the values from {limits[0]:g} to {limits[1]:g} into "
                f"more than {MAX_BINS} levels: give a wider one, or limits"
            )
        return cls(math.floor(last) - math.floor(first) + 1, *limits, 1, width, start)

    @classmethod
    def of_edges(cls, edges: Sequence[float]) -> "Levels":
        """A level between each two ascending edges."""
        return cls(len(edges) - 1, edges[0], edges[-1], edges=tuple(edges[1:-1]))

    @classmethod
    def unchanged(cls, bins: int, origin: int) -> "Levels":
        """The levels of an image that holds levels already."""
        return cls(bins, 0, bins, origin)

    @property
    def dtype(self) -> type:
        """The narrowest type that holds a level."""
        return np.uint8 if self.bins <= 256 else np.uint16

    def of(self, pixels: Array) -> Array:
        """The levels of a tile's pixels, contiguous. An invalid pixel gets some level in range."""
        if pixels.dtype.char == "B" and (shift := _dropped_bits(self)) is not None:
            return np.right_shift(pixels, shift, order="C")
        return self._computed(pixels)

    def scale(self) -> tuple[float, ...]:
        """These levels as the six numbers that `cypix_ext.core.levels` describes."""
        bins, low, high = self[:3]
        if self.width is not None:
            first = float(math.floor((low - self.start) / self.width))
            return 1.0, self.start, 1.0, self.width, first, bins - 1
        if low == high:
            return 0.0, 0.0, 0.0, 1.0, 0.0, 0.0
        # A power of two that keeps the span from overflowing, and changes no rounding.
        shrink = 1.0 if math.isfinite(bins * (float(high) - float(low))) else 2.0**-20
        exact = isinstance(high - low, int)
        span = (high - low) * shrink if exact else high * shrink - low * shrink
        return shrink, low * shrink, bins, span, 0.0, bins - 1

    def _computed(self, pixels: Array) -> Array:
        if self.low == self.high or self.bins == 1:
            return np.zeros(pixels.shape, self.dtype)
        are_equal_bins = self.width is None and self.edges is None
        huge = max(-self.low, self.high) > EXACT_INTEGER
        if are_equal_bins and huge and pixels.dtype.kind in "iu":
            return self._of_large_integers(pixels)
        levels: Array = np.empty(pixels.shape, self.dtype)
        if self.edges is None:
            kernels.quantize(for_level_kernels(pixels), self.scale(), as_volume(levels))
        else:
            # No value reaches NaN, which fills the edges up to a power of two less 1.
            edges = np.full(2 ** len(self.edges).bit_length() - 1, np.nan)
            edges[: len(self.edges)] = self.edges
            kernels.count_edges(for_level_kernels(pixels), edges, as_volume(levels))
        return levels

    def _of_large_integers(self, pixels: Array) -> Array:
        kind = np.iinfo(pixels.dtype)
        low, under_low = self.low.as_integer_ratio()
        high, under_high = self.high.as_integer_ratio()
        # Each level's least integer, exactly: low + level * (high - low) / bins, rounded up.
        first, span = low * under_high * self.bins, high * under_low - low * under_high
        under = under_low * under_high * self.bins
        starts = (
            max(-(-(first + level * span) // under), kind.min) for level in range(1, self.bins)
        )
        reachable = np.array([start for start in starts if start <= kind.max], pixels.dtype)
        return np.searchsorted(reachable, pixels, "right").astype(self.dtype)


class RowLevels(NamedTuple):
    """Levels that follow the exact range of each row of a table: of each image or region.

    There are `bins` equal bins, or bins of a fixed `width`, or with neither one for each integer.
    """

    bins: int | None
    width: float | None

    def between(self, limits: Limits) -> Levels:
        """The levels of a row whose least and greatest values are `limits`."""
        if self.width is not None:
            return Levels.of_width(limits, self.width, 0)
        return Levels.of_integers(limits) if self.bins is None else Levels(self.bins, *limits)


def for_level_kernels(pixels: Array) -> Array:
    """A tile's pixels with three axes, in one of the types that the level kernels take."""
    return as_volume(
        pixels if pixels.dtype.char in "BHhfd" else pixels.astype(np.float64, order="C")
    )


def from_zero(levels: Levels) -> Levels:
    """The levels of `bins=None` for a result that is indexed by the values themselves."""
    if levels.low < 0 or levels.high > MAX_BINS:
        raise ValueError(
            f"with bins=None the values are the levels, so they must be from 0 to {MAX_BINS - 1}, "
            f"not {levels.low} to {levels.high - 1}: give a number of bins"
        )
    return Levels(int(levels.high), 0, levels.high)


@lru_cache(maxsize=8)
def _dropped_bits(levels: Levels) -> Array | None:
    """The shift that gives the level of every byte, if there is one."""
    every = np.arange(256, dtype=np.uint8)[None]
    shift = np.array(max(9 - levels.bins.bit_length(), 0), np.uint8)
    same = levels.bins <= 256 and (levels._computed(every) == every >> shift).all()
    return shift if same else None
