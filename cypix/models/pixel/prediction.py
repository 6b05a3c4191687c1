"""A fitted model's answer for each pixel of a tile."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import Tile, relative
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix._core.window_scores import window_sums
from cypix.classifiers._softmax import softmax
from cypix.classifiers.linear import LinearDiscriminant
from cypix.features._bank import HUGE_VALUES, Bank
from cypix.models.pixel.signs import label_by_sign

# Rough time for an unknown classifier to label a row, before and for each column.
_ROW_NANOSECONDS, _CELL_NANOSECONDS = 10_000, 500


class Predictor(NamedTuple):
    """Everything that prediction needs. `means` stand in for undefined features."""

    bank: Bank
    classifier: Any
    classes: Array
    means: Array
    smoothing: int

    @property
    def is_linear(self) -> bool:
        return type(self.classifier) is LinearDiscriminant

    def cost(self, *, labels: bool) -> Cost:
        """What `labels` or `probabilities` takes."""
        count, width = len(self.classes), self.bank.width()
        if labels and self._is_one_scan():
            return Cost(self.bank.cost().halo, 12, width / 10)
        if self.is_linear:
            halo, size, time = self.bank.sparse_cost()
            size, time = size + 16, time + (count - 1) * width / 8
        else:
            halo, size, time = self.bank.cost()
            size, time = size + 8 * width, time + _ROW_NANOSECONDS + _CELL_NANOSECONDS * width
        return Cost(
            tuple(h + self.smoothing // 2 for h in halo), size + 16 * count, time + 10 * count
        )

    def probabilities(self, *tiles: Tile, out: list[Array]) -> None:
        """Fill `out[0]`, of shape (rows, columns, classes)."""
        if self.smoothing == 1:
            out[0][...] = self._unsmoothed(tiles)
        else:
            (votes,) = self.votes(tiles, [self.smoothing])
            total = np.maximum(votes.sum(axis=2, keepdims=True), 1)
            np.divide(votes, total, out=out[0], casting="same_kind")

    def labels(self, *tiles: Tile, out: list[Array]) -> None:
        """Fill `out[0]` with the most probable class. A tie goes to the lowest."""
        if self._is_one_scan() and self._scan(tiles[0], out[0]):
            return
        if self.smoothing > 1:
            winners = self.votes(tiles, [self.smoothing])[0].argmax(axis=2)
        elif self.is_linear:
            winners = self._scores(tiles).argmax(axis=2)
        else:
            winners = self._asked(tiles, self._indices, ()).astype(np.intp)
        out[0][...] = self.classes.take(winners)

    def _is_one_scan(self) -> bool:
        simple = self.is_linear and self.smoothing == 1 and len(self.classes) == 2
        return simple and self.bank.taps is not None

    def _scan(self, tile: Tile, labels: Array) -> bool:
        weights, intercepts = self._rule()
        taps: Any = self.bank.taps
        return label_by_sign(taps, weights[0], float(intercepts[1]), self.classes, tile, labels)

    def _rule(self) -> tuple[Array, Array]:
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
        weights, intercepts = self._rule()
        scores = np.zeros((*tiles[0].shape, len(self.classes)))
        with np.errstate(over="ignore", invalid="ignore"):
            self.bank.add_scores(tiles, weights, self.means, scores[:, :, 1:])
            scores.reshape(len(scores), -1)[...] += np.tile(intercepts, scores.shape[1])
        if tiles[0].valid is not None:
            scores[~tiles[0].valid[tiles[0].core]] = 0
        if not np.isfinite(scores).all():
            raise ValueError(HUGE_VALUES)
        return scores

    def _unsmoothed(self, tiles: Sequence[Tile]) -> Array:
        if self.is_linear:
            scores = self._scores(tiles)
            with np.errstate(over="ignore"):
                scores /= self.classifier.temperature_
            return softmax(scores)
        ask = getattr(self.classifier, "predict_proba", self._one_hot)
        return self._asked(tiles, ask, (len(self.classes),))

    def votes(self, tiles: Sequence[Tile], sides: Sequence[int]) -> list[Array]:
        """Fixed-point sums of the valid pixels' probabilities, over windows of each of `sides`."""
        grown = [tile.grown(max(sides) // 2, max(sides) // 2) for tile in tiles]
        shares = self._unsmoothed(grown)
        votes = np.rint(np.multiply(shares, 2.0**30, out=shares), out=shares)
        if grown[0].valid is not None:
            votes[~grown[0].valid[grown[0].core]] = 0
        core = relative(tiles[0].core, grown[0].core)
        return [window_sums(votes, core, (side // 2, side // 2)) for side in sides]

    def _asked(self, tiles: Sequence[Tile], ask: Any, shape: tuple[int, ...]) -> Array:
        """`ask(rows of features)` at the core's valid pixels, and 0 elsewhere."""
        tile = tiles[0]
        rows, columns = np.nonzero(
            np.ones(tile.shape, bool) if tile.valid is None else tile.valid[tile.core]
        )
        answers = np.zeros(tile.shape + shape)
        if rows.size:
            values = self.bank.at_points(tiles, (rows, columns))
            if not np.isfinite(values).all():
                if np.isinf(values).any():
                    raise ValueError(HUGE_VALUES)
                values = np.where(np.isnan(values), self.means, values)
            answers[rows, columns] = ask(values)
        return answers

    def _indices(self, values: Array) -> Array:
        return np.searchsorted(self.classes, self.classifier.predict(values))

    def _one_hot(self, values: Array) -> Array:
        return self._indices(values)[:, None] == np.arange(len(self.classes))
