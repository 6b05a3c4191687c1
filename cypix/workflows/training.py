"""Training models on image files."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from types import EllipsisType
from typing import Unpack

import cypix
from cypix._core.types import Progress
from cypix.io import Raster
from cypix.io._errors import FileError
from cypix.io._folders import sub_folders
from cypix.io._label_uses import open_examples
from cypix.workflows._batch import Batch, OnError
from cypix.workflows._class_folders import alike_images, class_files, class_names, common_bands
from cypix.workflows._errors import JobWarning
from cypix.workflows._inputs import Inputs
from cypix.workflows._models import Kind, input_record
from cypix.workflows._paths import check_optional
from cypix.workflows._sources import FileName, FileNames, Images, Reading, as_paths


def train_pixels(
    images: Images,
    labels: FileNames,
    output: FileName | None = None,
    *,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: int | str | Sequence[int | str] | EllipsisType | None = ...,
    brightness: str = "auto",
    smoothing: int | None = None,
    workers: int = 1,
    progress: Progress = None,
    **reading: Unpack[Reading],
) -> "cypix.PixelClassifier":
    """Train a `PixelClassifier` on image files and their labels: `cypix train --image --labels`.

    The model keeps the names and colours of the classes, and the bands, scale and offset of the
    first image. The other images are converted to those, as are all that `segment_files` labels.

    Args:
        images: A file or folder, or a list of them. A list within it has one file for each band.
        labels: Label images, or polygons and points: one file for all images, a list with one for
            each, or a folder of files that are named like the images.
        output: A file to save the model in.
        field: The attribute of the polygons that holds their class.
        layer: The polygons' layer, if their file has several.
        unlabeled: The labels that mean "not labelled", as numbers or colours, or None if all are
            classes. It is asked for if one of three or more labels looks like a blank.
        brightness: "absolute", "relative" or "auto", as for `PixelClassifier`.
        smoothing: The odd side of the window over which classes are smoothed; 1 is none. By
            default it is chosen from the data.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        **reading: `bands` ("all" by default), `axes`, `nodata`, `mask` and `volume`, as for
            `measure_files`. Colour is taken in grey unless every image has colour.

    Returns:
        The fitted model. Its `held_out_` is a report of its accuracy.

    Example:
        >>> from skimage.data import brick, grass
        >>> cypix.io.write_image("photo.png", np.hstack([brick()[:48, :48], grass()[:48, :48]]))
        >>> cypix.io.write_image("labels.png", np.kron([[1, 2]], np.ones((48, 48), int)))
        >>> train_pixels("photo.png", "labels.png", "model.cypix").classes_.tolist()
        [1, 2]
    """
    path = Path(output) if output else None
    inputs = Inputs(Batch().find(images, repeats=True), reading, [path])
    inputs.paired(labels)
    check_optional(path, "model")
    rasters = [inputs.open(source) for source in inputs.sources]
    bands = common_bands(reading.get("bands", "all"), [raster.is_colour for raster in rasters])
    first, *others = (raster.with_bands(bands) for raster in rasters)
    rasters = [first, *(_like(first, raster) for raster in others)]
    examples, classes = open_examples(
        as_paths(labels), rasters, field=field, layer=layer, unlabeled=unlabeled, workers=workers
    )
    model = cypix.PixelClassifier(
        channel_axis=first.channel_axis,
        smoothing=smoothing,
        brightness=brightness,
        volume=first.volume,
        spacing=first.spacing if first.volume else None,
    )
    model.fit(rasters, examples, unlabeled=None, workers=workers, progress=progress)
    model.input_ = input_record(first, bands, reading)
    for number in sorted(set(classes.pixels) - {*classes.blanks(unlabeled), *model.classes_}):
        message = f"class {classes.name(number)} lies on no valid pixel, so it was not learned"
        warnings.warn(message, JobWarning, stacklevel=2)
    if path:
        model.save(path)
    return model


def train_folder(
    folder: FileName,
    output: FileName | None = None,
    *,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> "cypix.TextureClassifier":
    """Train a `TextureClassifier` on a folder with a sub-folder a class: `cypix train FOLDER`.

    The images may differ in size and format, and need not fit in memory together.

    Args:
        folder: The folder. Each sub-folder's name is the class of the images at any depth in it.
        output: A file to save the model in.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            learned. By default the first error is raised.
        **reading: `bands` ("all" by default), `axes`, `nodata` and `mask`, as for
            `measure_files`. Colour is taken in grey unless every image has colour.

    Returns:
        The fitted model. Its `held_out_` is a report of its accuracy.

    Example:
        >>> import os, skimage.data
        >>> for name in ("brick", "grass"):
        ...     os.makedirs(f"surfaces/{name}")
        ...     photo = getattr(skimage.data, name)()
        ...     cypix.io.write_image(f"surfaces/{name}/1.png", photo[:64, :64])
        >>> train_folder("surfaces", "model.cypix").classes_.tolist()
        ['brick', 'grass']
    """
    batch, path = Batch(workers, progress, on_error), Path(output) if output else None
    inputs = Inputs(class_files(Path(folder), batch), reading, [path])
    check_optional(path, "model")
    named = set(_check_classes(Path(folder), class_names(Path(folder), inputs.sources)))
    for name in sorted(sub_folders(Path(folder)) - named):
        message = f"{Path(folder, name)} holds no image of a known kind, so it is no class"
        warnings.warn(message, JobWarning, stacklevel=2)
    images, first, bands = alike_images(inputs, batch.part(0, 0.1))
    names = _check_classes(Path(folder), class_names(Path(folder), list(images)))
    model = cypix.TextureClassifier(channel_axis=first.channel_axis)
    model.fit(list(images.values()), names, workers=workers, progress=batch.part(0.1, 1).progress)
    model.input_ = input_record(first, bands, reading)
    if path:
        model.save(path)
    return model


def _like(first: Raster, raster: Raster) -> Raster:
    if raster.volume != first.volume:
        raise FileError(raster.path, f"only one of it and {first.path} is a volume: give --volume")
    raster = raster.matching(first.layout, strict=True)
    Kind.of(first).check(raster, str(first.path))
    return raster


def _check_classes(folder: Path, names: list[str]) -> list[str]:
    if (count := len(set(names))) < 2:
        found = f"{count} sub-folder{'' if count == 1 else 's'}"
        raise FileError(folder, f"it has images in {found}: give two or more, one a class")
    return names
