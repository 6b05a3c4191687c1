"""Training the default rule: a neural network, with two linear discriminants added to its scores.

The network finds shapes and combinations. The discriminants, one on texture energies and one on the
pixel's own values, put a border midway between two classes, although strokes show no borders. So
where one of them tells the classes apart as well as the network does, it gets a large say.
"""

from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._discriminants import fisher
from cypix.classifiers._moments import Moments
from cypix.features.filters.multiscale import Kind
from cypix.models.pixel.lighting import Layout, relight
from cypix.models.pixel.network import NeuralNetwork, balanced_rows
from cypix.models.pixel.plain import plain_groups

PRIOR_POWER = 0.75  # of each class's share; at 1, small classes shrink and lose overlap (IoU)
_STROKES_PRIOR_POWER = 1.2  # people paint small classes out of proportion to their area

_ROWS_A_STEP = 64  # relit pixels to draw for each step of training, which sees each about 4 times
_LINEAR_ROWS = 4_096  # of them fit the discriminants
_ROWS_A_CLASS = 128  # are drawn at least
_UNITS_A_CLASS, _FEWEST_UNITS, _MOST_UNITS = 4, 16, 64
_VOLUME_UNITS = 48  # a volume's features take so long that a wider network adds little time
_SHRINKAGE = 0.03
_GROUPS_GAP = 6  # standard deviations between groups of classes that are plainly apart
_GROUPS_RIGHT = 0.99  # of each class's pixels, for a linear rule between groups to be trusted
_GROUPS_WEIGHT = 16  # enough to outweigh the texture energy of an edge between groups

# Steps and input noise. Strokes show little of each class, so they are learned more loosely.
_FROM_STROKES, _FROM_DENSE_LABELS = (240, 0.8), (800, 0.3)
_FROM_DENSE_PLANES = 1_200, 0.1
_MOST_EXTRA_STEPS = 2  # times as many for a wider network, so that time stays linear in classes


class Recipe(NamedTuple):
    """The strength of relighting, from 0 to 1, and how much each discriminant's scores count."""

    relighting: float
    texture: float
    pixel: float


class Members(NamedTuple):
    """The trained parts of a rule. A discriminant is a row (*weights, intercept) for each class."""

    network: NeuralNetwork
    texture: Array
    pixel: Array
    groups: Array  # between groups of classes that are plainly apart; it always counts

    def scores(self, columns: Array) -> Array:
        """Each member's log odds under equal priors, as (members, classes, pixels)."""
        texture, pixel, groups = (rule[:, :-1] @ columns + rule[:, -1:] for rule in self[1:])
        return np.stack([self.network._scores(columns), texture, pixel]) + groups

    def joined(self, recipe: Recipe, log_priors: Array) -> NeuralNetwork:
        """The network, with the discriminants and the priors added to its scores."""
        linear = recipe.texture * self.texture + recipe.pixel * self.pixel + self.groups
        self.network.coef_ = linear[:, :-1].astype(np.float32)
        self.network.intercept_ += (linear[:, -1] + log_priors).astype(np.float32)
        return self.network


class Trainer(NamedTuple):
    """A table of the default features, from any rows of which a rule can be trained.

    Attributes:
        columns: The table, as float32 (columns, pixels).
        indices: Each pixel's index into `classes`.
        classes, counts: The sorted classes, and how many labelled pixels each has.
        layout: What each column is.
        is_dense: Whether the labels cover whole areas with their borders, unlike strokes.
        is_volume: Whether the pixels are from volumes.
    """

    columns: Array
    indices: Array
    classes: Array
    counts: Array
    layout: Layout
    is_dense: bool
    is_volume: bool

    @property
    def log_priors(self) -> Array:
        """What is added to each class's score for being common."""
        power = PRIOR_POWER if self.is_dense else _STROKES_PRIOR_POWER
        return np.asarray(power * np.log(self.counts / self.counts.max()))

    def rule(self, recipe: Recipe) -> NeuralNetwork:
        """The classifier that learns from every row."""
        return self.members(recipe.relighting).joined(recipe, self.log_priors)

    def members(self, relighting: float, rows: Array | None = None) -> Members:
        """Train the parts of a rule. On some `rows` only, it is a trial of half the length."""
        count, layout, rng = len(self.classes), self.layout, np.random.default_rng(0)
        numbers = np.arange(len(self.indices)) if rows is None else np.flatnonzero(rows)
        steps, noise = _FROM_DENSE_LABELS if self.is_dense else _FROM_STROKES
        if self.is_dense and self.is_volume:
            steps, noise = _FROM_DENSE_PLANES
        fewest = _VOLUME_UNITS if self.is_volume else _FEWEST_UNITS
        units = min(max(_UNITS_A_CLASS * count, fewest), _MOST_UNITS)
        steps = int(steps * min(units / _FEWEST_UNITS, _MOST_EXTRA_STEPS))
        steps //= 1 if rows is None else 2
        size = max(_ROWS_A_STEP * steps, _ROWS_A_CLASS * count)
        drawn = numbers[balanced_rows(self.indices[numbers], size, rng)]
        columns, indices = self.columns.take(drawn, axis=1), self.indices[drawn]
        some = slice(max(_LINEAR_ROWS, _ROWS_A_CLASS * count))
        groups = _between_groups(columns[:, some], indices[some], layout.are_levels(0))
        relight(columns, layout, relighting, rng)

        inputs = np.flatnonzero(~layout.is_texture).astype(np.int64)
        network = NeuralNetwork(units, steps=steps, noise=noise)
        centred = layout.are(Kind.LEVEL) | layout.are(Kind.RATIO)
        network._learn(self.classes, columns, indices, inputs, centred[inputs])
        linear = layout.is_texture, layout.are_levels(0)
        texture, pixel = (_discriminant(columns[:, some], indices[some], count, c) for c in linear)
        return Members(network, texture, pixel, groups)


def _between_groups(columns: Array, indices: Array, chosen: Array) -> Array:
    """A discriminant that overrules the others, if some classes but not all are plainly apart."""
    groups = plain_groups(columns[chosen], indices, _GROUPS_GAP)
    if 0 < groups.max() < len(groups) - 1:
        rule = _discriminant(columns, groups[indices], groups.max() + 1, chosen)
        right = (rule[:, :-1] @ columns + rule[:, -1:]).argmax(axis=0) == groups[indices]
        if (np.bincount(indices, right) / np.bincount(indices)).min() >= _GROUPS_RIGHT:
            return np.asarray(_GROUPS_WEIGHT * rule[groups])
    return np.zeros((len(groups), len(columns) + 1))


def _discriminant(columns: Array, indices: Array, count: int, chosen: Array) -> Array:
    """Fisher's discriminant on the `chosen` columns, with weights of 0 for the others."""
    rule = np.zeros((count, len(columns) + 1))
    if chosen.any():
        moments = Moments.of(columns[chosen].T, indices, count)
        weights, intercepts, *_ = fisher(moments, np.full(count, 1 / count), _SHRINKAGE)
        scored = rule[count - len(weights) :]  # of two classes, only the second
        scored[:, :-1][:, chosen], scored[:, -1] = weights, intercepts
    return rule
