"""The default classifier of pixels: a small neural network beside a linear rule."""

import math
from typing import Any, Self

import numpy as np

from cypix._core.aligned import aligned_rows
from cypix._core.checks import check_int, check_real
from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array, stored_number
from cypix.classifiers._classifier import Classifier
from cypix.classifiers._table import check_examples, check_several
from cypix.models.pixel.descent import product, train_network
from cypix_ext.segment import network as kernels

_KNEE = 0.5  # a value is compressed past this share of its column's mean size
_SPREAD = 4_096  # of a compressed input, at most; so int16 holds 8 standard deviations
_SCALING_ROWS = 2_048
_FAMILIAR_SHARE = 0.96  # of the training rows, which keep their whole confidence
_LEAST_FAMILIARITY = 0.3  # with less, smoothing would let familiar neighbours overrun an object


class NeuralNetwork(Classifier):
    """A neural network with one hidden layer, which is less sure of rows unlike its training rows.

    It is the `classifier_` of a default `PixelClassifier`, which adds linear rules to its scores.
    Each input is compressed by a signed logarithm and standardised. Training is by Adam, on batches
    that hold all classes equally, and gives the same weights on every CPU.

    Args:
        units: The number of hidden units, which are rectified linear.
        steps: The number of batches to train on.
        noise: The spread of the noise that is added to the standardised inputs in training. It
            makes the network rely on many inputs, and not on a few that happen to fit.

    Attributes:
        classes_: The sorted labels.
        inputs_: The columns that the hidden layer takes.
        coef_, intercept_: The linear rule on all columns that is added to the network's scores.

    Example:
        >>> NeuralNetwork().fit([[0], [1], [8], [9]], list("aabb")).predict([[0], [9]]).tolist()
        ['a', 'b']
    """

    inputs_: Array
    scaling_: Array  # (centre, knee, mean, gain) of each input, as the kernel `compress` takes
    hidden_: Array  # (units + classes, inputs + 1): the units, then distances to the classes' means
    output_: Array  # (classes, units)
    precisions_: Array  # the weight of each squared input in those distances
    familiar_: float  # the greatest distance at which confidence is whole
    coef_: Array
    intercept_: Array

    _kind = "neural_network"
    _saved = (
        *("classes", "n_features_in", "feature_names_in", "inputs", "scaling", "hidden", "output"),
        *("precisions", "familiar", "coef", "intercept"),
    )

    def __init__(self, units: int = 16, *, steps: int = 240, noise: float = 0.8):
        self.units = units
        self.steps = steps
        self.noise = noise

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows of `X` and their labels `y`, forgetting any earlier fit."""
        table, classes, indices = check_examples(X, y)
        check_several(len(classes))
        every = np.arange(table.shape[1])
        rows = balanced_rows(indices, max(len(indices), _SCALING_ROWS), np.random.default_rng(0))
        columns = np.ascontiguousarray(table[rows].T, np.float32)
        self._learn(classes, columns, indices[rows], every, np.ones(len(every), bool))
        return self._note_column_names(X)

    def predict(self, X: Any) -> Array:
        """The class of each row of `X`. A tie goes to the lowest class."""
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_.take(winners)

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row of `X`, as float32 (rows, classes)."""
        columns = np.ascontiguousarray(self._check_queries(X).T, np.float32)
        return Forward(self).shares(columns[self.inputs_], product(self.coef_, columns)).T

    def _learn(
        self, classes: Array, columns: Array, indices: Array, inputs: Array, centred: Array
    ) -> Self:
        """Train on float32 (columns, rows), whose rows are shuffled and hold all classes equally.

        The hidden layer takes the columns `inputs`. Those that are `centred` have no meaningful
        zero, and are compressed about their median.
        """
        units = check_int("units", self.units, 1, 1_024)
        steps, noise = check_int("steps", self.steps, 1), check_real("noise", self.noise, 0, 100)
        values = columns[inputs]
        self.scaling_, factors = _scaling(values[:, :_SCALING_ROWS], centred)
        np.multiply(_compressed(values, self.scaling_), factors[:, None], out=values)
        hidden, output = train_network(values, indices, (units, len(classes)), steps, noise)
        precisions, distances = _distance_layer(values, indices, len(classes))
        self.hidden_, self.precisions_ = (
            np.concatenate([hidden, distances]),
            precisions * factors**2,
        )
        self.hidden_[:, :-1] *= factors
        self.output_, self.intercept_ = output[:, :-1].copy(), output[:, -1].copy()
        self.coef_ = np.zeros((len(classes), len(columns)), np.float32)
        self.classes_, self.n_features_in_, self.inputs_ = classes, len(columns), inputs
        some = np.ascontiguousarray(columns[inputs, :_SCALING_ROWS])
        found = Forward(self).add_scores(some, np.zeros((len(classes), some.shape[1]), np.float32))
        self.familiar_ = max(float(np.quantile(found, _FAMILIAR_SHARE, method="higher")), 1.0)
        return self

    def _scores(self, columns: Array) -> Array:
        """The log odds of the network alone, as (classes, rows), for float32 (columns, rows)."""
        scores = np.repeat(self.intercept_[:, None], columns.shape[1], axis=1)
        Forward(self).add_scores(np.ascontiguousarray(columns[self.inputs_]), scores)
        return scores

    def _check_state(self) -> None:
        super()._check_state()
        classes, columns = len(self.classes_), self.n_features_in_
        inputs = len(stored_array(self, "inputs_", "int64", (None,), 0, columns - 1))
        expect(self, "inputs_", (np.diff(self.inputs_) > 0).all())
        units = stored_array(self, "output_", "float32", (classes, None)).shape[1]
        _, knees, means, gains = stored_array(self, "scaling_", "float32", (inputs, 4)).T
        in_range = (knees > 0) & (abs(means) < 2**15) & (gains >= 1) & (gains <= _SPREAD)
        expect(self, "scaling_", in_range.all())
        stored_array(self, "hidden_", "float32", (units + classes, inputs + 1))
        stored_array(self, "precisions_", "float32", (inputs,))
        stored_array(self, "coef_", "float32", (classes, columns))
        stored_array(self, "intercept_", "float32", (classes,))
        stored_number(self, "familiar_", float, 1, 1e30)


class Forward:
    """A network's forward pass, with its hidden layer in fixed point and scratch for one thread."""

    def __init__(self, network: NeuralNetwork):
        first, rescaling = _in_fixed_point(network.hidden_, 2)
        # The kernel keeps the top halves of the squares, and adds them four at a time.
        squared = np.pad(network.precisions_ * 2**16, (0, -first.shape[1] % 4))
        bias = squared.sum() / 2  # for the half that a square loses on average
        precisions, last = _in_fixed_point(np.append(squared, bias)[None], math.inf)
        self.network = network
        self.tables = (
            network.scaling_,
            first,
            np.vstack([rescaling, last]),
            network.output_,
            precisions[0],
            aligned_rows(len(first) + precisions.size, kernels.BLOCK, np.int16),
            aligned_rows(sum(network.output_.shape), kernels.BLOCK, np.float32),
        )

    def add_scores(self, values: Array, scores: Array) -> Array:
        """Add the outputs for (inputs, rows) to `scores`; return each row's distance to a class."""
        distances = np.empty(values.shape[1], np.float32)
        kernels.forward(values, *self.tables, scores, distances)
        return distances

    def shares(self, values: Array, scores: Array) -> Array:
        """Turn linear `scores` into probabilities, in place, given the hidden layer's inputs."""
        scores += self.network.intercept_[:, None]
        distances = self.add_scores(values, scores)
        kernels.softmax(scores)
        kernels.doubt(distances, self.network.familiar_, _LEAST_FAMILIARITY, scores)
        return scores


def balanced_rows(indices: Array, count: int, rng: "np.random.Generator") -> Array:
    """`count` random row numbers that take each class in turn, given each row's class index."""
    sizes = np.bincount(indices)
    classes = np.arange(count) % len(sizes)
    within = (rng.random(count) * sizes[classes]).astype(np.intp)
    return np.argsort(indices, kind="stable")[(np.cumsum(sizes) - sizes)[classes] + within]


def _in_fixed_point(layer: Array, largest_sum: float) -> tuple[Array, Array]:
    """int16 weights for rows of (*weights, bias), and a (factor, bias) to rescale each row's sum.

    The sizes of a row's weights add up to at most `largest_sum` times the range of int16.
    """
    weights = layer[:, :-1].astype(np.float64)
    sizes = np.abs(weights)
    scales = 30_000 / np.maximum(
        np.maximum(sizes.max(axis=1), sizes.sum(axis=1) / largest_sum), 1e-20
    )
    whole = np.rint(weights * scales[:, None]).astype(np.int16)
    factors = 2**16 / scales
    lost = np.count_nonzero(whole, axis=1) / 2  # a product loses 0 to 1 when it is cut
    return whole, np.column_stack([factors, layer[:, -1] + lost * factors]).astype(np.float32)


def _compressed(values: Array, scaling: Array) -> Array:
    out = np.empty(values.shape, np.int16)
    kernels.compress(np.ascontiguousarray(values), scaling, out)
    return out


def _scaling(values: Array, centred: Array) -> tuple[Array, Array]:
    """The kernel's scaling of each input, and what then gives it a standard deviation of 1."""
    centres = np.where(centred, np.median(values, axis=1), 0)
    sizes = np.abs(values - centres[:, None]).mean(axis=1, dtype=np.float64)
    knees = np.where(sizes > 1e-20, sizes, 1) * np.where(centred, 2, _KNEE)
    scaling = np.column_stack([centres, knees, 0 * knees, 0 * knees + 1]).astype(np.float32)
    logarithms = _compressed(values, scaling)
    spreads = np.maximum(logarithms.std(axis=1), 1)
    scaling[:, 2] = np.rint(logarithms.mean(axis=1))
    scaling[:, 3] = np.maximum(_SPREAD // spreads, 1)
    return scaling, ((spreads > 1) / (spreads * scaling[:, 3])).astype(np.float32)


def _distance_layer(values: Array, indices: Array, classes: int) -> tuple[Array, Array]:
    """The weights of squared inputs, and a row for each class, that sum to a squared distance.

    It is the mean squared gap between the inputs and the class's means, in spreads within classes.
    """
    sizes = np.maximum(np.bincount(indices, minlength=classes), 1)
    means = np.transpose([np.bincount(indices, each, classes) / sizes for each in values])
    between = (means**2 * sizes[:, None]).sum(axis=0) / len(indices)
    within = np.square(values).mean(axis=1, dtype=np.float64) - between
    precisions = 1 / (np.maximum(within, 0.02) * len(values))
    rows = np.column_stack([-2 * means * precisions, (means**2 * precisions).sum(axis=1)])
    return precisions.astype(np.float32), rows.astype(np.float32)
