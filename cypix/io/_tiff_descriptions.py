"""What ImageJ, OME and tifffile write into a TIFF's description: axes, names and spacing."""

import json
import math
import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage

from cypix.io._contents import AXIS_WORDS, Geometry
from cypix.io._errors import CUT_SHORT, Refusal

_LETTERS = {*AXIS_WORDS, *"SYX"}


class Description(NamedTuple):
    """The image that some pages hold.

    Attributes:
        pages: In the order of the image's planes. A large stack may list only its first.
        shape: The shape of the whole image, if the file states it.
        axes: A letter for each axis, if the file states them.
        scaling: The scale and offset from stored to physical values.
    """

    pages: Sequence[TiffPage]
    shape: tuple[int, ...] = ()
    axes: str = ""
    channel_names: Sequence[str] = ()
    scaling: tuple[float, float] | None = None
    geometry: Geometry | None = None


def describe(tiff: TiffFile, pages: Sequence[TiffPage]) -> Description:
    """What the file says of its full-size `pages`."""
    # GDAL copies the description to a GeoTIFF of other pages, for which it no longer holds.
    if tiff.is_ome and not tiff.is_geotiff:
        return _ome(tiff, pages)
    if tiff.is_imagej and not tiff.is_geotiff:
        return _imagej(tiff, pages)
    if (pages[0].shaped_description or "").startswith("{"):
        return _shaped(pages)
    return Description(pages)


def _holds(pages: Sequence[TiffPage], shape: Sequence[int], *, may_list_one: bool) -> bool:
    """Whether the pages are an image of `shape`. Too few of them are an error."""
    count, rest = divmod(math.prod(shape), pages[0].size)
    if not rest and 1 < len(pages) < count:
        raise Refusal(CUT_SHORT)
    if len(pages) == 1 and count > 1:
        return may_list_one and pages[0].is_final
    return not rest and count == len(pages) and len({page.shape for page in pages}) == 1


def _shaped(pages: Sequence[TiffPage]) -> Description:
    fields = json.loads(pages[0].shaped_description)
    shape, axes = tuple(fields["shape"]), str(fields.get("axes", "")).upper()
    if len(shape) < 2 or not _holds(pages, shape, may_list_one=bool(fields.get("truncated"))):
        return Description(pages)
    if len(set(axes)) == len(shape) and {*"YX"} <= {*axes} <= _LETTERS - {"Q"}:
        return Description(pages, shape, axes)
    shape = tuple(length for length in shape if length > 1)
    is_one_page = shape == tuple(length for length in pages[0].shape if length > 1)
    if len(shape) < 3 and (is_one_page or len(shape) < 2):
        return Description(pages)
    return Description(pages, shape)


def _imagej(tiff: TiffFile, pages: Sequence[TiffPage]) -> Description:
    fields, first = tiff.imagej_metadata or {}, pages[0]
    lengths = [fields.get(name, 1) for name in ("frames", "slices", "channels")]
    letters, count = "TZC", fields.get("images", len(pages))
    if math.prod(lengths) != count:
        letters, lengths = "I", [count]
    shape = (*lengths, *first.shape)
    if not _holds(pages, shape, may_list_one=True):
        return Description(pages)

    # Each plane has a label, which names its channel only if it is the same all through the stack.
    labels, channels = fields.get("Labels", []), fields.get("channels", 1)
    names = labels[:channels] if channels > 1 and isinstance(labels, list) else []
    if names * (len(labels) // channels) != labels or any(re.match(r"c:\d+/\d", n) for n in names):
        names = []
    is_linear = fields.get("cf") == 0 and fields.get("c1")
    scaling = (float(fields["c1"]), float(fields.get("c0", 0))) if is_linear else None

    geometry = None
    if "unit" in fields or "spacing" in fields:
        resolutions = (first.tags.valueof(f"{axis}Resolution", (1, 1)) for axis in "YX")
        sides = [units / pixels if pixels else 1.0 for pixels, units in resolutions]
        unit = str(fields.get("unit", "")).replace("\\u00B5", "u").replace("micron", "um")
        geometry = Geometry((abs(float(fields.get("spacing", 1))), *sides), unit)
    return Description(pages, shape, letters + first.axes, names, scaling, geometry)


def _ome(tiff: TiffFile, pages: Sequence[TiffPage]) -> Description:
    try:
        root = ElementTree.fromstring(tiff.ome_metadata)
    except ElementTree.ParseError:  # the pages are still good
        return Description(pages)
    size = str(pages[0].imagelength), str(pages[0].imagewidth)
    images = [
        pixels
        for pixels in root.iterfind("{*}Image/{*}Pixels")
        if (pixels.get("SizeY"), pixels.get("SizeX")) == size
    ]
    if not images:
        return Description(pages)
    names = [channel.get("Name", "") for channel in images[0].iterfind("{*}Channel")]
    geometry = _ome_geometry(images[0])
    if len({uuid.text for uuid in root.iterfind(".//{*}UUID")}) > 1:  # one file of a set
        return Description(pages, geometry=geometry)

    by_offset = {page.offset: page for page in pages}
    series = [each for each in tiff.series if each.keyframe.shape == pages[0].shape]
    listed = [page for each in series for page in each]
    if any(page is None for page in listed):
        raise Refusal(CUT_SHORT)
    layouts = {(each.shape, each.axes) for each in series}
    if len(layouts) != 1 or {page.offset for page in listed} != by_offset.keys():
        return Description(pages, geometry=geometry)
    shape, axes = layouts.pop()
    if not {*axes} <= _LETTERS - {"P"}:
        return Description(pages, geometry=geometry)
    ordered = [by_offset[page.offset] for page in listed]
    return Description(ordered, (len(series), *shape), f"P{axes}", names, geometry=geometry)


def _ome_geometry(pixels: ElementTree.Element) -> Geometry | None:
    if not any(pixels.get(f"PhysicalSize{axis}") for axis in "ZYX"):
        return None
    micrometres = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
    spacing = tuple(
        float(pixels.get(f"PhysicalSize{axis}", 1))
        * micrometres.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 1.0)
        for axis in "ZYX"
    )
    return Geometry(spacing, "um")
