"""From the pages that a format stores to bands: the one rule for colour, palettes and alpha."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array, Box

RGB = ("red", "green", "blue")

# ITU-R 601 luma. These sum to exactly 1, so a grey pixel keeps its value.
_LUMA = (19595 / 65536, 38470 / 65536, 7471 / 65536)

# By EXIF orientation: transpose, then reverse the rows, then reverse the columns.
_TURNS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


class Page(NamedTuple):
    """One stored picture.

    Attributes:
        size: (rows, columns).
        channels: A name for each: "red", "green", "blue", "alpha", any other, or "".
        read: `read(box, channel)` gives the values, masked where the file has no data.
        palette: Rows of red, green, blue and alpha, if the first channel holds indices.
        lossy: Whether it is a JPEG, whose values are only near those that were saved.
    """

    size: tuple[int, int]
    channels: Sequence[str]
    dtype: np.dtype[Any]
    read: Callable[[Box, int], Array]
    palette: Array | None = None
    lossy: bool = False


class Plane(NamedTuple):
    """One band. `read(box)` gives its values, masked where they are invalid."""

    name: str
    dtype: np.dtype[Any]
    read: Callable[[Box], Array]


def masked(values: Array, *invalid: Array | np.bool_) -> Array:
    """`values`, masked wherever it is already or one of `invalid` is true."""
    mask: Any = np.ma.getmask(values)
    for more in invalid:
        mask = mask | more
    return np.ma.MaskedArray(np.asarray(values), mask) if mask.any() else np.asarray(values)


def array_page(mapped: Callable[[], Array], channels: Sequence[str] | None = None) -> Page:
    """The page of (rows, columns) or (rows, columns, channels) that `mapped()` gives.

    It is called for each read, since a memory map that stayed open would come to fill memory.
    Unless they are named, three channels are colour.
    """
    pixels = np.atleast_3d(mapped())
    (rows, columns, count), dtype = pixels.shape, pixels.dtype.newbyteorder("=")

    def read(box: Box, channel: int) -> Array:
        return np.array(np.atleast_3d(mapped())[box[0], box[1], channel], dtype)

    return Page((rows, columns), channels or (RGB if count == 3 else [""] * count), dtype, read)


def upright(page: Page, orientation: Any) -> Page:
    """The page as a viewer shows it."""
    if orientation not in _TURNS:
        return page
    transpose, *flips = _TURNS[orientation]
    size = page.size[::-1] if transpose else page.size

    def read(box: Box, channel: int) -> Array:
        stored = tuple(
            slice(length - side.stop, length - side.start) if flip else side
            for side, length, flip in zip(box, size, flips, strict=True)
        )
        values = page.read(stored[::-1], channel).T if transpose else page.read(stored, channel)
        return values[tuple(slice(None, None, -1 if flip else 1) for flip in flips)]

    return page._replace(size=size, read=read)


def stored_planes(page: Page) -> list[Plane]:
    """The channels other than alpha, masked where transparent. Palette indices stay indices."""
    alphas = [i for i, name in enumerate(page.channels) if name == "alpha"]

    def read(channel: int, box: Box) -> Array:
        values = page.read(box, channel)
        clear = [np.asarray(page.read(box, alpha)) == 0 for alpha in alphas]
        if page.palette is not None and not page.palette[:, 3].all():
            clear.append(page.palette[:, 3][np.asarray(values)] == 0)
        return masked(values, *clear)

    return [
        Plane(name, page.dtype, partial(read, i))
        for i, name in enumerate(page.channels)
        if i not in alphas
    ]


def planes(page: Page) -> list[Plane]:
    """The page's bands. A palette gives its colours, or one band if they are all grey."""
    stored = stored_planes(page)
    if (palette := page.palette) is None:
        return stored

    def read(table: Array, box: Box) -> Array:
        indices = stored[0].read(box)
        return masked(table[np.asarray(indices)], np.ma.getmask(indices))

    names = [""] if (palette[:, :3] == palette[:, :1]).all() else RGB
    return [
        Plane(name, palette.dtype, partial(read, palette[:, i])) for i, name in enumerate(names)
    ]


def as_colour(bands: Sequence[Plane]) -> list[Plane] | None:
    """The bands in the order red, green, blue, if that is what they are."""
    by_name = {band.name: band for band in bands}
    return [by_name[name] for name in RGB] if len(bands) == 3 and set(by_name) == {*RGB} else None


def greyed(bands: list[Plane]) -> list[Plane]:
    """Colour as one band of brightness, of the same type. Other bands stay as they are."""
    if (colour := as_colour(bands)) is None:
        return bands
    dtype = colour[0].dtype

    def read(box: Box) -> Array:
        parts = [band.read(box) for band in colour]
        total = np.full(parts[0].shape, 0.0 if dtype.kind == "f" else 0.5)
        with np.errstate(invalid="ignore"):  # opposite infinities give NaN, which is invalid
            for part, weight in zip(parts, _LUMA, strict=True):
                total += np.multiply(np.asarray(part), weight, dtype=np.float64)
            values = (total if dtype.kind == "f" else np.floor(total, out=total)).astype(dtype)
        return masked(values, *map(np.ma.getmask, parts))

    return [Plane("", dtype, read)]
