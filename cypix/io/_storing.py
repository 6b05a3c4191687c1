"""Storing a finished result: its type and nodata value, and the format that its name asks for."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cypix._core.atomic import drafting, naming, replacing
from cypix._core.types import Array
from cypix.io._errors import FileError
from cypix.io._finished import Finished
from cypix.io._gdal import TIFF_SUFFIXES
from cypix.io._geotiff import renew_png_side_cars, renew_tiff_side_cars
from cypix.io._outputs import check_output, suffix_of
from cypix.io._tiff_writing import write_tiff
from cypix.io._volume_writing import write_nifti, write_nrrd

_INTEGER_TYPES = (np.uint8, np.uint16, np.int16, np.int32, np.int64)
_NPY_PIECE_PIXELS = 2**22


def narrowest(numbers: Collection[int], spare: int = 0) -> np.dtype[Any]:
    """The smallest common integer type that holds distinct `numbers`, and `spare` values more."""
    low, high = min(numbers, default=0), max(numbers, default=0)
    for kind in _INTEGER_TYPES:
        limits = np.iinfo(kind)
        if limits.min <= low and high <= limits.max and len(numbers) + spare <= 2**limits.bits:
            return np.dtype(kind)
    raise ValueError(f"labels must fit in 64 signed bits, but reach {max(low, high, key=abs)}")


def unused_value(numbers: Collection[int], dtype: np.dtype[Any]) -> int | None:
    """The greatest value of `dtype` that is none of `numbers`, or None if all are taken."""
    # GDAL holds nodata as a double, which is not exact at the top of 64 bits.
    limits, taken = np.iinfo(np.int32 if dtype.itemsize > 4 else dtype), set(numbers)
    return next((n for n in range(limits.max, limits.min - 1, -1) if n not in taken), None)


def palette_of(colours: Mapping[int, int], dtype: np.dtype[Any]) -> Array | None:
    """A colour table for labels of one byte, from each one's 0xRRGGBB."""
    if not colours or dtype != np.uint8:
        return None
    return np.array([list(int(colours.get(n, 0)).to_bytes(3)) for n in range(256)], np.uint8)


def _check_storable(path: Path, result: Finished) -> None:
    """Refuse a name that may not be written, or whose format cannot hold `result`."""
    check_output(path, "maps" if result.dtype.kind == "f" else "labels")
    if suffix_of(path) == ".png":
        if len(result.size) > 2 or result.bands > 1:
            raise FileError(path, "a PNG holds one band of one frame: write a .tif")
        if result.dtype not in (np.uint8, np.uint16):
            raise FileError(path, "a PNG holds only classes from 0 to 65535: write a .tif")


@contextmanager
def storing(path: Path, result: Finished, workers: int) -> Iterator[None]:
    """Claim `path`, and when the block ends write `result` in the format of its extension."""
    _check_storable(path, result)
    suffix = suffix_of(path)
    with drafting(path) as draft:
        yield
        with naming(path), draft.open("wb") as file:
            if suffix in TIFF_SUFFIXES:
                write_tiff(file, result, workers)
            elif suffix in (".nii", ".nii.gz"):
                write_nifti(file, result, compressed=suffix == ".nii.gz")
            else:
                {".png": _write_png, ".npy": _write_npy, ".nrrd": write_nrrd}[suffix](file, result)
    if suffix in TIFF_SUFFIXES:
        renew_tiff_side_cars(path, result)
    elif suffix == ".png":
        renew_png_side_cars(path, result)


def write_picture(path: Path, picture: Image.Image) -> None:
    """Save a picture that is only to be looked at."""
    check_output(path, "picture")
    with replacing(path) as draft, draft.open("wb") as file:
        picture.save(file, "PNG" if suffix_of(path) == ".png" else "JPEG", quality=90)


def _write_png(file: BinaryIO, result: Finished) -> None:
    pixels = result.whole()
    picture = Image.fromarray(pixels)
    if result.palette is not None:
        picture.putpalette(result.palette.tobytes())
    texts = PngInfo()
    texts.add_text("Software", result.notes.software)
    texts.add_text("cypix", result.notes.to_text())
    gaps = {"transparency": result.nodata} if (pixels == result.nodata).any() else {}
    picture.save(file, "PNG", pnginfo=texts, **gaps)


def _write_npy(file: BinaryIO, result: Finished) -> None:
    shape = result.size if result.bands == 1 else (result.bands, *result.size)
    header = {"descr": result.dtype.str, "fortran_order": False, "shape": shape}
    length = max(1, _NPY_PIECE_PIXELS // math.prod(result.size[1:]))
    np.lib.format.write_array_header_1_0(file, header)
    for band in range(result.bands):
        for start in range(0, result.size[0], length):
            file.write(result.read(band, slice(start, start + length)).tobytes())
