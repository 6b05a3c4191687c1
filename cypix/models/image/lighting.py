"""Removing from an image what its sensor and lamp put there: gain, hot pixels and uneven light.

The steps work in integers or pixel by pixel, so the result has the same bits on every CPU, and
flips and quarter turns of the image commute with them.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.types import Array
from cypix_ext.image import lighting as kernels

USUAL_RANGE = 4_096  # levels between the 5th and 95th percentiles
GREATEST_LEVEL = 3 * USUAL_RANGE  # a difference of two levels must fit in 16 bits
_SAMPLE_SIDE = 64  # percentiles are taken on a grid of this many rows and columns
_LIGHT_RADIUS = 24  # what changes more slowly than a square of this radius is light, not texture
_LEAST_RADIUS = 5  # a smaller window would remove the texture, so tiny images get clipped ones
_CONTRAST_FLOOR = 0.25  # of the mean contrast, so that the noise of flat areas is not amplified
_GREYS_PER_DEVIATION = 24  # so 8 bits hold five mean absolute deviations on either side


class Levels(NamedTuple):
    """A band on a scale of its own: a pixel's value is `median + step * level`.

    Attributes:
        values: The levels, as contiguous int16; 0 where a pixel is invalid.
        valid: Contiguous booleans, or None if every pixel is valid.
    """

    values: Array
    valid: Array | None
    median: float
    step: float

    @classmethod
    def of(cls, tile: Tile) -> "Levels":
        """The levels of a tile with a valid pixel. Far values clip, and do not set the scale."""
        pixels, valid = tile.pixels, tile.valid
        if valid is None:
            sample = pixels[np.ix_(*map(_symmetric_sample, pixels.shape))]
        else:
            sample = pixels[valid]
        ordered, tail = np.sort(sample.astype(np.float64), axis=None), sample.size // 20
        # A quarter of each value, so that no difference overflows.
        low, median, high = ordered[[tail, len(ordered) // 2, -1 - tail]] / 4
        if low == high:  # a blank image, perhaps with a few small marks
            known = pixels if valid is None else sample
            low, high = float(known.min()) / 4, float(known.max()) / 4
        with np.errstate(over="ignore", invalid="ignore"):
            scaled = np.multiply(pixels, 0.25, dtype=np.float64)
            scaled -= median
            scaled /= high - low or 1
            scaled *= USUAL_RANGE
        if valid is not None:
            scaled[~valid] = 0
        np.rint(scaled.clip(-GREATEST_LEVEL, GREATEST_LEVEL, out=scaled), out=scaled)
        step = (high - low) / (USUAL_RANGE / 4)
        return cls(scaled.astype(np.int16, order="C"), valid, 4 * median, step)

    def mean_and_spread(self) -> tuple[float, float]:
        """The mean of the valid pixels, and their mean absolute deviation, in the band's units."""
        values = self.values if self.valid is None else self.values[self.valid]
        mean = int(values.sum(dtype=np.int64)) / values.size
        spread = int(np.abs(values - np.int16(round(mean))).sum(dtype=np.int64)) / values.size
        return self.median + self.step * mean, self.step * spread


def repaired(levels: Levels) -> Levels:
    """The levels without hot and dead pixels, alone or in pairs, and with small holes filled.

    A line one pixel wide, such as a scratch, is kept.
    """
    values, valid = levels.values, levels.valid
    if valid is not None:
        neighbors = _box_sums(valid.astype(np.int16), 1)
        means = np.rint(_box_sums(values, 1) / np.maximum(neighbors, 1)).astype(np.int16)
        values, valid = np.where(valid, values, means), neighbors > 0
    out = np.empty_like(values)
    kernels.repair(np.pad(values, 1, "reflect"), USUAL_RANGE // 2, out)
    return levels._replace(values=out, valid=None if valid is None or valid.all() else valid)


def evenly_lit(levels: Levels) -> Band:
    """An 8-bit band in which brightness and contrast are about the same everywhere.

    This is local contrast normalisation: each pixel's difference from the mean around it, over the
    mean size of those differences around it.
    """
    values, valid = levels.values, levels.valid
    radius = border = min(_LIGHT_RADIUS, (min(values.shape) - 1) // 3)
    if radius < _LEAST_RADIUS:
        radius, border = _LIGHT_RADIUS, 0
    if valid is None:
        counts = np.multiply.outer(*(_window_sizes(size, radius) for size in values.shape))
    else:
        counts = np.maximum(_box_sums(valid.astype(np.int16), radius), 1)
    detail = values - _extrapolated(_box_sums(values, radius) / counts, border)
    if valid is not None:
        detail *= valid
    sizes, count = np.abs(detail), values.size if valid is None else np.count_nonzero(valid)
    mean_size = int(sizes.sum(dtype=np.int64)) / int(count)
    contrast = _box_sums(sizes, radius) / counts
    contrast += np.float32(_CONTRAST_FLOOR * mean_size or 1)
    greys = np.divide(detail, contrast, out=contrast)
    greys *= np.float32(_GREYS_PER_DEVIATION * (1 + _CONTRAST_FLOOR))
    np.rint(greys.clip(-127, 127, out=greys), out=greys)
    greys += 128
    return Band(greys.astype(np.uint8), valid)


def _extrapolated(means: Array, radius: int) -> Array:
    """Rounded local means, which continue linearly where the image's edge clips their windows.

    The mean of a clipped window lags behind a gradient of light, which would leave a false border.
    """
    levels = np.rint(means).astype(np.int32)
    for side in (levels, levels[::-1], levels.T, levels.T[::-1]):
        side[:radius] = 2 * side[radius] - side[2 * radius : radius : -1]
    return levels.clip(-GREATEST_LEVEL, GREATEST_LEVEL, out=levels).astype(np.int16)


@lru_cache(maxsize=64)
def _window_sizes(size: int, radius: int) -> Array:
    """How many places along an axis lie within `radius` of each."""
    return _box_sums(np.ones((1, size), np.int16), radius)[0]


@lru_cache(maxsize=64)
def _symmetric_sample(size: int) -> Array:
    """At most `_SAMPLE_SIDE` places along an axis, which are the same from either end."""
    if size <= _SAMPLE_SIDE:
        return np.arange(size)
    half = np.arange(_SAMPLE_SIDE // 2) * size // _SAMPLE_SIDE
    return np.concatenate([half, size - 1 - half])


def _box_sums(image: Array, radius: int) -> Array:
    sums = np.empty(image.shape, np.float32)
    kernels.box_sums(image, radius, np.zeros(image.shape[1] + 2 * radius, np.int32), sums)
    return sums
