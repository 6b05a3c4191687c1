"""Opening the images of a job, each with its mask, and none of them one of the job's outputs."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from cypix._core.types import Array
from cypix.io import Raster, open_image
from cypix.io._errors import FileError
from cypix.io._matching import Layout
from cypix.io._pairing import label_files
from cypix.workflows._paths import Outputs
from cypix.workflows._sources import FileNames, Reading, Source, as_paths


class Inputs:
    """The images of a job, and the options with which they are read."""

    def __init__(
        self, sources: Sequence[Source], reading: Reading, outputs: Iterable[Path | None] = ()
    ):
        if unknown := set(reading) - set(Reading.__annotations__):
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        self.sources, self.reading, self._outputs = sources, reading, Outputs(outputs)
        self._outputs.spare(path for source in sources for path in source.files)
        self._masks = dict(zip(sources, self.paired(reading.get("mask")), strict=False))

    def paired(self, names: FileNames | None) -> list[Path]:
        """Each image's labels or mask, from one file for all, one for each, or a folder of them."""
        given = as_paths(names)
        paths = label_files(given, [source.path for source in self.sources]) if given else []
        self.spare(set(paths))
        return paths

    def spare(self, paths: Iterable[Path]) -> None:
        """Refuse if one of these further inputs is an output."""
        self._outputs.spare(paths)

    def open(self, source: Source, **changes: Unpack[Reading]) -> Raster:
        """One image, read with the job's options apart from `changes`."""
        options: dict[str, Any] = {**self.reading, **changes, "mask": self._masks.get(source)}
        raster = open_image(source.files if source.files[1:] else source.path, **options)
        self.spare(set(raster.files).difference(source.files))  # such as the sources of a VRT
        return raster

    @property
    def first(self) -> Raster | None:
        """The first image that can be opened."""
        return next(iter(self._first.values()), None)

    def open_like_first(self, source: Source) -> Raster:
        """One image, with the scale, offset and order of bands of the first."""
        if source in self._first:
            return self._first[source]
        raster = self.open(source)
        return matched_to(self.first.layout, raster) if self.first else raster

    @cached_property
    def _first(self) -> dict[Source, Raster]:
        for source in self.sources:
            with suppress(FileError):  # it is reported when its turn comes
                return {source: self.open(source)}
        return {}


def matched_to(layout: Layout, raster: Raster, *, strict: bool = False) -> Raster:
    """`raster.matching(layout)`, without the work where there is nothing to match."""
    return raster if raster.layout == layout else raster.matching(layout, strict=strict)


class Reopened:
    """An array whose file is opened when it is read, so that a batch need not fit in memory."""

    def __init__(self, read: Callable[[Any], Array], shape: tuple[int, ...], dtype: np.dtype[Any]):
        self.read, self.shape, self.dtype = read, shape, dtype

    def __getitem__(self, key: Any) -> Array:
        return self.read(key).astype(self.dtype, copy=False)
