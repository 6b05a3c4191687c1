"""Distances between histograms."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cypix._core.checks import check_choice
from cypix._core.image import loaded
from cypix._core.inputs import as_array
from cypix._core.types import Array, ImageLike
from cypix_ext.classify import distances as kernels

_BLOCK_VALUES = 2**20  # of the pairs of one call, which is then short enough for Ctrl-C

# Each metric, from a function that sums a term of the differences. Hellinger's is given roots.
_METRICS: dict[str, Callable[[Callable[[str], Array]], Array]] = {
    "euclidean": lambda total: np.sqrt(total("square")),
    "manhattan": lambda total: total("magnitude"),
    "hellinger": lambda total: np.sqrt(total("square") / 2),
    "chi_square": lambda total: total("chi_square"),
    "intersection": lambda total: total("magnitude") / 2 + np.abs(total("difference")) / 2,
}


def histogram_distance(a: ImageLike, b: ImageLike, metric: str = "euclidean") -> float | Array:
    """The distance between histograms that lie along the last axis. The other axes broadcast.

    So `histogram_distance(table[:, None], table)` compares all pairs of rows. "intersection" is
    Swain and Ballard's (1991) similarity, turned into a distance.

    Args:
        a: One histogram, or an array of them. They are not normalised here, and NaN gives NaN.
        b: The histograms to compare them with, which have the same number of bins.
        metric: One of these, of which the last three refuse negative values.

            - "euclidean": `sqrt(sum (a - b)^2)`
            - "manhattan": `sum abs(a - b)`
            - "hellinger": `sqrt(sum (sqrt a - sqrt b)^2 / 2)`
            - "chi_square": `sum (a - b)^2 / (a + b)`, where 0 / 0 is 0
            - "intersection": `max(sum a, sum b) - sum min(a, b)`

    Returns:
        A float for two histograms, and otherwise float64 of the broadcast shape, less the bins.

    Example:
        >>> histogram_distance([[1, 0], [0.5, 0.5]], [0, 1], "manhattan").tolist()
        [2.0, 1.0]
    """
    measure = _METRICS[check_choice("metric", metric, _METRICS)]
    pair = [_histograms(name, value, metric) for name, value in (("a", a), ("b", b))]
    (*one, bins), (*other, other_bins) = (each.shape for each in pair)
    if bins != other_bins:
        raise ValueError(f"a and b must have the same number of bins, not {bins} and {other_bins}")
    try:
        shape = np.broadcast_shapes(tuple(one), tuple(other))
    except ValueError:
        raise ValueError(
            f"a and b have shapes {pair[0].shape} and {pair[1].shape}, which do not broadcast: "
            "for all pairs of two tables, give a[:, None] and b"
        ) from None
    tables = [each.reshape(-1, bins) for each in pair]
    rows = [
        np.broadcast_to(np.arange(len(table)).reshape(sides), shape).flat
        for table, sides in zip(tables, (one, other), strict=True)
    ]
    distances, block = np.empty(math.prod(shape)), _BLOCK_VALUES // max(bins, 16) + 1
    with np.errstate(all="ignore"):
        for start in range(0, distances.size, block):
            some = slice(start, start + block)
            distances[some] = measure(partial(_sums, tables, [each[some] for each in rows]))
    return distances.reshape(shape) if shape else float(distances[0])


def _sums(tables: Sequence[Array], rows: Sequence[Array], term: str) -> Array:
    sums = np.empty(len(rows[0]))
    kernels.sum_terms(tables[0], tables[1], rows[0], rows[1], term, sums)
    return sums


def _histograms(name: str, value: ImageLike, metric: str) -> Array:
    """Checked histograms, as the kernel takes them."""
    array = loaded(as_array(name, value))
    if np.ma.isMA(array):
        array = np.ma.filled(array.astype(float), np.nan)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise ValueError(f"{name} must have bins along its last axis, but has shape {array.shape}")
    if metric not in ("euclidean", "manhattan") and (array < 0).any():
        raise ValueError(f"the {metric} distance is for histograms, but {name} has negative values")
    if metric == "hellinger":
        array = np.sqrt(array.astype(np.float64))
    return np.require(
        array, np.float32 if array.dtype == np.float32 else np.float64, ["C", "A", "E"]
    )
