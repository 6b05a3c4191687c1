"""Label images: checking them, counting their classes, and finding their labelled pixels."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from cypix._core.image import Band, Image, Tile, as_array, is_batch
from cypix._core.tiles import sharing_validity
from cypix._core.types import Array

MAX_CLASSES = 1_024

_TOO_MANY = (
    f"the labels have more than {MAX_CLASSES} classes: give all objects of a class one label"
)


def as_labels(labels: Any, images: Sequence[Image]) -> list[Band]:
    """Check a label image for each of `images`."""
    stacked = len(getattr(labels, "shape", ())) == 3 and labels.shape[1:] == images[0].shape
    boxed = isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype == object
    listed = list(labels) if is_batch(labels) or stacked or boxed else [labels]
    if len(listed) != len(images):
        raise ValueError(
            f"there are {len(listed)} label images for {len(images)} images: give one each, or "
            f"channel_axis= if a 3-D array is one image"
        )
    bands = [Band(as_array("labels", each)) for each in listed]
    for band, image in zip(bands, images, strict=True):
        if band.shape != image.shape:
            raise ValueError(
                f"labels has shape {band.shape}: give it that of the image's plane, {image.shape}"
            )
    return bands


def class_values(found: list[float], unlabeled: Any) -> list[float]:
    """Which of the labels that were found are classes."""
    if unlabeled is ...:
        if 0 in found and len(found) > 2:
            raise ValueError(
                "the labels have 0 and several other values: give unlabeled=0 if 0 means "
                '"not labelled", or unlabeled=None if it is a class'
            )
    elif unlabeled is not None:
        if not isinstance(unlabeled, Real | np.bool_):
            raise TypeError(f"unlabeled must be a label or None, not {unlabeled!r}")
        blank = unlabeled.item() if isinstance(unlabeled, np.generic) else unlabeled
        found = [value for value in found if value != blank]
    if len(found) > MAX_CLASSES:
        raise ValueError(_TOO_MANY)
    return found


def census(_: int, labels: Tile, *tiles: Tile) -> Counter[Any]:
    """How many valid pixels have each label; under None, how many there are."""
    usable = sharing_validity(tiles)[0]
    pixels = Counter(
        {None: usable.pixels.size if usable.valid is None else int(usable.valid.sum())}
    )
    valid = sharing_validity([labels, usable])[0].valid
    values = labels.pixels.ravel() if valid is None else labels.pixels[valid]
    if values.size == 0:
        return pixels
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    found = np.unique(values[starts])
    if not (np.isfinite(found) & (found == np.round(found))).all():
        raise ValueError("labels must be whole numbers, but has fractions or infinities")
    if len(found) > MAX_CLASSES + 1:
        raise ValueError(_TOO_MANY)
    counts = np.bincount(
        np.searchsorted(found, values[starts]), np.diff(starts, append=values.size)
    )
    return pixels + Counter(dict(zip(found.tolist(), map(int, counts), strict=True)))


def class_image(classes: Array, labels: Tile, valid: Array | None) -> Array:
    """Over the core, each valid pixel's place in `classes` counted from 1, or else 0."""
    values = labels.pixels[labels.core]
    indices = np.zeros(values.shape, np.uint16)
    for k, label in enumerate(classes, 1):
        indices += (values == label) * np.uint16(k)
    for condition in (labels.valid, valid):
        if condition is not None:
            indices *= condition[labels.core]
    return indices


def labelled(classes: Array, labels: Tile, valid: Array | None) -> tuple[Array, Array, Array]:
    """The rows, columns and class indices of the core's valid pixels that have a class."""
    indices = class_image(classes, labels, valid)
    rows, columns = np.nonzero(indices)
    return rows, columns, indices[rows, columns] - 1
