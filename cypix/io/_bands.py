"""A file's bands: their names, and the choice among them."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from cypix._core.checks import check_int
from cypix._core.types import Array, Box
from cypix.io._contents import AXIS_WORDS, UNSTATED_AXES, Contents
from cypix.io._pages import Plane, as_colour, greyed, planes, stacked

# "all", "grey", text such as "1-3,nir", or a list of numbers counted from 1, ranges and names.
Bands: TypeAlias = str | Sequence[int | range | str]

_MAX_BANDS = 1_000_000  # a longer range is a slip, and would only fill memory
_LISTED_NAMES = 12


class NamedBand(NamedTuple):
    """A band, its distinct name, and the name of the channel whose frame or slice it is.

    `file` is the stem of the channel's file, if each channel has one of its own.
    """

    plane: Plane
    name: str
    channel: str
    file: str = ""


def parse_bands(bands: Bands) -> str | list[int | str]:
    """A choice of bands as "all", "grey", or a list of numbers and names."""
    if isinstance(bands, str):
        if (word := bands.strip().lower()) in ("all", "grey", "gray"):
            return "all" if word == "all" else "grey"
        bands = [_parsed(part.strip()) for part in bands.split(",")]
    if not isinstance(bands, Iterable):
        raise TypeError(f"bands must be 'all', 'grey' or a list of numbers or names, not {bands!r}")
    chosen: list[int | str] = []
    for item in bands:
        for each in item if isinstance(item, range) else [item]:
            chosen.append(each if isinstance(each, str) else check_int("a band", each, 1))
    if not chosen or "" in chosen:
        raise ValueError("bands must be 'all', 'grey', or numbers and names such as '1-3,nir'")
    return chosen


def _parsed(text: str) -> range | str:
    if not (match := re.fullmatch(r"(-?\d+)(?:\s*-\s*(\d+))?", text)):
        return text
    first, last = int(match[1]), int(match[2] or match[1])
    if not first <= last < first + _MAX_BANDS:
        raise ValueError(f"{text!r} is no range of bands: give the first and the last, as in 2-5")
    return range(first, last + 1)


def chosen_bands(
    contents: Contents,
    bands: str | Sequence[int | str],
    *,
    depth: str,
    nodata: Sequence[float],
    stored: bool,
) -> list[NamedBand]:
    """The bands of a file that `parse_bands` chose.

    Args:
        depth: The axis whose pages are the slices of a volume, or "" for flat bands.
        nodata: Further values to mask.
        stored: Whether to leave palette indices and inverted values as they are.
    """
    by_page = [planes(page, nodata, stored=stored) for page in contents.pages]
    if isinstance(bands, str):
        by_page = [greyed(each) if bands == "grey" else as_colour(each) or each for each in by_page]
        return _named(contents, by_page, depth)
    every = _named(contents, by_page, depth)
    last = max((band for band in bands if isinstance(band, int)), default=0)
    if last > len(every) and len(contents.pages) == 1:  # so its alpha is meant
        page = contents.pages[0]
        channels = [c._replace(role="") if c.role == "alpha" else c for c in page.channels]
        by_page = [planes(page._replace(channels=channels), nodata, stored=stored)]
        every = _named(contents, by_page, depth)
    if last > len(every):
        raise ValueError(f"it has no band {last}: its last is {len(every)}")

    by_name: dict[str, list[int]] = {}
    for index, band in enumerate(every):
        for name in {band.name.casefold(), band.channel.casefold()}:
            by_name.setdefault(name, []).append(index)
    indices: list[int] = []
    for wanted in bands:
        if isinstance(wanted, str) and wanted.casefold() not in by_name:
            raise ValueError(f"it has no band named {wanted!r}: its bands are {listed(every)}")
        indices += by_name[wanted.casefold()] if isinstance(wanted, str) else [wanted - 1]
    return [every[index] for index in dict.fromkeys(indices)]


def listed(bands: Sequence[NamedBand]) -> str:
    """The first few names, for a message."""
    names = [band.name for band in bands[:_LISTED_NAMES]]
    return ", ".join([*names, "..."] if len(bands) > len(names) else names)


def _named(contents: Contents, by_page: Sequence[list[Plane]], depth: str) -> list[NamedBand]:
    """The bands of all pages. The names that the file gives are kept if they tell bands apart."""
    groups: dict[tuple[tuple[str, int], ...], list[list[Plane]]] = {}
    lengths = dict(contents.axes)
    for bands, position in zip(by_page, contents.positions(), strict=True):
        key = tuple(at for at in position.items() if at[0] != depth and lengths[at[0]] > 1)
        groups.setdefault(key, []).append(bands)
    joined = {key: _volumes(slices) if depth else slices[0] for key, slices in groups.items()}

    def names(labels: Sequence[str], *, as_stated: bool) -> list[NamedBand]:
        return [
            band
            for key, bands in joined.items()
            for band in _names_at(dict(key), bands, labels, as_stated)
        ]

    for as_stated in (True, False):
        named = names(contents.labels, as_stated=as_stated)
        if len({band.name for band in named}) == len(named):
            return named
    return names((), as_stated=False)


def _names_at(
    position: dict[str, int], bands: Sequence[Plane], labels: Sequence[str], as_stated: bool
) -> Iterable[NamedBand]:
    """The bands at one position, with names such as "red", "DAPI" or "frame2_DAPI"."""
    steps = [f"{AXIS_WORDS[axis]}{index + 1}" for axis, index in position.items() if axis != "C"]
    page = ""
    if "C" in position:
        page = labels[position["C"]] if labels else f"channel{position['C'] + 1}"
    for number, plane in enumerate(bands, 1):
        if not as_stated:
            plane = plane._replace(channel=plane.channel._replace(name=""))
        if len(bands) == 1:
            parts = [plane.channel.name or page]
        else:
            role = plane.channel.role if as_stated or as_colour(bands) else ""
            own = role if role == plane.channel.name.lower() else plane.channel.name or role
            parts = [page, own or f"band{number}"]
        channel = "_".join(filter(None, parts))
        name = "_".join(filter(None, [*steps, channel])) or "grey"
        is_own_channel = any(axis in position for axis in UNSTATED_AXES)
        file = page if labels else ""
        yield NamedBand(plane, name, name if is_own_channel else channel or "grey", file)


def _volumes(slices: Sequence[list[Plane]]) -> list[Plane]:
    """Each band of some slices as a volume."""
    if len({len(bands) for bands in slices}) > 1:
        raise ValueError("its pages differ in their number of channels, so they are no volume")
    return [
        Plane(
            each[0].channel, np.result_type(*{p.dtype for p in each}), partial(_read_slices, each)
        )
        for each in zip(*slices, strict=True)
    ]


def _read_slices(slices: Sequence[Plane], box: Box) -> Array:
    return stacked([plane.read(box[1:]) for plane in slices[box[0]]], 0)
