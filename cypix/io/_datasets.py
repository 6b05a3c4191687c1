"""What GDAL says about a dataset, as a page: bands, names, scales, masks and georeferencing."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.io import DatasetReader
from rasterio.windows import Window

from cypix._core.types import Array, Box
from cypix.io._alpha import with_real_alpha
from cypix.io._chunks import FEW_BANDS, Chunks
from cypix.io._contents import Contents
from cypix.io._errors import CUT_SHORT, FileError
from cypix.io._gdal import DRIVERS, Dataset
from cypix.io._pages import RGB, Channel, Page, masked, without
from cypix.io._sources import Source, envi_header

COMPLEX = "it holds complex numbers: save their magnitude instead"

_ROLES = (*RGB, "alpha")
# With rows this long in all bands, the strips under one row of tiles overflow GDAL's cache.
_LONG_STRIP_BYTES = 256_000


def read_jp2(source: Source) -> Contents:
    """A JPEG 2000 file."""
    return dataset_contents(Dataset(source, DRIVERS["jp2"]))


def read_envi(source: Source) -> Contents:
    """An ENVI data file, by the header beside it."""
    dataset = Dataset(source, DRIVERS["envi"])
    check_envi_length(dataset)
    header = envi_header(source.path)
    return dataset_contents(dataset)._replace(files=[header] if header else [])


def check_envi_length(dataset: Dataset) -> None:
    """Refuse a data file that is shorter than its header says. GDAL would fill it with zeros."""
    with dataset.opened() as reader:
        header = reader.tags(ns="ENVI")
        length = reader.count * reader.height * reader.width * np.dtype(reader.dtypes[0]).itemsize
    is_raw = not int(header.get("file_compression", 0))
    if is_raw and int(header.get("header_offset", 0)) + length > dataset.source.size:
        raise FileError(dataset.source.path, CUT_SHORT)


def dataset_contents(dataset: Dataset) -> Contents:
    """A dataset of one page."""
    place = georeference(dataset)
    page = with_real_alpha(dataset_page(dataset), is_georeferenced=bool(place))
    with dataset.opened() as reader:
        reversibility = reader.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION_REVERSIBILITY")
        colours = reader.colormap(1) if reader.colorinterp[0] == ColorInterp.palette else None
    if colours and page.dtype in (np.uint8, np.uint16):
        palette = np.zeros((np.iinfo(page.dtype).max + 1, 4), np.uint8)
        palette[:, 3] = 255
        palette[: len(colours)] = list(colours.values())
        page = page._replace(palette=palette)
    page = page._replace(lossy=reversibility == "LOSSY")
    return Contents([page], georeference=place, closers=[dataset.close])


def georeference(dataset: Dataset) -> dict[str, Any]:
    """Where a dataset lies on the map, as keywords for `rasterio.open`."""
    with dataset.opened() as reader:
        points, points_crs = reader.gcps
        found = {
            "crs": reader.crs or points_crs,
            "transform": None if reader.transform.is_identity else reader.transform,
            "gcps": points,
            "rpcs": reader.rpcs,
        }
    # rasterio writes control points only together with a CRS, which may be empty.
    empty = {"crs": CRS()} if points else {}
    return empty | {name: value for name, value in found.items() if value}


def dataset_page(dataset: Dataset) -> Page:
    """The stored values of a dataset, with each band's own mask and nodata value."""
    with dataset.opened() as reader:
        if any(name.startswith("complex") for name in reader.dtypes):
            raise FileError(dataset.source.path, COMPLEX)
        dtype = np.result_type(*set(reader.dtypes))
        shape = reader.count, reader.height, reader.width
        block, flags, nodata = reader.block_shapes[0], reader.mask_flag_enums, reader.nodatavals
        channels = _channels(reader)

    def decode_mask(box: Box, band: int = 0) -> Array:
        with dataset.opened() as reader:
            return reader.read_masks([band + 1], window=Window.from_slices(*box))

    read_band = _band_reader(dataset, dtype)
    # A mask that all bands share may be made from all of them, so it is worth keeping.
    shared_mask = Chunks(decode_mask, (1, *shape[1:]), np.dtype(np.uint8), block)
    # GDAL gives nodata as a double, which cannot hold every 64-bit integer.
    is_nodata_exact = dtype.kind == "f" or dtype.itemsize < 8

    def read(box: Box, band: int) -> Array:
        values, kinds = read_band(box, band), set(flags[band])
        if kinds == {MaskFlags.per_dataset, MaskFlags.nodata}:  # a nodata value for all together
            return masked(values, shared_mask.read(box, 0) == 0)
        if kinds == {MaskFlags.per_dataset}:
            values = masked(values, shared_mask.read(box, 0) == 0)
        elif not kinds or (MaskFlags.nodata in kinds and not is_nodata_exact):
            values = masked(values, decode_mask(box, band)[0] == 0)
        # This holds beside a mask too, although GDAL ignores it there.
        return values if nodata[band] is None else without([nodata[band]], values)

    return Page(shape[1:], channels, dtype, read)


def dataset_channels(dataset: Dataset) -> list[Channel]:
    """The role, name and scale of each band."""
    with dataset.opened() as reader:
        return _channels(reader)


def invalid_pixels(dataset: Dataset) -> dict[int, Array]:
    """For each band that has a mask or a nodata value, where it has no data. Alpha is left out."""
    with dataset.opened() as reader:
        flags, nodata = reader.mask_flag_enums, reader.nodatavals
    page = dataset_page(dataset)
    whole = tuple(slice(0, side) for side in page.size)
    return {
        band: np.ma.getmaskarray(page.read(whole, band))
        for band, kinds in enumerate(flags)
        if nodata[band] is not None or not {MaskFlags.all_valid, MaskFlags.alpha} & set(kinds)
    }


def _band_reader(dataset: Dataset, dtype: np.dtype[Any]) -> Callable[[Box, int], Array]:
    """`read(box, band)`, through chunks where GDAL would decode the same blocks over and over."""
    with dataset.opened() as reader:
        count, (rows, columns), block = reader.count, reader.shape, reader.block_shapes[0]
        is_interleaved = reader.interleaving != Interleaving.band and len(set(reader.dtypes)) == 1

    def decode(bands: list[int] | None, box: Box) -> Array:
        with dataset.opened() as reader:
            return reader.read(bands, window=Window.from_slices(*box)).astype(dtype, copy=False)

    has_long_strips = count * block[1] * dtype.itemsize > _LONG_STRIP_BYTES and block[1] == columns
    if is_interleaved and (count > FEW_BANDS or has_long_strips):
        return Chunks(partial(decode, None), (count, rows, columns), dtype, block).read
    if has_long_strips:
        each = [
            Chunks(partial(decode, [i + 1]), (1, rows, columns), dtype, block) for i in range(count)
        ]
        return lambda box, band: each[band].read(box, 0)
    return lambda box, band: decode([band + 1], box)[0]


def _channels(reader: DatasetReader) -> list[Channel]:
    """GDAL tags any three or four bands of bytes as colour, so names overrule its tags."""
    names = [(name or "").strip() for name in reader.descriptions]
    roles = [role.name if role.name in _ROLES else "" for role in reader.colorinterp]
    if reader.count == 1:  # whatever it was in the file that it was cut from
        roles = [""]
    elif any(
        name.lower() not in ("", *_ROLES)
        for name, role in zip(names, roles, strict=True)
        if role != "alpha"
    ):
        roles = [role if role == "alpha" else "" for role in roles]
    channels = []
    for name, role, *scaling in zip(names, roles, reader.scales, reader.offsets, strict=True):
        if name.lower() in _ROLES and reader.count > 1:
            role = name.lower()
        elif role == "alpha" and not re.search(r"^$|alpha|^band ?\d+$", name.lower()):
            role = ""
        # A scale of zero is no scale.
        channels.append(Channel(role, name, (scaling[0] or 1.0, scaling[1])))
    return channels
