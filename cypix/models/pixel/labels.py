"""Label images: pairing them with images, and matching the classes of one with another's."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.inputs import as_array, is_batch
from cypix._core.types import Array

_FEW_CLASSES = 8  # up to so many, comparing the image with each is faster than a search


class LabelImage(NamedTuple):
    """One image's labels, and what their file said of them, if they came from one.

    Attributes:
        band: The labels.
        names, colors: The name, and the colour as 0xRRGGBB, of each label that has one.
        blanks_masked: Whether every value that is not masked is known to be a class.
    """

    band: Band
    names: Mapping[float, str]
    colors: Mapping[float, int]
    blanks_masked: bool


def as_labels(labels: Any, images: Sequence[Image]) -> list[LabelImage]:
    """Check a label image for each of `images`."""
    stacked = tuple(getattr(labels, "shape", ()))[1:] == images[0].shape
    boxed = isinstance(labels, np.ndarray) and labels.ndim == 1 and labels.dtype == object
    listed = list(labels) if is_batch(labels) or stacked or boxed else [labels]
    if len(listed) != len(images):
        raise ValueError(
            f"there are {len(listed)} label images for {len(images)} images: give one each, or "
            f"channel_axis= or volume=True if a 3-D array is one image"
        )
    checked = [
        LabelImage(
            Band(as_array("labels", image.aligned("labels", each))),
            getattr(each, "class_names", {}),
            getattr(each, "class_colours", {}),
            getattr(each, "blanks_masked", False),
        )
        for each, image in zip(listed, images, strict=True)
    ]
    for (band, *_), image in zip(checked, images, strict=True):
        if band.shape != image.shape:
            whose = "volume" if len(image.shape) == 3 else "image's plane"
            raise ValueError(
                f"labels has shape {band.shape}: give it that of the {whose}, {image.shape}"
            )
    return checked


def common_numbers(
    labels: Sequence[LabelImage], values: Sequence[Collection[float]]
) -> list[dict[float, float]]:
    """For each label image, the class that each of its `values` stands for.

    Each file numbers its named classes by itself. Where files disagree, the names are numbered
    anew in sorted order.
    """
    pairs = list(zip(labels, values, strict=True))
    named = {(v, each.names[v]) for each, own in pairs for v in own if v in each.names}
    names = sorted({name for _, name in named})
    if len(named) == len(names) == len({value for value, _ in named}):
        return [{value: value for value in own} for own in values]
    unnamed = {value for each, own in pairs for value in own if value not in each.names}
    numbers = dict(zip(names, (n for n in itertools.count(1) if n not in unnamed), strict=False))
    return [
        {v: numbers[each.names[v]] if v in each.names else v for v in own} for each, own in pairs
    ]


def known_numbers(
    labels: Sequence[LabelImage],
    values: Sequence[Collection[float]],
    classes: Collection[float],
    names: Mapping[Any, str],
    colors: Mapping[Any, int],
) -> list[dict[float, float]]:
    """As `common_numbers`, but matched to a model's `classes` by its `names`, or else `colors`.

    A name that the model does not know gets a number that is none of its classes.
    """
    if not names and not colors:
        return common_numbers(labels, values)
    by_name = {f"#{color:06x}": number for number, color in colors.items()}
    by_name |= {name: number for number, name in names.items()}
    taken = set(classes).union(*values)
    unused = (number for number in itertools.count(1) if number not in taken)
    for name in sorted({name for each in labels for name in each.names.values()} - set(by_name)):
        by_name[name] = next(unused)
    return [
        {value: by_name[each.names[value]] if value in each.names else value for value in own}
        for each, own in zip(labels, values, strict=True)
    ]


def class_image(indices: Mapping[float, int], labels: Tile, valid: Array | None) -> Array:
    """Over the core, 1 more than each valid pixel's class index, or else 0, as uint16."""
    values = labels.pixels[labels.core]
    image = np.zeros(values.shape, np.uint16)
    if len(indices) <= _FEW_CLASSES:
        for label, index in indices.items():
            image += (values == label) * np.uint16(index + 1)
    else:
        known = np.array(sorted(indices), values.dtype)
        places = np.minimum(known.searchsorted(values), len(known) - 1)
        numbers = np.array([indices[label] + 1 for label in sorted(indices)], np.uint16)
        np.multiply(numbers[places], known[places] == values, out=image)
    for condition in (labels.valid, valid):
        if condition is not None:
            image *= condition[labels.core]
    return image
