"""Reading the pages of a TIFF window by window.

GDAL reads a lone page, and any that has masks, GDAL's own metadata or a colour space to convert.
tifffile reads the pages of stacks, since GDAL would look through all of them to open each one,
and the codecs that GDAL lacks.
"""

import itertools
import os
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from cypix._core.types import Array, Box
from cypix.io._alpha import with_real_alpha
from cypix.io._arrays import array_contents, raw_array
from cypix.io._chunks import Chunks
from cypix.io._contents import Contents
from cypix.io._datasets import COMPLEX, dataset_page, georeference
from cypix.io._errors import Refusal
from cypix.io._gdal import DRIVERS, Dataset
from cypix.io._pages import RGB, Channel, Page, upright, without
from cypix.io._sources import Source

# JPEG 2000, JPEG XR, JPEG XL and PNG, which microscopes write and rasterio's GDAL lacks.
_RARE_CODECS = (33003, 33004, 33005, 34712, 22610, 34934, 50002, 52546, 34933)
_OLD_CODECS = (2, 3, 4, 6)  # those of fax, and the first JPEG in TIFF, which tifffile may lack
_UNSCALED = (1.0, 0.0)


class PageReader:
    """Makes `Page`s of a TIFF's full-size pages, while tifffile has it open.

    Attributes:
        georeference: Where the first of them lies on the map.
        closers: Functions that close the datasets which were opened for them.
    """

    def __init__(
        self, source: Source, tiff: TiffFile, pages: Sequence[TiffPage], *, has_masks: bool
    ):
        self.source = source
        self.tiff = tiff
        self.stored = pages
        self.has_masks = has_masks or bool(source.file and os.path.isfile(f"{source.file}.msk"))
        self.closers: list[Callable[[], None]] = []
        self.georeference: dict[str, Any] = {}
        if pages[0].dtype is not None and pages[0].dtype.kind == "c":
            raise Refusal(COMPLEX)
        if tiff.is_geotiff or _suits_gdal(pages[0]):
            self.first = self._dataset(source, pages[0])
            self.georeference = georeference(self.first)

    def pages(self, *, is_colour: bool = True) -> list[Page]:
        """Each stored page as a page of the image."""
        pages = []
        for tags in self.stored:
            page = self._page(tags)
            if not is_colour:
                page = page._replace(channels=[each._replace(role="") for each in page.channels])
            pages.append(self._interpreted(page, tags))
        return pages

    def as_stored(self, contents: Contents) -> Contents:
        """Pages that were cut from an array of all the values, with what the tags say of them."""
        tags = self.stored[0]
        pages = [self._interpreted(_with_nodata(page, tags), tags) for page in contents.pages]
        return contents._replace(pages=pages)

    def _dataset(self, source: Source, tags: TiffPage) -> Dataset:
        offset = 0 if tags.offset == self.tiff.pages.first.offset else tags.offset
        dataset = Dataset(source, DRIVERS["tiff"], offset)
        self.closers.append(dataset.close)
        return dataset

    def _page(self, tags: TiffPage) -> Page:
        is_converted = _is_converted(tags)
        needs_gdal = self.has_masks or is_converted or "GDAL_METADATA" in tags.tags
        needs_gdal = needs_gdal or tags.compression in _OLD_CODECS
        if not _suits_gdal(tags) or not (needs_gdal or len(self.stored) == 1):
            return _with_nodata(_decoded_page(self.source, tags), tags)
        if is_converted and tags.tags.valueof("Orientation", 1) != 1:
            return dataset_page(self._dataset(_without_orientation(self.source, tags), tags))
        is_first = tags is self.stored[0]
        return dataset_page(self.first if is_first else self._dataset(self.source, tags))

    def _interpreted(self, page: Page, tags: TiffPage) -> Page:
        """The page with its palette, its real alpha and its orientation."""
        # In microscopy a look-up table only says how to display the measured values.
        if not (self.tiff.is_imagej or self.tiff.is_ome):
            page = page._replace(palette=_palette(tags))
            if page.palette is None and tags.photometric == PHOTOMETRIC.MINISWHITE:
                greatest = 2 ** np.max(tags.bitspersample).item() - 1
                page = page._replace(black={"i": -1, "f": 1}.get(page.dtype.kind, greatest))
        page = page._replace(lossy=tags.compression == COMPRESSION.JPEG)
        page = with_real_alpha(page, is_georeferenced=bool(self.georeference))
        # Map coordinates refer to the pixels as they are stored.
        orientation = None if self.georeference else self.stored[0].tags.valueof("Orientation")
        return upright(page, orientation)


def page_size(tags: TiffPage) -> tuple[int, int]:
    """A page's (rows, columns)."""
    return tags.imagelength, tags.imagewidth


def _suits_gdal(tags: TiffPage) -> bool:
    is_deep_jpeg = tags.compression == COMPRESSION.JPEG and tags.bitspersample != 8
    return tags.compression not in _RARE_CODECS and tags.imagedepth == 1 and not is_deep_jpeg


def _is_converted(tags: TiffPage) -> bool:
    """Whether the page is in a colour space that GDAL turns into red, green and blue."""
    if tags.photometric == PHOTOMETRIC.YCBCR:
        return bool(tags.compression != COMPRESSION.JPEG)  # whose decoder converts it
    return bool(tags.photometric > PHOTOMETRIC.MASK)


def _without_orientation(source: Source, tags: TiffPage) -> Source:
    """A copy of the file whose page claims to be upright.

    In converting colours, GDAL flips each strip by the orientation tag, but not the whole page.
    """
    data, tag = bytearray(source.mapped()), tags.tags["Orientation"]
    struct.pack_into(tags.parent.byteorder + tag.dataformat, data, tag.valueoffset, 1)
    copy = Source(data)
    copy.path = source.path
    return copy


def _with_nodata(page: Page, tags: TiffPage) -> Page:
    if (text := tags.tags.valueof("GDAL_NODATA")) is None:
        return page
    nodata = [float(text.replace(",", "."))]
    return page._replace(read=lambda box, channel: without(nodata, page.read(box, channel)))


def _decoded_page(source: Source, tags: TiffPage) -> Page:
    """A page that tifffile decodes."""
    extras = ["alpha" if kind else "" for kind in tags.extrasamples]
    count = tags.samplesperpixel - len(extras)
    is_colour = count == 3 and tags.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    roles = [*(RGB if is_colour else [""] * count), *extras]
    channels = [Channel(role, scaling=_UNSCALED) for role in roles]
    if tags.is_final:
        dtype = tags.dtype.newbyteorder(tags.parent.byteorder)
        mapped = raw_array(source, tags.dataoffsets[0], dtype, tags.shape)
        return array_contents(mapped, tags.axes, channels).pages[0]

    dtype = np.dtype(np.uint8) if tags.dtype == bool else tags.dtype
    planar, _, rows, columns, interleaved = tags.shaped
    block = (tags.tilelength, tags.tilewidth) if tags.is_tiled else (tags.rowsperstrip, columns)
    down, across = -(-rows // block[0]), -(-columns // block[1])
    decode_block, tables, blank = tags.decode, tags.jpegtables, tags.nodata

    def decode(box: Box) -> Array:
        top, left = box[0].start, box[1].start
        chunk = np.full((planar, interleaved, box[0].stop - top, box[1].stop - left), blank, dtype)
        starts = range(top, box[0].stop, block[0]), range(left, box[1].stop, block[1])
        with source.open() as file:
            for plane, y, x in itertools.product(range(planar), *starts):
                index = (plane * down + y // block[0]) * across + x // block[1]
                if length := tags.databytecounts[index]:  # a sparse file leaves blocks out
                    file.seek(tags.dataoffsets[index])
                    values = decode_block(file.read(length), index, jpegtables=tables)[0][0]
                    out = chunk[plane, :, y - top :, x - left :][:, : block[0], : block[1]]
                    out[...] = np.moveaxis(values, -1, 0)[:, : out.shape[1], : out.shape[2]]
        return chunk.reshape(-1, *chunk.shape[2:])

    chunks = Chunks(decode, (len(channels), rows, columns), dtype, block)
    return Page((rows, columns), channels, dtype, chunks.read)


def _palette(tags: TiffPage) -> Array | None:
    """The colour table. Grey of under 8 bits gets one that spans black to white."""
    if tags.photometric == PHOTOMETRIC.PALETTE:
        if tags.bitspersample > 8:
            return np.stack([*tags.colormap, np.ones_like(tags.colormap[0])], 1)
        # 8-bit colours are stored in the high byte, or by some programs in the low.
        rgb = tags.colormap >> (8 if tags.colormap.max() > 255 else 0)
    elif tags.samplesperpixel == 1 and tags.bitspersample < 8:
        greys = np.linspace(0, 255, 2**tags.bitspersample).round()
        rgb = [greys[::-1] if tags.photometric == PHOTOMETRIC.MINISWHITE else greys] * 3
    else:
        return None
    return np.stack([*rgb, np.full(len(rgb[0]), 255)], 1).astype(np.uint8)
