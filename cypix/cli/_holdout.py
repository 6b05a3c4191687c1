"""Accuracy on what a model was not trained on.

Neighbouring pixels share their windows, so holding out scattered ones would flatter a model.
Each class's area is instead cut into stretches of whole blocks, and each is held out in turn.
"""

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.estimator import clone
from cypix._core.image import Band, Tile
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Box, Progress
from cypix.cli._job import say
from cypix.io import Raster
from cypix.io._classes import LabelImage
from cypix.io._pages import masked

FOLDS = 3

_ENOUGH_IMAGES = 25  # of each class, to test on
_LEAST_BLOCK = 8
_MOST_BLOCKS = 128  # along a side
_NEVER = -1  # the fold of a class that is too small to split


class Score(NamedTuple):
    """For each class, how many examples were held out and how many of those were got right."""

    tested: Counter[Any]
    right: Counter[Any]

    def add(self, truth: Array, predicted: Array) -> None:
        """Count some held-out examples."""
        for counter, labels in ((self.tested, truth), (self.right, truth[truth == predicted])):
            found, counts = np.unique(labels, return_counts=True)
            counter.update(dict(zip(found.tolist(), counts.tolist(), strict=True)))


def score_images(
    model: Any, images: Sequence[Any], names: Sequence[str], workers: int, progress: Progress
) -> Score:
    """Hold out a seeded third of every class's images, and then the others if that is too few."""
    truth, folds = np.array(names), np.empty(len(names), int)
    sizes, random = Counter(names), np.random.default_rng(0)
    for name, size in sizes.items():
        folds[truth == name] = random.permutation(_thirds(np.ones(size)))
    rounds = 1 if min(sizes.values()) >= FOLDS * _ENOUGH_IMAGES else FOLDS
    score = Score(Counter(), Counter())
    for fold in range(rounds):
        if (held := folds == fold).any():
            part = stage(progress, fold / rounds, (fold + 1) / rounds)
            known, unseen = (list(itertools.compress(images, each)) for each in (~held, held))
            fitted = clone(model).fit(
                known, truth[~held], workers=workers, progress=stage(part, 0, 0.8)
            )
            predicted = fitted.predict(unseen, workers=workers, progress=stage(part, 0.8, 1))
            score.add(truth[held], predicted)
    return score


def score_pixels(
    model: Any,
    images: Sequence[Raster],
    labels: Sequence[LabelImage],
    workers: int,
    progress: Progress,
) -> Score:
    """Hold out each third of every class's area in turn. `model` is fitted on all of it."""
    blocks = [_Blocks(each, model.classes_, workers) for each in labels]
    for k in range(len(model.classes_)):
        _deal(blocks, k)
    score = Score(Counter(), Counter())
    for fold in range(FOLDS):
        held = [i for i, each in enumerate(blocks) if (each.folds == fold).any()]
        if not held:
            continue
        steps = np.linspace(fold / FOLDS, (fold + 1) / FOLDS, 2 * len(held) + 1)[len(held) :]
        try:
            fitted = clone(model).fit(
                images,
                [each.part(fold, held=False) for each in blocks],
                unlabeled=None,
                workers=workers,
                progress=stage(progress, fold / FOLDS, steps[0]),
            )
        except ValueError:  # what is left of the classes lies where the images have no data
            continue
        for i, start, stop in zip(held, steps, steps[1:], strict=False):
            tally = _Tally(blocks[i].part(fold, held=True), score)
            fitted.predict(
                images[i], workers=workers, out=tally, progress=stage(progress, start, stop)
            )
    return score


def report_accuracy(
    names: Mapping[Any, str], sizes: Mapping[Any, int], unit: str, score: Score
) -> None:
    """Print a table of each class's size and accuracy."""

    def line(name: str, classes: Sequence[Any]) -> tuple[str, str, str]:
        right, tested = (
            sum(counts[key] for key in classes) for counts in (score.right, score.tested)
        )
        share = f"{right / tested:.1%}" if tested else "too few to test"
        return name, f"{sum(sizes[key] for key in classes):,}", share

    lines = [("class", unit, "held-out accuracy")]
    lines += [*(line(name, [key]) for key, name in names.items()), line("overall", list(names))]
    left, middle, right = (max(map(len, column)) for column in zip(*lines, strict=True))
    for name, size, share in lines:
        say(f"{name:{left}}  {size:>{middle}}  {share:>{right}}")


def _thirds(sizes: Array) -> Array:
    """The fold of each of a run of items. Two or more items never all get the same."""
    if len(sizes) < 2:
        return np.full(len(sizes), _NEVER)
    return (FOLDS * (np.cumsum(sizes) - sizes / 2) / sizes.sum()).astype(int)


class _Blocks:
    """A label image on a grid. `counts` and `folds` are indexed by (class, row, column)."""

    def __init__(self, labels: LabelImage, classes: Array, workers: int):
        self.labels, self.classes = labels, classes
        self.side = max(_LEAST_BLOCK, math.ceil(max(labels.shape) / _MOST_BLOCKS))
        shape = (len(classes), *(math.ceil(length / self.side) for length in labels.shape))
        self.folds = np.full(shape, _NEVER, np.int8)
        self.counts = np.zeros(shape, np.uint32)
        for cells, counts in scan_tiles(
            [Band(labels)], self._census, Cost((0, 0), 50, 30), workers=workers
        ):
            self.counts.flat[cells] += counts.astype(np.uint32)

    def _cells(self, values: Array, origin: Sequence[int]) -> tuple[Array, Array, Array]:
        rows, columns = (
            (start + np.arange(length)) // self.side
            for start, length in zip(origin, values.shape, strict=True)
        )
        indices = np.searchsorted(self.classes, values).clip(max=len(self.classes) - 1)
        return indices, rows[:, None], columns

    def _census(self, tile: Tile) -> tuple[Array, Array]:
        cells = np.ravel_multi_index(self._cells(tile.pixels, tile.origin), self.folds.shape)
        known = np.isin(tile.pixels, self.classes) & (True if tile.valid is None else tile.valid)
        return np.unique(np.asarray(cells)[known], return_counts=True)

    def part(self, fold: int, *, held: bool) -> LabelImage:
        """The labels within a fold, or else those outside it."""
        read = partial(self._read, fold, held)
        return LabelImage(self.labels.raster, read, self.labels.dtype)

    def _read(self, fold: int, held: bool, box: Box) -> Array:
        values = self.labels[box]
        folds = self.folds[self._cells(np.asarray(values), [side.start for side in box])]
        return masked(values, (folds == fold) != held)


def _deal(blocks: Sequence[_Blocks], k: int) -> None:
    """Cut class `k` into folds: image after image, and each across the class's longer extent."""
    places = []
    for each in blocks:
        rows, columns = np.nonzero(each.counts[k])
        if rows.size and np.ptp(columns) > np.ptp(rows):
            columns, rows = np.nonzero(each.counts[k].T)
        places.append((k, rows, columns))
    sizes = [each.counts[at] for each, at in zip(blocks, places, strict=True)]
    folds = np.split(_thirds(np.concatenate(sizes)), np.cumsum([len(s) for s in sizes])[:-1])
    for each, at, part in zip(blocks, places, folds, strict=True):
        each.folds[at] = part


class _Tally:
    """An `out=` that compares predictions with held-out labels, and keeps none."""

    def __init__(self, truth: LabelImage, score: Score):
        self.truth, self.score = truth, score
        self.shape, self.dtype = truth.shape, truth.dtype

    def __setitem__(self, box: Box, predicted: Array) -> None:
        truth = self.truth[box]
        known = ~(np.ma.getmaskarray(truth) | np.ma.getmaskarray(predicted))
        self.score.add(np.asarray(truth)[known], np.asarray(predicted)[known])
