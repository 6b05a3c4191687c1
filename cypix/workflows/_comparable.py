"""Measuring the files of a batch alike, so that their results can be compared.

Each channel has one set of grey levels over all files and frames, and all rows have one longest
run. Those depend on every file, so a first pass surveys each file on its own, which lets a bad one
drop out, and a second pass measures. A file that depends on no other is measured in the first.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from typing import Any, Generic, NamedTuple, TypeVar, cast

import numpy as np

from cypix._core.limits import range_without_outliers, shared_limits
from cypix._core.quantize import bin_edges
from cypix._core.tables import Rows
from cypix._core.types import Array, Limits
from cypix.features import Feature
from cypix.features.rdm.definitions import shared_distance
from cypix.io import Raster
from cypix.io._label_uses import Regions
from cypix.workflows._batch import Batch, Share
from cypix.workflows._inputs import Inputs, Reopened
from cypix.workflows._selection import GreyLevels, Selection
from cypix.workflows._sources import Source

Result = TypeVar("Result")

_SURVEY_SHARE = 0.25  # of a job's time, roughly, when its files are read twice
# Integers and floats whose ranges differ more than this are in other units, such as counts and
# shares of 1. Common limits would leave the narrower range less than one of 32 levels.
_SAME_SCALE = 30
# Opening a small file takes longer than measuring it, so those stay open between the passes.
_KEPT_BYTES, _BYTES_A_FILE = 100_000_000, 20_000


class Opened(NamedTuple):
    """An image on the scale of the batch's first, its regions if any, and the rows they make."""

    raster: Raster
    regions: Regions | None
    rows: Rows


class Alike(NamedTuple):
    """How to measure one image: each band's grey levels, and the features on those."""

    levels: tuple[GreyLevels, ...]
    features: list[Feature]


class _Pool(NamedTuple):
    """The bands that share their grey levels: one channel's, in one kind of number."""

    channel: str
    kind: str


class _Survey(NamedTuple):
    """What the first pass learns of one file: by band, and the extents of its rows."""

    pools: Sequence[_Pool]
    ranges: Sequence[Limits | None]
    extents: Array
    size: tuple[int, ...]
    dtype: np.dtype[Any]


class Comparable(Generic[Result]):
    """Does `work` on each image of a batch, with settings that all of them share."""

    def __init__(
        self,
        inputs: Inputs,
        selection: Selection,
        work: Callable[[Source, Opened, Alike, Share], Result],
        regions_of: Callable[[Raster], Regions | None] = lambda _: None,
        *,
        shares_distance: bool = False,
    ):
        self.inputs, self.selection, self.work = inputs, selection, work
        self.regions_of, self.shares_distance = regions_of, shares_distance
        self.opened, self.alike = lru_cache(1)(self._open), cache(self._alike)
        self.kept: dict[Source, Opened] = {}
        _, width, limits, by_region = selection.binning
        self.has_levels = selection.takes("limits")
        self.finds_limits = self.has_levels and not (width or limits or by_region)

    def run(self, batch: Batch) -> dict[Source, Result]:
        """The result for each image that did not fail, in order."""
        surveys: dict[Source, _Survey] = {}
        results: dict[Source, Result] = {}

        def first_pass(source: Source, share: Share) -> None:
            opened = self.opened(source)
            if self._depends_on_others(opened.raster):
                surveys[source] = self._survey(source, opened, share.workers)
                if _bytes_held(opened) <= _KEPT_BYTES / len(sources):
                    self.kept[source] = opened
            else:
                levels = (self._levels(_whole_range(opened.raster)),) * len(opened.raster.names)
                results[source] = self.work(source, opened, self.alike(levels), share)

        def second_pass(source: Source, share: Share) -> None:
            alike = self.alike(tuple(levels[pool] for pool in surveys[source].pools), distance)
            results[source] = self.work(source, self.opened(source), alike, share)

        sources, first = self.inputs.sources, self.inputs.first
        split = _SURVEY_SHARE if first and self._depends_on_others(first) else 1
        batch.part(0, split).each(sources, first_pass)
        if surveys := {source: surveys[source] for source in sources if source in surveys}:
            levels = self._shared_levels(surveys, batch.workers)
            distance = self._shared_distance(surveys)
            batch.part(split, 1).each(list(surveys), second_pass)
        return {source: results[source] for source in sources if source in results}

    def _open(self, source: Source) -> Opened:
        if source in self.kept:
            return self.kept[source]
        raster = self.inputs.open_like_first(source)
        regions = self.regions_of(raster)
        numbers = regions.numbers if regions else None
        rows = Rows.checked(raster, numbers, None, raster.channel_axis, raster.volume)
        return Opened(raster, regions, rows)

    def _depends_on_others(self, raster: Raster) -> bool:
        has_own_limits = not self.finds_limits or _whole_range(raster) is not None
        return self.shares_distance or self.selection.by_quantile or not has_own_limits

    def _levels(self, limits: Limits | None) -> GreyLevels:
        if not self.has_levels:
            return GreyLevels()
        return self.selection.levels(limits if self.finds_limits else None)

    def _alike(self, levels: tuple[GreyLevels, ...], distance: int | None = None) -> Alike:
        settings = {"max_distance": distance} if distance else {}
        return Alike(levels, self.selection.features_on(levels, **settings))

    def _survey(self, source: Source, opened: Opened, workers: int) -> _Survey:
        raster, surveys = opened.raster, opened.rows.surveys(workers, self.selection.in_plane)
        known = _whole_range(raster)
        ranges = [known] * len(surveys)
        # Reading every band now also finds a damaged file before it has a say in the quantiles.
        if (self.finds_limits and not known) or self.selection.by_quantile:
            found = [range_without_outliers(next(each.measured()), workers) for each in surveys]
            ranges = ranges if known else found
        kind = raster.dtype.name if known else "float" if raster.dtype.kind == "f" else "integer"
        first = self.inputs.first or raster
        # A file that was converted to the scale of bytes shares their levels, if it fits in them.
        span = None if known else _whole_range(first)
        if span and _lie_within(ranges, span) and self._is_rescaled(source, raster):
            kind, ranges = first.dtype.name, [span] * len(ranges)
        pools = [_Pool(channel, kind) for channel in _channels(raster, first)]
        return _Survey(pools, ranges, surveys[0].extents(), raster.size, raster.dtype)

    def _is_rescaled(self, source: Source, raster: Raster) -> bool:
        return {*raster.layout.scalings} != {*self.inputs.open(source).layout.scalings}

    def _shared_levels(
        self, surveys: Mapping[Source, _Survey], workers: int
    ) -> dict[_Pool, GreyLevels]:
        members: dict[_Pool, list[tuple[Source, int]]] = defaultdict(list)
        for source, survey in surveys.items():
            for band, pool in enumerate(survey.pools):
                members[pool].append((source, band))

        def limits_of(bands: Sequence[tuple[Source, int]]) -> Limits:
            return shared_limits([surveys[source].ranges[band] for source, band in bands])

        levels = {}
        for pool, bands in members.items():
            other = pool._replace(kind={"float": "integer", "integer": "float"}.get(pool.kind, ""))
            if other in members and _on_one_scale(limits_of(bands), limits_of(members[other])):
                bands = members[min(pool, other)] + members[max(pool, other)]
            levels[pool] = self._levels(limits_of(bands))
            if self.selection.by_quantile and self.has_levels:
                views = [self._view(source, band, surveys[source]) for source, band in bands]
                levels[pool] = _quantiles(levels[pool], views, workers)
        return levels

    def _view(self, source: Source, band: int, survey: _Survey) -> Reopened:
        """One band, masked outside the regions."""
        return Reopened(
            partial(_read_band, partial(self.opened, source), band), survey.size, survey.dtype
        )

    def _shared_distance(self, surveys: Mapping[Source, _Survey]) -> int | None:
        if not self.shares_distance:
            return None
        axes = min(survey.extents.shape[1] for survey in surveys.values())
        return shared_distance(np.concatenate([s.extents[:, -axes:] for s in surveys.values()]))


def _bytes_held(opened: Opened) -> int:
    """Roughly what an open image takes, if its format is decoded whole."""
    raster, bytes_of_labels = opened.raster, 8 if opened.regions else 0
    return _BYTES_A_FILE + math.prod(raster.shape) * (raster.dtype.itemsize + 1 + bytes_of_labels)


def _whole_range(raster: Raster) -> Limits | None:
    """The limits of bytes and booleans, which do not depend on their values."""
    return {"B": (0, 255), "?": (0, 1)}.get(raster.dtype.char)


def _lie_within(ranges: Sequence[Limits | None], span: Limits) -> bool:
    return all(span[0] <= low and high <= span[1] for low, high in filter(None, ranges))


def _channels(raster: Raster, first: Raster) -> Sequence[str]:
    """Each band's channel: by name if the file has names in common with `first`, else by place."""
    own, theirs = (dict.fromkeys(each.channels) for each in (raster, first))
    renamed = {} if own.keys() & theirs.keys() else dict(zip(own, theirs, strict=False))
    return [renamed.get(name, name) for name in raster.channels]


def _on_one_scale(ours: Limits, theirs: Limits) -> bool:
    ends = (*ours, *theirs)
    return max(ends) - min(ends) <= _SAME_SCALE * min(ours[1] - ours[0], theirs[1] - theirs[0])


def _read_band(opened: Callable[[], Opened], band: int, box: tuple[slice, ...]) -> Array:
    raster, regions, _ = opened()
    values = raster[box if raster.channel_axis is None else (*box, band)]
    return (
        np.ma.masked_where(np.ma.filled(regions.numbers[box], 0) == 0, values)
        if regions
        else values
    )


def _quantiles(equal: GreyLevels, bands: Sequence[Reopened], workers: int) -> GreyLevels:
    """Levels of equal width, with their inner edges moved to the bands' quantiles."""
    edges = bin_edges(
        bands,
        cast(int, equal.bins),
        method="quantile",
        limits=cast(Limits, (equal.low, equal.high)),
        volume=len(bands[0].shape) == 3,
        workers=workers,
    )
    return equal._replace(edges=tuple(edges.tolist()))
