"""The run difference method on images, regions, batches and volumes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.adapters import on_levels
from cypix._core.binning import Binning
from cypix._core.tables import Rows, Table
from cypix._core.types import Array, Bins, ChannelAxis, ImageLike, LimitsLike, Progress
from cypix.features.rdm.definitions import check_names, shared_distance
from cypix.features.rdm.feature import RDM
from cypix.features.rdm.measures import RunDifferenceMatrices, RunDifferenceVectors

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
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> Array:
    """Run difference matrices: the number of pairs r steps apart whose levels differ by g.

    A pair counts once, if both of its pixels are valid and inside the image or region.

    Args:
        image: An array of any real type, or a list of arrays of any sizes.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        max_distance: The greatest number of steps between the pixels of a pair. All rows share it.
            The default is half the median shorter side of the images, or of the regions' bounding
            boxes, rounded down, and at least 1.
        offsets: The steps, each as (row, column), or (plane, row, column) in a volume. The default
            is 0, 45, 90 and 135 degrees, or a volume's 13 directions.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image. NaN,
            infinities and the masked cells of a masked array are invalid too.
        labels: Whole numbers of the shape of one band, or a list with such an array for each
            image. Each label other than 0 is a region, and is measured on its own.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        int64 counts, indexed by (offset, r - 1, g). Before those come an axis for a list's images
        or for the regions in ascending order of label, and an axis of bands, if there are such.

    Example:
        >>> rdm([[0, 1, 3, 3]], bins=None, max_distance=2, offsets=[(0, 1)]).tolist()
        [[[1, 1, 1, 0], [0, 0, 1, 1]]]

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    feature = RDM(
        bins=bins,
        bin_width=bin_width,
        limits=limits,
        max_distance=max_distance,
        offsets=offsets,
        combine=None,
    )
    return _tabulate(RunDifferenceMatrices, feature, rows, workers, progress)[0].values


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
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Array]:
    """The three vectors of the run difference method.

    With p(r, g) the share of the pairs that are r steps apart and whose levels differ by g:

    - `dgd[g] = sum_r p`, the distribution of grey-level differences
    - `dod[r - 1] = sum_g g p`, the distribution of average differences
    - `dad[g] = sum_r r p`, the distribution of average distances

    These definitions are reconstructed from the paper's description.

    Args:
        image: An array of any real type, or a list of arrays of any sizes.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        max_distance: The greatest number of steps between the pixels of a pair. All rows share it.
            The default is half the median shorter side of the images, or of the regions' bounding
            boxes, rounded down, and at least 1.
        offsets: The steps, each as (row, column), or (plane, row, column) in a volume. The default
            is 0, 45, 90 and 135 degrees, or a volume's 13 directions.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None keeps them apart.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image. NaN,
            infinities and the masked cells of a masked array are invalid too.
        labels: Whole numbers of the shape of one band, or a list with such an array for each
            image. Each label other than 0 is a region, and is measured on its own.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        A dict with each vector along the last axis of a float64 array, NaN without any pair. Before
        it comes an axis for each of these that there is: offsets kept apart, a list's images or the
        regions, and bands. Regions add a `"label"` column, and those of a list an `"image"` column.

    Example:
        >>> vectors = rdm_vectors([[0, 1, 3, 3]], bins=None, max_distance=2, offsets=[(0, 1)])
        >>> vectors["dgd"].tolist(), vectors["dod"].tolist()
        ([0.2, 0.2, 0.4, 0.2], [0.6, 1.0])

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    feature = RDM(
        bins=bins,
        bin_width=bin_width,
        limits=limits,
        max_distance=max_distance,
        offsets=offsets,
        combine=combine,
    )
    (values, keys), differences = _tabulate(RunDifferenceVectors, feature, rows, workers, progress)
    if combine is None:
        values = np.moveaxis(values, -2, 0)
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
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Any]:
    """Run difference features of images or of their regions.

    With p(r, g) the share of the pairs that are r steps apart and whose levels differ by g:

    - `lde`, large difference emphasis: the sum over g >= 1 of p ln(2 / g)
    - `sharpness`: sum p g^3
    - `smg`, the second moment of the differences: sum_g (sum_r p)^2
    - `smo`, the second moment of the average differences: sum_r (sum_g g p)^2
    - `ldel`, long distance emphasis for large differences: sum p r g^2

    Args:
        image: An array of any real type, or a list of arrays of any sizes.
        features: A name or several names. The default is all five.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        max_distance: The greatest number of steps between the pixels of a pair. All rows share it.
            The default is half the median shorter side of the images, or of the regions' bounding
            boxes, rounded down, and at least 1.
        offsets: The steps, each as (row, column), or (plane, row, column) in a volume. The default
            is 0, 45, 90 and 135 degrees, or a volume's 13 directions.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None keeps them apart.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image. NaN,
            infinities and the masked cells of a masked array are invalid too.
        labels: Whole numbers of the shape of one band, or a list with such an array for each
            image. Each label other than 0 is a region, and is measured on its own.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        A dict with a number for each feature, which is NaN without any pair. The number becomes a
        float64 array with an axis for each of these that there is: offsets kept apart, a list's
        images or the regions, and bands. Regions add a `"label"` column, and the regions of a list
        also an `"image"` column.

    Example:
        >>> rdm_features([[0, 1, 3, 3]], ["sharpness", "smo"], bins=None, max_distance=2)
        {'sharpness': 8.8, 'smo': 1.36}

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """
    rows, names = Rows.checked(image, labels, mask, channel_axis, volume), check_names(features)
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


def _tabulate(
    kind: type[RunDifferenceMatrices | RunDifferenceVectors],
    feature: RDM,
    rows: Rows,
    workers: int,
    progress: Progress,
) -> tuple[Table, int]:
    """Matrices or vectors with a feature's settings, and how many differences they all hold."""
    surveys, by_band, differences = rows.surveys(workers), [], 1
    settings, extents = feature._settings(surveys[0].purpose), surveys[0].extents()
    distance = settings.distance or shared_distance(extents)
    for survey in surveys:
        binning = Binning.checked(feature.bins, feature.bin_width, feature.limits, survey.channel)
        by_band.append(levels := binning.levels(binning.learn_limits(survey)))
        differences = max([differences, *(each.bins for each in survey.levels_of_rows(levels))])
    cells = kind.row_length(distance, differences)
    total = math.prod([len(extents), len(surveys), len(settings.steps), cells])
    if cells > MAX_MATRIX_CELLS or total > MAX_RESULT_CELLS:
        raise ValueError(
            f"the result would have {total:,} cells, {cells:,} an offset, and the limits are "
            f"{MAX_RESULT_CELLS:,} and {MAX_MATRIX_CELLS:,}: give fewer bins or a shorter "
            "max_distance, or call rdm_features, which needs no matrix"
        )
    build = partial(kind, settings._replace(distance=distance), differences=differences)
    return rows.tabulate(
        [on_levels(each, build) for each in by_band], workers, progress
    ), differences
