"""The three ways in which a classifier is asked about the pixels of a tile.

A linear rule is folded into the features' own scans. The default network takes swaths of features.
Any other classifier is given a table. Each gives probabilities as (classes, *shape).
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.aligned import staggered_planes
from cypix._core.image import Tile
from cypix._core.measure import valid_points
from cypix._core.points import narrowed
from cypix._core.threads import checkpoint
from cypix._core.tiles import TILE_BYTES, Cost
from cypix._core.types import Array, Box
from cypix.classifiers._softmax import softmax
from cypix.features._bank import HUGE_VALUES, Bank
from cypix.features.filters.energy import EnergyMeasure
from cypix.features.filters.stream import GraphMeasure, Stream, swath_planes, swaths
from cypix.models.pixel.descent import product
from cypix.models.pixel.network import Forward, NeuralNetwork
from cypix.models.pixel.signs import label_by_sign

# Rough time for an unknown classifier to label a row, before and for each column.
_ROW_NANOSECONDS, _CELL_NANOSECONDS = 10_000, 500
_ROWS_AT_ONCE = 8_192  # that an unknown classifier is asked for, so that Ctrl-C is prompt


def offers(classifier: object, method: str) -> bool:
    """Whether a classifier's own class has a shortcut. A subclass may have changed its answers."""
    return method in vars(type(classifier))


class Parts(NamedTuple):
    """A fitted classifier on the columns of a bank. `means` stand in for undefined features."""

    bank: Bank
    classifier: Any
    classes: Array
    means: Array


def rule_for(parts: Parts) -> "Rule":
    """The fastest way to ask a classifier."""
    if offers(parts.classifier, "_fit_moments"):
        return LinearRule(*parts)
    return (NetworkRule if NetworkRule.suits(parts) else Rule)(*parts)


class Rule(Parts):
    """Any classifier, which is given a table of the valid pixels, a block at a time."""

    def cost(self, *, labels: bool) -> Cost:
        """What `label` or `shares` takes."""
        halo, _, time = self.bank.cost()
        time += _ROW_NANOSECONDS + _CELL_NANOSECONDS * self.bank.width()
        return Cost(halo, 16 + 8 * len(self.classes), time)

    def shares(self, tiles: Sequence[Tile]) -> Array:
        """The probabilities of the core's pixels. Those of invalid pixels mean nothing."""
        ask = getattr(self.classifier, "predict_proba", self._one_hot)
        return np.moveaxis(self._asked(tiles, ask, (len(self.classes),)), -1, 0)

    def label(self, tiles: Sequence[Tile], out: Array) -> None:
        """Write the class of each pixel of the core."""
        out[...] = self.classes.take(self._asked(tiles, self._indices, ()).astype(np.intp))

    def _asked(
        self, tiles: Sequence[Tile], ask: Callable[[Array], Array], shape: tuple[int, ...]
    ) -> Array:
        answers = np.zeros(tiles[0].shape + shape)
        for box in blocks(tiles[0].shape, self.bank.cost().bytes + 8 * self.bank.width()):
            block = narrowed(tiles, box)
            points = valid_points(block[0])
            if not points[0].size:
                continue
            values = self.bank.at_points(block, points)
            if not np.isfinite(values).all():
                if np.isinf(values).any():
                    raise ValueError(HUGE_VALUES)
                values = np.where(np.isnan(values), self.means, values)
            for start in range(0, len(values), _ROWS_AT_ONCE):
                checkpoint()
                rows = slice(start, start + _ROWS_AT_ONCE)
                answers[box][tuple(axis[rows] for axis in points)] = ask(values[rows])
        return answers

    def _indices(self, values: Array) -> Array:
        return np.searchsorted(self.classes, self.classifier.predict(values))

    def _one_hot(self, values: Array) -> Array:
        return self._indices(values)[:, None] == np.arange(len(self.classes))


class NetworkRule(Rule):
    """The default network, which takes a few rows of features at a time, while they are cached.

    Texture energies that the hidden layer does not take are weighted within their own filters.
    """

    @staticmethod
    def suits(parts: Parts) -> bool:
        """Whether each measure is a graph that the network takes, or energies that it omits."""
        if type(parts.classifier) is not NeuralNetwork:
            return False
        taken = np.isin(np.arange(parts.bank.width()), parts.classifier.inputs_)
        return all(
            isinstance(measure, GraphMeasure if taken[span].all() else EnergyMeasure)
            and taken[span].all() == taken[span].any()
            for _, measure, span in parts.bank
        )

    def cost(self, *, labels: bool) -> Cost:
        count, width = len(self.classes), self.bank.width()
        return Cost(
            self.bank.cost().halo, 4 * len(self.bank.measures) + 4 * count, width + 5 * count
        )

    def shares(self, tiles: Sequence[Tile]) -> Array:
        network, count = self.classifier, len(self.classes)
        inputs, textures, end = [], [], 0
        for band, measure, span in self.bank:
            assert isinstance(measure, GraphMeasure)
            if span.start in network.inputs_:
                rows = slice(end, end := end + len(measure.columns))
                inputs.append((Stream(measure.program, tiles[band]), rows))
            elif (weights := network.coef_[:, span]).any():
                assert isinstance(measure, EnergyMeasure)
                # Scores matter only as differences, which saves one class's share of the work.
                textures.append(Stream(measure.weighted(weights[1:] - weights[0]), tiles[band]))
        linear = np.flatnonzero(network.coef_[:, network.inputs_].any(axis=0))
        forward, weights = Forward(network), network.coef_[:, network.inputs_[linear]]
        shares = staggered_planes(count, tiles[0].shape)
        planes = swath_planes(end + count - 1)
        for box in swaths(tiles[0].shape):
            out = shares[:, *box]
            values = planes[:, : out[0].size]
            pictures = values.reshape(-1, *out.shape[-2:])
            for stream, rows in inputs:
                stream.fill(box, pictures[rows])
            scores = product(weights, values[linear])
            for stream in textures:
                stream.fill(box, pictures[end:])
                scores[1:] += values[end:]
            out[...] = forward.shares(values[:end], scores).reshape(out.shape)
        return shares

    def label(self, tiles: Sequence[Tile], out: Array) -> None:
        out[...] = self.classes.take(winners(self.shares(tiles)))


class LinearRule(Rule):
    """A classifier whose scores are `coef_ @ features + intercept_`."""

    def cost(self, *, labels: bool) -> Cost:
        count, width = len(self.classes), self.bank.width()
        if labels and self._is_one_scan():
            return Cost(self.bank.cost().halo, 12, width / 10)
        halo, size, time = self.bank.sparse_cost()
        return Cost(halo, size + 16 + 16 * count, time + (count - 1) * width / 8 + 10 * count)

    def shares(self, tiles: Sequence[Tile]) -> Array:
        scores = self._scores(tiles)
        with np.errstate(over="ignore"):
            scores /= self.classifier.temperature_
        return np.moveaxis(softmax(scores), -1, 0)

    def label(self, tiles: Sequence[Tile], out: Array) -> None:
        if self._is_one_scan():
            weights, intercepts = self._weights()
            taps: Any = self.bank.taps
            if label_by_sign(taps, weights[0], float(intercepts[1]), self.classes, tiles[0], out):
                return
        out[...] = self.classes.take(self._scores(tiles).argmax(axis=-1))

    def _is_one_scan(self) -> bool:
        return len(self.classes) == 2 and self.bank.taps is not None

    def _weights(self) -> tuple[Array, Array]:
        """Weights of the classes after the first, less the first's; and every class's intercept."""
        weights = np.array(self.classifier.coef_, np.float64, order="C")
        intercepts = np.array(self.classifier.intercept_, np.float64)
        scores = 1 if len(self.classes) == 2 else len(self.classes)
        fits = weights.shape == (scores, self.bank.width()) and intercepts.shape == (scores,)
        if not (fits and np.abs(weights).max() < 1e300 and np.isfinite(intercepts).all()):
            raise ValueError("classifier_ does not have a finite weight for each feature and class")
        if scores == 1:
            return weights, np.array([0, intercepts[0]])
        return weights[1:] - weights[0], intercepts

    def _scores(self, tiles: Sequence[Tile]) -> Array:
        weights, intercepts = self._weights()
        shape = tiles[0].shape
        scores = np.zeros((*shape, len(self.classes)))
        with np.errstate(over="ignore", invalid="ignore"):
            self.bank.add_scores(tiles, weights, self.means, scores[..., 1:])
            scores.reshape(*shape[:-1], -1)[...] += np.tile(intercepts, shape[-1])
        if tiles[0].valid is not None:
            scores[~tiles[0].valid[tiles[0].core]] = 0
        if not np.isfinite(scores).all():
            raise ValueError(HUGE_VALUES)
        return scores


def winners(shares: Array) -> Array:
    """`shares.argmax(axis=0)`, in the way that suits the order in which `shares` is stored."""
    if shares.strides[0] == shares.itemsize:
        return np.asarray(np.moveaxis(shares, 0, -1).argmax(axis=-1))
    best, found = shares[0].copy(), np.zeros(shares.shape[1:], np.uint16)
    for k, plane in enumerate(shares[1:], 1):
        np.maximum(found, (plane > best) * np.uint16(k), out=found)
        np.maximum(best, plane, out=best)
    return found


def blocks(shape: Sequence[int], pixel_bytes: float) -> Iterator[Box]:
    """Cut a core into equal, nearly square blocks whose features fit in memory, plane by plane."""
    most = max(int(TILE_BYTES / pixel_bytes), 1)
    down = math.ceil(shape[-2] / max(math.isqrt(most), most // shape[-1]))
    across = math.ceil(shape[-1] / max(most // math.ceil(shape[-2] / down), 1))
    cuts = [
        [slice(side * i // parts, side * (i + 1) // parts) for i in range(parts)]
        for side, parts in zip(shape, (*shape[:-2], down, across), strict=True)
    ]
    return itertools.product(*cuts)
