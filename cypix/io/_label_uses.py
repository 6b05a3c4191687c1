"""Labels for the two jobs of the commands: examples to learn from, and regions to measure."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cypix._core.labels import count_labels, likely_blanks
from cypix._core.threads import run
from cypix._core.types import Array, Box
from cypix.io._errors import FileError
from cypix.io._label_classes import Classes, Unlabeled
from cypix.io._label_image import LabelFile, LabelImage, converted, tiles_of
from cypix.io._label_reading import label_file, looking_up, on_images, without
from cypix.io._pairing import LabelOptionError, label_files
from cypix.io._raster import Raster
from cypix.io._storing import narrowest

__all__ = ["Classes", "LabelImage", "LabelOptionError", "Regions", "open_examples", "open_regions"]

MAX_PAINTED_CLASSES = 64
MAX_CLASSES = 256

_HELD_PIXELS = 2**24  # larger regions are read piece by piece, once for each image


class Regions(NamedTuple):
    """Regions numbered from 1, and the cells that name each in a table."""

    numbers: Array | LabelImage
    keys: list[dict[str, Any]]


def open_regions(
    labels: Sequence[Path],
    images: Sequence[Path],
    *,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: Unlabeled = ...,
    workers: int = 1,
) -> Callable[[Raster], Regions | None]:
    """A function that gives each image's regions, or None if there are no `labels`."""
    own: dict[str, Path] = {}
    for name, path in zip(images, label_files(labels, images), strict=False):
        if (first := own.setdefault(os.path.abspath(name), path)) != path:
            raise FileError(name, f"it has both {first} and {path} as labels: merge them into one")
    # The last file and its regions are kept, since one may serve all the images.
    opened = lru_cache(1)(
        partial(label_file, field=field, layer=layer, workers=workers, in_order=True)
    )

    last: tuple[Path, Raster, Regions] | None = None

    def regions_of(image: Raster) -> Regions | None:
        nonlocal last
        if not labels:
            return None
        # An ENVI image may have been named by its header.
        path = next(own[name] for name in map(os.path.abspath, image.files) if name in own)
        if (known := last) and known[0] == path and _same_grid(known[1], image):
            return known[2]
        regions = _regions(path, opened(path, image.volume), image, unlabeled)
        last = path, image, regions
        return regions

    return regions_of


def _same_grid(one: Raster, other: Raster) -> bool:
    """Whether two images state just the same grid, so that labels fall alike on both."""
    if one.volume or other.volume:
        return False
    return one.size == other.size and one.georeference == other.georeference


def _regions(path: Path, file: LabelFile, image: Raster, unlabeled: Unlabeled) -> Regions:
    (labels,), classes = on_images({path: file}, [(path, image)])
    if unlabeled is ... and not file.blanks_masked:
        unlabeled = 0
    labels = without(labels, classes, unlabeled)
    numbers = sorted(_counts(labels, None, 1))
    if not numbers:
        raise FileError(path, "it has no regions: every pixel is blank")
    keys: list[dict[str, Any]] = [{"label": number} for number in numbers]
    # The labels of a model that learned painted strokes are named by their colours, and no more.
    has_names = set(classes.names.values()) - {f"#{each:06x}" for each in classes.colours.values()}
    for number, key in zip(numbers, keys, strict=True):
        if classes.painted:  # its number depends on the file's other colours
            key["label"] = classes.names[number]
        elif has_names:
            key["name"] = classes.names.get(number, "")
        if classes.colours:
            key["colour"] = f"#{classes.colours[number]:06x}"
    dtype = narrowest([len(numbers)])
    ranked = converted(labels, looking_up({n: i for i, n in enumerate(numbers, 1)}), dtype)
    if math.prod(labels.shape) > _HELD_PIXELS:
        return Regions(ranked, keys)
    ranks = np.zeros(labels.shape, dtype)
    for box in tiles_of(labels.shape):
        if (piece := np.asarray(ranked[box])).any():  # pages that stay untouched take no memory
            ranks[box] = piece
    return Regions(ranks, keys)


def open_examples(
    labels: Sequence[Path],
    images: Sequence[Raster],
    *,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: Unlabeled = ...,
    workers: int = 1,
) -> tuple[list[LabelImage], Classes]:
    """Each image's labels, masked where there is no class to learn, and the classes."""
    paths = label_files(labels, [image.path for image in images])
    pairs = list(zip(paths, images, strict=True))
    opened = partial(label_file, field=field, layer=layer, workers=workers)
    files = {path: opened(path, image.volume) for path, image in dict(pairs).items()}
    examples, classes = on_images(files, pairs)
    count = len(classes.pixels)
    if count > (MAX_PAINTED_CLASSES if classes.painted else MAX_CLASSES):
        raise ValueError(
            f"the labels have {count:,} {'colours' if classes.painted else 'values'}: give each "
            f"class one, with a hard-edged pencil or a --field (field=) of classes"
        )
    _check_not_one_mask_a_class(files, pairs, examples)
    if not all(file.blanks_masked for file in files.values()):
        _check_blank(classes, unlabeled)
    pixels = Counter[int]()
    for each, image in zip(examples, images, strict=True):
        pixels.update(_counts(each, image, workers))
        each.blanks_masked = True
    counted = classes._replace(pixels={number: pixels[number] for number in classes.pixels})
    return [without(each, classes, unlabeled) for each in examples], counted


def _counts(labels: LabelImage, image: Raster | None, workers: int) -> Counter[int]:
    """How many pixels have each label, of those where every band of `image` is valid."""

    def count(box: Box) -> Counter[float]:
        values = labels[box]
        usable = ~np.ma.getmaskarray(values)
        for plane in image.planes if image and usable.any() else ():
            band = plane.read(box)
            usable &= ~np.ma.getmaskarray(band) & np.isfinite(np.asarray(band))
        return count_labels(np.asarray(values)[usable])

    total = Counter[int]()
    for counts in run(count, tiles_of(labels.shape), workers):
        total.update({int(label): n for label, n in counts.items()})
    return total


def _check_blank(classes: Classes, unlabeled: Unlabeled) -> None:
    """Refuse to guess whether the background is a class, since a wrong guess is silent."""
    if classes.is_settled_by(unlabeled) or (unlabeled is ... and len(classes.pixels) <= 2):
        return
    likely = [] if classes.painted else list(map(str, likely_blanks(classes.pixels)))
    usual = {classes.find(name): name for name in ("black", "white", "0", *likely)}
    usual.pop(None, None)
    if blanks := sorted(usual.values(), key=lambda name: name == "0"):
        options = [*blanks, ",".join(blanks)] if len(blanks) > 1 else blanks
        raise LabelOptionError(
            f"the labels have {', '.join(blanks)} and other values: give --unlabeled "
            f"{' or --unlabeled '.join(options)} if that means 'not labelled', or --unlabeled "
            f"none if all are classes (in Python, unlabeled={blanks[0]} or unlabeled=None)"
        )


def _check_not_one_mask_a_class(
    files: dict[Path, LabelFile],
    pairs: Sequence[tuple[Path, Raster]],
    examples: Sequence[LabelImage],
) -> None:
    """Refuse two-valued masks of one image that give the same labels to different pixels."""
    masks = defaultdict(list)
    for (path, image), labels in zip(pairs, examples, strict=True):
        if len(files[path].values) == 2:
            masks[os.path.realpath(image.path), *files[path].values].append((path, labels))
    for (first, one), *others in masks.values():
        for second, other in others:
            if _mostly_disagree(one, other):
                raise FileError(
                    second,
                    f"it and {first} look like one mask for each class, since they give the same "
                    f"labels to different pixels: merge them into one label image, or give each "
                    f"class its own value and add --unlabeled 0",
                )


def _mostly_disagree(one: LabelImage, other: LabelImage) -> bool:
    """Whether the two share under half the pixels to which either gives some label."""
    shared, given = Counter[float](), Counter[float]()
    for box in tiles_of(one.shape):
        pieces = one[box], other[box]
        both = ~(np.ma.getmaskarray(pieces[0]) | np.ma.getmaskarray(pieces[1]))
        first, second = (np.asarray(piece)[both] for piece in pieces)
        shared += count_labels(first[first == second])
        given += count_labels(first) + count_labels(second)
    return any(shared[label] < (count - shared[label]) / 2 for label, count in given.items())
