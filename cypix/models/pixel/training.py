"""Training the default rule: a neural network, with linear discriminants added to its scores.

The network finds shapes and combinations. The discriminants are steadier where few strokes must
stand for a class, and put a border midway between two classes. Their scores are log odds, so one
that separates the classes by a wide margin decides alone, and one that cannot adds little.
"""

from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._discriminants import fisher
from cypix.classifiers._moments import Moments
from cypix.features.filters.multiscale import Kind
from cypix.models.pixel.lighting import Layout, relight
from cypix.models.pixel.network import NeuralNetwork, balanced_rows

_ROWS = 16_384  # relit pixels that the rule learns from, unless there are many classes
_ROWS_A_CLASS = 256
_LINEAR_ROWS = 8_192
_PRIOR_POWER = 0.5  # of each class's share; at 1, small classes would shrink and lose overlap (IoU)
_UNITS = 24
_STEPS = 300
_NOISE = (0.8, 0.5)


class _Discriminant(NamedTuple):
    """How much a linear discriminant's scores count, and the shrinkage of its covariance."""

    weight: float
    shrinkage: float


_ON_TEXTURE = _Discriminant(0.2, 0.05)
_ON_CONTEXT = _Discriminant(0.15, 0.1)
_ON_PIXEL = _Discriminant(0.2, 0.02)


class Trainer(NamedTuple):
    """A table of the default features, from any rows of which a rule can be trained.

    Attributes:
        columns: The table, as float32 (columns, pixels).
        indices: Each pixel's index into `classes`.
        classes, counts: The sorted classes, and how many labelled pixels each has.
        layout: What each column is.
        is_sparse: Whether the labels are strokes, and not most of the pixels.
    """

    columns: Array
    indices: Array
    classes: Array
    counts: Array
    layout: Layout
    is_sparse: bool

    def train(self, relighting: float, rows: Array | None = None) -> NeuralNetwork:
        """The rule for a strength of relighting. On some `rows` only, it is a quicker trial."""
        count, layout, rng = len(self.classes), self.layout, np.random.default_rng(0)
        numbers = np.arange(len(self.indices)) if rows is None else np.flatnonzero(rows)
        effort = 2 if rows is None else 1
        size = max(_ROWS, _ROWS_A_CLASS * count) * effort // 2
        drawn = numbers[balanced_rows(self.indices[numbers], size, rng)]
        columns, indices = self.columns.take(drawn, axis=1), self.indices[drawn]
        relight(columns, layout, relighting, rng)

        inputs, is_level = (
            np.flatnonzero(~layout.is_texture).astype(np.int64),
            layout.are(Kind.LEVEL),
        )
        network = NeuralNetwork(
            min(max(_UNITS, 4 * count), 64),
            steps=_STEPS * effort // 2,
            noise=_NOISE[0] if self.is_sparse else _NOISE[1],
        )
        centred = is_level | layout.are(Kind.RATIO) | layout.are(Kind.ENERGY)
        network._learn(self.classes, columns, indices, inputs, centred[inputs])

        some = slice(max(_LINEAR_ROWS, size // 2) * effort // 2)
        moments = Moments.of(columns[:, some].T, indices[some], count)
        coef, intercept = np.zeros(network.coef_.shape), _PRIOR_POWER * np.log(self.counts)
        for chosen, (weight, shrinkage) in (
            (layout.is_texture, _ON_TEXTURE),
            (~layout.is_texture, _ON_CONTEXT),
            (is_level & (layout.scales == 0), _ON_PIXEL),
        ):
            if chosen.any():
                own = Moments(
                    moments.counts, moments.means[:, chosen], moments.scatter[chosen][:, chosen]
                )
                rule = fisher(own, np.full(count, 1 / count), shrinkage)
                scored = slice(count - len(rule.weights), None)  # of two classes, only the second
                coef[scored, chosen] += weight * rule.weights
                intercept[scored] += weight * rule.intercepts
        network.coef_ = coef.astype(np.float32)
        network.intercept_ += (intercept - intercept.mean()).astype(np.float32)
        return network
