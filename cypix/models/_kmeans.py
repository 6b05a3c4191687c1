"""Seeded k-means."""

import numpy as np

from cypix._core.types import Array
from cypix.models.pixel.rules import winners

_STARTS = 8
_ROUNDS = 50


def k_means(points: Array, count: int) -> Array:
    """Each row's cluster, in the tightest of several runs. Few distinct rows leave some empty."""
    rng = np.random.default_rng(0)
    runs = (_settled(points, _seeds(points, count, rng)) for _ in range(_STARTS))
    return max(runs, key=lambda run: run[0])[1]


def _seeds(points: Array, count: int, rng: "np.random.Generator") -> Array:
    """k-means++ (Arthur and Vassilvitskii 2007): far rows are likelier to be the next centre."""
    centres, squares = [points[rng.integers(len(points))]], np.full(len(points), np.inf)
    while len(centres) < count:
        gaps = points - centres[-1]
        squares = np.minimum(squares, np.einsum("ij,ij->i", gaps, gaps))
        if not squares.any():
            break
        centres.append(points[rng.choice(len(points), p=squares / squares.sum())])
    return np.array(centres)


def _settled(points: Array, centres: Array) -> tuple[float, Array]:
    """Lloyd's rounds. The number returned is the greater, the tighter the clusters."""
    clusters, columns = np.full(len(points), -1), np.ascontiguousarray(points.T)
    for _ in range(_ROUNDS):
        closeness = centres @ columns - (centres**2).sum(axis=1, keepdims=True) / 2
        earlier, clusters = clusters, winners(closeness)
        if np.count_nonzero(clusters != earlier) <= len(points) // 1000:
            break
        sizes = np.bincount(clusters)
        members = clusters == sizes.nonzero()[0][:, None]
        centres = members @ points / sizes[sizes > 0, None]
    return float(closeness.max(axis=0).sum()), clusters
