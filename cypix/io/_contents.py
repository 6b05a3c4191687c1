"""What every format's reader returns: pages, the axes along which they lie, and their place."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.io._errors import Refusal
from cypix.io._pages import Page

# The axes along which pages lie, and what one step along each is called in a band's name.
AXIS_WORDS = {
    "C": "channel",
    "T": "frame",
    "Z": "slice",
    "P": "series",
    "I": "page",  # the file does not say what its pages are
    "Q": "band",  # nor does an array say what its first axis is
}
UNSTATED_AXES = "IQ"

Axes = tuple[tuple[str, int], ...]  # the letter and length of each, outermost first


class Geometry(NamedTuple):
    """The size and direction of a scan's or a micrograph's voxels.

    Attributes:
        spacing: The distance between voxels along (planes, rows, columns) or (rows, columns).
        unit: The unit of `spacing`, or "".
        affine: The 4 x 4 matrix from (column, row, plane, 1) to right, anterior and superior.
        header: A NIfTI file's nibabel header, or a NRRD file's fields.
    """

    spacing: tuple[float, ...]
    unit: str = ""
    affine: Array | None = None
    header: Any = None


class Contents(NamedTuple):
    """An open file.

    Attributes:
        pages: All of one size, in row-major order along `axes`.
        georeference: Where the image lies on the map, as keywords for `rasterio.open`.
        is_volume: Whether the format holds volumes, so that no option is needed to say so.
        labels: What to call each step along "C" if the file gives it no name.
        files: The other files that it is read from.
        closers: Functions that give back its file descriptors.
    """

    pages: Sequence[Page]
    axes: Axes = ()
    georeference: Mapping[str, Any] = MappingProxyType({})
    geometry: Geometry | None = None
    is_volume: bool = False
    labels: Sequence[str] = ()
    files: Sequence[Path] = ()
    closers: Sequence[Callable[[], None]] = ()

    @property
    def size(self) -> tuple[int, ...]:
        """The (rows, columns) of each page."""
        return self.pages[0].size

    def positions(self) -> Iterator[dict[str, int]]:
        """For each page, its index along each axis."""
        letters, lengths = dict(self.axes).keys(), dict(self.axes).values()
        return (dict(zip(letters, index, strict=True)) for index in np.ndindex(*lengths))

    def split(self, kept: str) -> list["Contents"]:
        """A part for each position along the axes other than `kept`, in row-major order."""
        parts: dict[tuple[int, ...], list[Page]] = {}
        for page, position in zip(self.pages, self.positions(), strict=True):
            key = tuple(index for letter, index in position.items() if letter not in kept)
            parts.setdefault(key, []).append(page)
        axes = tuple(axis for axis in self.axes if axis[0] in kept)
        return [self._replace(pages=pages, axes=axes) for pages in parts.values()]

    def depth_axis(self) -> str:
        """The axis that a volume's slices lie along. Writers often mislabel a stack's only axis."""
        letters = [letter for letter, _ in self.axes]
        are_named = any(channel.name for channel in self.pages[0].channels)
        for letter in "ZIQT" if are_named or self.labels else "ZIQTC":
            if letter in letters:
                return letter
        raise ValueError(
            "it has no slices, so it is no volume: if its bands are slices, say so with "
            "--axes ZYX (axes= in Python)"
        )


def check_axes(axes: str) -> str:
    """`axes` in capitals, if it names the axes of an image."""
    letters = axes.upper() if isinstance(axes, str) else ""
    if len(set(letters)) < len(letters) or not {*"YX"} <= {*letters} <= {*"TZCYXS"}:
        raise ValueError(
            f"axes must be Y and X, and any of C (channel), S (colour), Z (slice) and T (frame), "
            f"each once and in the stored order, as in 'YXC' or 'ZYX', not {axes!r}"
        )
    return letters


def wrong_axes(axes: str, shape: Sequence[int]) -> Refusal:
    """The error for `axes` that do not fit a stored shape."""
    return Refusal(f"its shape is {tuple(shape)}, which does not fit the axes {axes}")


def with_axes(contents: Contents, axes: str) -> Contents:
    """Pages whose axes, and then whose channels, are the letters of `axes` other than Y and X."""
    letters = axes.replace("Y", "").replace("X", "")
    lengths = [length for _, length in contents.axes]
    count = len(contents.pages[0].channels)
    pages = contents.pages
    if count == 1 and math.prod(lengths) == 1:
        return contents
    if count > 1 and len(letters) == len(lengths) + 1:
        if letters[-1] in "CS":
            letters = letters[:-1]
        else:
            pages = [_one_channel(page, i) for page in pages for i in range(count)]
            lengths.append(count)
    if len(letters) != len(lengths) or "S" in letters:
        raise wrong_axes(axes, (*lengths, *contents.size, *[count] * (count > 1)))
    return contents._replace(pages=pages, axes=tuple(zip(letters, lengths, strict=True)))


def _one_channel(page: Page, index: int) -> Page:
    channel = page.channels[index]._replace(role="", name="")
    return page._replace(channels=[channel], read=lambda box, _: page.read(box, index))
