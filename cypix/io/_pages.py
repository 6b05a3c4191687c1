"""From the pages that a format stores to bands: the one rule for colour, palettes and alpha."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array, Box

RGB = ("red", "green", "blue")

# ITU-R 601 luma. These sum to exactly 1, so a grey pixel keeps its value.
_LUMA = (19595 / 65536, 38470 / 65536, 7471 / 65536)

# By EXIF orientation: transpose, then reverse the rows, then reverse the columns.
_TURNS = {
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}

# A nodata value near the end of float32's range is often written down with only six digits.
_HUGE, _SIX_DIGITS = 1e38, 1e-5


class Channel(NamedTuple):
    """What a file says about one of its channels.

    Attributes:
        role: "red", "green", "blue", "alpha" or "".
        name: The name that the file gives it, or "".
        scaling: The scale and offset from stored to physical values, if the format can hold them.
    """

    role: str = ""
    name: str = ""
    scaling: tuple[float, float] | None = None


class Page(NamedTuple):
    """One stored picture.

    Attributes:
        size: (rows, columns).
        read: `read(box, channel)` gives the stored values, masked where the file has no data.
        palette: Rows of red, green, blue and alpha, if the first channel holds indices.
        black: The value that stands for black, if the first channel stores white as zero.
        lossy: Whether its values are only near those that were saved, as a JPEG's are.
    """

    size: tuple[int, int]
    channels: Sequence[Channel]
    dtype: np.dtype[Any]
    read: Callable[[Box, int], Array]
    palette: Array | None = None
    black: int | None = None
    lossy: bool = False


class Plane(NamedTuple):
    """One band of a page or volume. `read(box)` gives its values, masked where they are invalid."""

    channel: Channel
    dtype: np.dtype[Any]
    read: Callable[[Box], Array]

    def then(self, change: Callable[[Array], Array], dtype: Any = None) -> "Plane":
        """The same band with `change` applied to its values. Masked ones stay masked."""

        def read(box: Box) -> Array:
            values = self.read(box)
            return masked(change(np.asarray(values)), np.ma.getmask(values))

        return Plane(self.channel, np.dtype(dtype or self.dtype), read)


def with_roles(*roles: str) -> list[Channel]:
    """Unnamed channels."""
    return [Channel(role) for role in roles]


def masked(values: Array, *invalid: Array | np.bool_) -> Array:
    """`values`, masked wherever it is already or one of `invalid` is true."""
    mask: Any = np.ma.getmask(values)
    for more in invalid:
        mask = mask | more
    return np.ma.MaskedArray(np.asarray(values), mask) if mask.any() else np.asarray(values)


def stacked(pieces: Sequence[Array], axis: int) -> Array:
    """`numpy.stack`, which keeps masks if there are any."""
    return (np.ma.stack if any(map(np.ma.isMA, pieces)) else np.stack)(pieces, axis)


def without(nodata: Sequence[float], values: Array) -> Array:
    """`values`, masked where they are one of `nodata`."""
    return masked(values, *(_equals(np.asarray(values), value) for value in nodata))


def _equals(values: Array, nodata: float) -> Array:
    if values.dtype.kind != "f":
        return values == (int(nodata) if float(nodata).is_integer() else nodata)
    if np.isnan(nodata):
        return np.isnan(values)
    with np.errstate(over="ignore", invalid="ignore"):
        if _HUGE < abs(nodata) < np.inf:
            return np.abs(values.astype(np.float64) / nodata - 1) < _SIX_DIGITS
        return values == values.dtype.type(nodata)  # rounded as the pixels were


def upright(page: Page, orientation: Any) -> Page:
    """The page as a viewer shows it."""
    if orientation not in _TURNS:
        return page
    transpose, *flips = _TURNS[orientation]
    size = page.size[::-1] if transpose else page.size

    def read(box: Box, channel: int) -> Array:
        stored = tuple(
            slice(length - side.stop, length - side.start) if flip else side
            for side, length, flip in zip(box, size, flips, strict=True)
        )
        values = page.read(stored[::-1], channel).T if transpose else page.read(stored, channel)
        return values[tuple(slice(None, None, -1 if flip else 1) for flip in flips)]

    return page._replace(size=size, read=read)


def planes(page: Page, nodata: Sequence[float] = (), *, stored: bool = False) -> list[Plane]:
    """The page's bands, masked where they are transparent, have no data or equal `nodata`.

    A palette gives its colours, or one band if they are all grey, and white is the greatest value.
    With `stored`, palette indices and inverted values stay as they are.
    """

    def plane(index: int) -> Plane:
        return Plane(page.channels[index], page.dtype, lambda box: page.read(box, index))

    every = list(map(plane, range(len(page.channels))))
    alphas = [band for band in every if band.channel.role == "alpha"]
    bands = [band for band in every if band.channel.role != "alpha"]
    if (palette := page.palette) is not None:
        if not palette[:, 3].all():
            alphas.append(bands[0].then(palette[:, 3].take))
        bands = bands if stored else _palette_colours(bands[0], palette)
    elif (black := page.black) is not None and not stored:
        bands[0] = bands[0].then(lambda values: black - values)
    if nodata:
        bands = [band.then(partial(without, nodata)) for band in bands]
    if as_colour(bands):
        bands = [band._replace(read=partial(_read_colour, band, bands)) for band in bands]
    if alphas:
        bands = [band._replace(read=partial(_read_opaque, band, alphas)) for band in bands]
    return bands


def _palette_colours(indices: Plane, palette: Array) -> list[Plane]:
    is_grey = (palette[:, :3] == palette[:, :1]).all()
    channels = [indices.channel._replace(role="")] if is_grey else with_roles(*RGB)
    return [
        indices.then(palette[:, i].take, palette.dtype)._replace(channel=channel)
        for i, channel in enumerate(channels)
    ]


def _read_colour(band: Plane, colour: Sequence[Plane], box: Box) -> Array:
    """A colour pixel has no data only if none of its channels has: pure yellow has no blue."""
    values = band.read(box)
    blank = np.ma.getmask(values)
    for other in colour:
        if other is not band and blank.any():
            blank = blank & np.ma.getmask(other.read(box))
    return masked(np.asarray(values), blank)


def _read_opaque(band: Plane, alphas: Sequence[Plane], box: Box) -> Array:
    return masked(band.read(box), *(np.asarray(alpha.read(box)) == 0 for alpha in alphas))


def as_colour(bands: Sequence[Plane]) -> list[Plane] | None:
    """The bands in the order red, green, blue, if that is what they are."""
    by_role = {band.channel.role: band for band in bands}
    return [by_role[role] for role in RGB] if len(bands) == 3 and set(by_role) == {*RGB} else None


def greyed(bands: list[Plane]) -> list[Plane]:
    """Colour as one band of brightness, of the same type. Other bands stay as they are."""
    if (colour := as_colour(bands)) is None:
        return bands
    dtype = colour[0].dtype

    def read(box: Box) -> Array:
        parts = [band.read(box) for band in colour]
        total = np.full(parts[0].shape, 0.0 if dtype.kind == "f" else 0.5)
        with np.errstate(invalid="ignore"):  # opposite infinities give NaN, which is invalid
            for part, weight in zip(parts, _LUMA, strict=True):
                total += np.multiply(np.asarray(part), weight, dtype=np.float64)
            values = (total if dtype.kind == "f" else np.floor(total, out=total)).astype(dtype)
        return masked(values, *map(np.ma.getmask, parts))

    scalings = {band.channel.scaling for band in colour}
    return [Plane(Channel(scaling=scalings.pop() if len(scalings) == 1 else None), dtype, read)]
