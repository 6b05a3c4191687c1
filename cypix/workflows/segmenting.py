"""Labelling the pixels of image files, with a trained model or by clustering."""

import math
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np

import cypix
from cypix._core.checks import check_int, check_real
from cypix._core.threads import stage
from cypix._core.types import Array, Progress
from cypix.io import create_image
from cypix.io._errors import FileError
from cypix.io._preview import Panel, distinct_colours
from cypix.models.cluster import MAX_CLUSTERS
from cypix.workflows import _paths as paths
from cypix.workflows._batch import Batch, OnError, Share
from cypix.workflows._inputs import Inputs
from cypix.workflows._models import (
    Frames,
    ModelOrFile,
    class_headings,
    load_as,
    model_files,
    model_legend,
    open_for,
)
from cypix.workflows._previews import legend, save_sheet, tinted
from cypix.workflows._sources import FileName, FileNames, Images, Reading, Source, as_sources


def segment_files(
    model: ModelOrFile,
    images: Images,
    output: FileName,
    *,
    probabilities: FileName | None = None,
    min_confidence: float = 0,
    preview: FileName | None = None,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> dict[str, Path]:
    """Label the pixels of image files with a model, tile by tile: `cypix predict`.

    Each file is read with the bands, scale and offset of the training files. A 2-D model labels
    each frame or slice of a stack.

    Args:
        model: A fitted `PixelClassifier`, or its file.
        images: A file or folder, or a list of them. A list within it has one file for each band.
        output: The label image to write, or a folder for one of each image.
        probabilities: A file or folder for float32 probabilities too, with a band for each class.
        min_confidence: A pixel whose likeliest class is less probable than this gets no label.
        preview: A .png or .jpg in which to show the classes over the images.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            done. By default the first error is raised.
        **reading: `axes`, `nodata` and `mask`, as for `measure_files`. `bands` replaces the
            model's own choice.

    Returns:
        The label file of each image that was done, by the image's name.

    Example:
        >>> photo, truth = np.uint8([[9, 8, 1, 2]]), np.uint8([[1, 1, 2, 2]])
        >>> model = cypix.PixelClassifier(cypix.features.Neighbors(1)).fit(photo, truth)
        >>> cypix.io.write_image("photo.png", photo)
        >>> written = segment_files(model, "photo.png", "labels.png")
        >>> cypix.io.read_labels(written["photo.png"]).tolist()
        [[1, 1, 2, 2]]
    """
    fitted = load_as(cypix.PixelClassifier, model, "it labels whole images, with classify_files")
    least = check_real("min_confidence", min_confidence, 0, 1)
    batch = Batch(workers, progress, on_error)
    if not (sources := batch.find(images)):
        return {}
    has_planes = partial(_has_planes, fitted, Inputs(sources, reading))
    labels = paths.output_names(output, sources, lambda each: paths.label_suffix(each, has_planes))
    shares = paths.output_names(probabilities, sources, paths.float_suffix) if probabilities else {}
    picture = Path(preview) if preview else None
    inputs = Inputs(sources, reading, [*labels.values(), *shares.values(), picture])
    inputs.spare(model_files(model))
    paths.check_names(output, labels, "labels")
    if probabilities:
        paths.check_names(probabilities, shares, "maps")
    paths.check_optional(picture, "picture", [*labels.values(), *shares.values()])

    def segment(source: Source, share: Share) -> Path:
        frames = open_for(fitted, inputs, source)
        _segment(fitted, frames, labels[source], shares.get(source), least, share)
        return labels[source]

    written = batch.each(sources, segment)
    if picture:
        entries = model_legend(fitted)

        def panel(source: Source, side: int) -> Panel:
            frames = open_for(fitted, inputs, source)
            image = frames.whole if frames.is_split else frames.parts[0]
            return tinted(image, written[source], entries, side, has_planes=frames.has_planes)

        save_sheet(picture, list(written), panel, entries, batch.part(1, 1))
    return {str(source): path for source, path in written.items()}


def cluster_file(
    image: FileNames,
    output: FileName,
    n_clusters: int = 3,
    *,
    preview: FileName | None = None,
    workers: int = 1,
    progress: Progress = None,
    **reading: Unpack[Reading],
) -> None:
    """Split an image file into textures with `cypix.cluster`, tile by tile: `cypix cluster`.

    Args:
        image: A file, or a list with one file for each band.
        output: The label image to write. Its labels count from 0, and have a palette.
        n_clusters: The number of textures.
        preview: A .png or .jpg in which to show the clusters over the image.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        **reading: `bands` ("all" by default), `axes`, `nodata`, `mask` and `volume`, as for
            `measure_files`.

    Example:
        >>> from skimage.data import brick, grass
        >>> cypix.io.write_image("photo.png", np.hstack([brick()[:48, :48], grass()[:48, :48]]))
        >>> cluster_file("photo.png", "clusters.png", 2)
        >>> np.unique(cypix.io.read_labels("clusters.png")).tolist()
        [0, 1]
    """
    count = check_int("n_clusters", n_clusters, 1, MAX_CLUSTERS)
    (source,) = sources = as_sources([image])
    labels, picture = Path(output), Path(preview) if preview else None
    inputs = Inputs(sources, reading, [labels, picture])
    paths.check_optional(labels, "labels")
    paths.check_optional(picture, "picture")
    raster = inputs.open(source)
    classes, colours = np.arange(count, dtype=np.uint8), dict(enumerate(distinct_colours(count)))
    with create_image(
        labels, raster, classes=classes, class_colours=colours, workers=workers
    ) as out:
        cypix.cluster(
            raster,
            count,
            channel_axis=raster.channel_axis,
            volume=raster.volume,
            workers=workers,
            out=out,
            progress=progress,
        )
    if picture:
        entries = legend(range(count), {}, colours)
        save_sheet(
            picture,
            sources,
            lambda _, side: tinted(raster, labels, entries, side, has_planes=raster.volume),
            entries,
            Batch(),
        )


def _has_planes(model: "cypix.PixelClassifier", inputs: Inputs, source: Source) -> bool:
    try:
        return open_for(model, inputs, source).has_planes
    except FileError:  # it is reported when its turn comes
        return False


def _segment(
    model: "cypix.PixelClassifier",
    frames: Frames,
    labels: Path,
    probabilities: Path | None,
    min_confidence: float,
    share: Share,
) -> None:
    size, count = frames.whole.size, len(frames.parts)
    options: dict[str, Any] = {"like": frames.whole, "workers": share.workers}
    options["shape"] = (count, *size) if frames.is_split else size
    with ExitStack() as files:
        label_file = create_image(
            paths.with_folder(labels),
            classes=model.classes_,
            class_names=model.class_names_,
            class_colours=model.class_colors_,
            **options,
        )
        outs = [files.enter_context(label_file)]
        if probabilities:
            names = class_headings(model.classes_, model.class_names_)
            bands = create_image(paths.with_folder(probabilities), band_names=names, **options)
            outs.append(files.enter_context(bands))
        for i, part in enumerate(frames.parts):
            own = [out.frame(i) for out in outs] if frames.is_split else outs
            progress = stage(share.progress, i / count, (i + 1) / count)
            if probabilities or min_confidence:
                both = _Decisions(model.classes_, min_confidence, *own)
                model.predict_proba(part, out=both, workers=share.workers, progress=progress)
            else:
                model.predict(part, out=own[0], workers=share.workers, progress=progress)


class _Decisions:
    """An `out=` for probabilities that writes the likeliest class, so that one pass gives both."""

    def __init__(self, classes: Array, min_confidence: float, labels: Any, shares: Any = None):
        self.classes, self.min_confidence = classes, np.float32(min_confidence)
        self.labels, self.shares = labels, shares
        self.shape, self.dtype = (*labels.shape, len(classes)), np.dtype(np.float32)

    def __setitem__(self, key: tuple[slice, ...], values: Array) -> None:
        if self.shares is not None:
            self.shares[key] = values
        values = np.ma.filled(values, math.nan)
        best = values.argmax(axis=-1)
        confidence = np.take_along_axis(values, best[..., None], -1)[..., 0]
        is_sure = confidence >= self.min_confidence  # false for NaN, where the image is invalid
        self.labels[key[: best.ndim]] = np.ma.MaskedArray(self.classes[best], ~is_sure)
