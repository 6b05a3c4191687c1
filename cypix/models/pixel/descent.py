"""Gradient descent by Adam, whose sums have a fixed order and so the same bits on every CPU."""

import math
from collections.abc import Iterator

import numpy as np

from cypix._core.threads import checkpoint
from cypix._core.types import Array
from cypix_ext.segment import network as kernels

_BATCH = 256
_LEARNING_RATE = 0.02  # at the start; it falls to 0 in a straight line
_WEIGHT_DECAY = 1e-3
_LOGISTIC_STEPS, _LOGISTIC_PACE, _LOGISTIC_DECAY = 100, 15, 1e-4  # it is convex, and can hurry


def product(left: Array, right: Array) -> Array:
    """`left @ right` in float32, summed in an order that is the same on every CPU."""
    if not len(right):
        return np.zeros((len(left), right.shape[1]), np.float32)
    out = np.empty((len(left), right.shape[1]), np.float32)
    kernels.multiply(np.asarray(left, np.float32), np.ascontiguousarray(right), out)
    return out


def train_network(
    values: Array, indices: Array, sizes: tuple[int, int], steps: int, noise: float
) -> tuple[Array, Array]:
    """The weights of the layers of (units, classes), each with a last column of biases."""
    (inputs, rows), (units, classes) = values.shape, sizes
    rng, batch, split = np.random.default_rng(0), min(_BATCH, rows), units * (inputs + 1)
    state = np.zeros((3, split + classes * (units + 1)), np.float32)
    state[0] = rng.random(state.shape[1]) - 0.5
    hidden, output = state[0, :split].reshape(units, -1), state[0, split:].reshape(classes, -1)
    hidden *= np.float32(np.sqrt(3 / inputs))
    output *= np.float32(np.sqrt(3 / units))
    gradients = np.empty(state.shape[1], np.float32)
    jitter = (rng.random((inputs, 8 * batch), np.float32) - 0.5) * np.float32(noise * np.sqrt(12))
    x, active = np.ones((inputs + 1, batch), np.float32), np.ones((units + 1, batch), np.float32)
    starts, shifts = (rng.integers(end - batch + 1, size=steps) for end in (rows, 8 * batch))
    targets = np.eye(classes, dtype=np.float32)
    for rate, start, shift in zip(_rates(steps), starts.tolist(), shifts.tolist(), strict=True):
        np.add(values[:, start : start + batch], jitter[:, shift : shift + batch], out=x[:-1])
        np.maximum(product(hidden, x), 0, out=active[:-1])
        errors = product(output, active)
        kernels.softmax(errors)
        errors -= targets.take(indices[start : start + batch], axis=1)
        errors /= np.float32(batch)
        blame = product(output[:, :-1].T, errors) * (active[:-1] > 0)
        gradients[:split] = product(x, blame.T).T.ravel()
        gradients[split:] = product(errors, active.T).ravel()
        kernels.adam_step(gradients, rate, _WEIGHT_DECAY, state)
    return hidden, output


def logistic_regression(values: Array, indices: Array, weights: Array, start: Array) -> Array:
    """A row (*weights, intercept) for each class, for float32 (inputs, rows) and rows' `weights`.

    Training begins from the weights `start`, and sees every row in every step.
    """
    centres = values.mean(axis=1, dtype=np.float64).astype(np.float32)
    x = np.concatenate([values - centres[:, None], np.ones((1, len(indices)), np.float32)])
    rows, shares = np.ascontiguousarray(x.T), (weights / weights.sum()).astype(np.float32)
    state = np.zeros((3, len(start) * len(x)), np.float32)
    rule = state[0].reshape(len(start), -1)
    rule[:, :-1] = start
    targets = np.eye(len(start), dtype=np.float32)[:, indices]
    for rate in _rates(_LOGISTIC_STEPS):
        errors = product(rule, x)
        kernels.softmax(errors)
        gradients = product((errors - targets) * shares, rows)
        kernels.adam_step(gradients.ravel(), _LOGISTIC_PACE * rate, _LOGISTIC_DECAY, state)
    rule[:, -1] -= (rule[:, :-1] * centres).sum(axis=1)
    return rule.copy()


def _rates(steps: int) -> Iterator[float]:
    """Adam's rate for each step. Its running means start from 0, and are corrected for that."""
    mean_lack, square_lack = 1.0, 1.0
    for step in range(steps):
        checkpoint()
        mean_lack, square_lack = 0.9 * mean_lack, 0.99 * square_lack
        yield _LEARNING_RATE * (1 - step / steps) * math.sqrt(1 - square_lack) / (1 - mean_lack)
