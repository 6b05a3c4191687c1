"""Opening an image file by what it holds."""

import os
from pathlib import Path
from typing import Any

from cypix._core.types import Array
from cypix.io._errors import FileError, blaming
from cypix.io._gdal import TIFF_SIGNATURES
from cypix.io._npy import npy_pages
from cypix.io._pictures import picture_pages
from cypix.io._raster import DAMAGED, Bands, Raster
from cypix.io._tiff import tiff_pages

_PICTURE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"BM", b"GIF8")


def open_image(path: str | os.PathLike[str], bands: Bands = "all") -> Raster:
    """Open a local PNG, JPEG, BMP, GIF, TIFF, GeoTIFF or .npy file, to be read piece by piece.

    The bands are the channels of each full-size page, upright and at their full depth. A palette
    gives its colours. Alpha is no band: transparent pixels and nodata are masked.

    Args:
        path: The file.
        bands: "all"; "grey", which makes red, green and blue one band of brightness; or a list
            of band numbers, counted from 1. Naming a single page's alpha makes it a band.

    Raises:
        ValueError: If the file is missing, damaged or no image. The message names it.
    """
    path = Path(path)
    georeference: dict[str, Any] = {}
    with blaming(path), path.open("rb") as file:
        signature = file.read(8)
    with blaming(path, DAMAGED):
        if signature.startswith(TIFF_SIGNATURES):
            pages, georeference = tiff_pages(path)
        elif signature.startswith(_PICTURE_SIGNATURES):
            pages = picture_pages(path)
        elif signature.startswith(b"\x93NUMPY"):
            pages = npy_pages(path)
        else:
            raise FileError(path, "it is not a PNG, JPEG, BMP, GIF, TIFF or .npy image")
    return Raster(path, pages, georeference, bands)


def read_image(path: str | os.PathLike[str], bands: Bands = "all") -> Array:
    """All the pixels of `open_image(path, bands)`.

    Returns:
        (rows, columns) for one band, and else (rows, columns, bands); a masked array if some
        pixels are transparent or have no data.

    Example:
        >>> import pathlib, skimage.data
        >>> photograph = pathlib.Path(skimage.data.__file__).with_name("astronaut.png")
        >>> read_image(photograph).shape, read_image(photograph, "grey").shape
        ((512, 512, 3), (512, 512))
    """
    return open_image(path, bands)[:, :]
