"""Reading TIFF and GeoTIFF: which pages hold the image, and along which axes they lie."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import tifffile
from tifffile import TiffPage

from cypix._core.types import Array
from cypix.io._arrays import array_contents, guess_axes, raw_array
from cypix.io._contents import AXIS_WORDS, Contents, with_axes, wrong_axes
from cypix.io._errors import CUT_SHORT, FileError
from cypix.io._gdal import is_complete
from cypix.io._pages import Page
from cypix.io._sources import Source
from cypix.io._tiff_descriptions import Description, describe
from cypix.io._tiff_pages import PageReader, page_size


def read_tiff(source: Source, axes: str | None, volume: bool) -> Contents:
    """The pages of the greatest size, which leaves out thumbnails and pyramids."""
    # `_multifile` keeps tifffile from opening the other files that an OME description names.
    with source.open() as file, tifffile.TiffFile(file, _multifile=False) as tiff:
        tiff.pages.cache = True
        if not is_complete(tiff):
            raise FileError(source.path, CUT_SHORT)
        every = [page.aspage() for page in tiff.pages]
        pictures = [page for page in every if not page.is_mask] or every
        size = max(map(page_size, pictures), key=math.prod)
        described = describe(tiff, [page for page in pictures if page_size(page) == size])
        reader = PageReader(source, tiff, described.pages, has_masks=len(pictures) < len(every))
        contents = _arranged(reader, described, axes, volume)
    if described.channel_names or described.scaling:
        contents = contents._replace(pages=_annotated(contents, described))
    return contents._replace(
        georeference=reader.georeference, geometry=described.geometry, closers=reader.closers
    )


def _arranged(
    reader: PageReader, described: Description, given: str | None, volume: bool
) -> Contents:
    """The pages along the axes that the caller gives, or else the file states or shows."""
    first = described.pages[0]
    shape, axes = described.shape, described.axes
    if not shape:
        count = len(described.pages)
        if count == 1 and first.imagedepth == 1:
            contents = Contents(reader.pages())
            return with_axes(contents, given) if given else contents
        if not given and first.imagedepth == 1:
            return Contents(reader.pages(), (("I", count),))
        shape, axes = (count, *first.shape), f"I{first.axes}"
    elif not axes and not given:
        axes = _unstated_axes(shape, first, volume)
    if given and len(given) != len(shape):
        shape = tuple(length for length in shape if length > 1)
        if len(given) != len(shape) and len(shape) > 2:
            raise wrong_axes(given, shape)
        given = given if len(given) == len(shape) else "YX"
    lengths = {
        letter: length
        for letter, length in zip(given or axes, shape, strict=True)
        if length > 1 or letter in "YX"
    }
    axes, shape = "".join(lengths), tuple(lengths.values())

    outer = len(axes) - len(first.axes)
    is_page_by_page = (
        first.imagedepth == 1
        and math.prod(shape[:outer]) == len(described.pages)
        and shape[outer:] == first.shape
        and axes.find("YX", outer) - outer == first.axes.find("YX")
    )
    if not is_page_by_page:
        return reader.as_stored(array_contents(_whole(reader.source, described, shape), axes))
    pages = reader.pages(is_colour=not axes[outer:].startswith("C"))
    if not {*axes[:outer]} <= {*AXIS_WORDS}:
        return Contents(pages, (("I", len(pages)),))
    return with_axes(Contents(pages, tuple(lengths.items())[:outer]), axes)


def _unstated_axes(shape: Sequence[int], first: TiffPage, volume: bool) -> str:
    """The axes of an array that tifffile saved without them."""
    outer = len(shape) - len(first.axes)
    if first.samplesperpixel == 1 and first.imagedepth == 1:
        return guess_axes(shape, volume).replace("Q", "I")
    if volume and first.axes == "SYX" and not outer:  # it takes three or four slices for colour
        return "ZYX"
    if outer > 1:
        return guess_axes(shape, volume)
    return "I" * outer + first.axes


def _whole(source: Source, described: Description, shape: Sequence[int]) -> Callable[[], Array]:
    """All the pages as one array, for a file whose pages are not the planes of its image."""
    pages, first = described.pages, described.pages[0]
    start = first.dataoffsets[0]
    if all(
        page.is_final and page.dataoffsets[0] == start + number * first.nbytes
        for number, page in enumerate(pages)
    ):
        dtype = first.dtype.newbyteorder(first.parent.byteorder)
        return raw_array(source, start, dtype, shape)
    pixels = np.empty((len(pages), *first.shape), first.dtype)
    for page, out in zip(pages, pixels, strict=True):
        out[...] = page.asarray()
    return lambda: pixels.reshape(shape)


def _annotated(contents: Contents, described: Description) -> list[Page]:
    """The pages with the channel names and the calibration that the description gives."""
    count = dict(contents.axes).get("C", 1) * len(contents.pages[0].channels)
    names = described.channel_names if len(described.channel_names) == count else [""] * count
    pages = []
    for page, position in zip(contents.pages, contents.positions(), strict=True):
        start = position.get("C", 0) * len(page.channels)
        channels = [
            channel._replace(
                name=names[start + i] or channel.name, scaling=described.scaling or channel.scaling
            )
            for i, channel in enumerate(page.channels)
        ]
        pages.append(page._replace(channels=channels))
    return pages
