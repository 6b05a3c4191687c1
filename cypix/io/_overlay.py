"""A picture of labels over their image, as tints or outlines."""

import os
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageDraw

from cypix._core.checks import check_flag, check_int
from cypix._core.image import Band
from cypix._core.inputs import as_array
from cypix._core.types import Array, ImageLike
from cypix.io._label_reading import open_labels
from cypix.io._preview import (
    Entry,
    Panel,
    distinct_colours,
    fitting_scale,
    legend_font,
    sampled,
    sheet,
    shown,
    shown_bands,
)
from cypix.io._raster import Raster
from cypix.io._reading import open_image

Source: TypeAlias = ImageLike | str | os.PathLike[str]

_LONGEST_SIDE = 2048  # about what a screen shows
_OPACITY = 0.45
_LEGEND_LINES = 64
_PIXELS_A_LINE_WIDTH = 600  # outlines grow with the picture, so that they stay visible


def overlay(
    image: Source,
    labels: Source,
    *,
    outlines: bool = False,
    numbered: bool = False,
    class_names: Mapping[int, str] | None = None,
    class_colours: Mapping[int, int] | None = None,
    legend: bool | None = None,
    side: int | None = None,
    channel_axis: int | None = None,
) -> Image.Image:
    """Draw labels over their image, to look at in a notebook or to save with `write_image`.

    The image is stretched to show any depth, and is white where it is invalid. Masked labels stay
    clear. So does 0, unless it has a name or the label file says that it is a class. Of a volume
    or a stack, the middle plane is drawn.

    Args:
        image: An array, an open image or a path. Of several bands, colour or the first is shown.
        labels: Classes or numbered objects of the same size: an array, open labels or a path.
        outlines: Whether to draw each region's border over the image, rather than tint the region.
        numbered: Whether to write each label beside its region, to find objects in a table.
        class_names: The name of each label, such as a model's `class_names_`. By default, those
            that `read_labels` found.
        class_colours: The colour of each label as 0xRRGGBB. By default, those that `read_labels`
            found, or colours that colour-blind readers can tell apart.
        legend: Whether to add a margin with a legend. By default there is one if labels have names.
        side: The most pixels that the longer side may have. A smaller image is enlarged up to half
            of it, or twice. By default the image keeps its size, up to 2,048 pixels.
        channel_axis: The axis of an array's bands. By default, the end axis that the labels lack.

    Returns:
        A Pillow image in RGB, which `numpy.asarray` turns into uint8 (rows, columns, 3).

    Example:
        >>> import skimage.data
        >>> coins = skimage.data.coins()
        >>> overlay(coins, coins > 120, outlines=True).size
        (384, 303)
    """
    if isinstance(labels, Raster):
        labels = labels.path
    if isinstance(labels, str | os.PathLike):
        labels = open_labels(labels)
    if isinstance(image, str | os.PathLike):
        image = open_image(image)
    names = class_names or getattr(labels, "class_names", {})
    colours = class_colours or getattr(labels, "class_colours", {})
    label_band = Band(as_array("labels", labels))
    scale = _scale(max(label_band.shape[-2:]), side)
    numbers = sampled(label_band, scale)
    if (fill := getattr(labels, "attrs", {}).get("_FillValue")) is not None:
        numbers = np.ma.masked_equal(numbers, fill)
    if 0 not in names and not getattr(labels, "blanks_masked", False):
        numbers = np.ma.masked_equal(numbers, 0)
    bands = _bands(image, label_band.shape, channel_axis)
    pixels = shown(bands, scale, in_colour=check_flag("outlines", outlines))

    keys = sorted({*names, *map(int, np.unique(np.ma.compressed(numbers)))})
    if not colours.keys() >= set(keys) or len({colours[key] for key in keys}) < len(keys):
        colours = {
            **dict(zip(keys, distinct_colours(len(keys)), strict=True)),
            **(class_colours or {}),
        }
    table = np.array([list(int(colours[key]).to_bytes(3)) for key in keys]).reshape(-1, 3)
    ranks = np.where(np.ma.getmaskarray(numbers), -1, np.searchsorted(keys, np.asarray(numbers)))
    chosen, opacity = (_borders(ranks), 1.0) if outlines else (ranks >= 0, _OPACITY)
    picture = Image.fromarray(pixels)
    if keys:
        tints = Image.fromarray(table.astype(np.uint8)[ranks])
        picture.paste(tints, mask=Image.fromarray(chosen * np.uint8(255 * opacity)))
    if check_flag("numbered", numbered):
        _write_numbers(picture, ranks, keys)
    if not (names if legend is None else legend) or not keys:
        return picture
    entries = [Entry(str(names.get(key, key)), colours[key]) for key in keys[:_LEGEND_LINES]]
    if len(keys) > _LEGEND_LINES:
        entries.append(Entry(f"and {len(keys) - _LEGEND_LINES:,} more", 0xFFFFFF))
    return sheet([Panel(picture, ())], entries)


def _scale(longest: int, side: int | None) -> float:
    if side is None:
        return min(_LONGEST_SIDE / longest, 1)
    return fitting_scale(longest, check_int("side", side, 1))


def _bands(image: ImageLike, size: tuple[int, ...], channel_axis: int | None) -> list[Band]:
    """The bands to show, which must be of the labels' `size`."""
    if isinstance(image, Raster):
        bands = shown_bands(image)
    else:
        array = as_array("image", image)
        shape = tuple(array.shape)
        if channel_axis is None and len(shape) > len(size):
            channel_axis = -1 if shape[:-1] == size else 0
        if channel_axis is None:
            bands = [Band(array)]
        else:
            axis = check_int("channel_axis", channel_axis, -len(shape), len(shape) - 1) % len(shape)
            bands = [Band(array, None, (axis, i)) for i in range(3 if shape[axis] == 3 else 1)]
    if bands[0].shape[-2:] != size[-2:]:
        raise ValueError(f"labels has shape {size}: give it the image's, {bands[0].shape}")
    return bands


def _write_numbers(picture: Image.Image, ranks: Array, keys: list[int]) -> None:
    """Write each label above the first pixel of its region, but within the picture."""
    draw, font = ImageDraw.Draw(picture), legend_font()
    for rank, first in zip(*np.unique(ranks, return_index=True), strict=True):
        if rank >= 0:
            row, column = divmod(int(first), picture.width)
            text = str(keys[rank])
            _, _, width, height = font.getbbox(text)
            at = min(column, picture.width - width), max(row - height - 3, 0)
            draw.text(at, text, "white", font, stroke_width=1, stroke_fill="black")


def _borders(ranks: Array) -> Array:
    """The pixels of regions that lie near another region, or near none."""
    width = 1 + max(ranks.shape) // _PIXELS_A_LINE_WIDTH
    padded, border = np.pad(ranks, width, "edge"), np.zeros(ranks.shape, bool)
    rows, columns = ranks.shape
    for shift in range(2 * width + 1):
        border |= padded[shift : shift + rows, width:-width] != ranks
        border |= padded[width:-width, shift : shift + columns] != ranks
    return border & (ranks >= 0)
