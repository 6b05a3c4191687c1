"""Objects whose edges are too gradual to see at full resolution, found in reduced copies."""

from typing import NamedTuple

import numpy as np

from cypix._core.regions import find_regions
from cypix._core.types import Array
from cypix.models.superslice.one_scale import WEIGHT_BITS, Scale
from cypix_ext.objects import outlines, smoothing

_REDUCTION = 2**smoothing.HALVINGS  # from one copy to the next
_SMALLEST_SIDE = 12  # a smaller copy has too little background to judge an object against


class ReducedCopy(NamedTuple):
    """A reduced copy of the image, and the objects in it.

    Attributes:
        halvings: How often the sides of the image were halved.
        smooth: Its smoothed levels.
        objects: Its labels, from 1 without gaps.
        boxes: The bounding box of each, as `Regions.boxes` gives them.
    """

    halvings: int
    smooth: Array
    objects: Array
    boxes: Array


def add_soft_objects(labels: Array, found: int, whole: Scale, nested: bool) -> None:
    """Add to the `found` objects those of each reduced copy that are not the same ones again."""
    levels, valid, noise, halvings, count = whole.smooth, whole.valid, whole.noise, 0, found
    while min(levels.shape) >= _REDUCTION * _SMALLEST_SIDE:
        levels, valid = smoothing.reduced_copy(levels, valid, 0 if halvings else WEIGHT_BITS)
        halvings += smoothing.HALVINGS
        scale = Scale(levels, valid, whole.least_noise)
        # A noisy patch may be too small to fill a block here, so it hands its noise down.
        noise = np.maximum(scale.noise, noise[::_REDUCTION, ::_REDUCTION] // 2, out=scale.noise)
        objects, number = scale.best_components(nested)
        if number:
            boxes = find_regions(objects, objects.shape).boxes()
            copy = ReducedCopy(halvings, scale.smooth, objects, boxes)
            count = outlines.add_objects(labels, whole.smooth, whole.valid, copy, count, nested)
    if count > found:
        outlines.number_in_raster_order(labels.ravel(), count)
