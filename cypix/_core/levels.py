"""Grey levels: settling the limits of a whole input, and quantising its tiles."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import MAX_BINS, check_int, check_real, check_sequence
from cypix._core.image import Band, Image, Tile, as_image
from cypix._core.results import Output
from cypix._core.tiles import Cost, map_bands, scan_tiles
from cypix._core.types import Array, ImageLike, Progress
from cypix_ext.core import levels as kernels

Limits = tuple[float, float]

# Integers up to this, times MAX_BINS, are exact in float64.
_EXACT_INTEGER = 2**36


class Levels(NamedTuple):
    """How one band's values become the levels 0 to `bins - 1`.

    `origin` is what level 0 stands for in a feature: the least value under `bins=None`, else 0.
    """

    bins: int
    low: float
    high: float
    origin: int = 0

    @classmethod
    def between(cls, limits: Sequence[float], bins: int | None) -> "Levels":
        """Levels over settled limits. `bins=None` gives each integer within them a level."""
        low, high = limits
        if bins is not None:
            return cls(check_int("bins", bins, 1, MAX_BINS), low, high)
        if low != int(low) or high != int(high):
            raise ValueError(f"with bins=None, limits must be whole numbers, not {(low, high)}")
        low, high = int(low), int(high)
        if high - low >= MAX_BINS:
            raise ValueError(
                f"bins=None needs values within a range of {MAX_BINS}, but they run from {low} to "
                f"{high}: give a number of bins"
            )
        return cls(high - low + 1, low, high + 1, low)

    @property
    def dtype(self) -> type:
        """The narrowest type that holds a level."""
        return np.uint8 if self.bins <= 256 else np.uint16

    def of(self, pixels: Array) -> Array:
        """The levels of a tile's pixels, contiguous. An invalid pixel gets some level in range."""
        if pixels.dtype.char == "B" and (shift := _dropped_bits(self)) is not None:
            return np.right_shift(pixels, shift, order="C")
        return self._computed(pixels)

    def _computed(self, pixels: Array) -> Array:
        bins, low, high, _ = self
        if low == high:
            return np.zeros(pixels.shape, self.dtype)
        if pixels.dtype.kind in "iu" and max(-low, high) > _EXACT_INTEGER:
            return self._of_large_integers(pixels)
        if pixels.dtype.char not in "BHhfd":
            pixels = pixels.astype(np.float64)
        # A power of two that keeps the span from overflowing, and changes no rounding.
        shrink = 1.0 if math.isfinite(bins * (float(high) - float(low))) else 2.0**-20
        span = (
            (high - low) * shrink if isinstance(high - low, int) else high * shrink - low * shrink
        )
        levels: Array = np.empty(pixels.shape, self.dtype)
        for plane, out in (
            zip(pixels, levels, strict=True) if pixels.ndim == 3 else [(pixels, levels)]
        ):
            kernels.quantize(plane, shrink, low * shrink, span, bins, out)
        return levels

    def _of_large_integers(self, pixels: Array) -> Array:
        kind = np.iinfo(pixels.dtype)
        (low, under_low), (high, under_high) = (
            self.low.as_integer_ratio(),
            self.high.as_integer_ratio(),
        )
        # Each level's least integer, exactly: low + level * (high - low) / bins, rounded up.
        first, span = low * under_high * self.bins, high * under_low - low * under_high
        under = under_low * under_high * self.bins
        starts = (
            max(-(-(first + level * span) // under), kind.min) for level in range(1, self.bins)
        )
        reachable = np.array([start for start in starts if start <= kind.max], pixels.dtype)
        return np.searchsorted(reachable, pixels, "right").astype(self.dtype)


@lru_cache(maxsize=8)
def _dropped_bits(levels: Levels) -> Array | None:
    """The shift that gives the level of every byte, if there is one."""
    every = np.arange(256, dtype=np.uint8)[None]
    shift = np.array(max(9 - levels.bins.bit_length(), 0), np.uint8)
    same = levels.bins <= 256 and (levels._computed(every) == every >> shift).all()
    return shift if same else None


def check_limits(limits: Any) -> Limits:
    """(low, high) as Python numbers. Integers stay integers, which keeps 64-bit ones exact."""
    pair = check_sequence("limits", limits, "two numbers, (low, high)")
    if len(pair) != 2:
        raise ValueError(f"limits must be (low, high), not {limits!r}")
    low, high = (
        int(end)
        if isinstance(end, int | np.integer) and abs(int(end)) <= 2**64
        else check_real("limits", end)
        for end in pair
    )
    if low > high:
        raise ValueError(f"limits must be (low, high) with low <= high, not {limits!r}")
    return low, high


def settle_limits(
    bands: Sequence[Band], limits: Any = None, *, integers: bool = False, workers: int = 1
) -> Limits:
    """`limits` if given, or the default for `bands`, which are the same band of several images.

    `integers` is for `bins=None`: values must be whole, and the default is their range.
    """
    if limits is not None:
        limits = check_limits(limits)
        if not integers or all(band.dtype.kind != "f" for band in bands):
            return limits
    elif not integers and all(band.dtype.char in "B?" for band in bands):
        return (0, 255) if any(band.dtype.char == "B" for band in bands) else (0, 1)
    elif not integers and len({_scale(band.dtype) for band in bands}) > 1:
        types = " and ".join(sorted({band.dtype.name for band in bands}))
        raise ValueError(
            f"the images mix {types} pixels, but share one pair of limits: convert them to one "
            f"type and scale, or give limits"
        )
    extremes = [
        end
        for band in bands
        for ends in scan_tiles(
            [band], partial(_extremes, integers), Cost((0,) * len(band.shape), 10), workers=workers
        )
        for end in ends
    ]
    return limits or (min(extremes, default=0), max(extremes, default=0))


def _scale(dtype: np.dtype[Any]) -> tuple[bool, bool]:
    """Bytes, wider integers and floats seldom hold a picture on the same scale."""
    return dtype.kind == "f", dtype.itemsize == 1


def _extremes(integers: bool, tile: Tile) -> tuple[float, ...]:
    values = tile.pixels if tile.valid is None else tile.pixels[tile.valid]
    if values.size == 0:
        return ()
    ends = values.min().item(), values.max().item()
    if values.dtype.kind != "f":
        return ends
    if integers and (values != np.floor(values)).any():
        raise ValueError("bins=None takes whole numbers, but the image has fractions: give bins")
    if math.isfinite(ends[0]) and math.isfinite(ends[1]):
        return ends
    return _extremes(False, tile._replace(pixels=values, valid=np.isfinite(values)))


def band_limits(
    images: Sequence[Image], limits: Any, *, integers: bool = False, workers: int = 1
) -> list[Limits]:
    """Each band's limits over a batch. `limits` is None, one pair, or a pair for each band."""
    count = len(images[0].bands)
    each = [limits] * count
    if limits is not None:
        items = check_sequence("limits", limits, "two numbers, (low, high)")
        if isinstance(items[0], list | tuple | np.ndarray):
            if len(items) != count:
                raise ValueError(f"limits has {len(items)} pairs for {count} channels")
            each = list(items)
    return [
        settle_limits(
            [image.bands[i] for image in images], pair, integers=integers, workers=workers
        )
        for i, pair in enumerate(each)
    ]


def band_levels(
    images: Sequence[Image], bins: int | None, limits: Any, workers: int = 1
) -> list[Levels]:
    """Each band's levels over a batch, from a public call's `bins` and `limits`."""
    if bins is not None:
        count = check_int("bins", bins, 1, MAX_BINS)
        if limits is None and len(images) == 1 and images[0].bands[0].dtype.char == "B":
            return [Levels(count, 0, 255)] * len(images[0].bands)  # spares a patch much of its time
    settled = band_limits(images, limits, integers=bins is None, workers=workers)
    return [Levels.between(pair, bins) for pair in settled]


def quantize(
    image: ImageLike,
    bins: int | None = 32,
    *,
    limits: Any = None,
    mask: ImageLike = None,
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    out: Any = None,
    progress: Progress = None,
) -> Any:
    """Map grey values to levels: `clip(floor(bins * (x - low) / (high - low)), 0, bins - 1)`.

    Args:
        image: An array of any real dtype.
        bins: The number of levels, or None to take integers from 0 to 65,535 as they are.
        limits: (low, high). By default (0, 255) for uint8, (0, 1) for booleans, and otherwise
            each band's least and greatest finite valid value.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        Levels of the image's shape, uint8 up to 256 bins and else uint16; a masked array where
        the input is invalid.

    Example:
        >>> quantize([[0.2, 0.5, 0.8]], bins=4).tolist()
        [[0, 1, 3]]
    """
    checked = as_image(image, mask, channel_axis, volume)
    levels = band_levels([checked], bins, limits, workers)
    if bins is None:
        levels = [from_zero(each) for each in levels]
    output = Output(np.result_type(*(each.dtype for each in levels)))
    computes = [partial(_quantize_tile, each) for each in levels]
    cost = Cost((0,) * len(checked.shape), 10)
    return map_bands(
        checked, computes, [output], cost, out=[out], workers=workers, progress=progress
    )[0]


def from_zero(levels: Levels) -> Levels:
    """The levels of `bins=None` for a result that is indexed by the values themselves."""
    if levels.low < 0 or levels.high > MAX_BINS:
        raise ValueError(
            f"with bins=None the values are the levels, so they must be from 0 to {MAX_BINS - 1}, "
            f"not {levels.low} to {levels.high - 1}: give a number of bins"
        )
    return Levels(int(levels.high), 0, levels.high)


def _quantize_tile(levels: Levels, tile: Tile, out: list[Array]) -> None:
    out[0][...] = levels.of(tile.pixels)
