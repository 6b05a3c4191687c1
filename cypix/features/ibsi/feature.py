"""The radiomics families as features."""

from collections.abc import Sequence
from itertools import groupby

from cypix._core.checks import check_choice, check_window
from cypix._core.levels import Levels
from cypix._core.measure import Joined, Measure
from cypix._core.pairs import check_features, directions
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.types import Bins, LimitsLike, Size
from cypix.features._family import Quantized
from cypix.features._feature import Feature
from cypix.features.glcm.feature import GLCM
from cypix.features.ibsi.box_sums import HistogramWindows, MomentWindows
from cypix.features.ibsi.counts import Counts
from cypix.features.ibsi.fast_windows import fastest_counts
from cypix.features.ibsi.names import COMPUTED
from cypix.features.ibsi.statistics import Statistics
from cypix_ext.ibsi import first_order


class _Counted(Quantized):
    """A family that `Counts` measures."""

    def _chosen(self) -> tuple[str, ...]:
        return check_features(self.features, self.names, self.names)

    def _window(self, purpose: Purpose) -> tuple[int, ...]:
        return check_window(self.window, axes=purpose.axes) if purpose.per_pixel else ()

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        return self._counts(levels, purpose)

    def _counts(self, levels: Levels, purpose: Purpose, merged: bool = False) -> Measure:
        count, window = len(directions(purpose)), self._window(purpose)
        return fastest_counts(self._kind, levels.bins, count, window)(
            self._kind, self._chosen(), levels, directions=count, window=window, merged=merged
        )


class FirstOrder(_Counted):
    """First-order statistics: 20 values that describe the pixels whatever their arrangement.

    Columns are `firstorder_mean` and so on. Eighteen are of the values themselves, in the data's
    units, with NumPy's percentiles, the population variance and the excess kurtosis. Only `entropy`
    and `uniformity` use the grey levels. A ratio whose divisor is 0, such as the skewness of a flat
    region, is 0. Without a valid pixel, every value is NaN. In a table, `in_plane` changes
    nothing.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It matters
            only for maps and pixel classifiers.
        features: A name or a list of names from `FirstOrder.names`. None and "all" give every one.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.

    Example:
        >>> feature = FirstOrder(features="mean", bins=None)
        >>> table = cypix.measure([[1, 1, 1, 2], [1, 1, 3, 3]], feature)
        >>> table["firstorder_mean"].round(3).tolist()
        [1.625]

    References:
        The definitions are the IBSI's (Zwanenburg et al. 2020).
    """

    names = (*first_order.STATISTICS, *COMPUTED["histogram"])
    _kind = "firstorder"

    def _across_planes(self, learned: Learned, purpose: Purpose, levels: Levels) -> Measure:
        # No neighbours are involved, so the IBSI takes a region whole even where planes are apart.
        whole = purpose if purpose.per_pixel else purpose._replace(in_plane=None)
        return super()._across_planes(learned, whole, levels)

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        window, parts = self._window(purpose), list[Measure]()
        for of_levels, group in groupby(self._chosen(), COMPUTED["histogram"].__contains__):
            names = list(group)
            if of_levels and window:
                parts.append(HistogramWindows(names, levels, window))
            elif of_levels:
                parts.append(Counts("histogram", names, levels, directions=4, window=()))
            elif window and MomentWindows.suits(names, window):
                parts.append(MomentWindows(names, window))
            else:
                parts.append(Statistics(names, window))
        joined = Joined(parts)
        joined.window = window
        return joined


class GLRLM(_Counted):
    """Grey level run length matrix: 16 features of the straight runs of one level.

    Runs are counted by level (from 1) and length, along 4 directions in a picture and 13 in a
    volume. They end at invalid pixels and at the edge of the region or window. Columns are
    `glrlm_run_entropy` and so on. Without a valid pixel, every value is NaN.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It matters
            only for maps and pixel classifiers.
        features: A name or a list of names from `GLRLM.names`. None and "all" give every one.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        combine: "mean" averages each feature over the directions, and "merge" counts all of them
            in one matrix.

    Example:
        >>> feature = GLRLM(features="run_percentage", bins=None)
        >>> table = cypix.measure([[1, 1, 1, 2], [1, 1, 3, 3]], feature)
        >>> table["glrlm_run_percentage"].round(3).tolist()
        [0.719]

    References:
        Galloway 1975. The definitions are the IBSI's (Zwanenburg et al. 2020).
    """

    names = COMPUTED["glrlm"][:-1]
    _kind = "glrlm"

    def __init__(
        self,
        window: Size = 7,
        features: str | Sequence[str] | None = None,
        *,
        bins: Bins = 32,
        bin_width: float | None = None,
        limits: LimitsLike = None,
        combine: str = "mean",
    ):
        super().__init__(window, features, bins=bins, bin_width=bin_width, limits=limits)
        self.combine = combine

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        combine = check_choice("combine", self.combine, ("mean", "merge"))
        return self._counts(levels, purpose, merged=combine == "merge")


class GLSZM(_Counted):
    """Grey level size zone matrix: 16 features of the connected zones of one level.

    Zones are counted by level (from 1) and number of pixels. A pixel has 8 neighbours in a picture
    and 26 in a volume, less those that are invalid or outside the region or window. Columns are
    `glszm_zone_entropy` and so on. Without a valid pixel, every value is NaN.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It matters
            only for maps and pixel classifiers.
        features: A name or a list of names from `GLSZM.names`. None and "all" give every one.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.

    Example:
        >>> feature = GLSZM(features="zone_percentage", bins=None)
        >>> table = cypix.measure([[1, 1, 1, 2], [1, 1, 3, 3]], feature)
        >>> table["glszm_zone_percentage"].round(3).tolist()
        [0.375]

    References:
        Thibault et al. 2009. The definitions are the IBSI's (Zwanenburg et al. 2020).
    """

    names = COMPUTED["glszm"][:-1]
    _kind = "glszm"


class GLDM(_Counted):
    """Grey level dependence matrix (the IBSI's NGLDM): 17 features of how alike neighbours are.

    Pixels are counted by level (from 1) and dependence, which is 1 plus the neighbours of the same
    level. A pixel has 8 neighbours in a picture and 26 in a volume, less those that are invalid or
    outside the region or window. Columns are `gldm_dependence_entropy` and so on. Without a valid
    pixel, every value is NaN.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It matters
            only for maps and pixel classifiers.
        features: A name or a list of names from `GLDM.names`. None and "all" give every one.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.

    Example:
        >>> feature = GLDM(features="large_dependence_emphasis", bins=None)
        >>> table = cypix.measure([[1, 1, 1, 2], [1, 1, 3, 3]], feature)
        >>> table["gldm_large_dependence_emphasis"].round(3).tolist()
        [12.5]

    References:
        Sun and Wee 1983. The definitions are the IBSI's (Zwanenburg et al. 2020).
    """

    names = COMPUTED["gldm"]
    _kind = "gldm"


class NGTDM(_Counted):
    """Neighbourhood grey tone difference matrix: 5 features of how pixels stand out.

    Each pixel's level (from 1) is compared with the mean of its 8 neighbours in a picture or 26 in
    a volume, less those that are invalid or outside the region or window. Pixels without a
    neighbour are left out. Columns are `ngtdm_coarseness`, `_contrast`, `_busyness`, `_complexity`
    and `_strength`. Where a divisor is 0, as in a flat region, coarseness is 1e6 and the others
    are 0. Without a valid pixel, every value is NaN.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It matters
            only for maps and pixel classifiers.
        features: A name or a list of names from `NGTDM.names`. None and "all" give every one.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.

    Example:
        >>> feature = NGTDM(features="coarseness", bins=None)
        >>> table = cypix.measure([[1, 2]], feature)
        >>> table["ngtdm_coarseness"].round(3).tolist()
        [1.0]

    References:
        Amadasun and King 1989. The definitions are the IBSI's (Zwanenburg et al. 2020).
    """

    names = COMPUTED["ngtdm"]
    _kind = "ngtdm"


RADIOMICS = (FirstOrder, GLCM, GLRLM, GLSZM, GLDM, NGTDM)


def radiomics(
    window: Size = 7,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    combine: str = "mean",
) -> list[Feature]:
    """The whole radiomics table: first order and the five texture families, with every feature.

    With `bin_width`, `cypix.measure` gives pyradiomics's numbers. Maps and pixel classifiers leave
    out `glcm_mcc`.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It matters
            only for maps and pixel classifiers.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        combine: For `GLCM` and `GLRLM`: "mean" averages each feature over the directions, and
            "merge" counts all of them in one matrix.

    Returns:
        A list of `FirstOrder`, `GLCM`, `GLRLM`, `GLSZM`, `GLDM` and `NGTDM`, for `cypix.measure`,
        `cypix.measure_map` or a model. They have 98 columns.

    Example:
        >>> ct = np.random.default_rng(0).normal(40, 60, (8, 16, 16))
        >>> table = cypix.measure(ct, radiomics(bin_width=25), labels=ct > 0, volume=True)
        >>> len(table), list(table)[:3]
        (100, ['label', 'count', 'firstorder_mean'])

    References:
        The definitions are the IBSI's (Zwanenburg et al. 2020), and the names of all but the
        co-occurrence features are pyradiomics's (van Griethuysen et al. 2017).
    """
    features: list[Feature] = [
        family(window, "all", bins=bins, bin_width=bin_width, limits=limits) for family in RADIOMICS
    ]
    for feature in features:
        if isinstance(feature, GLCM | GLRLM):
            feature.combine = combine
    return features
