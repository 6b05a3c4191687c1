"""The accuracy report of both image models, and the one way in which they hold data out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from cypix._core.types import Array

NEVER_HELD_OUT = -1
"""The fold of a class's only group, which is always trained on."""

MAX_CLASSES = 4_096
"""A confusion matrix of this many classes takes 128 MiB. More are measurements, not labels."""

_NEEDS_EXAMPLES = "a class needs two or more separate examples, well apart"
_WIDEST_PRINTED_MATRIX = 12  # classes; a wider confusion matrix would wrap in a terminal


def assign_folds(classes: Array, sizes: Array | None = None, folds: int = 5) -> Array:
    """Deal whole groups of examples, such as strokes, polygons or images, into folds.

    Each class is dealt by itself, largest group first, to the fold that has least of that class.
    So every fold leaves some of each class to train on.

    Args:
        classes: The class of each group.
        sizes: How many examples each group has. By default one.
        folds: How many cross-validation folds there are, at least 2.

    Returns:
        The fold of each group. A class with only one group cannot be both learned and tested, so
        that group gets `NEVER_HELD_OUT`, and the report calls the class untested.
    """
    weights = np.ones(len(classes)) if sizes is None else np.asarray(sizes, np.float64)
    assigned, totals = np.full(len(classes), NEVER_HELD_OUT), np.zeros(folds)
    order = np.lexsort((-weights, classes))
    starts = np.unique(np.asarray(classes)[order], return_index=True)[1]
    for members in np.split(order, starts[1:]):
        if len(members) < 2:
            continue
        loads = np.zeros(folds)
        for group in members:
            fold = assigned[group] = np.lexsort((totals, loads))[0]
            loads[fold] += weights[group]
        totals += loads
    return assigned


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """How well predicted classes agree with the true ones. It prints as a table.

    A model's `evaluate` returns one, and its `held_out_` is one. Figures by class are arrays in
    the order of `classes`, with NaN where there was nothing to count.

    Attributes:
        classes: The sorted classes: the model's, and any others in the true labels.
        confusion: Counts as int64, with a row for each true class and a column for each predicted.
        model_classes: The classes that the model can predict.
        unit: What was counted: "pixels" or "images".
        held_out: Whether the counts come from cross-validation on the training data.
        class_names: The name of each class that has one.
        failure: Why nothing was tested, if a fit without the held-out examples failed.

    Example:
        >>> report = Report.compare([1, 1, 2, 2, 3], [1, 2, 2, 2, 2], model_classes=[1, 2])
        >>> report.accuracy, report.recall.tolist(), report.unknown.tolist()
        (0.6, [0.5, 1.0, 0.0], [3])
    """

    classes: Array
    confusion: Array
    model_classes: Array
    unit: str = "pixels"
    held_out: bool = False
    class_names: Mapping[Any, str] = field(default_factory=dict)
    failure: str | None = None

    @classmethod
    def compare(
        cls,
        truth: Any,
        predicted: Any,
        model_classes: Any,
        *,
        unit: str = "pixels",
        held_out: bool = False,
    ) -> Self:
        """Count how often each true class got each prediction.

        Args:
            truth: The true class of each example, in an array of any shape. It may be empty.
            predicted: The predicted class of each, in the same shape.
            model_classes: The classes that the model can predict. Any other true class counts as
                an error.
            unit: What an example is: "pixels" or "images".
            held_out: Whether the examples were held out of the training data.
        """
        truth, predicted, known = np.ravel(truth), np.ravel(predicted), np.unique(model_classes)
        if truth.shape != predicted.shape:
            raise ValueError(f"there are {truth.size} true labels for {predicted.size} predictions")
        classes = _union([known, np.unique(truth), np.unique(predicted)])
        cells = np.searchsorted(classes, truth) * len(classes) + np.searchsorted(classes, predicted)
        confusion = np.bincount(cells, minlength=len(classes) ** 2).astype(np.int64)
        return cls(classes, confusion.reshape(len(classes), -1), known, unit, held_out)

    @classmethod
    def total(cls, reports: Iterable[Self]) -> Self:
        """The sum of one model's reports on one or more tiles, images or folds."""
        remaining = iter(reports)
        whole = next(remaining)
        for part in remaining:
            classes = _union([whole.classes, part.classes])
            confusion = np.zeros((len(classes), len(classes)), np.int64)
            for report in (whole, part):
                places = np.searchsorted(classes, report.classes)
                confusion[np.ix_(places, places)] += report.confusion
            whole = replace(whole, classes=classes, confusion=confusion)
        return whole

    @classmethod
    def of_failed_fit(cls, model_classes: Array, error: Exception, unit: str = "pixels") -> Self:
        """The held-out report of a model that could not be fitted on part of its training data."""
        empty = cls.compare([], [], model_classes, unit=unit, held_out=True)
        return replace(empty, failure=f"a fit without the held-out {unit} failed: {error}")

    def with_names(self, class_names: Mapping[Any, str]) -> Self:
        """A copy that calls classes by these names, in addition to those that it has."""
        return replace(self, class_names={**self.class_names, **class_names})

    @property
    def names(self) -> list[str]:
        """The name of each of `classes`, or else the class as text."""
        return [self.class_names.get(label, str(label)) for label in self.classes.tolist()]

    @property
    def support(self) -> Array:
        """How many examples of each class were tested."""
        return self.confusion.sum(axis=1)

    @property
    def untested(self) -> Array:
        """The classes of which no example was tested, so that nothing is known of their recall."""
        return self.classes[self.support == 0]

    @property
    def unknown(self) -> Array:
        """The true classes that the model never saw. All their examples count as errors."""
        return self.classes[~np.isin(self.classes, self.model_classes)]

    @property
    def precision(self) -> Array:
        """For each class, the share of its predictions that were right (user's accuracy)."""
        return self._share_right(self.confusion.sum(axis=0))

    @property
    def recall(self) -> Array:
        """For each class, the share of its examples that were found (producer's accuracy)."""
        return self._share_right(self.support)

    @property
    def iou(self) -> Array:
        """For each class, the intersection over the union of its examples and its predictions."""
        union = self.support + self.confusion.sum(axis=0) - self.confusion.diagonal()
        return self._share_right(union)

    @property
    def mean_iou(self) -> float:
        """The mean of `iou` over the classes that were tested."""
        tested = self.iou[self.support > 0]
        return float(tested.mean()) if tested.size else np.nan

    @property
    def accuracy(self) -> float:
        """The share of all tested examples that were predicted right."""
        count = int(self.confusion.sum())
        return int(self.confusion.trace()) / count if count else np.nan

    @property
    def kappa(self) -> float:
        """Cohen's kappa: 1 for perfect agreement, and 0 for as much as chance would give.

        It is NaN unless at least two classes were tested.
        """
        if np.count_nonzero(self.support) < 2:
            return np.nan
        count, predictions = int(self.confusion.sum()), self.confusion.sum(axis=0)
        by_chance = int(self.support.astype(object) @ predictions.astype(object))  # may pass 2**63
        possible = count**2 - by_chance
        return (count * int(self.confusion.trace()) - by_chance) / possible if possible else np.nan

    def rows(self) -> list[dict[str, Any]]:
        """The report as a table for `csv.DictWriter` or `pandas.DataFrame`.

        There is a row for each class, and a last one, "overall", with the accuracy, kappa and mean
        IoU. The columns "predicted NAME" are the confusion matrix. An empty cell is None.
        """
        names = self.names
        if len(set(names)) < len(names):
            names = [f"{name} ({label})" for name, label in zip(names, self.classes, strict=True)]
        headings = [f"predicted {name}" for name in names]
        columns: dict[str, Sequence[Any]] = {
            "class": [*self.classes.tolist(), None],
            "name": [*self.names, "overall"],
            self.unit: [*self.support.tolist(), int(self.support.sum())],
            "precision": [*self.precision.tolist(), None],
            "recall": [*self.recall.tolist(), None],
            "iou": [*self.iou.tolist(), self.mean_iou],
            "accuracy": [*[None] * len(names), self.accuracy],
            "kappa": [*[None] * len(names), self.kappa],
            "note": [*self._notes(), None],
        }
        for heading, counts in zip(headings, self.confusion.T.tolist(), strict=True):
            columns[heading] = [*counts, sum(counts)]
        return [
            {key: cell if cell == cell else None for key, cell in zip(columns, row, strict=True)}
            for row in zip(*columns.values(), strict=True)
        ]

    def __repr__(self) -> str:
        names = [printable(name) for name in self.names]
        scores = [["class", self.unit, "precision", "recall", "IoU", ""]]
        figures = zip(self.precision, self.recall, self.iou, strict=True)
        for name, count, shares, note in zip(
            names, self.support, figures, self._notes(), strict=True
        ):
            scores.append([name, f"{count:,}", *map(_percent, shares), note or ""])
        parts = [_aligned(scores), self._verdict()]
        if self.confusion.any() and len(names) <= _WIDEST_PRINTED_MATRIX:
            matrix = [["true \\ predicted", *names]]
            for name, counts in zip(names, self.confusion.tolist(), strict=True):
                matrix.append([name, *(f"{count:,}" for count in counts)])
            parts.append(_aligned(matrix))
        return "\n\n".join(parts)

    def _verdict(self) -> str:
        if not self.confusion.any():
            cause = self.failure or _NEEDS_EXAMPLES
            return f"Nothing could be tested: {printable(cause)}"
        kappa = "-" if np.isnan(self.kappa) else f"{self.kappa:.3f}"
        verdict = (
            f"{'Held-out accuracy' if self.held_out else 'Accuracy'} {_percent(self.accuracy)}, "
            f"kappa {kappa}, mean IoU {_percent(self.mean_iou)}"
        )
        if not self.untested.size:
            return verdict
        tested = f"on {np.count_nonzero(self.support)} of the {len(self.classes)} classes only"
        return f"{verdict}, {tested}" + f": {_NEEDS_EXAMPLES}" * self.held_out

    def _notes(self) -> list[str | None]:
        known = np.isin(self.classes, self.model_classes)
        return [
            "untested" if not count else None if is_known else "unknown to the model"
            for count, is_known in zip(self.support, known, strict=True)
        ]

    def _share_right(self, totals: Array) -> Array:
        # A class that was never held out cannot have been predicted right, so 0 would mislead.
        counted = (totals > 0) & ((self.support > 0) | (not self.held_out))
        shares = np.full(len(totals), np.nan)
        return np.divide(self.confusion.diagonal(), totals, out=shares, where=counted)


def printable(text: str) -> str:
    """A user's text for one line of a terminal: control characters are written as escapes."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _union(labels: Sequence[Array]) -> Array:
    present = [each for each in labels if each.size]
    if len({each.dtype.kind if each.dtype.kind in "US" else "" for each in present}) > 1:
        examples = " and ".join(repr(each[0].item()) for each in present[:2])
        raise ValueError(f"the labels are not of the kind of the model's classes: {examples}")
    classes = np.unique(np.concatenate(present))
    if len(classes) > MAX_CLASSES:
        raise ValueError(f"the labels have over {MAX_CLASSES:,} values: they must be classes")
    return classes


def _percent(share: float) -> str:
    return "-" if np.isnan(share) else f"{share:.1%}"


def _aligned(table: Sequence[Sequence[str]]) -> str:
    """Lines of text, with the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    lines = ([name.ljust(first), *map(str.rjust, cells, widths)] for name, *cells in table)
    return "\n".join("  ".join(line).rstrip() for line in lines)
