"""PNG, JPEG, BMP and GIF files, which are decoded whole."""

from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageSequence

from cypix._core.types import Array
from cypix.io._errors import FileError
from cypix.io._pages import RGB, Page, array_page, upright

_CHANNELS = {1: ("",), 2: ("", "alpha"), 3: RGB, 4: (*RGB, "alpha")}
_PNG_DEPTH = 24  # the byte of a PNG file that holds its bits a sample


def picture_pages(path: Path) -> list[Page]:
    """The frames of a picture, upright."""
    with Image.open(path, formats=["PNG", "JPEG", "BMP", "GIF"]) as image:
        # A JPEG's further frames are thumbnails and depth maps.
        frames = [image] if image.format == "MPO" else ImageSequence.Iterator(image)
        pages = [_frame(frame) for frame in frames]
        if image.format == "PNG" and image.mode != "P":
            # Pillow cuts 16-bit colour to 8 bits, and misses a transparent level under 8 bits.
            encoded = path.read_bytes()
            deep = encoded[_PNG_DEPTH] == 16
            if len(pages) == 1 and (deep or "transparency" in image.info):
                pages = [_page(imagecodecs.png_decode(encoded))]
            elif deep and pages[0].dtype == np.uint8:
                raise FileError(path, "its frames have 16-bit colour or alpha: save it as a TIFF")
        try:
            orientation = image.getexif().get(ExifTags.Base.Orientation)
        except SyntaxError:  # viewers pass over a garbled EXIF block too
            orientation = None
    lossy = image.format in ("JPEG", "MPO")
    return [upright(page._replace(lossy=lossy), orientation) for page in pages]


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
    return array_page(lambda: pixels, _CHANNELS[np.atleast_3d(pixels).shape[2]])
