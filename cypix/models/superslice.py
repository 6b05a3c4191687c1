"""Superslice: finding bright or dark objects, each at a threshold of its own."""

import math
from typing import Any

import numpy as np

from cypix._core.checks import MAX_BINS, check_choice
from cypix._core.image import Band, Tile, as_array, as_image, is_batch
from cypix._core.limits import exact_range
from cypix._core.quantize import quantize
from cypix._core.results import Output
from cypix._core.threads import run, stage
from cypix._core.tiles import Cost, Layer, fill
from cypix._core.types import Array, ImageLike, Progress
from cypix_ext.objects import superslice as kernels

MAX_PIXELS = 2**29

_PENDING, _INVALID, _FRAME = -1, -2, -3  # as in the kernel
_NOISE_BLOCK = 32
_PIXELS_A_CALL = 100_000


def superslice(
    image: ImageLike, *, polarity: str = "bright", mask: ImageLike = None, progress: Progress = None
) -> Any:
    """Label the objects that are brighter, or darker, than their surroundings.

    The image is smoothed, and its edges are found and thinned. Every connected component at every
    threshold is then a candidate, if half of its border lies on edges and its contrast stands out
    of the noise nearby. Its score grows with that share, its length of edge and its contrast, and
    among nested candidates the best stay. These details are reconstructed. Gain and offset do not
    matter.

    Args:
        image: A 2-D array of any real dtype.
        polarity: "bright" or "dark".

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        int32 labels: 0 for the background, and 1 to n for the objects, in raster order. It is a
        masked array where the input is invalid.

    Example:
        >>> image = np.zeros((40, 40))
        >>> image[5:15, 5:15], image[25:30, 20:30] = 1, 100
        >>> np.bincount(superslice(image).ravel()).tolist()
        [1450, 100, 50]

    Reference:
        Milgram, "Region extraction using convergent evidence", 1979.
    """
    dark = check_choice("polarity", polarity, ("bright", "dark")) == "dark"
    if not is_batch(image) and len(shape := as_array("image", image).shape) > 2:
        raise ValueError(
            f"image must be one plane, not of shape {shape}: superslice takes neither "
            "channel_axis= nor volume=True, so pick a band or use grey"
        )
    (band,) = as_image(image, mask).bands
    if math.prod(band.shape) > MAX_PIXELS:
        raise ValueError(f"superslice takes up to {MAX_PIXELS:,} pixels: cut the image into parts")
    pixels, valid, *_ = band.read()
    if valid is None:
        valid = np.ones(band.shape, bool)
    levels = _stretched(Band(pixels, valid), dark)
    smoothed = np.empty(band.shape, np.int32)
    layers, cost = [Layer([Band(levels, valid)], _smooth)], Cost((4, 4), 60, 30)
    output = Output(np.int32, results=range(2**30))
    fill(layers, [output], cost, out=[smoothed], progress=stage(progress, 0, 0.2))
    smoothed *= valid
    noise = np.maximum(_noise(smoothed, valid), _rounding_noise(levels[valid]))
    labels = _objects(smoothed, noise, valid, stage(progress, 0.2, 1))
    return np.ma.MaskedArray(labels, ~valid) if band.declares_mask or not valid.all() else labels


def _stretched(band: Band, dark: bool) -> Array:
    """The band's own range as the levels 0 to 2^15, with objects bright."""
    limits = exact_range(band) or (0, 0)
    floored = np.asarray(quantize(band.array, MAX_BINS, limits=limits))
    rounded = floored - floored // 2  # which treats an image and its negative alike
    return MAX_BINS // 2 - rounded if dark else rounded


def _smooth(tile: Tile, out: list[Array]) -> None:
    """Clip specks of one or two pixels, and sum over 3 x 3 with binomial weights."""
    levels, valid = tile.pixels.astype(np.int32), tile.valid
    if valid is not None:  # two pixels deep, an invalid pixel takes the mean of those around it
        for _ in range(2):
            weights = _binomial(valid.astype(np.int32))
            levels = np.where(valid, levels, _binomial(levels * valid) // np.maximum(weights, 1))
            valid = weights > 0
    brightest = second = np.zeros_like(levels)
    padded = np.pad(levels, 1)
    for y, x in (0, 0), (0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1), (2, 2):
        neighbour = padded[y:, x:][: levels.shape[0], : levels.shape[1]]
        second = np.maximum(second, np.minimum(brightest, neighbour))
        brightest = np.maximum(brightest, neighbour)
    out[0][...] = _binomial(np.minimum(levels, second))[tile.core]


def _rounding_noise(levels: Array) -> int:
    """The least noise, from the gap between levels. It matters where most neighbours are equal.

    Among many levels a step of one gap is only a contour. Among few, it may be an object's edge.
    """
    used = np.flatnonzero(np.bincount(levels))
    gap = 16 * int(np.diff(used).min(initial=MAX_BINS))  # the weights of smoothing sum to 16
    return gap // (4 if used.size > 16 else 10)


def _binomial(values: Array) -> Array:
    padded = np.pad(values, 1, "edge")
    rows = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    return rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]


def _noise(levels: Array, valid: Array) -> Array:
    """The standard deviation of the steps between neighbours near each pixel, objects aside.

    For a block it is 1.5 times the median step. A pixel takes the greatest of 3 x 3 blocks.
    """
    from scipy import ndimage

    counts = [max(n // _NOISE_BLOCK, 1) for n in levels.shape]
    height, width = (n // count for n, count in zip(levels.shape, counts, strict=True))
    medians = np.zeros((2, *counts), np.int32)
    for i in range(counts[0]):
        strip = np.s_[i * height : (i + 1) * height, : counts[1] * width]
        blocks = np.where(valid[strip], levels[strip], np.nan).reshape(height, -1, width)
        for axis in (0, 1):
            steps = np.abs(np.diff(blocks.swapaxes(0, 1), axis=axis + 1)).reshape(counts[1], -1)
            if steps.size:
                middle = np.isfinite(steps).sum(axis=1, keepdims=True) // 2
                found = np.take_along_axis(np.sort(steps), middle, axis=1)
                medians[axis, i] = np.nan_to_num(found[:, 0])
    noise = ndimage.maximum_filter(medians.max(axis=0), size=3) * 3 // 2
    rows, columns = (
        np.minimum(np.arange(n) // side, count - 1)
        for n, side, count in zip(levels.shape, (height, width), counts, strict=True)
    )
    return noise[rows][:, columns]


def _objects(levels: Array, noise: Array, valid: Array, progress: Progress) -> Array:
    """The label image of the best candidates."""
    states = np.where(valid, np.int32(_PENDING), np.int32(_INVALID))
    branch_of = np.pad(states, 2, constant_values=_FRAME)
    inside = branch_of == _PENDING
    outside = sum(int(np.diff(inside, axis=axis).sum()) for axis in (0, 1))
    padded, noise = (np.pad(plane, 2, "edge").ravel() for plane in (levels, noise))

    # Brightest first. Sorting the level and the position as one number is faster than argsort.
    order = np.flatnonzero(inside).astype(np.int64, copy=False)
    order -= padded[order].astype(np.int64) << 40
    order.sort()
    order &= 2**40 - 1

    storage = np.empty(0, np.int64)
    width, flat, count = branch_of.shape[1], branch_of.reshape(-1), 0
    parts = np.array_split(order, order.size // _PIXELS_A_CALL + 1)
    for part in run(lambda part: part, parts, 1, progress):
        needed = (count + 3 * part.size + 1) * kernels.BRANCH_BYTES // 8
        if storage.size < needed:
            storage = np.concatenate([storage, np.empty(needed, np.int64)])
        count = kernels.grow(padded, noise, width, part, outside, flat, storage, count)
    objects, thresholds = np.full((2, count + 1), -1, np.int32)  # the last is for invalid pixels
    kernels.choose(storage, objects[:count], thresholds[:count])

    branches = np.maximum(branch_of[2:-2, 2:-2], -1)
    found = (levels >= thresholds[branches]) & (objects[branches] >= 0)
    _, firsts, which = np.unique(objects[branches[found]], return_index=True, return_inverse=True)
    labels = np.zeros(levels.shape, np.int32)
    labels[found] = (np.argsort(np.argsort(firsts)) + 1)[which]
    return labels
