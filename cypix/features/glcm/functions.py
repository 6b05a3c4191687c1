"""Grey-level co-occurrence matrices and their features, of images, regions and volumes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.adapters import on_levels
from cypix._core.binning import Binning
from cypix._core.checks import MAX_BINS, check_choice
from cypix._core.image import loaded
from cypix._core.inputs import as_array
from cypix._core.levels import Levels, from_zero
from cypix._core.pairs import COMBINE, as_columns
from cypix._core.tables import Rows, Table
from cypix._core.types import Array, Bins, ChannelAxis, ImageLike, LimitsLike, Progress
from cypix.features.glcm.definitions import Settings, check_names
from cypix.features.glcm.feature import GLCM
from cypix.features.glcm.measures import CoOccurrenceMatrices, describe_probabilities

_CELLS_AT_ONCE = 2**20  # of a user's matrices, which are copied as float64


def glcm(
    image: ImageLike,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    distances: Sequence[int] | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    symmetric: bool = True,
    mask: ImageLike = None,
    labels: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> Array:
    """Co-occurrence matrices: how often a pixel of level i has one of level j at an offset.

    A pair counts if both of its pixels are valid and inside the image or region. The lowest level
    has the index 0, but with `bins=None` the values themselves are the indices.

    Args:
        image: An array of any real type, or a list of arrays of any sizes.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        distances: Each d stands for the offsets (0, d), (-d, d), (-d, 0) and (-d, -d), or for a
            volume's 13 directions. The default is 1.
        offsets: Instead of `distances`: each as (row, column), or (plane, row, column) in a volume.
        symmetric: Whether to count each pair both ways.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image. NaN,
            infinities and the masked cells of a masked array are invalid too.
        labels: Whole numbers of the shape of one band, or a list with such an array for each
            image. Each label other than 0 is a region, and is measured on its own.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        int64 counts, indexed by (offset, i, j). Before those come an axis for a list's images or
        for the regions in ascending order of label, and an axis of bands, if there are such.

    Example:
        >>> glcm([[0, 0, 1, 2]], bins=None, offsets=[(0, 1)], symmetric=False).tolist()
        [[[1, 1, 0], [0, 0, 1], [0, 0, 0]]]

    Reference:
        Haralick, Shanmugam and Dinstein, "Textural features for image classification", 1973.
    """
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    surveys, by_band, size = rows.surveys(workers), [], 1
    settings = Settings.checked((), distances, offsets, symmetric, None, surveys[0].purpose)
    values_are_indices = bins is None and bin_width is None
    for survey in surveys:
        binning = Binning.checked(bins, bin_width, limits, survey.channel)
        if values_are_indices:
            binning = binning._replace(by_region=False)
        levels = binning.levels(binning.learn_limits(survey))
        if values_are_indices and isinstance(levels, Levels):
            levels = from_zero(levels)
        by_band.append(levels)
        size = max([size, *(each.bins for each in survey.levels_of_rows(levels))])
    build = partial(
        CoOccurrenceMatrices, settings, size=size, bands=len(rows.images) * len(surveys)
    )
    return rows.tabulate([on_levels(each, build) for each in by_band], workers, progress).values


def glcm_features(
    image: ImageLike,
    features: str | Sequence[str] | None = None,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    distances: Sequence[int] | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    symmetric: bool = True,
    combine: str | None = "mean",
    mask: ImageLike = None,
    labels: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Any]:
    """Haralick's features of the co-occurrence matrices of images or of their regions.

    With p(i, j) the share of the pairs of pixels whose levels are i and j, the usual five are:

    - `contrast`: sum (i - j)^2 p
    - `homogeneity`: sum p / (1 + |i - j|)
    - `energy`: sum p^2
    - `correlation`: the covariance of i and j over their standard deviations, or 1 if either is 0
    - `entropy`: -sum p log2 p

    The others, defined in docs/cooccurrence.md, are `idm`, `max_probability`, `mean`, `variance`,
    `dissimilarity`, `difference_variance`, `difference_entropy`, `sum_average`, `sum_variance`,
    `sum_entropy`, `cluster_shade`, `cluster_prominence`, `autocorrelation`, `inverse_variance`,
    `homogeneity_norm`, `idm_norm`, `imc1`, `imc2` and `mcc`.

    Args:
        image: An array of any real type, or a list of arrays of any sizes.
        features: A name, several names, "all", or None for the usual five.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        distances: Each d stands for the offsets (0, d), (-d, d), (-d, 0) and (-d, -d), or for a
            volume's 13 directions. The default is 1.
        offsets: Instead of `distances`: each as (row, column), or (plane, row, column) in a volume.
        symmetric: Whether to count each pair both ways.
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
        >>> glcm_features([[0, 0, 2, 2, 2]], ["contrast", "energy"], bins=None)
        {'contrast': 1.0, 'energy': 0.34375}

    Reference:
        Haralick, Shanmugam and Dinstein, "Textural features for image classification", 1973.
    """
    rows, names = Rows.checked(image, labels, mask, channel_axis, volume), check_names(features)
    feature = GLCM(
        features=features,
        bins=bins,
        bin_width=bin_width,
        limits=limits,
        distances=distances,
        offsets=offsets,
        symmetric=symmetric,
        combine=combine,
    )
    return rows.measure(feature, workers, progress).by_name(names, combine is None)


def glcm_matrix_features(
    matrix: ImageLike, features: str | Sequence[str] | None = None, *, combine: str | None = "mean"
) -> dict[str, Any]:
    """Haralick's features, as `glcm_features` defines them, of co-occurrence matrices of your own.

    Args:
        matrix: Counts or probabilities, symmetric or not, indexed by levels from 0: one square
            matrix, or a stack by (..., offset, i, j) such as `glcm` returns.
        features: A name, several names, "all", or None for `contrast`, `homogeneity`, `energy`,
            `correlation` and `entropy`.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None keeps them apart.

    Returns:
        A dict with a number for each feature, which is NaN for a matrix of zeros. For a stack it is
        a float64 array over the leading axes, after the axis of offsets if `combine` is None.

    Example:
        >>> glcm_matrix_features([[1, 2], [0, 1]], ["contrast", "energy"])
        {'contrast': 0.5, 'energy': 0.375}

    Reference:
        Haralick, Shanmugam and Dinstein, "Textural features for image classification", 1973.
    """
    names, combine = check_names(features), check_choice("combine", combine, COMBINE)
    stack = _checked_matrices(matrix)
    if stack.ndim == 2:
        stack, combine = stack[None], "mean"
    *leading, count, bins, _ = stack.shape
    pooled = count if combine == "merge" else 1
    groups = stack.reshape(-1, pooled, bins, bins)
    values = np.empty((len(groups), len(names)))
    for start in range(0, len(groups), at_once := max(_CELLS_AT_ONCE // (pooled * bins**2), 1)):
        some = slice(start, start + at_once)
        values[some] = describe_probabilities(_scaled_sums(groups[some]), names)
    columns = as_columns(values.reshape(-1, count // pooled, len(names)), combine)
    return Table(columns.reshape(*leading, columns.shape[1]), {}).by_name(names, combine is None)


def _checked_matrices(matrix: ImageLike) -> Array:
    stack = np.asarray(np.ma.filled(loaded(as_array("matrix", matrix)), 0))
    if stack.ndim < 2 or stack.shape[-1] != stack.shape[-2] or 0 in stack.shape[-3:]:
        raise ValueError(
            f"matrix must be square, or a stack of shape (..., offset, level, level), not "
            f"{stack.shape}: move the two axes of levels to the end"
        )
    if stack.shape[-1] > MAX_BINS:
        raise ValueError(f"matrix must have at most {MAX_BINS} levels, not {stack.shape[-1]}")
    if not 0 <= float(stack.min(initial=0)) <= float(stack.max(initial=0)) < math.inf:
        raise ValueError("matrix must hold counts or probabilities: finite, and not negative")
    return stack


def _scaled_sums(groups: Array) -> Array:
    """Each group's sum, scaled so that no product of its cells leaves float64's range."""
    exponents = np.frexp(groups.max(axis=(1, 2, 3), keepdims=True).astype(np.float64))[1]
    with np.errstate(under="ignore"):
        sums = np.ldexp(groups.astype(np.float64), -exponents).sum(axis=1)
    return np.where(sums < 1e-120, 0, sums)
