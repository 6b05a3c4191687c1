"""Classes that pixel values alone tell apart by a wide margin.

Between such classes a pixel's own values are the evidence, and its surroundings could only mislead:
a pond is water, however unlike the labelled lake it looks, and so is the lake's shore.
"""

import numpy as np

from cypix._core.types import Array


def _are_apart(values: Array, indices: Array, gap: float) -> Array:
    """For each pair of classes, whether (columns, pixels) sets them over `gap` apart."""
    order = np.argsort(indices, kind="stable")
    by_class = np.split(values[:, order], np.cumsum(np.bincount(indices))[:-1], axis=1)
    quantiles = [np.quantile(each, [0.1, 0.5, 0.9], axis=1) for each in by_class]
    low, middle, high = np.stack(quantiles, axis=1)
    spreads = (high - low) / 2.56 + 1e-6  # the standard deviation, if the values were normal
    gaps = 2 * (middle[:, None] - middle) / (spreads[:, None] + spreads)
    return np.asarray(np.linalg.norm(gaps, axis=2) > gap)


def plain_groups(values: Array, indices: Array, gap: float) -> Array:
    """A group for each class, such that those of two groups are `gap` standard deviations apart."""
    from scipy.sparse.csgraph import connected_components

    if not len(values):
        return np.zeros(indices.max() + 1, np.intp)
    return np.asarray(
        connected_components(~_are_apart(values, indices, gap), directed=False)[1], np.intp
    )
