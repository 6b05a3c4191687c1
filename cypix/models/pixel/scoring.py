"""Comparing a model's predictions with label images, tile by tile."""

import functools
import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import Image, Tile
from cypix._core.labels import Unlabeled, blank_values, class_values, likely_blanks
from cypix._core.threads import stage
from cypix._core.tiles import scan_tiles, sharing_validity
from cypix._core.types import Array, Progress
from cypix.models.evaluation import Report
from cypix.models.pixel.census import Census
from cypix.models.pixel.labels import LabelImage, class_image, known_numbers
from cypix.models.pixel.prediction import Predictor


class Scorer(NamedTuple):
    """A fitted model, with what it knows of its labels.

    Attributes:
        predictor: The model.
        names, colors: Those of its classes.
        blanks: The labels that meant "not labelled" in training, or None if that is not known.
    """

    predictor: Predictor
    names: Mapping[Any, str]
    colors: Mapping[Any, int]
    blanks: Collection[float] | None

    def report(
        self,
        images: Sequence[Image],
        labels: Sequence[LabelImage],
        unlabeled: Unlabeled,
        workers: int,
        progress: Progress,
    ) -> Report:
        """The report on all the valid, labelled pixels."""
        known, count = self.predictor.rule.classes, len(images)
        values = [
            self._class_labels(set(Census.of(image, each.band, workers).counts), each, unlabeled)
            for image, each in zip(images, labels, strict=True)
        ]
        if not any(values):
            raise ValueError("no valid pixel is labelled, so there is nothing to score")
        numbers = known_numbers(labels, values, known.tolist(), self.names, self.colors)
        listed = class_values(
            {n for own in numbers for n in own.values()} | {*known.tolist()}, None
        )
        classes = known if len(listed) == len(known) else np.array(listed)
        index = {value: i for i, value in enumerate(listed)}
        confusion = np.zeros((len(classes), len(classes)), np.int64)
        names: dict[float, str] = {}
        for i, (image, each, own) in enumerate(zip(images, labels, numbers, strict=True)):
            predictor = self.predictor.for_image(image)
            indices = {label: index[number] for label, number in own.items()}
            for counts in scan_tiles(
                [each.band, *image.bands],
                functools.partial(_confusion, predictor, classes, indices),
                predictor.cost(labels=True),
                workers=workers,
                progress=stage(progress, i / count, (i + 1) / count),
                merge=operator.add,
            ):
                confusion += counts
            names |= {own[label]: name for label, name in each.names.items() if label in own}
        return Report(classes, confusion, known, class_names=names | dict(self.names))

    def _class_labels(
        self, found: set[float], labels: LabelImage, unlabeled: Unlabeled
    ) -> set[float]:
        """Those of the labels that were `found` in an image which stand for classes."""
        if unlabeled is not ... or labels.blanks_masked:
            return found - set(blank_values(unlabeled))
        known = set(self.predictor.rule.classes.tolist())
        doubtful = set(likely_blanks(found | known)) - known
        found = found - (doubtful if self.blanks is None else set(self.blanks))
        if asked := sorted(doubtful & found):
            blank = asked[0] if len(asked) == 1 else asked
            raise ValueError(
                f"the labels have {blank}, which is no class of the model: give unlabeled={blank} "
                f'if that means "not labelled", or unlabeled=None to count it as errors'
            )
        return found


def _confusion(
    predictor: Predictor, classes: Array, indices: Mapping[float, int], labels: Tile, *bands: Tile
) -> Array:
    tiles, count = sharing_validity(bands), len(classes)
    truth = class_image(indices, labels, tiles[0].valid)
    labelled = truth > 0
    predicted = np.empty(truth.shape, predictor.rule.classes.dtype)
    if labelled.any():
        predictor.labels(*tiles, out=[predicted])
    cells = (truth[labelled].astype(np.intp) - 1) * count + classes.searchsorted(
        predicted[labelled]
    )
    return np.bincount(cells, minlength=count**2).reshape(count, count)
