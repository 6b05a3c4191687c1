"""Seeded k-means."""

import numpy as np

from cypix._core.types import Array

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
    clusters = np.full(len(points), -1)
    for _ in range(_ROUNDS):
        closeness = points @ centres.T - (centres**2).sum(axis=1) / 2
        earlier, clusters = clusters, closeness.argmax(axis=1)
        if np.count_nonzero(clusters != earlier) <= len(points) // 1000:
            break
        members = np.eye(len(centres))[np.unique(clusters)][:, clusters]
        centres = members @ points / members.sum(axis=1, keepdims=True)
    return float(closeness.max(axis=1).sum()), clusters
