"""Two classes from plain neighbours: a convolution and a threshold, in one scan."""

import numpy as np

from cypix._core.aligned import aligned_rows
from cypix._core.image import Tile
from cypix._core.types import Array
from cypix_ext.filters import signs as kernel

_GROUP = 5  # taps that the kernel takes at once
_FIXED_POINT_TAPS = 81  # with more, too many estimates would be in doubt
_LEVEL = 255 / 2**16  # what a grey level counts for in the kernel's fixed point


def label_by_sign(
    offsets: Array, weights: Array, bias: float, classes: Array, tile: Tile, labels: Array
) -> bool:
    """Fill `labels` with the second class where the score is positive, and else the first.

    Returns False, having done nothing, for values too large or small to estimate scores from.
    """
    half = int(offsets.max())
    pixels, valid, *_ = tile.mirrored(half, half)
    if pixels.dtype.char not in "BHfd":
        pixels = pixels.astype(np.float64)
    low, high = 0.0, 256.0
    if pixels.dtype != np.uint8:
        known = pixels if valid is None else pixels[valid]
        low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    heaviest = float(np.abs(weights).max())
    if not (max(-low, high, heaviest, abs(bias)) < 1e15 and heaviest > 1e-15):
        return False
    middle = (low + high) / 2
    if pixels.dtype == np.uint8 and len(weights) <= _FIXED_POINT_TAPS:
        rough, rough_bias, doubt = _in_fixed_point(weights, bias)
    else:
        rough, rough_bias, doubt = _in_float32(weights, bias, middle, high - middle)
    rough = np.concatenate([rough, np.zeros(-len(rough) % _GROUP, rough.dtype)])
    scratch = aligned_rows(2 * half + 3, pixels.shape[1], rough.dtype)
    words = labels.view(f"u{labels.itemsize}")
    signs = words if labels.itemsize == 1 else np.empty(tile.shape, np.uint8)
    kernel.positive_scores(
        pixels, valid, offsets, weights, bias, middle, rough, rough_bias, doubt, scratch, signs
    )
    # Unsigned arithmetic on the labels' bits serves every dtype, and is faster than a look-up.
    bits = classes.view(words.dtype)
    if signs is not words or bits.tolist() != [0, 1]:
        np.multiply(signs, np.diff(bits), out=words)
        words += bits[0]
    return True


def _in_fixed_point(weights: Array, bias: float) -> tuple[Array, float, float]:
    """int16 weights and bias whose sums cannot overflow, and how far those may err."""
    centred = (bias + 128 * float(weights.sum())) * _LEVEL
    sizes = np.abs(weights)
    scale = 32_000 / max(sizes.max(), sizes.sum() / 2 + abs(centred))
    # A product loses 0 to 1 when it is cut, and errs by a quarter for its rounded weight.
    count = len(weights)
    rough = np.rint(weights * scale).astype(np.int16)
    return rough, round(centred * scale + count / 2), 0.75 * count + 2


def _in_float32(
    weights: Array, bias: float, middle: float, spread: float
) -> tuple[Array, float, float]:
    """float32 weights and bias for levels within `spread` of `middle`, and how far sums may err."""
    total, centred = float(np.abs(weights).sum()), bias + float(weights.sum()) * middle
    # Each step errs by at most 2^-24 of the largest sum that it could hold.
    step = 2.0**-23 * (abs(centred) + total * spread) + 2.0**-50 * (total * abs(middle) + abs(bias))
    return weights.astype(np.float32), centred, (len(weights) + 8) * step + 1e-20
