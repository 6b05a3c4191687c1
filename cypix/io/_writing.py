"""Writing maps and label images. A file appears whole or not at all."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cypix._core.atomic import replacing
from cypix._core.types import Array
from cypix.io._classes import narrowest
from cypix.io._errors import FileError
from cypix.io._gdal import TIFF_SUFFIXES
from cypix.io._geotiff import writing_geotiff
from cypix.io._raster import Raster, as_box

MAP_SUFFIXES = (*TIFF_SUFFIXES, ".npy")
LABEL_SUFFIXES = (".png", *MAP_SUFFIXES)

_MAKER = "cypix labels"


class Target:
    """Some bands of a file that is being written, for a function's `out=`.

    `bands[i][rows, columns] = values` writes to each. Masked values are stored as `nodata`.
    """

    def __init__(self, bands: Sequence[Any], shape: Sequence[int], dtype: Any, nodata: float):
        self.bands = bands
        self.shape = tuple(shape)
        self.dtype = np.dtype(dtype)
        self.nodata = nodata
        self.has_gaps = False

    def __setitem__(self, key: tuple[Any, ...], values: Array) -> None:
        band = self.bands[key[2] if len(key) == 3 else 0]
        if np.ma.is_masked(values):
            self.has_gaps = True
            values = np.ma.filled(values.astype(band.dtype), self.nodata)
        band[as_box(key[:2], self.shape[:2])] = np.asarray(values, band.dtype)


@contextmanager
def writing_maps(
    path: Path, like: Raster, features: Sequence[str], tags: Mapping[str, Any]
) -> Iterator[dict[str, Target]]:
    """A float32 file with a band for each feature of each band of `like`, by feature name."""
    names = [
        feature if like.channel_axis is None else f"{band}_{feature}"
        for band in like.names
        for feature in features
    ]
    # Uncompressed: floats of texture hardly shrink, and deflating takes longer than measuring.
    with _bands(path, like, names, np.dtype(np.float32), np.nan, tags=tags) as bands:
        yield {
            feature: Target(bands[i :: len(features)], like.shape, np.float32, np.nan)
            for i, feature in enumerate(features)
        }


@contextmanager
def writing_labels(
    path: Path, like: Raster, classes: Array, colours: Sequence[int] | None
) -> Iterator[Target]:
    """A label image for `classes`, with their `colours` (0xRRGGBB) as its palette if it can."""
    if classes.dtype.kind not in "biuf" or (classes != classes.astype(np.int64)).any():
        raise ValueError("the model's classes are not whole numbers, so no image can hold them")
    numbers = [int(number) for number in classes]
    dtype = narrowest(numbers)
    if len(numbers) > np.iinfo(dtype).max:  # no value would be left for nodata
        dtype = np.dtype(np.int32 if dtype.itemsize > 1 else np.uint16)
    top = np.iinfo(np.int32 if dtype.itemsize > 4 else dtype).max  # GDAL's nodata is a double
    nodata = max(set(range(top - len(numbers), top + 1)) - set(numbers))
    palette = None
    if colours and dtype == np.uint8:
        palette = np.zeros((256, 3), np.uint8)
        palette[numbers] = [tuple(colour.to_bytes(3)) for colour in colours]
    if path.suffix.lower() != ".png":
        options = {"palette": palette, "compress": "deflate", "tags": {"TIFFTAG_SOFTWARE": _MAKER}}
        with _bands(path, like, ["class"], dtype, nodata, **options) as bands:
            yield Target(bands, like.size, classes.dtype, nodata)
        return
    if dtype.kind != "u":
        raise FileError(path, "a PNG holds only classes from 0 to 65535: write a .tif")
    pixels = np.empty(like.size, dtype)
    yield (target := Target([pixels], like.size, classes.dtype, nodata))
    picture = Image.fromarray(pixels)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    (text := PngInfo()).add_text("Software", _MAKER)
    gaps = {"transparency": nodata} if target.has_gaps else {}
    with replacing(path) as draft:
        picture.save(draft, "PNG", pnginfo=text, **gaps)


def is_own_labels(path: Path) -> bool:
    """Whether `path` is a PNG or TIFF from `writing_labels`."""
    try:
        with path.open("rb") as file:
            if path.suffix.lower() in TIFF_SUFFIXES:
                return bool(tifffile.TiffFile(file).pages.first.software == _MAKER)
            return Image.open(file, formats=["PNG"]).info.get("Software") == _MAKER
    except (OSError, ValueError, IndexError):
        return False


@contextmanager
def _bands(
    path: Path, like: Raster, names: Sequence[str], dtype: Any, nodata: float, **options: Any
) -> Iterator[Sequence[Any]]:
    """The bands of a GeoTIFF with `options`, or of an array that is saved at the end."""
    if path.suffix.lower() != ".npy":
        with writing_geotiff(path, like, names, dtype, nodata, **options) as bands:
            yield bands
        return
    stack = np.empty((len(names), *like.size), dtype)
    yield list(stack)
    with replacing(path) as draft, draft.open("wb") as file:
        np.save(file, stack[0] if len(names) == 1 else stack)
