"""From run-difference counts to matrices, vectors and features."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cypix._core.checks import check_int
from cypix._core.image import Band
from cypix._core.labelled import LabelledBand
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.pairs import Offset, pair_columns
from cypix._core.types import Array, Progress
from cypix.features.rdm.counts import RunDifferences
from cypix_ext.rdm import counts as kernels

FEATURES = ("lde", "sharpness", "smg", "smo", "ldel")
MAX_RUN = 65_535


class RunFeatures(Measure):
    """Run difference features of images and regions."""

    def __init__(
        self,
        names: tuple[str, ...],
        steps: tuple[Offset, ...],
        distance: int | None,
        combine: str | None,
        levels: Levels,
    ):
        self.columns = pair_columns("rdm", names, None if combine else steps)
        self.chosen, self.combine = [FEATURES.index(name) for name in names], combine
        self.counts = feature_measure(levels, steps, distance, combine)

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        return self._columns(self.counts.of_band(band, workers, progress)[None])[0]

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        return self._columns(self.counts.of_regions(labelled, workers, progress))

    def _columns(self, rows: Array) -> Array:
        values = combined(rows, self.combine)[..., self.chosen]
        return np.moveaxis(values, -1, 1).reshape(len(rows), len(self.columns))


def shared_distance(extents: Array) -> int:
    """The default greatest distance of rows with these sides: half the median shorter side."""
    sides = np.sort(extents.min(axis=1)).tolist() or [0]
    return max((sides[len(sides) // 2] + sides[(len(sides) - 1) // 2]) // 4, 1)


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

    finish = partial(_features, weights)
    measure = of_vectors(levels, steps, max_distance, combine, finish, len(FEATURES))
    return replace(measure, weights=weights)


def _features(weights: Array, counts: Array, out: Array) -> None:
    kernels.features(counts, weights, out)


def combined(values: Array, combine: str | None) -> Array:
    """Values that end in (offset, value), with the offsets' axis dealt with as `combine` says."""
    if combine is None:
        return values
    has_pairs = ~np.isnan(values[..., :1])
    with np.errstate(all="ignore"):  # 0 / 0 is the NaN of no pairs
        return np.where(has_pairs, values, 0).sum(axis=-2) / has_pairs.sum(axis=-2)


def of_vectors(
    levels: Levels,
    steps: tuple[Offset, ...],
    max_distance: int | None,
    combine: str | None,
    finish: Callable[[Array, Array], None],
    length: int,
) -> RunDifferences:
    pooled = combine == "merge"
    return RunDifferences(levels, steps, max_distance, pooled, False, finish, (length,), np.float64)


def as_matrices(bins: int, counts: Array, out: Array) -> None:
    out[:, : counts.shape[1] // bins, :bins] = counts.reshape(len(counts), -1, bins)


def normalise(bins: int, differences: int, counts: Array, out: Array) -> None:
    for i, vector in enumerate(np.split(counts, [bins, 2 * bins], axis=1)):
        out[:, i * differences : i * differences + vector.shape[1]] = vector
    with np.errstate(all="ignore"):  # 0 / 0 is the NaN of no pairs
        out /= counts[:, :bins].sum(axis=1, keepdims=True)
