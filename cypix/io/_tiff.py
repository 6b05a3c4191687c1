"""Reading TIFF and GeoTIFF. tifffile says what the pages are, and GDAL reads windows of them."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from rasterio.enums import MaskFlags
from rasterio.windows import Window

from cypix._core.types import Array, Box
from cypix.io._errors import FileError
from cypix.io._gdal import LOCK, is_complete, open_dataset
from cypix.io._pages import RGB, Page, array_page, masked, upright

_OPEN_PAGES = 8  # each takes a file descriptor
_NARROW = 16
# JPEG 2000, JPEG XR, JPEG XL and PNG, which microscopes write and rasterio's GDAL lacks.
_RARE_CODECS = (33003, 33004, 33005, 34712, 22610, 34934, 50002, 52546, 34933)


def tiff_pages(path: Path) -> tuple[list[Page], dict[str, Any]]:
    """The pages of the greatest size, which leaves out thumbnails, and their georeference."""
    with path.open("rb") as file, tifffile.TiffFile(file) as tiff:
        if not is_complete(tiff):
            raise FileError(path, "the file is cut short: copy or save it again")
        every = [page.aspage() for page in tiff.pages]
        pictures = [page for page in every if not page.is_mask] or every
        largest = max(pictures, key=lambda page: page.imagelength * page.imagewidth)
        chosen = [page for page in pictures if _size(page) == _size(largest)]
        if (tiff.is_imagej or tiff.is_shaped) and (pages := _array_pages(path, tiff.series[0])):
            return pages, {}

        if not tiff.is_geotiff and not all(map(_suits_gdal, chosen)):
            orientation = largest.tags.valueof("Orientation")
            return [upright(page, orientation) for tags in chosen for page in _decoded(tags)], {}

        @lru_cache(_OPEN_PAGES)
        def dataset(offset: int) -> Any:
            return open_dataset(path, page_offset=0 if offset == every[0].offset else offset)

        with LOCK:
            georeference = _georeference(dataset(chosen[0].offset))
            pages = [_page(path, tags, partial(dataset, tags.offset)) for tags in chosen]
        # Map coordinates refer to the pixels as they are stored.
        orientation = None if georeference else chosen[0].tags.valueof("Orientation")
    return [upright(page, orientation) for page in pages], georeference


def _array_pages(path: Path, series: Any) -> list[Page]:
    """The pages of a file whose own note of its shape overrules its layout, if it is one."""
    if series.is_truncated:  # a large ImageJ stack lists only its first frame

        def frame(number: int) -> Array:
            return tifffile.memmap(path, mode="r").reshape(-1, *series.keyframe.shape)[number]

        return [array_page(partial(frame, i)) for i in range(series.size // series.keyframe.size)]
    # Unless told otherwise, tifffile saves (rows, columns, bands) as a narrow page for each row.
    *sides, last = series.shape
    if series.axes == "QYX" and last < min(*sides, max(_NARROW, min(sides) // 2)):
        pixels = series.asarray()
        return [array_page(lambda: pixels)]
    return []


def _suits_gdal(tags: Any) -> bool:
    deep_jpeg = tags.compression == tifffile.COMPRESSION.JPEG and tags.bitspersample != 8
    return tags.compression not in _RARE_CODECS and tags.imagedepth == 1 and not deep_jpeg


def _decoded(tags: Any) -> list[Page]:
    """A page, or the slices of a volume, decoded whole."""
    planar, depth, rows, columns, interleaved = tags.shaped
    slices = np.moveaxis(tags.asarray().reshape(tags.shaped), 0, -1)
    slices = slices.reshape(depth, rows, columns, planar * interleaved)
    slices = slices.view(np.uint8) if slices.dtype == bool else slices  # to index a palette
    extras = ["alpha" if kind else "" for kind in tags.extrasamples]
    count = planar * interleaved - len(extras)
    channels = [*(RGB if count == 3 else [""] * count), *extras]
    nodata = tags.nodata if "GDAL_NODATA" in tags.tags else None
    pages = [array_page(partial(np.asarray, pixels), channels) for pixels in slices]
    return [_interpreted(page, tags, nodata) for page in pages]


def _size(tags: Any) -> tuple[int, int]:
    return tags.imagelength, tags.imagewidth


def _georeference(dataset: Any) -> dict[str, Any]:
    points, points_crs = dataset.gcps
    found = {
        "crs": dataset.crs or points_crs,
        "transform": None if dataset.transform.is_identity else dataset.transform,
        "gcps": points,
        "rpcs": dataset.rpcs,
    }
    return {name: value for name, value in found.items() if value}


def _page(path: Path, tags: Any, dataset: Callable[[], Any]) -> Page:
    source = dataset()
    if source.dtypes[0].startswith("complex"):
        raise FileError(path, "it holds complex numbers: save their magnitude instead")
    channels = [
        role.name if role.name in (*RGB, "alpha") else description or ""
        for role, description in zip(source.colorinterp, source.descriptions, strict=True)
    ]
    if source.count == 1:  # whatever it was in the file that it was cut from
        channels = [source.descriptions[0] or ""]
    has_mask = source.mask_flag_enums[0] in ([MaskFlags.per_dataset], [MaskFlags.nodata])

    def read(box: Box, channel: int) -> Array:
        window = Window.from_slices(*box)
        with LOCK:
            values = dataset().read(channel + 1, window=window)
            invalid = [dataset().read_masks(channel + 1, window=window) == 0] if has_mask else []
        return masked(values, *invalid)

    # GDAL ignores nodata in a file that also has a mask, so it is applied again.
    page = Page(_size(tags), channels, np.dtype(source.dtypes[0]), read)
    return _interpreted(page, tags, source.nodata)


def _interpreted(page: Page, tags: Any, nodata: Any) -> Page:
    """Stored values, with what the tags say of them: nodata, a palette, or white as zero."""
    if nodata is not None and page.dtype.kind == "f":
        with np.errstate(over="ignore"):
            nodata = np.array(nodata).astype(tags.dtype or page.dtype)  # rounded as the pixels were
    palette = _palette(tags)
    inverted = palette is None and tags.photometric == tifffile.PHOTOMETRIC.MINISWHITE
    white = {"i": -1, "f": 1}.get(page.dtype.kind, 2 ** np.max(tags.bitspersample).item() - 1)

    def read(box: Box, channel: int) -> Array:
        stored = page.read(box, channel)
        values = np.asarray(stored)
        invalid = [np.ma.getmask(stored), *([] if nodata is None else [values == nodata])]
        return masked(white - values if inverted and channel == 0 else values, *invalid)

    lossy = tags.compression == tifffile.COMPRESSION.JPEG
    channels = [
        "" if name == "alpha" and _is_picture(page, i) else name
        for i, name in enumerate(page.channels)
    ]
    return page._replace(channels=channels, read=read, palette=palette, lossy=lossy)


def _is_picture(page: Page, channel: int) -> bool:
    """GDAL and tifffile call a fourth band alpha unless told otherwise, even near infrared.

    Real alpha is mostly clear or of one opacity. The middle of the page is taken as typical.
    """
    box = tuple(slice(max(side // 2 - 256, 0), min(side // 2 + 256, side)) for side in page.size)
    values = np.asarray(page.read(box, channel))
    counts = np.unique(values[values != 0], return_counts=True)[1]
    return len(counts) > 16 and counts.max() < counts.sum() / 2


def _palette(tags: Any) -> Array | None:
    """The colour table. Grey of under 8 bits gets one that spans black to white."""
    if tags.photometric == tifffile.PHOTOMETRIC.PALETTE:
        if tags.bitspersample > 8:
            return np.stack([*tags.colormap, np.ones_like(tags.colormap[0])], 1)
        # 8-bit colours are stored in the high byte, or by some programs in the low.
        rgb = tags.colormap >> (8 if tags.colormap.max() > 255 else 0)
    elif tags.samplesperpixel == 1 and tags.bitspersample < 8:
        greys = np.linspace(0, 255, 2**tags.bitspersample).round()
        rgb = [greys[::-1] if tags.photometric == tifffile.PHOTOMETRIC.MINISWHITE else greys] * 3
    else:
        return None
    return np.stack([*rgb, np.full(len(rgb[0]), 255)], 1).astype(np.uint8)
