"""Bringing a file's bands into the order, and onto the scale, of another file's or a model's."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array, Box
from cypix.io._bands import NamedBand, listed
from cypix.io._pages import Plane

Scaling = tuple[float, float]

_COLOURS = {"red", "green", "blue"}
_UNSCALED = (1.0, 0.0)
# Programs make up such names for bands that have none.
_PLACEHOLDER = re.compile(r"(band|channel|layer)[ _:]?\d+(:\d+)?", re.IGNORECASE)
# Whole numbers beside a scale this fine, as of reflectance, cannot be physical values themselves.
_FINE_SCALE = 0.05
_TOLERANCE = 1e-6  # some formats keep a scale as float32


class Layout(NamedTuple):
    """What a file states about its bands, which `Raster.matching` brings another file to.

    Attributes:
        names: Each band's name, or "" if the file gives it none.
        scalings: Each band's scale and offset from stored to physical values, or None if its
            format cannot state them.
        dtype: The name of the values' type.
        files: Where each band has a file of its own, what tells that file's name from the others'.
    """

    names: tuple[str, ...]
    scalings: tuple[Scaling | None, ...]
    dtype: str
    files: tuple[str, ...] = ()

    def unnamed(self) -> "Layout":
        """The same layout, to which bands are matched by their position alone."""
        return self._replace(names=("",) * len(self.names), files=())

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values, fit for JSON."""
        scalings = [scaling and list(scaling) for scaling in self.scalings]
        files = {"files": list(self.files)} if self.files else {}
        return {"names": list(self.names), "scalings": scalings, "dtype": self.dtype, **files}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Layout":
        """The layout that `to_dict` described."""
        scalings = tuple(pair and (float(pair[0]), float(pair[1])) for pair in fields["scalings"])
        names, files = (
            tuple(map(str, each)) for each in (fields["names"], fields.get("files", ()))
        )
        return cls(names, scalings, np.dtype(fields["dtype"]).name, files)


def layout_of(bands: Sequence[NamedBand], dtype: np.dtype[Any]) -> Layout:
    """The layout of some bands."""
    scalings = tuple(band.plane.channel.scaling for band in bands)
    return Layout(tuple(map(_stated_name, bands)), scalings, dtype.name, _file_marks(bands))


def _file_marks(bands: Sequence[NamedBand]) -> tuple[str, ...]:
    """The words that differ among the bands' files: "b04" and "b08" of may_B04 and may_B08."""
    if not all(band.file for band in bands):
        return ()
    words = [re.findall(r"[^\W_]+", band.file.casefold()) for band in bands]
    shared = set.intersection(*map(set, words))
    marks = tuple(" ".join(word for word in each if word not in shared) for each in words)
    return marks if all(marks) and len(set(marks)) == len(marks) else ()


def _stated_name(band: NamedBand) -> str:
    name = band.plane.channel.name
    return band.name if name and not _PLACEHOLDER.fullmatch(name) else ""


def matched(
    chosen: Sequence[NamedBand],
    every: Sequence[NamedBand],
    layout: Layout,
    tiles: Iterable[Box],
    *,
    strict: bool,
) -> list[NamedBand]:
    """The `chosen` bands, out of `every` band of a file, as `Raster.matching` describes them."""
    pairs = _paired(chosen, every if strict else chosen, layout, strict)
    paired = {band.name for band, _ in pairs}
    rest = [] if strict and pairs else [band for band in chosen if band.name not in paired]
    bands = []
    for band, index in pairs:
        plane = _converted(
            band.plane, layout.scalings[index], np.dtype(layout.dtype), strict, tiles
        )
        bands.append(band._replace(plane=plane))
    return bands + rest


def _paired(
    chosen: Sequence[NamedBand], available: Sequence[NamedBand], layout: Layout, strict: bool
) -> list[tuple[NamedBand, int]]:
    """Bands in the layout's order, each with its index there."""
    by_name = {name.casefold(): band for band in available if (name := _stated_name(band))}
    if not by_name and {name.casefold() for name in layout.names} == _COLOURS:
        by_name = {band.name: band for band in available if band.name in _COLOURS}  # of a picture
    if not by_name or not any(layout.names):
        if layout.files and sorted(marks := _file_marks(chosen)) == sorted(layout.files):
            by_mark = dict(zip(marks, chosen, strict=True))
            chosen = [by_mark[mark] for mark in layout.files]
        if strict and len(chosen) != len(layout.names):
            return []  # the caller tells the user what it expected
        return list(zip(chosen, range(len(layout.names)), strict=False))
    unnamed = (band for band in chosen if not _stated_name(band))
    pairs = []
    for index, name in enumerate(layout.names):
        if band := by_name.get(name.casefold()) if name else next(unnamed, None):
            pairs.append((band, index))
        elif strict:
            raise ValueError(
                f"it has no band {f'named {name!r}' if name else index + 1}: its bands are "
                f"{listed(available)}; to take them by position, give --bands (bands= in Python)"
            )
    if not pairs:  # bands of other names are still compared by their position
        return list(zip(chosen, range(len(layout.names)), strict=False))
    return pairs


def _converted(
    plane: Plane, target: Scaling | None, dtype: np.dtype[Any], strict: bool, tiles: Iterable[Box]
) -> Plane:
    """A band with the values that it would have if it were stored under the `target` scaling."""
    own = plane.channel.scaling
    if own is None or target is None or np.allclose(own, target, _TOLERANCE, 0):
        return plane
    for bare, bare_type, other in ((own, plane.dtype, target), (target, dtype, own)):
        if bare == _UNSCALED and bare_type.kind != "f" and abs(other[0]) < _FINE_SCALE:
            if other[1] == 0:  # the same counts, which have lost their tag
                return plane
            raise ValueError(
                f"its scale and offset are {own[0]:g} and {own[1]:g}, not {target[0]:g} and "
                f"{target[1]:g}, and whole numbers without a scale cannot be converted: state the "
                f"scale and offset in every file, as `gdal_edit -scale -offset` does"
            )
    factor, shift = _snapped(own[0] / target[0]), _snapped((own[1] - target[1]) / target[0])

    def convert(values: Array) -> Array:
        return values.astype(np.float64) * factor + shift

    def convert_to_type(values: Array) -> Array:
        limits, converted = np.iinfo(dtype), convert(values)
        is_finite = np.isfinite(converted)
        whole = np.where(is_finite, np.rint(converted), 0).clip(limits.min, limits.max)
        return np.ma.MaskedArray(whole.astype(dtype), ~is_finite)

    plane = plane._replace(channel=plane.channel._replace(scaling=target))
    is_whole = plane.dtype.kind != "f" and factor.is_integer() and shift.is_integer()
    if dtype.kind in "iu" and is_whole and not strict:
        dtype = _wide_enough(dtype, plane.then(convert, np.float64), tiles)
    elif dtype.kind != "f" and not (strict and dtype.kind in "iu"):
        dtype = np.result_type(plane.dtype, np.float32)
    if dtype.kind in "iu":
        return plane.then(convert_to_type, dtype)

    def convert_to_float(values: Array) -> Array:
        with np.errstate(over="ignore"):  # only a masked fill value can be so large
            return convert(values).astype(dtype)

    return plane.then(convert_to_float, dtype)


def _snapped(number: float) -> float:
    """`number`, without the rounding error that keeps it from being whole."""
    whole = float(round(number))
    return whole if math.isclose(number, whole, rel_tol=_TOLERANCE) else number


def _wide_enough(dtype: np.dtype[Any], plane: Plane, tiles: Iterable[Box]) -> np.dtype[Any]:
    """`dtype`, or a wider type if the band's whole numbers do not fit in it."""
    low = high = 0
    for box in tiles:
        values = np.ma.compressed(plane.read(box))
        low, high = min(low, values.min(initial=0)), max(high, values.max(initial=0))
    for kind in (dtype, np.dtype(np.int32)):
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            return kind
    return np.dtype(np.float64)
