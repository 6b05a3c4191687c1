"""A folder with a sub-folder of images for each class."""

import statistics
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cypix._core.threads import check_workers
from cypix._core.types import Array
from cypix.io import Raster
from cypix.io._bands import Bands
from cypix.io._errors import FileError
from cypix.io._folders import find_images
from cypix.io._matching import Layout
from cypix.workflows._batch import Batch
from cypix.workflows._inputs import Inputs, Reopened, matched_to
from cypix.workflows._sources import Source, counted

_LEAST_SIDE = 3  # pixels; the smallest neighbourhood that has a texture


def class_files(folder: Path, batch: Batch) -> list[Source]:
    """The images in the sub-folders."""
    if not folder.is_dir():
        raise FileError(folder, "it is no folder: for one image, give --image and --labels")
    paths = find_images(folder, batch.leave_out)
    return [Source((path,)) for path in paths if path.parent != folder]


def class_names(folder: Path, sources: Sequence[Source]) -> list[str]:
    """Each file's class: the name of its sub-folder."""
    return [source.path.relative_to(folder).parts[0] for source in sources]


def common_bands(bands: Bands, in_colour: Sequence[bool]) -> Bands:
    """Colour is kept only if every file has it. A model without it takes colour files in grey."""
    return "grey" if bands == "all" and not all(in_colour) else bands


class _Form(NamedTuple):
    """What a training file is like under one choice of bands."""

    shape: tuple[int, ...]
    layout: Layout

    @classmethod
    def of(cls, raster: Raster) -> "_Form":
        return cls(raster.shape, raster.layout)


class _Survey(NamedTuple):
    """What a training file turned out to be."""

    is_colour: bool
    as_asked: _Form
    in_grey: _Form


def alike_images(inputs: Inputs, batch: Batch) -> tuple[dict[Source, Reopened], Raster, Bands]:
    """The images that have the commonest number of bands, the first of them, and those bands.

    Each is matched to the first. The other files, and those that cannot be read, are left out.
    """

    def survey(source: Source, _: object) -> _Survey:
        raster = inputs.open(source)
        if raster.volume:
            raise FileError(source.path, "it is a volume, but whole images are classified in 2-D")
        if min(raster.size) < _LEAST_SIDE or not raster.count_valid():
            raise FileError(source.path, "it has too few valid pixels to have a texture")
        grey = raster.with_bands("grey") if raster.is_colour else raster
        return _Survey(raster.is_colour, _Form.of(raster), _Form.of(grey))

    if not (files := batch.each(inputs.sources, survey)):
        raise ValueError("none of the images can be learned from")
    asked = inputs.reading.get("bands", "all")
    bands = common_bands(asked, [file.is_colour for file in files.values()])
    forms = {key: file.as_asked if bands == asked else file.in_grey for key, file in files.items()}
    counts = {source: len(form.layout.names) for source, form in forms.items()}
    usual = statistics.mode(counts.values())
    first = inputs.open(next(source for source in counts if counts[source] == usual), bands=bands)

    @lru_cache(2 * check_workers(batch.workers))
    def matched(source: Source) -> Raster:
        return matched_to(first.layout, inputs.open(source, bands=bands), strict=True)

    def image(source: Source, _: object) -> Reopened:
        form = forms[source]
        shape, layout = form if form.layout == first.layout else _Form.of(matched(source))
        if (count := len(layout.names)) != usual:
            raise FileError(source.path, f"it has {counted(count, 'band')}, but most have {usual}")
        return Reopened(partial(_read, matched, source), shape, np.dtype(layout.dtype))

    return batch.part(1, 1).each(list(files), image), first, bands


def _read(opened: Callable[[Source], Raster], source: Source, key: Any) -> Array:
    return opened(source)[key]
