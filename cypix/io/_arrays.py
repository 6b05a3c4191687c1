"""Arrays as pages: NumPy files, and the uncompressed data of other formats."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.types import Array, Box
from cypix.io._chunks import FEW_BANDS, Chunks
from cypix.io._contents import Contents, wrong_axes
from cypix.io._errors import CUT_SHORT, FileError, Refusal
from cypix.io._pages import RGB, Channel, Page, with_roles
from cypix.io._sources import Source

_SHORT_AXIS = 16  # no side of an image is this short, so such an axis holds bands


def read_npy(source: Source, axes: str | None, volume: bool) -> Contents:
    """A NumPy file, through a memory map."""
    formats = np.lib.format
    with source.open() as file:
        is_old = formats.read_magic(file) == (1, 0)
        read_header = formats.read_array_header_1_0 if is_old else formats.read_array_header_2_0
        shape, is_fortran, dtype = read_header(file)
        offset = file.tell()
    if len(shape) < 2 or 0 in shape or dtype.kind not in "biuf":
        raise FileError(
            source.path,
            f"it holds {dtype} of shape {shape}, but an image is real numbers on 2 or more axes",
        )
    stored = raw_array(source, offset, dtype, shape[::-1] if is_fortran else shape)
    axes = "YX" if len(shape) == 2 and len(axes or "") != 2 else axes
    return array_contents(
        (lambda: stored().T) if is_fortran else stored, axes or guess_axes(shape, volume)
    )


def raw_array(
    source: Source, offset: int, dtype: np.dtype[Any], shape: Sequence[int]
) -> Callable[[], Array]:
    """A function that maps an uncompressed array in a file."""
    if offset + math.prod(shape) * dtype.itemsize > source.size:
        raise FileError(source.path, CUT_SHORT)
    return lambda: np.ndarray(shape, dtype, source.mapped(), offset)


def guess_axes(shape: Sequence[int], volume: bool) -> str:
    """The axes of an array that does not state them, if its shape leaves no doubt."""
    sides = "ZYX" if volume else "YX"
    if len(shape) <= len(sides):
        return sides[-len(shape) :]
    if len(shape) <= 4:
        frames = "T" * (len(shape) - len(sides) - 1)
        first, *middle, last = shape[len(frames) :]
        # A volume may have fewer slices than bands.
        is_thin_volume = volume and last <= _SHORT_AXIS < min(middle)
        if is_thin_volume or (_holds_bands(last, (first, *middle)) and last < first):
            return f"{frames}{sides}C"
        if _holds_bands(first, (*middle, last)) and first < last:
            return f"{frames}{'Q' if len(shape) == 3 else 'C'}{sides}"
    examples = {3: "YXC, CYX or ZYX", 4: "ZYXC, CZYX or TCYX"}.get(len(shape), "TZCYX")
    raise Refusal(
        f"its shape {tuple(shape)} does not show which axis holds the bands: name the axes with "
        f"--axes (axes= in Python), as in {examples}"
    )


def _holds_bands(length: int, others: Sequence[int]) -> bool:
    return length <= _SHORT_AXIS or 3 * length < min(others) or len(set(others)) == 1


def array_contents(
    mapped: Callable[[], Array], axes: str, channels: Sequence[Channel] | None = None
) -> Contents:
    """The pages of the array that `mapped()` gives.

    It is called for each read, since a memory map that stayed open would come to fill memory.
    Unless `channels` are given, an axis "S" of three, or a last axis "C" of three, is colour.
    """
    shape = mapped().shape
    if len(axes) != len(shape):
        raise wrong_axes(axes, shape)
    lengths = dict(zip(axes, shape, strict=True))
    within = "S" if "S" in axes else "C" if "C" in axes[axes.index("Y") :] else ""
    outer = [letter for letter in axes if letter not in f"{within}YX"]
    order = [axes.index(letter) for letter in (*outer, *within, "Y", "X")]
    count = lengths.get(within, 1)
    read = _band_reader(lambda: mapped().transpose(order))
    page = partial(
        Page,
        (lengths["Y"], lengths["X"]),
        channels or with_roles(*(RGB if count == 3 else [""] * count)),
        mapped().dtype.newbyteorder("="),
    )

    def read_page(number: int, box: Box, channel: int) -> Array:
        return read(box, number * count + channel)

    total = math.prod(lengths[letter] for letter in outer)
    pages = [page(partial(read_page, number)) for number in range(total)]
    return Contents(pages, tuple((letter, lengths[letter]) for letter in outer))


def _band_reader(mapped: Callable[[], Array]) -> Callable[[Box, int], Array]:
    """`read(box, band)` for an array that ends in rows and columns, with bands counted flat."""
    array = mapped()
    *bands, rows, columns = array.shape
    dtype = array.dtype.newbyteorder("=")
    interleaved = math.prod(
        length
        for length, stride in zip(bands, array.strides, strict=False)
        if stride < min(array.strides[-2:])
    )

    def read(box: Box, band: int) -> Array:
        return np.array(mapped()[np.unravel_index(band, bands) if bands else ()][box], dtype)

    def decode(box: Box) -> Array:
        part = np.array(mapped()[..., box[0], box[1]], dtype, order="C")
        return part.reshape(-1, *part.shape[-2:])

    if interleaved <= FEW_BANDS:
        return read
    return Chunks(decode, (math.prod(bands), rows, columns), dtype, (1, 1)).read
