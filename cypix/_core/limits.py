"""The range of values that the grey levels span.

The default limits are a band's least and greatest value, unless a few far values would squeeze
the rest into a few levels. Hot pixels, sparse bright scatterers and fill values then clip, while a
real object keeps its texture, however small a share of the image it is. docs/grey-levels.md
states the rule. No step depends on how the band is cut into tiles.
"""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Tile, as_bits, as_flags
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Limits
from cypix_ext.core import limits as kernels

_SAMPLE_SIZE = 8_192  # estimates the 1st and 99th percentiles to a tenth of their tails
_FEWEST_VALUES = 100  # with fewer, those percentiles are just the ends
_WIDEST_RANGE = 4  # times the span between them: the usual values then keep a quarter of the levels
_FENCE = 1.5  # times that span: how far outside the percentiles a value is far

# The smallest real object: a disc that is as wide as a block, and fits inside one.
_RADIUS = kernels.BLOCK_SIDE // 2
_DISC = np.argwhere(np.hypot(*np.ogrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1]) <= _RADIUS)


def exact_range(band: Band, workers: int = 1, *, whole_numbers: bool = False) -> Limits | None:
    """The least and greatest valid value, if there is one. `whole_numbers` refuses fractions."""
    cost = Cost((0,) * len(band.shape), 10)
    return union(scan_tiles([band], partial(_range, whole_numbers), cost, workers=workers))


def union(ranges: Iterable[Limits | None]) -> Limits | None:
    """The narrowest range that holds all the others."""
    ends = [end for pair in ranges if pair for end in pair]
    return (min(ends), max(ends)) if ends else None


def shared_limits(of_images: Iterable[Limits | None]) -> Limits:
    """The limits of several images, from each one's `range_without_outliers`; (0, 0) of none."""
    ranges = [pair for pair in of_images if pair]
    if len(ranges) == 1:
        return ranges[0]
    # An image of one value may be nothing but fill, so it counts only if it is near the others.
    varied = union(pair for pair in ranges if pair[0] < pair[1])
    if varied:
        ranges = [varied, *(pair for pair in ranges if _is_near(pair[0], varied))]
    return union(ranges) or (0, 0)


def sample_values(band: Band, stride: int, workers: int = 1) -> Array:
    """About one in `stride` of a band's valid values, evenly spread, in no particular order."""
    compute = partial(_sample, band.shape, _coprime(stride, band.shape))
    cost = Cost((0,) * len(band.shape), 10)
    return np.concatenate(list(scan_tiles([band], compute, cost, workers=workers)))


class _Summary(NamedTuple):
    """What one pass learns of a tile."""

    extremes: Limits | None
    pixels: int  # how many are valid
    sample: Array
    fills: Array  # the values that fill a whole block


def range_without_outliers(band: Band, workers: int = 1) -> Limits | None:
    """The default limits of one band, or None if it has no valid pixel."""
    flat_axes = (0,) * (len(band.shape) - 2)
    cost = Cost((*flat_axes, *[kernels.BLOCK_SIDE - 1] * 2), 4)
    stride = _coprime(math.prod(band.shape) // _SAMPLE_SIZE, band.shape)
    parts = list(scan_tiles([band], partial(_summary, band.shape, stride), cost, workers=workers))
    extremes, pixels, sample, fills = parts[0] if len(parts) == 1 else _together(parts)
    if extremes is None:
        return None
    usual = _without_fills(sample, extremes, fills)
    if stride > 1 and len(usual) < _SAMPLE_SIZE / 4:  # most of the band is masked or filled
        expected = min((len(usual) + 4) * stride, pixels)
        finer = sample_values(band, expected // _SAMPLE_SIZE, workers)
        usual = _without_fills(finer, extremes, fills)
    if len(usual) < _FEWEST_VALUES:
        return extremes
    tail = len(usual) // 100
    low, high = usual[tail].item(), usual[-1 - tail].item()
    # Halves, so that a span of huge floats does not overflow.
    if low == high or extremes[1] / 2 - extremes[0] / 2 <= _WIDEST_RANGE * ((high - low) / 2):
        return extremes
    margin = type(low)(_FENCE * (high - low))
    fences = max(low - margin, extremes[0]), min(high + margin, extremes[1])
    compute = partial(_kept_range, fences, extremes, np.unique(fills))
    kept = union(scan_tiles([band], compute, cost._replace(bytes=16), workers=workers)) or fences
    return union([kept, *((end, end) for end in extremes if _is_peak(end, kept, fills))])


def _together(parts: list[_Summary]) -> _Summary:
    extremes, pixels, samples, fills = zip(*parts, strict=True)
    return _Summary(union(extremes), sum(pixels), np.concatenate(samples), np.concatenate(fills))


def _is_near(value: float, limits: Limits) -> bool:
    margin = _FENCE * (limits[1] - limits[0])
    return limits[0] - margin <= value <= limits[1] + margin


def _is_peak(value: float, limits: Limits, fills: Array) -> bool:
    """Whether the least or greatest value merely continues an object, and costs under a level."""
    margin = (limits[1] - limits[0]) / 32
    return limits[0] - margin <= value <= limits[1] + margin and value not in fills


def _coprime(stride: int, shape: tuple[int, ...]) -> int:
    """The next stride whose multiples fall on every row and column equally."""
    stride = max(stride, 1)
    while math.gcd(stride, math.prod(shape[1:])) > 1:
        stride += 1
    return stride


def _without_fills(sample: Array, extremes: Limits, fills: Array) -> Array:
    """A sample in ascending order, less the values that may be fills."""
    if fills.size:
        sample = sample[~np.isin(sample, fills)]
    # NumPy sorts numbers of 32 bits by vectors on more CPUs than those of 16.
    ordered = sample.astype(np.int32 if sample.itemsize < 4 else sample.dtype)
    ordered.sort()
    least, greatest = np.array(extremes, ordered.dtype)
    return ordered[ordered.searchsorted(least, "right") : ordered.searchsorted(greatest)]


def _range(whole_numbers: bool, tile: Tile) -> Limits | None:
    pixels, valid = _core_of(tile)
    if whole_numbers and pixels.dtype.kind == "f":
        values = pixels if valid is None else pixels[valid]
        if (values != np.floor(values)).any():
            raise ValueError(
                "bins=None takes whole numbers, but the image has fractions: give bins"
            )
    return _ends(pixels, valid)


def _core_of(tile: Tile) -> tuple[Array, Array | None]:
    return tile.pixels[tile.core], None if tile.valid is None else tile.valid[tile.core]


def _ends(pixels: Array, valid: Array | None) -> Limits | None:
    bits = as_bits(pixels)
    ends = np.empty(2, bits.dtype)
    if not kernels.extremes(bits, as_flags(valid), pixels.dtype.kind, ends):
        return None
    least, greatest = ends.view(pixels.dtype).tolist()
    return least, greatest


def _sample(shape: tuple[int, ...], stride: int, tile: Tile) -> Array:
    if stride == 1:
        return tile.values
    pixels, valid = _core_of(tile)
    bits, (plane, row, column) = as_bits(pixels), (0, *tile.corner)[-3:]
    plane_size, row_size = shape[-2] * shape[-1], shape[-1]
    first = plane * plane_size + row * row_size + column
    chosen = np.empty(bits.size // bits.shape[2] * -(-bits.shape[2] // stride), bits.dtype)
    count = kernels.sample(bits, as_flags(valid), first, plane_size, row_size, stride, chosen)
    return chosen[:count].view(pixels.dtype).copy()


def _summary(shape: tuple[int, ...], stride: int, tile: Tile) -> _Summary:
    bits = as_bits(tile.pixels)
    fills = np.empty(bits.size // kernels.BLOCK_SIDE**2 + 1, bits.dtype)
    fills = fills[: kernels.flat_values(bits, as_flags(tile.valid), fills)].view(tile.pixels.dtype)
    fills = np.unique(fills) if fills.size else fills.copy()
    return _Summary(_range(False, tile), tile.count_valid(), _sample(shape, stride, tile), fills)


def _kept_range(fences: Limits, extremes: Limits, fills: Array, tile: Tile) -> Limits | None:
    """The range of a tile's values that are within the fences, or belong to an object."""
    pixels = tile.pixels
    low, high = np.array(fences, pixels.dtype)
    far = np.ascontiguousarray((pixels < low) | (pixels > high))
    near = ~far
    if tile.valid is not None:
        far &= tile.valid
        near &= tile.valid
    if np.count_nonzero(far) >= len(_DISC):
        if fills.size:
            far[far] = ~np.isin(pixels[far], fills)
        # An object may hold a hot pixel too.
        least, greatest = np.array(extremes, pixels.dtype)
        near |= _within_discs(far) & (pixels != least) & (pixels != greatest)
    return _ends(pixels, near)


def _within_discs(chosen: Array) -> Array:
    """The morphological opening of each plane of `chosen` by the disc."""
    opened = np.zeros_like(chosen)
    if min(chosen.shape[-2:]) >= kernels.BLOCK_SIDE:
        centres = np.ones_like(next(_under_disc(chosen)))
        for shifted in _under_disc(chosen):
            centres &= shifted
        for shifted in _under_disc(opened) if centres.any() else ():
            shifted |= centres
    return opened


def _under_disc(image: Array) -> Iterator[Array]:
    """For each pixel of the disc, a view of what it covers as the disc moves over the image."""
    rows, columns = (side - 2 * _RADIUS for side in image.shape[-2:])
    return (image[..., y : y + rows, x : x + columns] for y, x in _DISC.tolist())
