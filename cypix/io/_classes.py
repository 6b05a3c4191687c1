"""Label images: which classes they hold, and each pixel's class."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PIL import ImageColor

from cypix._core.image import Band, Tile
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Box
from cypix.io._errors import FileError, blaming
from cypix.io._pages import as_colour, masked, planes, stored_planes
from cypix.io._raster import DAMAGED, Raster, as_box

BLACK = 0x000000

_GREY = 0x010101  # a grey level times this is its colour
_DEEP_WHITE = 65535


class Classes(NamedTuple):
    """The classes of some label files.

    Attributes:
        pixels: The number of pixels of each class, by its number, in ascending order.
        colours: Each class's colour as 0xRRGGBB, if the files have palettes or are painted.
        painted: Whether classes are told apart by colour, and so were numbered here.
        has_blanks: Whether some pixels are transparent or have no data.
    """

    pixels: dict[int, int]
    colours: dict[int, int]
    painted: bool
    has_blanks: bool

    def name(self, number: int) -> str:
        """What to call a class in a message: its number, and its colour if it has one."""
        return f"{number} (#{self.colours[number]:06x})" if self.colours else str(number)

    def find(self, text: str) -> int | None:
        """The class that a number or colour such as "white" or "#ff0000" means, if it is here."""
        if text.lower() == "none":
            return None
        if re.fullmatch(r"[-+]?\d+", text):
            return int(text) if int(text) in self.pixels else None
        try:
            colour = _colour(np.array(ImageColor.getrgb(text), np.uint8))
        except (ValueError, OverflowError):
            raise ValueError(
                f"{text!r} is no label: give a number, a colour such as white or '#ff0000', or none"
            ) from None
        colours = self.colours or {n: (255 if n == _DEEP_WHITE else n) * _GREY for n in self.pixels}
        return next((number for number, each in colours.items() if each == colour), None)


class LabelImage:
    """A label file as an array of integers that is read piece by piece, masked where blank."""

    def __init__(self, raster: Raster, read: Callable[[Box], Array], dtype: Any):
        self.raster = raster
        self.read = read
        self.shape = raster.size
        self.dtype = np.dtype(dtype)

    def __getitem__(self, key: Box) -> Array:
        with blaming(self.raster.path, DAMAGED):
            values = self.read(as_box(key, self.shape))
        blank = np.ma.getmask(values)
        return masked(np.asarray(np.ma.filled(values, 0), self.dtype), blank)

    def then(self, convert: Callable[[Array], Array], dtype: Any) -> "LabelImage":
        """The same image with `convert` applied to its values."""

        def read(box: Box) -> Array:
            values = self[box]
            return masked(convert(np.asarray(values)), np.ma.getmask(values))

        return LabelImage(self.raster, read, dtype)

    def without(self, number: int | None) -> "LabelImage":
        """The same image with one class blank."""
        if number is None:
            return self
        return self.then(lambda values: masked(values, values == number), self.dtype)


class _Stored(NamedTuple):
    """A file's own values: numbers, palette indices or packed colours, with the colour of each."""

    image: LabelImage
    pixels: Counter[int]
    colours: dict[int, int]
    painted: bool


def open_labels(rasters: Sequence[Raster], workers: int = 1) -> tuple[list[LabelImage], Classes]:
    """Label files with their classes numbered alike.

    Numbers and palette indices are classes as they stand. If a file is painted in colour, or
    palettes disagree, the colours are the classes: black is 0, and the rest count from 1.
    """
    files = [_stored(raster, workers) for raster in rasters]
    pairs = {pair for file in files for pair in file.colours.items()}
    colours = dict(pairs)
    # One palette may repeat a colour. Two files that number a colour differently disagree.
    agreed = len(colours) == len(pairs) and all(
        number in file.colours or colour not in file.colours.values() or _repeats(files, colour)
        for file in files
        for number, colour in (() if file.painted else pairs)
    )
    painted = any(file.painted for file in files) or not agreed
    if painted:
        tables = [_colours_of(file) for file in files]
        order = sorted({BLACK, *(colour for table in tables for colour in table.values())})
        colours = dict(enumerate(order))
        numbers = {colour: number for number, colour in colours.items()}
        renumbered = [{key: numbers[colour] for key, colour in table.items()} for table in tables]
    else:
        renumbered = [{key: key for key in file.pixels} for file in files]
    pixels = Counter[int]()
    for file, table in zip(files, renumbered, strict=True):
        for key, count in file.pixels.items():
            pixels[table[key]] += count
    dtype = narrowest([0, *pixels])
    images = [
        file.image.then(partial(_looked_up, table) if painted else np.asarray, dtype)
        for file, table in zip(files, renumbered, strict=True)
    ]
    colours = {n: colours[n] for n in sorted(pixels)} if colours.keys() >= pixels.keys() else {}
    has_blanks = pixels.total() < sum(rows * columns for rows, columns in (r.size for r in rasters))
    return images, Classes(dict(sorted(pixels.items())), colours, painted, has_blanks)


def narrowest(numbers: Sequence[int]) -> np.dtype[Any]:
    """The smallest common integer type that holds `numbers`."""
    for kind in (np.uint8, np.uint16, np.int16, np.int32, np.int64):
        if np.iinfo(kind).min <= min(numbers) and max(numbers) <= np.iinfo(kind).max:
            return np.dtype(kind)
    raise ValueError(f"labels must fit in 64 signed bits, but reach {max(numbers, key=abs)}")


def _repeats(files: Sequence[_Stored], colour: int) -> bool:
    return any(list(file.colours.values()).count(colour) > 1 for file in files)


def _looked_up(table: dict[int, int], values: Array) -> Array:
    keys, numbers = np.array(sorted(table.items()) or [(0, 0)]).T
    return numbers[np.searchsorted(keys, values).clip(max=len(keys) - 1)]


def _colours_of(file: _Stored) -> dict[int, int]:
    if not file.colours and not all(0 <= number <= 255 for number in file.pixels):
        raise FileError(
            file.image.raster.path, "it holds numbers, but other labels are colours: use one kind"
        )
    return file.colours or {number: number * _GREY for number in file.pixels}


def _packed(rgb: Array) -> Array:
    """One number from a last axis of red, green and blue: 0xRRGGBB, or twice as long if 16-bit."""
    return rgb[..., :3].astype(np.int64) @ (1 << 8 * rgb.itemsize * np.array([2, 1, 0]))


def _colour(rgb: Array) -> int:
    """0xRRGGBB from 8- or 16-bit red, green and blue."""
    return int.from_bytes(bytes((rgb[:3] >> 8 * (rgb.itemsize - 1)).tolist()))


def _stored(raster: Raster, workers: int) -> _Stored:
    page = raster.pages[0]
    if page.lossy:
        raise FileError(raster.path, "JPEG blurs labels into other values: save them as PNG")
    colour = as_colour(planes(page)) if page.palette is None else None
    stored = stored_planes(page)
    if (
        len(raster.pages) > 1
        or (len(stored) > 1 and not colour)
        or (colour and page.dtype not in (np.uint8, np.uint16))
    ):
        raise FileError(
            raster.path,
            f"it has {len(raster.names)} bands of {raster.dtype}, but labels are one band of "
            f"whole numbers or a picture in 8- or 16-bit colour",
        )

    def read_colours(box: Box) -> Array:
        rgb = np.ma.stack([plane.read(box) for plane in colour or ()], -1)
        # Black may be the nodata value, but a zero in one channel is part of a colour.
        return masked(_packed(np.asarray(rgb)), np.ma.getmaskarray(rgb).all(-1))

    def read_numbers(box: Box) -> Array:
        values = stored[0].read(box)
        return masked(values, np.isnan(np.asarray(values))) if page.dtype.kind == "f" else values

    image = (
        LabelImage(raster, read_colours, np.int64)
        if colour
        else LabelImage(raster, read_numbers, page.dtype)
    )
    pixels = Counter[int]()
    with blaming(raster.path):
        for counts in scan_tiles([Band(image)], _census, Cost((0, 0), 40, 20), workers=workers):
            pixels.update(counts)
    if page.palette is not None:
        return _Stored(image, pixels, {i: _colour(page.palette[i]) for i in pixels}, False)
    return _painted(image, pixels, page.dtype) if colour else _Stored(image, pixels, {}, False)


def _painted(image: LabelImage, pixels: Counter[int], dtype: np.dtype[Any]) -> _Stored:
    """A file of packed colours. If they are all grey, it holds numbers."""
    levels = 1 << 8 * dtype.itemsize
    rgb = np.stack(np.unravel_index(np.array(list(pixels), np.int64), (levels,) * 3), 1)
    if (rgb == rgb[:, :1]).all():
        greys = Counter({each % levels: count for each, count in pixels.items()})
        return _Stored(image.then(lambda values: values % levels, dtype), greys, {}, False)
    colours = dict(zip(pixels, map(_colour, rgb.astype(dtype)), strict=True))
    if len(set(colours.values())) < len(colours):
        raise FileError(
            image.raster.path, "some of its colours are alike in 8 bits: save one band of numbers"
        )
    return _Stored(image, pixels, colours, True)


def _census(tile: Tile) -> dict[int, int]:
    values = tile.pixels if tile.valid is None else tile.pixels[tile.valid]
    found, counts = np.unique(values, return_counts=True)
    if not (np.isfinite(found) & (found == np.floor(found))).all():
        raise ValueError("labels must be whole numbers, but it has fractions")
    return dict(zip(map(int, found.tolist()), counts.tolist(), strict=True))
