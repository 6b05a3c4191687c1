"""The forms that a result may have, as a list of bands or as a picture."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from cypix._core.image import loaded
from cypix._core.inputs import as_array, is_batch
from cypix._core.types import Array, ImageLike
from cypix.io._outputs import VOLUME_SUFFIXES, suffix_of
from cypix.io._placement import thinned_size
from cypix.io._raster import Raster


def as_picture(result: ImageLike, path: Path) -> Image.Image | None:
    """`result` if it is a picture, or bytes of red, green and blue for a PNG or JPEG."""
    if isinstance(result, Image.Image):
        return result
    is_rgb = type(result) is np.ndarray and result.shape[2:] == (3,) and result.dtype == np.uint8
    wants_picture = suffix_of(path) in (".png", ".jpg", ".jpeg")
    return Image.fromarray(result) if is_rgb and wants_picture else None


def bands_of(
    result: ImageLike, path: Path, like: Raster | None, step: int
) -> tuple[list[Array], list[str]]:
    """The bands of an array or a dict of maps, and their names if they have any."""
    if not isinstance(result, Mapping):
        array = _in_memory(result)
        axis = _band_axis(result, array, path, like, step)
        names = result.names if isinstance(result, Raster) and axis else []
        return [array] if axis is None else list(np.moveaxis(array, axis, 0)), names
    named = {}
    for name, each in result.items():
        array = _in_memory(each)
        # Maps that come with no `like` have bands only if they say so.
        says = like is not None or array.ndim > 3 or "band" in getattr(each, "dims", ())
        if not says or (axis := _band_axis(each, array, path, like, step)) is None:
            named[str(name)] = array
            continue
        bands = np.moveaxis(array, axis, 0)
        prefixes = [f"band{number}" for number in range(1, len(bands) + 1)]
        if like is not None and len(like.names) == len(bands):
            prefixes = like.names
        named |= {f"{prefix}_{name}": band for prefix, band in zip(prefixes, bands, strict=True)}
    return list(named.values()), list(named)


def _in_memory(result: ImageLike) -> Array:
    """An array, masked where a DataArray holds its fill value. A list of frames is stacked."""
    if is_batch(result):
        return np.ma.stack([_in_memory(frame) for frame in result])
    array = result[...] if isinstance(result, Raster) else loaded(as_array("result", result))
    fill = getattr(result, "attrs", {}).get("_FillValue")
    return array if fill is None else np.ma.masked_equal(array, fill)


def _band_axis(
    result: ImageLike, array: Array, path: Path, like: Raster | None, step: int
) -> int | None:
    if isinstance(result, Raster):
        return result.channel_axis
    if "band" in (dimensions := getattr(result, "dims", ())):
        return dimensions.index("band")
    if array.ndim != 3:
        return -1 if array.ndim > 3 else None
    if like is None:
        return -1 if array.dtype.kind == "f" and suffix_of(path) not in VOLUME_SUFFIXES else None
    size = thinned_size(like, step)
    if array.shape[1:] == size and like.stack:
        return None
    if array.shape[:-1] == size:
        return -1
    return 0 if array.shape[1:] == size and like.georeference else None  # as rasterio reads them
