"""The run difference method on images, regions, batches and volumes."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.checks import check_choice, check_int
from cypix._core.image import Image, as_images, is_batch, one_each
from cypix._core.levels import Levels, band_levels
from cypix._core.pairs import COMBINE, Offset, check_features, check_offsets
from cypix._core.regions import find_regions
from cypix._core.tables import Table, tabulate
from cypix._core.types import Array, ImageLike, Progress
from cypix.features.rdm.counts import RunDifferences, half_shorter_side
from cypix_ext.rdm import counts as kernels

FEATURES = ("lde", "sharpness", "smg", "smo", "ldel")
MAX_RUN = 65_535
MAX_MATRIX_CELLS = 2**25
MAX_RESULT_CELLS = 2**28


def rdm(
    image: ImageLike,
    *,
    bins: int | None = 32,
    limits: Any = None,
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
        max_distance: The greatest r. By default half the shorter side of the image, or of each
            region's bounding box, rounded down, and at least 1.
        offsets: The steps, as (row, column), or (plane, row, column) in a volume. By default
            0, 45, 90 and 135 degrees, or a volume's 13 directions.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        int64 counts, indexed by (offset, r - 1, g), after an axis for a batch's images or the
        regions in ascending order of label, and one for bands. Smaller matrices end in zeros.

    Example:
        >>> rdm([[0, 1, 3, 3]], bins=None, max_distance=2, offsets=[(0, 1)]).tolist()
        [[[1, 1, 1, 0], [0, 0, 1, 1]]]

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """
    job = _Job(image, mask, labels, channel_axis, volume, offsets, max_distance)
    levels = band_levels(job.images, bins, limits, workers)
    distance, differences = job.checked_shape(levels, matrix=True)
    measures = [
        RunDifferences(
            each,
            job.steps,
            job.max_distance,
            pooled=False,
            matrix=True,
            finish=partial(_as_matrices, each.bins),
            shape=(distance, differences),
            dtype=np.int64,
        )
        for each in levels
    ]
    return job.tabulate(measures, workers, progress).values


def rdm_vectors(
    image: ImageLike,
    *,
    bins: int | None = 32,
    limits: Any = None,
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
    job = _Job(image, mask, labels, channel_axis, volume, offsets, max_distance)
    levels = band_levels(job.images, bins, limits, workers)
    distance, differences = job.checked_shape(levels, matrix=False)
    measures = [
        _of_vectors(
            each,
            job.steps,
            job.max_distance,
            combine,
            partial(_normalise, each.bins, differences),
            2 * differences + distance,
        )
        for each in levels
    ]
    values, keys = job.tabulate(measures, workers, progress)
    values = np.moveaxis(values, -2, 0) if combine is None else combined(values, combine)
    dgd, dad, dod = map(np.ascontiguousarray, np.split(values, [differences, 2 * differences], -1))
    return {**keys, "dgd": dgd, "dod": dod, "dad": dad}


def rdm_features(
    image: ImageLike,
    features: str | Sequence[str] | None = None,
    *,
    bins: int | None = 32,
    limits: Any = None,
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
    check_choice("combine", combine, COMBINE)
    job = _Job(image, mask, labels, channel_axis, volume, offsets, max_distance)
    measures = [
        feature_measure(each, job.steps, job.max_distance, combine)
        for each in band_levels(job.images, bins, limits, workers)
    ]
    values, keys = job.tabulate(measures, workers, progress)
    values = combined(values, combine)[..., [FEATURES.index(name) for name in names]]
    return Table(values, keys).by_name(names, per_offset=combine is None)


def check_max_distance(value: Any) -> int | None:
    """`max_distance`, where None is the default."""
    return None if value is None else check_int("max_distance", value, 1, MAX_RUN)


def lde_weights(bins: int) -> Array:
    """What each difference adds to `lde`."""
    weights = np.empty(bins)
    kernels.lde_weights(weights)
    return weights


def feature_measure(
    levels: Levels, steps: tuple[Offset, ...], max_distance: int | None, combine: str | None
) -> RunDifferences:
    """The measure of all of `FEATURES`, for `combined`."""
    weights = lde_weights(levels.bins)

    def finish(counts: Array, out: Array) -> None:
        kernels.features(counts, weights, out)

    measure = _of_vectors(levels, steps, max_distance, combine, finish, len(FEATURES))
    return measure._replace(weights=weights)


def combined(values: Array, combine: str | None) -> Array:
    """Values that end in (offset, value), with the offsets' axis dealt with as `combine` says."""
    if combine is None:
        return values
    has_pairs = ~np.isnan(values[..., :1])
    with np.errstate(all="ignore"):  # 0 / 0 is the NaN of no pairs
        return np.where(has_pairs, values, 0).sum(axis=-2) / has_pairs.sum(axis=-2)


def _of_vectors(
    levels: Levels,
    steps: tuple[Offset, ...],
    max_distance: int | None,
    combine: str | None,
    finish: Callable[[Array, Array], None],
    length: int,
) -> RunDifferences:
    pooled = combine == "merge"
    return RunDifferences(levels, steps, max_distance, pooled, False, finish, (length,), np.float64)


def _as_matrices(bins: int, counts: Array, out: Array) -> None:
    out[:, : counts.shape[1] // bins, :bins] = counts.reshape(len(counts), -1, bins)


def _normalise(bins: int, differences: int, counts: Array, out: Array) -> None:
    for i, vector in enumerate(np.split(counts, [bins, 2 * bins], axis=1)):
        out[:, i * differences : i * differences + vector.shape[1]] = vector
    with np.errstate(all="ignore"):  # 0 / 0 is the NaN of no pairs
        out /= counts[:, :bins].sum(axis=1, keepdims=True)


class _Job:
    """The checked images and settings of a public call."""

    def __init__(
        self,
        image: ImageLike,
        mask: ImageLike,
        labels: ImageLike,
        channel_axis: int | None,
        volume: bool,
        offsets: Any,
        max_distance: Any,
    ):
        self.images: list[Image] = as_images(image, mask, channel_axis, volume)
        self.batch = is_batch(image)
        self.labels = labels
        self.steps = check_offsets(offsets, None, len(self.images[0].shape))
        self.max_distance = check_max_distance(max_distance)

    def checked_shape(self, levels: Sequence[Levels], matrix: bool) -> tuple[int, int]:
        """The (distances, differences) that hold the result of any image, band or region."""
        boxes = [
            np.array([image.shape])
            if labels is None
            else find_regions(labels, image.shape).extents()[:, -len(image.shape) :]
            for image, labels in zip(
                self.images, one_each("labels", self.labels, len(self.images)), strict=True
            )
        ]
        extents = np.concatenate(boxes)
        distance = self.max_distance or int(half_shorter_side(extents).max(initial=1))
        differences = max(each.bins for each in levels)
        cells = distance * differences if matrix else distance + 2 * differences
        total = math.prod([len(extents), len(levels), len(self.steps), cells])
        if cells > MAX_MATRIX_CELLS or total > MAX_RESULT_CELLS:
            raise ValueError(
                f"the result would have {total:,} cells, {cells:,} an offset, and the limits are "
                f"{MAX_RESULT_CELLS:,} and {MAX_MATRIX_CELLS:,}: give fewer bins or a shorter "
                "max_distance, or call rdm_features, which needs no matrix"
            )
        return distance, differences

    def tabulate(
        self, measures: Sequence[RunDifferences], workers: int, progress: Progress
    ) -> Table:
        return tabulate(
            measures,
            self.images,
            batch=self.batch,
            labels=self.labels,
            workers=workers,
            progress=progress,
        )
