"""Which features a job measures, with which settings, and what their columns are called."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cypix._core.binning import DEFAULT_BINS, Binning
from cypix._core.checks import check_choice
from cypix._core.maps import measure_map
from cypix._core.tables import measure
from cypix._core.types import Limits, Size
from cypix.features import Feature, named
from cypix.features._catalog import BARE
from cypix.workflows._errors import SettingsError

USUAL = "contrast,homogeneity,energy,correlation,entropy"


class GreyLevels(NamedTuple):
    """The grey levels on which a band was measured. As text, it says so in words.

    Attributes:
        bins: Their number, unless they have a fixed width.
        low: The value at which they start, unless each image or region has its own.
        high: The value at which they end, likewise.
        bin_width: Their fixed width, if they have one.
        edges: Their edges, if those were given or are quantiles.

    Example:
        >>> print(GreyLevels(16, 0, 255))
        16 levels from 0 to 255
    """

    bins: int | None = None
    low: float | None = None
    high: float | None = None
    bin_width: float | None = None
    edges: tuple[float, ...] | None = None

    def __str__(self) -> str:
        span = "" if self.low is None else f" from {self.low} to {self.high}"
        if self.edges:
            return f"{self.bins} levels with the edges {','.join(map(str, self.edges))}"
        if self.bin_width:
            return f"levels {self.bin_width:g} wide{span}"
        return f"{self.bins} levels{span or ' over its whole range'}"


@dataclass(frozen=True)
class Selection:
    """The names of some features, and the settings that their families share."""

    names: Sequence[str]
    binning: Binning
    by_quantile: bool
    in_plane: str | None
    settings: Mapping[str, Any]

    @classmethod
    def checked(
        cls,
        features: str | Sequence[str],
        binning: str,
        in_plane: str | None,
        settings: Mapping[str, Any],
    ) -> "Selection":
        """From the arguments of a job. A setting of None is the family's default."""
        names = features.split(",") if isinstance(features, str) else features
        given = {name: value for name, value in settings.items() if value is not None}
        try:
            bins, width = given.get("bins", DEFAULT_BINS), given.get("bin_width")
            levels = Binning.checked(bins, width, given.get("limits"), (0, 1))
            by_quantile = check_choice("binning", binning, ("equal", "quantile")) == "quantile"
            if by_quantile and (levels.by_region or not isinstance(levels.bins, int)):
                raise ValueError("quantile binning takes a number of bins, and no width or edges")
            selection = cls([name.strip() for name in names], levels, by_quantile, in_plane, given)
            selection.features()
        except ValueError as error:
            raise SettingsError(str(error)) from None
        return selection

    def features(self, **settings: Any) -> list[Feature]:
        """A feature for each family, with these settings too."""
        return named(self.names, **{**self.settings, **settings})

    def features_on(self, levels: Sequence[GreyLevels], **settings: Any) -> list[Feature]:
        """A feature for each family, on these grey levels, one for each band."""
        features = self.features(**settings)
        for feature in features:
            own = feature.get_params()
            if levels[0].edges and "bin_width" in own:  # other bins are not grey levels
                feature.set_params(bins=[each.edges for each in levels], limits=None)
            elif levels[0].low is not None and "limits" in own:
                feature.set_params(limits=[(each.low, each.high) for each in levels])
        return features

    def takes(self, setting: str) -> bool:
        """Whether one of the families has this setting."""
        return any(setting in feature.get_params() for feature in self.features())

    def levels(self, limits: Limits | None = None) -> GreyLevels:
        """The grey levels within the limits that were given, or else within these."""
        bins, width, given, _ = self.binning
        low, high = given or limits or (None, None)
        if isinstance(bins, tuple):
            return GreyLevels(len(bins) - 1, low, high, edges=bins)
        return GreyLevels(bins, low, high, width)

    def with_window(self, window: Size) -> "Selection":
        """The same, with this window in place of each family's own."""
        return replace(self, settings={**self.settings, "window": window})

    def columns(self, volume: bool, *, per_pixel: bool) -> list[str]:
        """The names of the maps, or of a table's columns, in the order in which they are made."""
        blank = np.zeros((1,) * (3 if volume else 2), np.uint8)
        driver = measure_map if per_pixel else measure
        results = driver(blank, self.features(), volume=volume, in_plane=self.in_plane)
        return [name for name in results if name != "count"]

    def headings(self, volume: bool, *, per_pixel: bool) -> dict[str, str]:
        """What each of `columns` is called in a file, in the order in which they were asked for.

        A value that was named without its family's prefix keeps that name.
        """
        headings: dict[str, str] = {}
        for name in self.names:
            is_bare = name == "all" or any(name in family.names for family in BARE)
            for column in replace(self, names=[name]).columns(volume, per_pixel=per_pixel):
                headings.setdefault(column, column.partition("_")[2] if is_bare else column)
        return headings
