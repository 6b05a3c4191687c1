"""The weights of the two linear rules, from moments.

Both work on columns scaled to unit spread, so that a column's unit changes nothing.
"""

from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._moments import Moments

_EPSILON = float(np.finfo(np.float64).eps)

# The least shrinkage. A direction in which no class varies then decides alone if the class means
# differ along it, where a pseudo-inverse would discard it, and counts for nothing if they do not.
_RIDGE = 1e-11

# The score of a class whose prior is 0: finite, so that scores can be subtracted and averaged.
_NEVER = -1e30


class Rule(NamedTuple):
    """A score for each class, `weights @ x + intercepts`; of two classes, for the second alone."""

    weights: Array
    intercepts: Array
    shrinkage: float = 0.0
    temperature: float = 1.0


def fisher(moments: Moments, priors: Array, shrinkage: float | None) -> Rule:
    """The log posteriors of normal classes with one covariance. `shrinkage=None` estimates it."""
    counts, _, scatter = moments
    centre, offsets, variance = _spread(moments, counts / counts.sum())
    freedom = max(int(counts.sum()) - int(np.count_nonzero(counts)), 1)
    # One more row's worth of the total variance gives a scale to columns constant in each class.
    scale = _reciprocal_root((scatter.diagonal() + variance) / (freedom + 1), variance)
    covariance = scatter * (scale / freedom)
    covariance *= scale[:, None]
    if shrinkage is None:
        shrinkage = _estimate_shrinkage(covariance, freedom)
    covariance *= 1 - shrinkage
    covariance.flat[:: len(scale) + 1] += max(shrinkage, _RIDGE)
    weights = np.linalg.solve(covariance, (offsets * scale).T).T * scale
    log_priors = np.log(priors, out=np.full(len(priors), _NEVER), where=priors > 0)
    intercepts = log_priors - (weights * (centre + offsets / 2)).sum(axis=1)
    if len(counts) == 2:
        weights, intercepts = np.diff(weights, axis=0), np.diff(intercepts)
    return Rule(weights, intercepts, shrinkage)


def least_squares(moments: Moments, priors: Array) -> Rule:
    """The regression of each class's target, +1 for its rows and -1 for the others."""
    counts, _, scatter = moments
    centre, offsets, variance = _spread(moments, priors)
    scale = _reciprocal_root(variance, variance)
    with_targets = 2 * priors[:, None] * offsets * scale
    covariance = scatter / counts.sum() + (offsets.T * priors) @ offsets
    values, vectors = np.linalg.eigh(covariance * scale * scale[:, None])
    kept = values > values[-1] * max(len(values), 16) * _EPSILON
    weights = (with_targets @ vectors[:, kept] / values[kept]) @ vectors[:, kept].T
    # If scores scatter normally about their targets, with the variance of the residuals, then the
    # log posteriors are the scores over half that variance.
    residual = (4 * priors * (1 - priors)).sum() - (weights * with_targets).sum()
    temperature = max(float(residual) / (2 * max(int(np.count_nonzero(priors)) - 1, 1)), 1e-6)
    weights *= scale
    intercepts = 2 * priors - 1 - weights @ centre
    if len(counts) == 2:
        return Rule(weights[1:], intercepts[1:], temperature=temperature / 2)
    return Rule(weights, intercepts, temperature=temperature)


def _spread(moments: Moments, shares: Array) -> tuple[Array, Array, Array]:
    """The grand mean, class means less it, and total variances: 0 where only rounding varies."""
    counts, means, scatter = moments
    origin = means[shares.argmax()]
    centre = origin + shares @ (means - origin)
    offsets = (means - centre) * (counts > 0)[:, None]
    variance = scatter.diagonal() / counts.sum() + shares @ offsets**2
    rounding = np.maximum((4 * _EPSILON * centre) ** 2, 1e-280)
    return centre, offsets, np.where(variance > rounding, variance, 0)


def _reciprocal_root(squares: Array, variance: Array) -> Array:
    return (variance > 0) / np.sqrt(np.where(variance > 0, squares, 1))


def _estimate_shrinkage(covariance: Array, freedom: int) -> float:
    """Chen, Wiesel, Eldar and Hero's (2010) estimate, held to what the table's shape calls for.

    Theirs suits the covariance, but the rule uses its inverse. That is sound, however correlated
    the columns, when rows far outnumber them, and is ruled by noise when they do not.
    """
    columns = int(np.count_nonzero(covariance.diagonal()))  # those that vary within classes
    if columns < 2:
        return 0.0 if columns else 1.0
    trace, squares = np.trace(covariance), np.vdot(covariance, covariance)
    noise = (1 - 2 / columns) * squares + trace**2
    signal = (freedom + 1 - 2 / columns) * (squares - trace**2 / columns)
    estimate = float(noise / signal) if noise < signal else 1.0
    crowding = min(columns / freedom, 1.0) ** 2
    return min(max(estimate, crowding / 5), 9 * crowding)
