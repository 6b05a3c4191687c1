"""A mask that the caller gives beside an image, as a file or an array."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cypix._core.types import Array, Box
from cypix.io._contents import Contents
from cypix.io._errors import DAMAGED, FileError, blaming
from cypix.io._formats import read_contents
from cypix.io._grids import grid_difference
from cypix.io._pages import Page, masked, planes
from cypix.io._sources import Source

_Blanks = Callable[[Box], Array]  # gives true where pixels are masked out


def with_mask(contents: Contents, mask: Source | Array) -> Contents:
    """The image, masked where `mask` is 0: one plane for all pages, or one for each slice."""
    if isinstance(mask, Source):
        axes = {axis: length for axis, length in contents.axes if axis != "C"}
        file = read_contents([mask], None, volume=bool(axes))
        if difference := grid_difference(contents, file):
            raise FileError(mask.path, f"it {difference}: a mask must be on its image's grid")
        layers: list[_Blanks] = [partial(_page_blanks, mask, page) for page in file.pages]
        contents = contents._replace(
            files=[*contents.files, *file.files], closers=[*contents.closers, *file.closers]
        )
    else:
        if mask.ndim not in (2, 3) or mask.shape[-2:] != contents.size:
            raise ValueError(f"it is {contents.size} in size, but its mask is {mask.shape}")
        layers = [partial(_array_blanks, plane) for plane in mask.reshape(-1, *contents.size)]
    pages = [
        page._replace(read=partial(_read, page, layers[index]))
        for page, index in zip(contents.pages, _layer_of_each(contents, len(layers)), strict=True)
    ]
    return contents._replace(pages=pages)


def _layer_of_each(contents: Contents, count: int) -> Sequence[int]:
    """For each page, the plane of the mask that belongs to it."""
    lengths = dict(contents.axes)
    for letters in ([], ["Z"], [axis for axis in lengths if axis != "C"], list(lengths)):
        shape = [lengths.get(axis, 1) for axis in letters]
        if math.prod(shape) == count:
            numbers = np.arange(count).reshape(shape)
            return [
                int(numbers[tuple(position.get(axis, 0) for axis in letters)])
                for position in contents.positions()
            ]
    raise ValueError(f"its mask has {count} planes: give one, or one for each slice or frame")


def _read(page: Page, blanks: _Blanks, box: Box, channel: int) -> Array:
    return masked(page.read(box, channel), blanks(box))


def _array_blanks(plane: Array, box: Box) -> Array:
    return _is_blank(plane[box])


def _page_blanks(source: Source, page: Page, box: Box) -> Array:
    with blaming(source.path, DAMAGED):
        return np.all([_is_blank(band.read(box)) for band in planes(page, stored=True)], 0)


def _is_blank(values: Array) -> Array:
    values = np.ma.filled(values, 0)
    return (values == 0) | (values != values)
