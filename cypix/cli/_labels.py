"""What `--labels` and `--unlabeled` mean: regions to measure, or examples to learn from."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from cypix._core.types import Array
from cypix.cli._job import counted
from cypix.io import Raster, open_image
from cypix.io._classes import Classes, LabelImage, open_labels
from cypix.io._errors import FileError
from cypix.io._writing import is_own_labels

MAX_PAINTED_CLASSES = 64
MAX_CLASSES = 256

_MAX_SHIFT = 0.75  # pixels; more than the half each way by which programs' conventions differ


class Regions(NamedTuple):
    """Regions numbered from 1, and the cells that name each in a table."""

    numbers: Array
    file: Raster
    keys: list[dict[str, Any]]


def open_regions(
    labels: Sequence[Path], images: Sequence[Path], unlabeled: str | None, workers: int
) -> Callable[[Raster], Regions | None]:
    """A function that gives each image's regions, from no label file, one, or one for each."""
    if len(labels) not in (0, 1, len(images)):
        raise click.UsageError(
            f"there are {len(labels)} --labels for {counted(len(images), 'image')}: give one for "
            f"all, or one for each"
        )
    shared = _regions(labels[0], unlabeled, workers) if len(labels) == 1 else None
    own = dict(zip(images, labels, strict=False))

    def regions_of(image: Raster) -> Regions | None:
        if not labels:
            return None
        regions = shared or _regions(own[image.path], unlabeled, 1)
        _check_fit(image, regions.file)
        return regions

    return regions_of


def _regions(path: Path, unlabeled: str | None, workers: int) -> Regions:
    (image,), classes = open_labels([open_image(path)], workers)
    default = "none" if (classes.colours and classes.has_blanks) or is_own_labels(path) else "0"
    blank = classes.find(unlabeled or default)
    numbers = [number for number in classes.pixels if number != blank]
    if not numbers:
        raise FileError(path, "it has no regions: every pixel is blank")
    keys: list[dict[str, Any]] = [{"label": number} for number in numbers]
    for key in keys if classes.colours else ():
        key["colour"] = f"#{classes.colours[key['label']]:06x}"
        if classes.painted:  # its number depends on the file's other colours
            key["label"] = key["colour"]
    ranks = image.without(blank).then(lambda values: np.searchsorted(numbers, values) + 1, np.int32)
    return Regions(ranks[:, :], image.raster, keys)


def open_examples(
    labels: Sequence[Path], images: Sequence[Raster], unlabeled: str | None, workers: int
) -> tuple[list[LabelImage], Classes]:
    """Each image's labels, masked where there is no class to learn."""
    rasters = [open_image(path) for path in labels]
    for image, raster in zip(images, rasters, strict=True):
        _check_fit(image, raster)
    examples, classes = open_labels(rasters, workers)
    count = len(classes.pixels)
    too_many = count > (MAX_PAINTED_CLASSES if classes.painted else MAX_CLASSES)
    if too_many or (classes.painted and _mostly_blends(classes)):
        raise ValueError(
            f"the labels have {count:,} {'colours' if classes.painted else 'values'}: give each "
            f"class one, with a hard-edged pencil"
        )
    _check_blank(classes, unlabeled)
    return [each.without(classes.find(unlabeled or "none")) for each in examples], classes


def _mostly_blends(classes: Classes) -> bool:
    """Whether most colours lie between two commoner ones, as those of a soft brush's edge do."""
    order = sorted(classes.pixels, key=classes.pixels.__getitem__, reverse=True)
    rgb = np.array([list(classes.colours[number].to_bytes(3)) for number in order])
    apart = np.linalg.norm(rgb[:, None] - rgb, axis=-1)
    blends = sum(
        (apart[i, :i, None] + apart[i, :i] - apart[:i, :i]).min() < 0.5 or apart[i, :i].min() < 8
        for i in range(1, len(order))
    )
    return bool(blends > max(len(order) / 2, 4))


def _check_blank(classes: Classes, unlabeled: str | None) -> None:
    """Refuse to guess whether the background is a class, since a wrong guess is silent."""
    if unlabeled is None:
        settled = len(classes.pixels) <= 2
    else:  # unless it names a colour that is not there, as 0 does for strokes on white
        found = classes.find(unlabeled) is not None
        settled = found or not classes.colours or unlabeled.lower() == "none"
    if settled or (classes.colours and classes.has_blanks):
        return
    usual = {classes.find(name): name for name in ("black", "0", "white")}
    if blanks := [name for number, name in usual.items() if number is not None]:
        raise click.UsageError(
            f"the labels have {', '.join(blanks)} and other values: give --unlabeled "
            f"{' or --unlabeled '.join(blanks)} if that means 'not labelled', or --unlabeled none "
            f"if all are classes"
        )


def _check_fit(image: Raster, labels: Raster) -> None:
    if image.size != labels.size:
        found, wanted = ("{1} x {0}".format(*each.size) for each in (labels, image))
        raise FileError(
            image.path, f"it is {wanted} pixels, but {labels.path} is {found}: make them one size"
        )
    ours, theirs = (each.georeference.get("crs") for each in (image, labels))
    codes = {crs.to_epsg() for crs in (ours, theirs) if crs} - {None}
    if len(codes) > 1:
        raise FileError(image.path, f"{labels.path} has another CRS: put it on this grid")
    ours, theirs = (each.georeference.get("transform") for each in (image, labels))
    if ours and theirs:
        corners = np.transpose([(x, y, 1) for x in (0, image.size[1]) for y in (0, image.size[0])])
        to_map, to_image = (np.reshape(tuple(each), (3, 3)) for each in (theirs, ~ours))
        if np.linalg.norm(to_image @ to_map @ corners - corners, axis=0).max() > _MAX_SHIFT:
            raise FileError(
                image.path, f"{labels.path} lies elsewhere on the map: put it on this grid"
            )
