"""The run difference method on images, regions, batches and volumes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.adapters import on_levels
from cypix._core.binning import Binning
from cypix._core.checks import check_choice
from cypix._core.levels import Levels, RowLevels
from cypix._core.pairs import COMBINE, Offset, check_features, check_offsets
from cypix._core.tables import Rows
from cypix._core.types import Array, Bins, ImageLike, LimitsLike, Progress
from cypix.features.rdm.counts import RunDifferences
from cypix.features.rdm.definitions import (
    FEATURES,
    as_matrices,
    check_max_distance,
    combined,
    normalise,
    of_vectors,
    shared_distance,
)
from cypix.features.rdm.feature import RDM

MAX_MATRIX_CELLS = 2**25
MAX_RESULT_CELLS = 2**28


def rdm(
    image: ImageLike,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    max_distance: int | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    mask: ImageLike = None,
    labels: ImageLike = None,
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> Array:
    """Run difference matrices: the number of pairs r steps apart whose levels differ by g.

    A pair counts once, if both of its pixels are valid and inside the image or region.

    Args:
        image: An array of any real dtype, or a list of them.
        max_distance: The greatest r. By default half the median shorter side of the images, or of
            the regions' bounding boxes, rounded down, and at least 1.
        offsets: The steps, as (row, column), or (plane, row, column) in a volume. By default
            0, 45, 90 and 135 degrees, or a volume's 13 directions.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        int64 counts, indexed by (offset, r - 1, g), after an axis for a batch's images or the
        regions in ascending order of label, and one for bands.

    Example:
        >>> rdm([[0, 1, 3, 3]], bins=None, max_distance=2, offsets=[(0, 1)]).tolist()
        [[[1, 1, 1, 0], [0, 0, 1, 1]]]

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    settings = RDM(
        bins=bins, bin_width=bin_width, limits=limits, max_distance=max_distance, offsets=offsets
    )
    by_band, steps, distance, differences = _padded_shape(rows, settings, workers, matrix=True)

    def matrices(levels: Levels) -> RunDifferences:
        finish, shape = partial(as_matrices, levels.bins), (distance, differences)
        return RunDifferences(levels, steps, distance, False, True, finish, shape, np.int64)

    return rows.tabulate([on_levels(each, matrices) for each in by_band], workers, progress).values


def rdm_vectors(
    image: ImageLike,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    max_distance: int | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    combine: str | None = "mean",
    mask: ImageLike = None,
    labels: ImageLike = None,
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Array]:
    """The three vectors of p(r, g), the run difference matrix over its sum.

    `dgd[g] = sum_r p` is the distribution of grey-level differences, `dod[r - 1] = sum_g g p`
    that of average differences, and `dad[g] = sum_r r p` that of average distances. These
    definitions are reconstructed from the paper's description. The arguments are those of
    `rdm_features`.

    Returns:
        Each vector along a last axis, after the axes that `rdm_features` gives a feature.

    Example:
        >>> vectors = rdm_vectors([[0, 1, 3, 3]], bins=None, max_distance=2, offsets=[(0, 1)])
        >>> vectors["dgd"].tolist(), vectors["dod"].tolist()
        ([0.2, 0.2, 0.4, 0.2], [0.6, 1.0])
    """
    check_choice("combine", combine, COMBINE)
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    settings = RDM(
        bins=bins, bin_width=bin_width, limits=limits, max_distance=max_distance, offsets=offsets
    )
    by_band, steps, distance, differences = _padded_shape(rows, settings, workers, matrix=False)

    def vectors(levels: Levels) -> RunDifferences:
        finish = partial(normalise, levels.bins, differences)
        return of_vectors(levels, steps, distance, combine, finish, 2 * differences + distance)

    values, keys = rows.tabulate([on_levels(each, vectors) for each in by_band], workers, progress)
    values = np.moveaxis(values, -2, 0) if combine is None else combined(values, combine)
    dgd, dad, dod = map(np.ascontiguousarray, np.split(values, [differences, 2 * differences], -1))
    return {**keys, "dgd": dgd, "dod": dod, "dad": dad}


def rdm_features(
    image: ImageLike,
    features: str | Sequence[str] | None = None,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    max_distance: int | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    combine: str | None = "mean",
    mask: ImageLike = None,
    labels: ImageLike = None,
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Any]:
    """Run difference features, from the vectors of `rdm_vectors`.

    - `lde`, large difference emphasis: sum over g >= 1 of DGD(g) ln(2 / g)
    - `sharpness`: sum DGD(g) g^3
    - `smg`, second moment of DGD: sum DGD(g)^2
    - `smo`, second moment of DOD: sum DOD(r)^2
    - `ldel`, long distance emphasis for large differences: sum DAD(g) g^2

    Args:
        features: One name or several; by default all five.
        combine: "mean" averages the offsets that have pairs, "merge" pools their counts, and None
            gives each feature a leading axis of offsets.

    The other arguments are those of `rdm`.

    Returns:
        A number for each name, NaN where there are no pairs. It is an array with an axis of rows
        for a batch or for regions, which a `"label"` column names, and then one of bands.

    Example:
        >>> rdm_features([[0, 1, 3, 3]], ["sharpness", "smo"], bins=None, max_distance=2)
        {'sharpness': 8.8, 'smo': 1.36}
    """
    names = check_features(features, FEATURES, FEATURES)
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    feature = RDM(
        features=features,
        bins=bins,
        bin_width=bin_width,
        limits=limits,
        max_distance=max_distance,
        offsets=offsets,
        combine=combine,
    )
    return rows.measure(feature, workers, progress).by_name(names, combine is None)


def _padded_shape(
    rows: Rows, settings: RDM, workers: int, matrix: bool
) -> tuple[list[Levels | RowLevels], tuple[Offset, ...], int, int]:
    """Each band's levels, the steps, and the distances and differences that hold any result."""
    surveys, by_band, differences = rows.surveys(workers), [], 1
    steps = check_offsets(settings.offsets, None, surveys[0].purpose)
    distance = check_max_distance(settings.max_distance) or shared_distance(surveys[0].extents())
    for survey in surveys:
        binning = Binning.checked(
            settings.bins, settings.bin_width, settings.limits, survey.channel
        )
        by_band.append(levels := binning.levels(binning.learn_limits(survey)))
        differences = max([differences, *(each.bins for each in survey.levels_of_rows(levels))])
    cells = distance * differences if matrix else distance + 2 * differences
    total = math.prod([len(surveys[0].extents()), len(surveys), len(steps), cells])
    if cells > MAX_MATRIX_CELLS or total > MAX_RESULT_CELLS:
        raise ValueError(
            f"the result would have {total:,} cells, {cells:,} an offset, and the limits are "
            f"{MAX_RESULT_CELLS:,} and {MAX_MATRIX_CELLS:,}: give fewer bins or a shorter "
            "max_distance, or call rdm_features, which needs no matrix"
        )
    return by_band, steps, distance, differences
