"""Describing the objects of a label image: where they are, and how they stand out."""

import math

import numpy as np

from cypix._core.checks import check_choice
from cypix._core.image import around
from cypix._core.inputs import as_image
from cypix._core.regions import find_regions
from cypix._core.types import Array, Box, ImageLike

_LEAST_MARGIN = 3  # pixels; the one or two beside an object still lie on its blurred edge

_POSITIONS = ("row", "column")
_COUNTS = ("label", "area", "top", "left", "bottom", "right")
_VALUES = ("peak", "mean", "background", "contrast")


def describe_objects(
    image: ImageLike, labels: ImageLike, *, polarity: str = "bright"
) -> dict[str, Array]:
    """Tabulate the position, size and brightness of labelled objects, such as `superslice`'s.

    Args:
        image: A 2-D array of any real type. Masked, NaN and infinite pixels are left out.
        labels: Integers of the same shape: 0 for the background, and a number for each object.
        polarity: "bright" or "dark": whether an object's peak is its greatest or least value.

    Returns:
        A dict of 1-D columns, with a row for each object in ascending order of `"label"`:

        - `"row"`, `"column"`: its centroid, where the first pixel's centre is (0, 0);
        - `"area"`: its number of pixels;
        - `"top"`, `"left"`, `"bottom"`, `"right"`: its bounding box, which is
          `image[top:bottom, left:right]`;
        - `"peak"`, `"mean"`: of its values;
        - `"background"`: the median of what surrounds it, within half its width. That is the
          background without other objects, or the object that it lies in;
        - `"contrast"`: the mean less the background, so negative for a dark object.

    Example:
        >>> heat = np.full((20, 20), 21.0)
        >>> heat[4:10, 8:14] = 35
        >>> table = describe_objects(heat, cypix.superslice(heat))
        >>> [table[name].item() for name in ("row", "column", "area", "contrast")]
        [6.5, 10.5, 36, 14.0]
    """
    peak = np.min if check_choice("polarity", polarity, ("bright", "dark")) == "dark" else np.max
    pixels, valid, *_ = as_image(image).bands[0].read()
    numbers = np.ma.filled(labels, 0)
    if numbers.shape != pixels.shape or numbers.dtype.kind not in "biu" or numbers.min() < 0:
        raise ValueError(f"labels must be integers from 0 up, of the image's shape {pixels.shape}")
    regions = find_regions(numbers if valid is None else numbers * valid, pixels.shape)
    numbers = regions.numbers() + 1
    if valid is not None:
        numbers[~valid] = -1

    rows = []
    for number, (_, top, left, _, bottom, right) in enumerate(regions.boxes().tolist(), 1):
        box = slice(top, bottom), slice(left, right)
        inside = numbers[box] == number
        values = pixels[box][inside]
        mean = values.mean(dtype=np.float64)
        background = _background(pixels, numbers, number, box, len(values))
        down, across = np.nonzero(inside)
        rows.append(
            {"label": regions.labels[number - 1]}
            | {"row": top + down.mean(), "column": left + across.mean()}
            | {"area": len(values), "top": top, "left": left, "bottom": bottom, "right": right}
            | {"peak": peak(values), "mean": mean}
            | {"background": background, "contrast": mean - background}
        )
    types = dict.fromkeys(_COUNTS, np.dtype(np.int64)) | {"peak": pixels.dtype}
    return {
        name: np.array([row[name] for row in rows], types.get(name, np.dtype(np.float64)))
        for name in (_COUNTS[0], *_POSITIONS, *_COUNTS[1:], *_VALUES)
    }


def _background(pixels: Array, numbers: Array, number: int, box: Box, area: int) -> float:
    """The median, near an object, of whichever label lies along most of its outer border."""
    margin = max(_LEAST_MARGIN, math.isqrt(area) // 2)
    near = around(box, (margin, margin), pixels.shape)
    others = numbers[near]
    beside = np.concatenate([_beside(each, number) for each in (others, others.T)])
    found, counts = np.unique(beside[beside >= 0], return_counts=True)
    if not found.size:
        return math.nan
    return float(np.median(pixels[near][others == found[counts.argmax()]]))


def _beside(numbers: Array, number: int) -> Array:
    """The labels just before an object's first pixel in each row, and just after its last."""
    inside, width = numbers == number, numbers.shape[1]
    rows = inside.any(axis=1).nonzero()[0]
    columns = np.array([inside[rows].argmax(axis=1) - 1, width - inside[rows, ::-1].argmax(axis=1)])
    return np.where((columns >= 0) & (columns < width), numbers[rows, columns % width], -1).ravel()
