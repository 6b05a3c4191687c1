"""Scores to probabilities, with the same bits on every CPU."""

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._table import batches
from cypix_ext.classify import scores as kernels


def softmax(scores: Array) -> Array:
    """`exp(scores)` over its sum along the last axis, as float64. One NaN makes its row NaN."""
    scores = np.require(scores, np.float64, ["C", "A"])
    shares = np.empty(scores.shape)
    if scores.size:
        classes = scores.shape[-1]
        source, target = scores.reshape(-1, classes), shares.reshape(-1, classes)
        for rows in batches(len(source), classes):
            kernels.softmax(source[rows], target[rows])
    return shares
