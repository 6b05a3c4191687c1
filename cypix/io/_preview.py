"""Pictures of images at any depth, and sheets of them with captions and a legend."""

import colorsys
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cypix._core.image import Band
from cypix._core.types import Array
from cypix.io._pages import RGB
from cypix.io._raster import Raster
from cypix.io._storing import write_picture

MAX_PANELS = 48

_SHEET_SIDE = 1200
_MARGIN = 12
_LINE = 24
_STRIP_PIXELS = 2_000_000
# Okabe and Ito's colours, which colour-blind readers can tell apart. The second blue comes last,
# since as a tint it is much like the first.
_COLOURS = (0xE69F00, 0x56B4E9, 0x009E73, 0xF0E442, 0xCC79A7, 0xD55E00, 0x0072B2)
# Pillow's own font has few letters beyond English.
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "segoeui.ttf")

Font: TypeAlias = ImageFont.FreeTypeFont | ImageFont.ImageFont


class Entry(NamedTuple):
    """A class in the legend. Its colour is 0xRRGGBB."""

    name: str
    colour: int


class Panel(NamedTuple):
    """One image of a preview, and the lines under it."""

    picture: Image.Image
    caption: Sequence[str]


def distinct_colours(count: int) -> list[int]:
    """A colour for each of `count` classes."""
    hues = (colorsys.hsv_to_rgb(i * 0.618034 % 1, 0.8, 0.95 - i % 3 * 0.2) for i in range(count))
    more = [int.from_bytes(bytes(round(255 * part) for part in rgb)) for rgb in hues]
    return [*_COLOURS, *more][:count]


def panel_side(count: int) -> int:
    """The longer side of each image on a sheet of `count`."""
    return _SHEET_SIDE // math.ceil(math.sqrt(min(count, MAX_PANELS)))


def framed(image: Raster, entry: Entry, side: int) -> Image.Image:
    """`image` in a frame of its class's colour."""
    scale = fitting_scale(max(image.size[-2:]), side)
    picture = Image.fromarray(shown(shown_bands(image), scale, in_colour=True))
    outline = (0, 0, picture.width - 1, picture.height - 1)
    width = max(1, min(picture.size) // 20)
    ImageDraw.Draw(picture).rectangle(outline, outline=f"#{entry.colour:06x}", width=width)
    return picture


def write_preview(path: Path, panels: Sequence[Panel], legend: Sequence[Entry]) -> None:
    """Save panels in a grid, with the legend on their right."""
    write_picture(path, sheet(panels, legend))


def sheet(panels: Sequence[Panel], legend: Sequence[Entry]) -> Image.Image:
    """Panels in a grid, with the legend on their right."""
    font = legend_font()
    across = math.ceil(math.sqrt(len(panels)))
    width = max(160, *(panel.picture.width for panel in panels)) + _MARGIN
    height = max(p.picture.height + _LINE * len(p.caption) for p in panels) + _MARGIN
    legend_width = 2 * _LINE + min(
        400, math.ceil(max((font.getlength(_text(e.name)) for e in legend), default=0))
    )
    sheet_height = max(math.ceil(len(panels) / across) * height, _LINE * len(legend) + _MARGIN)
    page = Image.new(
        "RGB", (_MARGIN + across * width + legend_width, _MARGIN + sheet_height), "white"
    )
    draw = ImageDraw.Draw(page)
    for i, (picture, caption) in enumerate(panels):
        left, top = _MARGIN + i % across * width, _MARGIN + i // across * height
        page.paste(picture, (left, top))
        for line, text in enumerate(caption):
            at = (left, top + picture.height + line * _LINE + 4)
            draw.text(at, _fitted(text, font, width - _MARGIN), "black", font)
    for line, (name, colour) in enumerate(legend):
        left, top = _MARGIN + across * width, _MARGIN + line * _LINE
        draw.rectangle((left, top, left + 17, top + 17), f"#{colour:06x}", "black")
        draw.text((left + _LINE + 2, top + 1), _fitted(name, font, 400), "black", font)
    return page


def legend_font() -> Font:
    """A font with the letters of many languages, if the system has one."""
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, 14)
    return ImageFont.load_default(14)


def _text(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def _fitted(text: str, font: Font, width: int) -> str:
    """As much of the end of `text` as fits, since file names differ at their ends."""
    text = _text(text)
    while font.getlength(text) > width:
        text = "…" + text[2:]
    return text


def fitting_scale(longest: int, side: int) -> float:
    """How much to shrink an image to fit in `side`, or to enlarge a small one to half of it."""
    return min(side / longest, max(side // 2 // longest, 2))


def sampled(band: Band, scale: float) -> Array:
    """The nearest pixels of a band or of its middle plane, read in strips; masked where invalid."""
    *depth, height, width = band.shape
    middle = [slice(planes // 2, planes // 2 + 1) for planes in depth]
    rows, columns = (
        ((np.arange(count := max(1, round(n * scale))) + 0.5) * n / count).astype(int)
        for n in (height, width)
    )

    def read(at: Array) -> Array:
        tile = band.read((*middle, slice(int(at[0]), int(at[-1]) + 1), slice(0, width)))
        key = np.ix_(at - at[0], columns)
        invalid = False if tile.valid is None else ~tile.valid.reshape(-1, width)[key]
        return np.ma.MaskedArray(tile.pixels.reshape(-1, width)[key], invalid)

    strips = np.split(rows, np.flatnonzero(np.diff(rows * width // _STRIP_PIXELS)) + 1)
    return np.ma.vstack([read(at) for at in strips])


def shown_bands(image: Raster) -> list[Band]:
    """The red, green and blue of the middle frame, or its first band."""
    frames = image.frames() if image.channel_axis else [image]
    frame = frames[len(frames) // 2]
    if frame.channel_axis is None:
        return [Band(frame)]
    chosen = [frame.names.index(name) for name in RGB] if {*RGB} <= {*frame.names} else [0]
    return [Band(frame, None, (len(frame.size), i)) for i in chosen]


def shown(bands: Sequence[Band], scale: float, *, in_colour: bool) -> Array:
    """uint8 red, green and blue, stretched to show any depth, and white where invalid."""
    values = np.ma.stack([sampled(band, scale) for band in bands], -1).astype(np.float64)
    values = np.ma.masked_invalid(values)
    if not in_colour:
        values = values.mean(-1, keepdims=True)
    low, high = np.percentile(values.compressed(), (0.5, 99.5)) if values.count() else (0, 0)
    shades = (values.clip(low, high) - low) / (high - low) if high > low else values * 0 + 0.5
    return np.broadcast_to(255 * shades.filled(1), (*values.shape[:2], 3)).astype(np.uint8, "C")
