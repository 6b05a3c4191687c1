"""Testing models on labelled files."""

from collections.abc import Sequence
from pathlib import Path
from types import EllipsisType
from typing import Unpack

import numpy as np

import cypix
from cypix._core.types import Progress
from cypix.io import write_table
from cypix.io._errors import FileError
from cypix.io._label_uses import Classes, LabelImage, open_examples
from cypix.models.evaluation import Report
from cypix.workflows._batch import Batch, OnError
from cypix.workflows._class_folders import class_files, class_names
from cypix.workflows._inputs import Inputs
from cypix.workflows._models import ModelOrFile, load_as, model_files, open_for
from cypix.workflows._paths import check_optional
from cypix.workflows._sources import FileName, FileNames, Images, Reading, as_paths
from cypix.workflows.classifying import assess_files


def evaluate_pixels(
    model: ModelOrFile,
    images: Images,
    labels: FileNames,
    output: FileName | None = None,
    *,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: int | str | Sequence[int | str] | EllipsisType | None = ...,
    workers: int = 1,
    progress: Progress = None,
    **reading: Unpack[Reading],
) -> Report:
    """Compare a model's labels of image files with the true ones: `cypix evaluate --image`.

    Named classes are matched to the model's by name, and painted ones by colour. A class that the
    model never saw counts as errors.

    Args:
        model: A fitted `PixelClassifier`, or its file.
        images: A file or folder, or a list of them. A list within it has one file for each band.
        labels: Label images, or polygons and points: one file for all images, a list with one for
            each, or a folder of files that are named like the images.
        output: A .csv or .tsv to save the report in.
        field: The attribute of the polygons that holds their class.
        layer: The polygons' layer, if their file has several.
        unlabeled: The labels that mean "not labelled", as numbers or colours, or None if all are
            classes. It is asked for if one of three or more labels looks like a blank.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        **reading: `axes`, `nodata` and `mask`, as for `measure_files`. `bands` replaces the
            model's own choice.

    Returns:
        One report on all the labelled pixels, with `confusion`, `precision`, `recall`, `iou`,
        `accuracy` and `kappa`. It prints as a table.

    Example:
        >>> photo, truth = np.uint8([[9, 8, 1, 2]]), np.uint8([[1, 1, 2, 2]])
        >>> model = cypix.PixelClassifier(cypix.features.Neighbors(1)).fit(photo, truth)
        >>> cypix.io.write_image("photo.png", photo)
        >>> cypix.io.write_image("truth.png", truth)
        >>> evaluate_pixels(model, "photo.png", "truth.png").accuracy
        1.0
    """
    fitted = load_as(cypix.PixelClassifier, model, "test it on a FOLDER of classes")
    path = Path(output) if output else None
    inputs = Inputs(Batch().find(images, repeats=True), reading, [path])
    inputs.spare([*model_files(model), *inputs.paired(labels)])
    check_optional(path, "table")
    files = [open_for(fitted, inputs, source) for source in inputs.sources]
    grids = [
        inputs.open(source, bands="all", volume=True) if frames.is_split else frames.parts[0]
        for source, frames in zip(inputs.sources, files, strict=True)
    ]
    truths, classes = open_examples(
        as_paths(labels), grids, field=field, layer=layer, unlabeled=unlabeled, workers=workers
    )
    _check_named_alike(fitted, classes, field)
    planes = [
        _plane(truth, i) if frames.is_split else truth
        for frames, truth in zip(files, truths, strict=True)
        for i in range(len(frames.parts))
    ]
    parts = [part for frames in files for part in frames.parts]
    report = fitted.evaluate(parts, planes, unlabeled=None, workers=workers, progress=progress)
    return _saved(report, path)


def evaluate_folder(
    model: ModelOrFile,
    folder: FileName,
    output: FileName | None = None,
    *,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> Report:
    """Test a model of whole images on a folder with a sub-folder a class: `cypix evaluate FOLDER`.

    Args:
        model: A fitted `TextureClassifier`, or its file.
        folder: The folder. Each sub-folder's name is the true class of the images at any depth in
            it. A class that the model never saw counts as errors.
        output: A .csv or .tsv to save the report in.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            tested. By default the first error is raised.
        **reading: `axes`, `nodata` and `mask`, as for `measure_files`. `bands` replaces the
            model's own choice.

    Returns:
        A report on the images, with `confusion`, `precision`, `recall`, `iou`, `accuracy` and
        `kappa`. It prints as a table.

    Example:
        >>> import os
        >>> from skimage.data import brick, grass
        >>> model = cypix.TextureClassifier(cypix.features.LBP(), cypix.KNeighbors(1))
        >>> model = model.fit([brick()[:99], grass()[:99]], ["brick", "grass"])
        >>> os.makedirs("test/grass")
        >>> cypix.io.write_image("test/grass/1.png", grass()[-99:])
        >>> evaluate_folder(model, "test").accuracy
        1.0
    """
    fitted = load_as(cypix.TextureClassifier, model, "test it with --image and --labels")
    batch, path = Batch(workers, progress, on_error), Path(output) if output else None
    inputs = Inputs(class_files(Path(folder), batch), reading, [path])
    inputs.spare(model_files(model))
    check_optional(path, "table")
    if not (found := assess_files(fitted, inputs, batch)):
        raise FileError(Path(folder), "it has no usable images in sub-folders: give one a class")
    # A folder's name is text, though a model from Python may have numbers as its classes.
    names = {key: fitted.class_names_.get(key, str(key)) for key in fitted.classes_.tolist()}
    predicted = [[names[key] for key in each.labels.tolist()] for each in found.values()]
    truth = np.repeat(class_names(Path(folder), list(found)), list(map(len, predicted)))
    report = Report.compare(truth, np.concatenate(predicted), list(names.values()), unit="images")
    return _saved(report, path)


def _check_named_alike(model: "cypix.PixelClassifier", classes: Classes, field: str | None) -> None:
    """Names are numbered in alphabetical order, which has nothing to do with a field of numbers."""
    names = [name for name in model.class_names_.values() if not name.startswith("#")]
    if field and bool(names) != bool(classes.names):
        wanted = f"names, such as {names[0]!r}" if names else "numbers"
        raise ValueError(f"the model's classes are {wanted}: give a --field (field=) of those")
    if names and not classes.names:
        listed = ", ".join(f"{key} for {name}" for key, name in model.class_names_.items())
        raise ValueError(
            f"the labels are numbers without names, which need not be the model's own ({listed}): "
            f"give labels with those names, or train on labels with these numbers"
        )


def _saved(report: Report, path: Path | None) -> Report:
    if path:
        write_table(path, report.rows())
    return report


def _plane(stack: LabelImage, index: int) -> LabelImage:
    """One plane of a stack of labels, with the stack's names and colours of classes."""
    plane = LabelImage(lambda box: stack[index : index + 1, *box][0], stack.shape[1:], stack.dtype)
    plane.class_names, plane.class_colours = stack.class_names, stack.class_colours
    return plane
