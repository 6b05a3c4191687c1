"""Grey-level co-occurrence matrices and their features, of images, regions and volumes."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.adapters import on_levels
from cypix._core.binning import Binning
from cypix._core.checks import MAX_BINS, check_choice
from cypix._core.image import as_array, loaded
from cypix._core.levels import Levels, from_zero
from cypix._core.pairs import COMBINE
from cypix._core.tables import Rows, Table
from cypix._core.types import Array, Bins, ImageLike, LimitsLike, Progress
from cypix.features.glcm.counts import Cells
from cypix.features.glcm.definitions import Settings, check_names
from cypix.features.glcm.feature import GLCM
from cypix.features.glcm.regions import Features, Matrices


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
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> Array:
    """Co-occurrence matrices: how often a pixel of level i has one of level j at an offset.

    A pair counts if both of its pixels are valid and inside the image or region. With `bins=None`
    the values themselves are the indices. The arguments are those of `glcm_features`.

    Returns:
        int64 counts, indexed by (offset, i, j), after an axis for a batch's images or the regions
        in ascending order of label, and one for bands.

    Example:
        >>> glcm([[0, 0, 1, 2]], bins=None, offsets=[(0, 1)], symmetric=False).tolist()
        [[[1, 1, 0], [0, 0, 1], [0, 0, 0]]]
    """
    rows = Rows.checked(image, labels, mask, channel_axis, volume)
    surveys, by_band, size = rows.surveys(workers), [], 1
    settings = Settings.checked((), distances, offsets, symmetric, None, surveys[0].purpose)
    for survey in surveys:
        binning = Binning.checked(bins, bin_width, limits, survey.channel)
        if bins is None and bin_width is None:  # the values themselves are the indices
            binning = binning._replace(by_region=False)
        levels = binning.levels(binning.learn_limits(survey))
        if bins is None and bin_width is None and isinstance(levels, Levels):
            levels = from_zero(levels)
        by_band.append(levels)
        size = max([size, *(each.bins for each in survey.levels_of_rows(levels))])
    build = partial(Matrices, settings, size=size, bands=len(rows.images) * len(surveys))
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
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Any]:
    """Haralick's features of the co-occurrence matrices of an image or its regions.

    With p(i, j) the share of the pairs whose levels are i and j, the usual five are:

    - `contrast`: sum (i - j)^2 p
    - `homogeneity`: sum p / (1 + |i - j|)
    - `energy`: sum p^2
    - `correlation`: the covariance of i and j over their standard deviations, or 1 if either is 0
    - `entropy`: -sum p log2 p

    The others, defined in docs/cooccurrence.md, are `idm`, `max_probability`, `mean`, `variance`,
    `dissimilarity`, `difference_variance`, `difference_entropy`, `sum_average`, `sum_variance`,
    `sum_entropy`, `cluster_shade`, `cluster_prominence`, `autocorrelation`, `inverse_variance`,
    `homogeneity_norm`, `idm_norm`, `imc1`, `imc2` and `mcc`. Without any pair, all are NaN.

    Args:
        image: An array of any real dtype, or a list of them.
        features: Names, "all", or None for the usual five.
        distances: Each d stands for the offsets (0, d), (-d, d), (-d, 0) and (-d, -d), or for a
            volume's 13 directions. The default is 1.
        offsets: Instead of `distances`: (row, column), or (plane, row, column) in a volume.
        symmetric: Whether to count each pair both ways.
        combine: "mean" averages the features of the offsets that have pairs, "merge" pools their
            counts, and None keeps them apart.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        A number for each feature. That becomes an array with an axis for each of these that there
        is: offsets kept apart, a batch's images or the regions, and bands. Regions add a `"label"`
        column, and the regions of a batch also an `"image"` column.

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
    """The features of `glcm_features`, from co-occurrence matrices of your own.

    Args:
        matrix: Counts or probabilities, symmetric or not, indexed by levels from 0: one square
            matrix, or a stack by (..., offset, i, j) such as `glcm` returns.
        features: Names, "all", or None for the usual five.
        combine: What to do with a stack's axis of offsets, as in `glcm_features`.

    Returns:
        A number for each feature, or an array over the stack's other axes, after the axis of
        offsets if `combine` is None.

    Example:
        >>> glcm_matrix_features([[1, 2], [0, 1]], ["contrast", "energy"])
        {'contrast': 0.5, 'energy': 0.375}
    """
    names, combine = check_names(features), check_choice("combine", combine, COMBINE)
    stack = _checked_matrices(matrix)
    if stack.ndim == 2:
        stack, combine = stack[None], "mean"
    *leading, count, bins, _ = stack.shape
    measure = Features(Settings(names, ((0, 1),) * count, False, combine), Levels(bins, 0, bins))
    values = measure.blank(math.prod(leading))
    for index, row in zip(np.ndindex(*leading), values, strict=True):
        groups = [stack[index]] if combine == "merge" else stack[index][:, None]
        measure.measure_large(map(_pooled, groups), row)
    values = measure.finished(values)
    return Table(values.reshape(*leading, *values.shape[1:]), {}).by_name(names, combine is None)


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


def _pooled(matrices: Array) -> Cells:
    """The cells of a sum of matrices, scaled so that no product of them leaves float64's range."""
    exponent = math.frexp(matrices.max())[1]
    with np.errstate(under="ignore"):
        total = np.ldexp(matrices.astype(np.float64), -exponent).sum(0)
    return Cells.of(np.where(total < 1e-120, 0, total))
