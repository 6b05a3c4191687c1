"""An image file as an array that is read piece by piece."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from cypix._core.checks import check_choice, check_int, check_sequence
from cypix._core.tiles import Cost, plan
from cypix._core.types import Array, Box
from cypix.io._errors import FileError, blaming
from cypix.io._pages import Page, Plane, as_colour, greyed, masked, planes

# "all", "grey", or band numbers counted from 1.
Bands: TypeAlias = str | Sequence[int]

DAMAGED = "the file is damaged or of a kind that cannot be read: "


class Raster:
    """An open image file, which every cypix function takes in place of an array.

    Slicing it reads pixels, as a masked array if some are transparent or have no data. Threads
    may share it.

    Attributes:
        path: The file.
        shape: (rows, columns) for one band, and else (rows, columns, bands).
        dtype: The type of its values.
        channel_axis: None for one band, and else -1: what to pass on as `channel_axis=`.
        names: A distinct name for each band.
        is_colour: Whether the file stores colour, whichever bands were chosen.
        georeference: Where a GeoTIFF lies, as keywords for `rasterio.open`; else empty.
    """

    def __init__(
        self, path: Path, pages: Sequence[Page], georeference: Mapping[str, Any], bands: Bands
    ):
        self.path = path
        self.pages = pages
        self.georeference = georeference
        by_page = [planes(page) for page in pages]
        self.is_colour = any(map(as_colour, by_page))
        if isinstance(bands, str):
            grey = check_choice("bands", bands, ("all", "grey")) == "grey"
            self.planes = _named(
                [greyed(each) if grey else as_colour(each) or each for each in by_page]
            )
        else:
            self.planes = self._chosen(bands)
        self.names = [plane.name for plane in self.planes]
        self.dtype = np.result_type(*{plane.dtype for plane in self.planes})
        self.size = pages[0].size
        self.channel_axis = None if len(self.planes) == 1 else -1
        self.shape = self.size if self.channel_axis is None else (*self.size, len(self.planes))

    def _chosen(self, numbers: Sequence[int]) -> list[Plane]:
        numbers = [check_int("a band", n, 1) for n in check_sequence("bands", numbers, "numbers")]
        every = _named([planes(page) for page in self.pages])
        if max(numbers) > len(every) and len(self.pages) == 1:
            channels = ["" if name == "alpha" else name for name in self.pages[0].channels]
            every = _named([planes(self.pages[0]._replace(channels=channels))])
        if max(numbers) > len(every):
            raise FileError(self.path, f"it has no band {max(numbers)}: its last is {len(every)}")
        return [every[number - 1] for number in dict.fromkeys(numbers)]

    def with_bands(self, bands: Bands) -> "Raster":
        """The same file with another choice of bands."""
        return Raster(self.path, self.pages, self.georeference, bands)

    def count_valid(self, band: int = 0) -> int:
        """How many pixels of a band, counted from 0, are valid and finite."""
        tiles = plan(as_box([slice(None)] * 2, self.size), Cost((0, 0), 32))
        pieces = (self._read(self.planes[band], box) for box in tiles)
        return sum(int(np.isfinite(np.ma.compressed(piece)).sum()) for piece in pieces)

    def __repr__(self) -> str:
        return f"<Raster {str(self.path)!r}, {self.shape}, {self.dtype}>"

    def __getitem__(self, key: Any) -> Array:
        key = key if isinstance(key, tuple) else (key,)
        if len(key) > len(self.shape):
            raise IndexError(f"a raster of shape {self.shape} cannot take the index {key}")
        rows, columns, band = (*key, slice(None), slice(None), slice(None))[:3]
        box = as_box((rows, columns), self.size)
        if self.channel_axis is None:
            return self._read(self.planes[0], box)
        if not isinstance(band, slice):
            return self._read(self.planes[band], box)
        return masked(np.ma.stack([self._read(plane, box) for plane in self.planes[band]], -1))

    def _read(self, plane: Plane, box: Box) -> Array:
        with blaming(self.path, DAMAGED):
            return plane.read(box).astype(self.dtype, copy=False)


def as_box(key: Sequence[Any], size: Sequence[int]) -> Box:
    """Slices of rows and columns, with their ends filled in."""
    if not all(isinstance(side, slice) and side.step in (None, 1) for side in key):
        raise IndexError(f"index rows and columns by slices without a step, not by {key}")
    spans = [range(length)[side] for side, length in zip(key, size, strict=True)]
    return tuple(slice(span.start, span.start + len(span)) for span in spans)


def _named(by_page: list[list[Plane]]) -> list[Plane]:
    """The bands of all pages. Names that the file gives are kept if they tell bands apart."""
    named = []
    for number, bands in enumerate(by_page, 1):
        names = [band.name or f"band{i}" for i, band in enumerate(bands, 1)]
        if len(set(names)) < len(names):
            names = [f"band{i}" for i in range(1, len(bands) + 1)]
        if len(by_page) > 1:
            names = [
                f"page{number}_{name}" if len(bands) > 1 else f"page{number}" for name in names
            ]
        elif len(bands) == 1:
            names = [bands[0].name or "grey"]
        named += [band._replace(name=name) for band, name in zip(bands, names, strict=True)]
    return named
