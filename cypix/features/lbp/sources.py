"""A tile's pixels in the forms from which the kernels sample rings."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile
from cypix._core.types import Array, Box
from cypix_ext.lbp import circular as kernels

_HUGE = 2.0**1022  # differences of smaller floats cannot overflow
_SHRINKING = 4  # brings every float within `_HUGE`


class Source(NamedTuple):
    """What cypix_ext/lbp/rows.pxd reads.

    Attributes:
        pixels: uint8, uint16, int16, float32 or float64, with adjacent columns.
        valid, core: As in a `Tile`.
        marks_invalid: Whether an invalid neighbour takes the centre's value. Otherwise it is 0,
            which is faster, and serves histograms because they count no ring that reads one.
        by_differences: Whether the pixels have too many bits to be multiplied by a weight exactly.
        low_halves: The low 32 bits of large 64-bit integers, which `pixels` then lacks.
        gain: What huge floats were divided by.
    """

    pixels: Array
    valid: Array | None
    core: Box
    marks_invalid: bool = False
    by_differences: bool = False
    low_halves: Array | None = None
    gain: float = 1


def code_source(tile: Tile) -> Source:
    """The source of a code image, in which every valid pixel gets a value."""
    (source,) = comparable_sources([tile])
    return source if tile.valid is None else source._replace(marks_invalid=True)


def histogram_source(tile: Tile) -> Source:
    """The source of codes that count only if their whole ring is valid."""
    if tile.pixels.dtype.kind != "f":  # an invalid integer can do no harm
        tile = tile._replace(valid=None)
    return comparable_sources([tile])[0]


def comparable_sources(tiles: Sequence[Tile]) -> list[Source]:
    """Sources for tiles of one dtype, in one form, so that their samples can be compared."""
    dtype = tiles[0].pixels.dtype
    sources = [Source(tile.pixels, tile.valid, tile.core) for tile in tiles]
    if dtype.char in "BHhf":
        return sources
    if dtype == np.int8:
        return [each._replace(pixels=_unsigned(each.pixels)) for each in sources]
    if dtype.kind == "f":
        if all(kernels.are_whole(tile.pixels) for tile in tiles):  # exact either way, and faster
            return sources
        if any(map(_has_huge_floats, tiles)):
            sources = [_shrunk(each) for each in sources]
        return [each._replace(by_differences=True) for each in sources]
    if dtype.itemsize == 4 or all(_fits_32_bits(each.pixels) for each in sources):
        return [each._replace(pixels=_doubles(each.pixels)) for each in sources]
    return [_in_halves(each) for each in sources]


def _unsigned(pixels: Array) -> Array:
    shifted: Array = np.bitwise_xor(pixels.view(np.uint8), 128, order="C")
    return shifted


def _shrunk(source: Source) -> Source:
    return source._replace(pixels=np.divide(source.pixels, _SHRINKING, order="C"), gain=_SHRINKING)


def _in_halves(source: Source) -> Source:
    high, low = source.pixels >> 32 << 32, source.pixels & 0xFFFF_FFFF
    return source._replace(pixels=_doubles(high), low_halves=_doubles(low))


def _doubles(integers: Array) -> Array:
    return integers.astype(np.float64, order="C")


def _fits_32_bits(integers: Array) -> bool:
    return int(integers.min()) >= -(2**31) and int(integers.max()) < 2**31


def _has_huge_floats(tile: Tile) -> bool:
    if not kernels.reaches(tile.pixels, _HUGE):
        return False
    return tile.valid is None or bool((np.abs(tile.pixels[tile.valid]) >= _HUGE).any())
