"""Opening an image file by what it holds."""

from collections.abc import Iterable, Sequence
from numbers import Real
from typing import cast

import numpy as np

from cypix._core.checks import check_flag
from cypix._core.types import Array
from cypix.io._bands import Bands, parse_bands
from cypix.io._contents import check_axes
from cypix.io._raster import Raster, Request
from cypix.io._sources import FileLike, Source


def open_image(
    path: FileLike | Sequence[FileLike],
    bands: Bands = "all",
    *,
    axes: str | None = None,
    nodata: float | Sequence[float] | None = None,
    mask: FileLike | Array | None = None,
    volume: bool | None = None,
) -> Raster:
    """Open a local image file, to be read piece by piece.

    It may be a PNG, JPEG, BMP, GIF, TIFF, GeoTIFF, JPEG 2000, ENVI, VRT, NIfTI, NRRD or .npy file.
    The bands are the channels of each full-size page, upright and at their full depth. A palette
    gives its colours. Alpha is no band: transparent pixels and nodata are masked.

    Args:
        path: The file's name, its bytes, or a file object in binary mode. A list of files on one
            grid gives the bands of each in turn.
        bands: "all"; "grey", which makes red, green and blue one band of brightness; a list of
            band numbers counted from 1, ranges and names; or the same as text, like "1-3,nir".
        axes: The stored axes, for a file that does not state them or states them wrongly: Y and
            X, with C for channels, S for colour, Z for slices and T for frames, as in "YXC".
        nodata: A value, or several, that mark invalid pixels, besides the file's own.
        mask: A file or array on the same grid that is 0 at invalid pixels. It has one plane, or
            one for each slice or frame.
        volume: Whether the slices of a stack form a first axis, rather than bands. By default
            only those of NIfTI and NRRD files do.

    Returns:
        A `Raster`, which every cypix function takes in place of an array.

    Raises:
        ValueError: If the file is missing, damaged, ambiguous or no image. The message names it.

    Example:
        >>> import pathlib, skimage.data
        >>> photograph = pathlib.Path(skimage.data.__file__).with_name("astronaut.png")
        >>> with open_image(photograph, "red,blue") as raster:
        ...     raster.names, raster[:100, :200].shape
        (['red', 'blue'], (100, 200, 2))
    """
    files = path if isinstance(path, list | tuple) else [cast(FileLike, path)]
    if not files:
        raise ValueError("the list of files is empty: give one for each band")
    values = () if nodata is None else tuple(nodata) if isinstance(nodata, Iterable) else (nodata,)
    if not all(isinstance(value, Real) for value in values):
        raise TypeError(f"nodata must be a number or a list of numbers, not {nodata!r}")
    request = Request(
        bands=parse_bands(bands),
        axes=None if axes is None else check_axes(axes),
        nodata=values,
        volume=None if volume is None else check_flag("volume", volume),
        sources=[Source(file) for file in files],
        mask=mask if mask is None or isinstance(mask, np.ndarray) else Source(mask),
    )
    return Raster(request)


def read_image(
    path: FileLike | Sequence[FileLike],
    bands: Bands = "all",
    *,
    axes: str | None = None,
    nodata: float | Sequence[float] | None = None,
    mask: FileLike | Array | None = None,
    volume: bool | None = None,
) -> Array:
    """Read all the pixels of a local image file.

    It may be a PNG, JPEG, BMP, GIF, TIFF, GeoTIFF, JPEG 2000, ENVI, VRT, NIfTI, NRRD or .npy file.
    The bands are the channels of each full-size page, upright and at their full depth. A palette
    gives its colours. Alpha is no band: transparent pixels and nodata are masked.

    Args:
        path: The file's name, its bytes, or a file object in binary mode. A list of files on one
            grid gives the bands of each in turn.
        bands: "all"; "grey", which makes red, green and blue one band of brightness; a list of
            band numbers counted from 1, ranges and names; or the same as text, like "1-3,nir".
        axes: The stored axes, for a file that does not state them or states them wrongly: Y and
            X, with C for channels, S for colour, Z for slices and T for frames, as in "YXC".
        nodata: A value, or several, that mark invalid pixels, besides the file's own.
        mask: A file or array on the same grid that is 0 at invalid pixels. It has one plane, or
            one for each slice or frame.
        volume: Whether the slices of a stack form a first axis, rather than bands. By default
            only those of NIfTI and NRRD files do.

    Returns:
        (rows, columns), or (planes, rows, columns) for a volume, followed by an axis of bands if
        there are several. It is a masked array if some pixels are transparent or have no data.

    Raises:
        ValueError: If the file is missing, damaged, ambiguous or no image. The message names it.

    Example:
        >>> import pathlib, skimage.data
        >>> photograph = pathlib.Path(skimage.data.__file__).with_name("astronaut.png")
        >>> read_image(photograph).shape, read_image(photograph, "grey").shape
        ((512, 512, 3), (512, 512))
    """
    with open_image(path, bands, axes=axes, nodata=nodata, mask=mask, volume=volume) as raster:
        return raster[...]
