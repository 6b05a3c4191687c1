"""Training a model of whole images on a folder with a sub-folder for each class."""

import math
import statistics
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import cypix
from cypix._core.threads import check_workers
from cypix._core.types import Array
from cypix.cli._holdout import report_accuracy, score_images
from cypix.cli._job import Job, complain, counted
from cypix.cli._models import common_bands
from cypix.io import Raster, open_image
from cypix.io._errors import FileError
from cypix.io._folders import find_images, sub_folders
from cypix.io._raster import Bands


def class_files(folder: Path) -> list[Path]:
    """The images in the sub-folders."""
    if not folder.is_dir():
        raise FileError(folder, "it is no folder: for one image, give --image and --labels")
    return [path for path in find_images(folder) if path.parent != folder]


class _Survey(NamedTuple):
    """What a training file turned out to be."""

    dtype: np.dtype[Any]
    is_colour: bool
    shapes: Mapping[bool, tuple[int, ...]]  # by whether it is taken in grey


class _Reopened:
    """An image that is opened when it is read, so that a folder need not fit in memory."""

    def __init__(self, opened: Callable[[], Raster], shape: tuple[int, ...], dtype: Any):
        self.opened, self.shape, self.dtype = opened, shape, dtype

    def __getitem__(self, key: Any) -> Array:
        return self.opened()[key].astype(self.dtype, copy=False)


def train_on_folder(job: Job, folder: Path, paths: Sequence[Path], bands: Bands) -> Any:
    """A model of the files in `paths` that can be read. Prints its accuracy."""

    def survey(path: Path, _: object) -> _Survey:
        raster = open_image(path, bands)
        if min(raster.size) < 3 or not raster.count_valid():
            raise FileError(path, "it has too few valid pixels to have a texture")
        shapes = {False: raster.shape, True: raster.with_bands("grey").shape}
        return _Survey(raster.dtype, raster.is_colour, shapes)

    for name in sorted(sub_folders(folder) - set(_class_names(folder, paths))):
        complain(f"note: {folder / name} holds no image of a known kind, so it is no class")
    files = job.each("Reading", paths, survey)
    common = common_bands(bands, [file.is_colour for file in files.values()])
    shapes = _alike(job, {path: file.shapes[common == "grey"] for path, file in files.items()})
    names = _class_names(folder, list(shapes))
    # The default features depend on no scale, so depths can mix.
    dtype = np.result_type(*{files[path].dtype for path in shapes})
    recent = lru_cache(2 * check_workers(job.workers))(partial(open_image, bands=common))
    images = [_Reopened(partial(recent, path), shape, dtype) for path, shape in shapes.items()]
    model = cypix.TextureClassifier(channel_axis=None if len(images[0].shape) == 2 else -1)
    with job.bar("Training") as progress:
        model.fit(images, names, workers=job.workers, progress=progress)
    with job.bar("Testing on held-out images") as progress:
        score = score_images(model, images, names, job.workers, progress)
    model.metadata_["bands"] = common
    report_accuracy({name: name for name in sorted(set(names))}, Counter(names), "images", score)
    return model


def _alike(job: Job, shapes: Mapping[Path, tuple[int, ...]]) -> dict[Path, tuple[int, ...]]:
    """The files that have the commonest number of bands. The others are reported."""
    counts = {path: math.prod(shape[2:]) for path, shape in shapes.items()}
    usual = statistics.mode(counts.values() or [1])
    for path, count in counts.items():
        if count != usual:
            job.report(FileError(path, f"it has {counted(count, 'band')}, but most have {usual}"))
    return {path: shape for path, shape in shapes.items() if counts[path] == usual}


def _class_names(folder: Path, paths: Sequence[Path]) -> list[str]:
    """Each file's class: the name of its sub-folder."""
    names = [path.relative_to(folder).parts[0] for path in paths]
    if (count := len(set(names))) < 2:
        raise FileError(
            folder,
            f"it has images in {counted(count, 'sub-folder')}: give two or more, one a class",
        )
    return names
