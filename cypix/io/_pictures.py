"""PNG, JPEG, BMP and GIF files, which are decoded whole."""

import os
from contextlib import closing

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from cypix._core.types import Array, Box
from cypix.io._arrays import array_contents
from cypix.io._contents import Contents
from cypix.io._datasets import dataset_channels, georeference, invalid_pixels
from cypix.io._errors import CUT_SHORT, FileError
from cypix.io._flir import sensor_values
from cypix.io._gdal import DRIVERS, Dataset
from cypix.io._pages import RGB, Page, masked, upright, with_roles
from cypix.io._sources import Source

_ROLES = {1: ("",), 2: ("", "alpha"), 3: RGB, 4: (*RGB, "alpha")}
_PNG_DEPTH = 24  # the byte of a PNG file that holds its bits a sample
_JPEG_END = b"\xff\xd9"
_GIF_END = b"\0;"
_GIF_PADDING = 128  # some programs leave a few bytes after the end


def read_picture(source: Source) -> Contents:
    """The frames of a picture, upright."""
    with source.open() as file, Image.open(file, formats=["PNG", "JPEG", "BMP", "GIF"]) as image:
        # Pillow takes a GIF that ends between two frames for a shorter one.
        if image.format == "GIF" and _GIF_END not in source.mapped()[-_GIF_PADDING:]:
            raise FileError(source.path, CUT_SHORT)
        is_jpeg = image.format in ("JPEG", "MPO")
        # A JPEG's further frames are thumbnails and depth maps.
        count = 1 if is_jpeg else getattr(image, "n_frames", 1)
        pages = []
        for frame in [image] if is_jpeg else ImageSequence.Iterator(image):
            _check_pixels(source, count * frame.width * frame.height)
            pages.append(_frame(frame)._replace(lossy=is_jpeg))
        if len(pages) < count:
            raise FileError(source.path, CUT_SHORT)
        if (counts := sensor_values(getattr(image, "applist", ()))) is not None:
            pages = [_page(counts)]
        if image.format == "PNG" and image.mode != "P":
            # Pillow cuts 16-bit colour to 8 bits, and misses a transparent level under 8 bits.
            is_deep = source.mapped()[_PNG_DEPTH] == 16 and pages[0].dtype != np.uint16
            if count == 1 and (is_deep or "transparency" in image.info):
                pages = [_page(imagecodecs.png_decode(source.mapped()))]
            elif is_deep and pages[0].dtype == np.uint8:
                raise FileError(
                    source.path, "its frames have 16-bit colour or alpha: save it as a TIFF"
                )
        try:
            orientation = image.getexif().get(ExifTags.Base.Orientation)
        except SyntaxError:  # viewers pass over a garbled EXIF block too
            orientation = None
    if len({page.size for page in pages}) > 1:
        raise FileError(source.path, "its frames are not all of one size")
    axes = (("T", len(pages)),) if len(pages) > 1 else ()
    if _has_side_cars(source) or (is_jpeg and _has_appended_mask(source)):
        with closing(Dataset(source, DRIVERS[source.format()])) as dataset:
            place = georeference(dataset)
            if len(pages) == 1 and counts is None:
                pages = [_as_gdal_describes(pages[0], dataset)]
        if place:  # which refers to the pixels as they are stored
            return Contents(pages, axes, place)
    return Contents([upright(page, orientation) for page in pages], axes)


def _has_side_cars(source: Source) -> bool:
    """Whether a world file, or GDAL's file of notes or of masks, lies beside the picture."""
    if (path := source.file) is None:
        return False
    suffix = path.suffix.lower()
    worlds = (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld")  # such as .pgw and .pngw
    names = [f"{path.stem}{each}" for each in (*worlds, *map(str.upper, worlds))]
    names += [f"{path.name}.aux.xml", f"{path.name}.msk"]
    return any(os.path.isfile(f"{path.parent}{os.sep}{name}") for name in names)


def _has_appended_mask(source: Source) -> bool:
    """GDAL puts a JPEG's mask after the picture, and the picture's length in the last 4 bytes."""
    data = source.mapped()
    length = int.from_bytes(data[-4:], "little")
    return length < source.size - 4 and data[length - 2 : length] == _JPEG_END


def _as_gdal_describes(page: Page, dataset: Dataset) -> Page:
    """The decoded page, with the band names, scales and masks that only GDAL finds."""
    stated, invalid = dataset_channels(dataset), invalid_pixels(dataset)
    # A transparent colour has been decoded as one more channel, and CMYK as one fewer.
    channels = list(page.channels)
    if page.palette is None and len(stated) <= len(channels):
        for i, channel in enumerate(stated):
            scaling = None if channel.scaling == (1, 0) else channel.scaling
            channels[i] = channel._replace(scaling=scaling)

    def read(box: Box, channel: int) -> Array:
        values, blank = page.read(box, channel), invalid.get(channel)
        return values if blank is None else masked(values, blank[box])

    return page._replace(channels=channels, read=read)


def _check_pixels(source: Source, pixels: int) -> None:
    """Pillow refuses one frame of twice its `MAX_IMAGE_PIXELS`, but any number of smaller ones."""
    if Image.MAX_IMAGE_PIXELS and pixels > 2 * Image.MAX_IMAGE_PIXELS:
        raise FileError(
            source.path,
            f"its frames have {pixels:,} pixels in all, over the limit of "
            f"{2 * Image.MAX_IMAGE_PIXELS:,}: save it as a TIFF",
        )


def _frame(frame: Image.Image) -> Page:
    if frame.mode == "P":
        indices = np.asarray(frame)
        swatches = frame.crop((0, 0, 256, 1))  # keeps the palette and its transparency
        swatches.frombytes(bytes(range(256)))
        used = np.array(frame.histogram()) > 0
        # Unused entries are blanked, so that they cannot make a grey picture count as colour.
        palette = np.where(used[:, None], np.asarray(swatches.convert("RGBA"))[0], [0, 0, 0, 255])
        return _page(indices)._replace(palette=palette.astype(np.uint8))
    mode = {"1": "L", "CMYK": "RGB"}.get(frame.mode)
    pixels = np.asarray(frame.convert(mode) if mode else frame)
    # Pillow gives a GIF's later frames in colour, even if its palette is grey.
    if frame.format == "GIF" and pixels.ndim == 3 and (pixels[..., :3] == pixels[..., :1]).all():
        pixels = pixels[..., 2:]
    return _page(pixels)


def _page(pixels: Array) -> Page:
    pixels = np.atleast_3d(pixels)
    return array_contents(lambda: pixels, "YXS", with_roles(*_ROLES[pixels.shape[2]])).pages[0]
