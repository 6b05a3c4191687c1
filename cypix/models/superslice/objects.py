"""The public function: checking the image, and bringing its values to one scale."""

import math
from typing import Any

import numpy as np

from cypix._core.checks import check_choice, check_flag
from cypix._core.inputs import as_array, as_image, is_batch
from cypix._core.levels import for_level_kernels
from cypix._core.results import Output
from cypix._core.threads import stage
from cypix._core.types import Array, ImageLike, Progress
from cypix.models.superslice.one_scale import WEIGHT_BITS, Scale, distinct
from cypix.models.superslice.soft_objects import add_soft_objects
from cypix_ext.objects import noise, smoothing

MAX_PIXELS = 2**29

_FEW_LEVELS = 16
_LABELS = Output(np.int32, results=range(MAX_PIXELS))


def superslice(
    image: ImageLike,
    *,
    polarity: str = "bright",
    nested: bool = False,
    mask: ImageLike = None,
    progress: Progress = None,
) -> Any:
    """Label the objects that are brighter, or darker, than their surroundings.

    The image is smoothed, and its edges are found and thinned. Every connected component at every
    threshold is then a candidate, if half of its border lies on edges and its contrast stands out
    of the noise nearby. Its score grows with that share, its length of edge and its contrast, and
    among nested candidates the best stay. The same is done on reduced copies of the image, to find
    soft hot spots. These details are reconstructed. Gain and offset do not matter.

    Args:
        image: A 2-D array of any real type. A DataArray gives a DataArray.
        polarity: "bright" or "dark".
        nested: Whether an object that stands out inside another gets a label of its own, as a hot
            cell in a warm module does. The outer object keeps the pixels around it.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        int32 labels of the image's shape: 0 for the background, and 1 to n for the objects, in
        raster order. They are a masked array if the image has invalid pixels.

    Example:
        >>> image = np.zeros((40, 40))
        >>> image[5:15, 5:15], image[25:30, 20:30] = 1, 100
        >>> np.bincount(cypix.superslice(image).ravel()).tolist()
        [1450, 100, 50]

    Reference:
        Milgram, "Region extraction using convergent evidence", 1979.
    """
    dark = check_choice("polarity", polarity, ("bright", "dark")) == "dark"
    nested = check_flag("nested", nested)
    if not is_batch(image) and len(shape := as_array("image", image).shape) > 2:
        raise ValueError(
            f"image must be one plane, not of shape {shape}: superslice takes neither "
            "channel_axis= nor volume=True, so pick a band or use grey"
        )
    (band,), _, labelling = as_image(image, mask)
    if math.prod(band.shape) > MAX_PIXELS:
        raise ValueError(f"superslice takes up to {MAX_PIXELS:,} pixels: cut the image into parts")
    pixels, given, *_ = band.read()
    valid = np.ones(band.shape, bool) if given is None else given
    whole = _whole_scale(pixels, valid, dark)
    labels, count = whole.best_components(nested, stage(progress, 0.1, 0.9))
    add_soft_objects(labels, count, whole, nested)
    if progress:
        progress(1.0)
    if band.declares_mask or given is not None:
        labels[~valid] = blank = _LABELS.blank(labels.dtype)
        labels = np.ma.MaskedArray(labels, ~valid, fill_value=blank)
    return labelling.result(labels, _LABELS, (1, 1)) if labelling else labels


def _whole_scale(pixels: Array, valid: Array, dark: bool) -> Scale:
    levels = _stretched(pixels, valid, dark)
    return Scale(levels, valid, _rounding_noise(levels, valid))


def _stretched(pixels: Array, valid: Array, dark: bool) -> Array:
    """The image's own range as int32 levels, with objects bright."""
    known = pixels if valid.all() else pixels[valid]
    if not known.size or (low := known.min()) == (high := known.max()):
        return np.zeros(pixels.shape, np.int32)
    start, end = (high, low) if dark else (low, high)
    if pixels.dtype.kind != "f" and pixels.itemsize == 8:  # too many bits for a float
        # The difference wraps round, and is right as an unsigned number.
        heights = np.subtract(high, pixels) if dark else np.subtract(pixels, low)
        pixels, start, end = heights.view(np.uint64), 0, int(high) - int(low)
    return smoothing.stretched(for_level_kernels(pixels)[0], valid, float(start), float(end))


def _rounding_noise(levels: Array, valid: Array) -> int:
    """The least noise, from the gap between levels. It matters where most neighbours are equal.

    Among many levels a step of one gap is only a contour. Among few, it may be an object's edge.
    """
    gap = (noise.smallest_step(levels, valid) + 2) << WEIGHT_BITS  # 2 for rounding
    sample = levels.ravel()[:: levels.size // 4096 | 1]
    return gap // (4 if len(distinct(sample)) > _FEW_LEVELS else 10)
