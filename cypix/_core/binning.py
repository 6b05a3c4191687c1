"""The arguments `bins`, `bin_width` and `limits`: their checks, and the levels they ask for."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import MAX_BINS, check_int, check_real, check_sequence
from cypix._core.levels import Levels, RowLevels
from cypix._core.survey import Purpose, Survey
from cypix._core.types import Bins, Limits, LimitsLike

DEFAULT_BINS = 32


class Binning(NamedTuple):
    """The checked settings of one band's grey levels.

    Attributes:
        bins: The number of equal bins, their edges, or None with a `width` or for whole numbers.
        width: The fixed width of the bins, if they have one.
        limits: The limits, if they were given.
        by_region: Whether `limits="region"` was given.
    """

    bins: int | tuple[float, ...] | None
    width: float | None = None
    limits: Limits | None = None
    by_region: bool = False

    @classmethod
    def checked(
        cls, bins: Bins, bin_width: float | None, limits: LimitsLike, channel: tuple[int, int]
    ) -> "Binning":
        """The settings of band `channel[0]` of `channel[1]`, which is 0 if that is not known."""
        if limits is None and bin_width is None and type(bins) is int and 0 < bins <= MAX_BINS:
            return cls(bins)
        by_region = isinstance(limits, str) and limits == "region"
        pair = None if limits is None or by_region else band_limits(limits, channel)
        if bin_width is not None:
            if not (bins is None or (type(bins) is int and bins == DEFAULT_BINS)):
                raise ValueError("give bins or bin_width, not both")
            if not (width := check_real("bin_width", bin_width)) > 0:
                raise ValueError(f"bin_width must be above 0, not {bin_width}")
            return cls(None, width, pair, by_region)
        if not isinstance(bins, list | tuple | range | np.ndarray):
            count = None if bins is None else check_int("bins", bins, 1, MAX_BINS)
            return cls(count, None, pair, by_region)
        if limits is not None:
            raise ValueError("edges as bins= have their own limits: leave limits out")
        edges = _check_edges(_of_band("bins", bins, "edges", channel))
        return cls(edges, None, (edges[0], edges[-1]))

    def follows_rows(self, purpose: Purpose) -> bool:
        """Whether each image or region of a table has levels of its own."""
        from_own_least = self.width is not None and self.limits is None and not purpose.for_model
        return not purpose.per_pixel and (self.by_region or from_own_least)

    def learn_limits(self, survey: Survey) -> Limits | None:
        """The limits that all rows share, or None if each has its own."""
        if self.follows_rows(survey.purpose):
            return None
        whole_numbers = self.bins is None and self.width is None
        if self.limits is not None:
            if whole_numbers and any(band.dtype.kind == "f" for band in survey.bands):
                survey.exact_range(whole_numbers=True)  # refuses fractions
            return self.limits
        if self.bins is None or self.by_region:
            return survey.exact_range(whole_numbers=whole_numbers)
        return survey.default_limits()

    def levels(self, limits: Limits | None) -> Levels | RowLevels:
        """The levels within the limits that `learn_limits` gave."""
        if isinstance(self.bins, tuple):
            return Levels.of_edges(self.bins)
        rule = RowLevels(self.bins, self.width)
        if limits is None:
            return rule
        if self.width is not None and self.limits is not None:
            return Levels.of_width(limits, self.width, start=limits[0])
        return rule.between(limits)


def check_limits(limits: object) -> Limits:
    """(low, high) as Python numbers. Integers stay integers, which keeps 64-bit ones exact."""
    pair = check_sequence("limits", limits, "two numbers, (low, high)")
    if len(pair) != 2:
        raise ValueError(f"limits must be (low, high), not {limits!r}")
    low, high = (
        int(end)
        if isinstance(end, int | np.integer) and abs(int(end)) <= 2**64
        else check_real("limits", end)
        for end in pair
    )
    if low > high:
        raise ValueError(f"limits must be (low, high) with low <= high, not {limits!r}")
    return low, high


def band_limits(limits: object, channel: tuple[int, int]) -> Limits:
    """One band's limits, from one pair for all bands or a pair for each."""
    if isinstance(limits, str):
        raise ValueError(f'limits must be (low, high) or "region", not {limits!r}')
    return check_limits(_of_band("limits", limits, "pairs", channel))


def _of_band(name: str, value: object, items: str, channel: tuple[int, int]) -> Any:
    """A sequence of numbers that all bands share, or one band's row of a table of them."""
    rows = check_sequence(name, value, "numbers")
    if not isinstance(rows[0], list | tuple | np.ndarray):
        return value
    if channel[1] and len(rows) != channel[1]:
        raise ValueError(f"{name} has {len(rows)} {items} for {channel[1]} channels")
    return rows[channel[0]]


def _check_edges(edges: object) -> tuple[float, ...]:
    given = check_sequence("bins", edges, "edges")
    if not 2 <= len(given) <= MAX_BINS + 1:
        raise ValueError(f"bins must have from 2 to {MAX_BINS + 1} edges, not {len(given)}")
    checked = tuple(check_real("an edge in bins", edge) for edge in given)
    if any(low > high for low, high in pairwise(checked)):
        raise ValueError("the edges in bins must be in ascending order")
    return checked
