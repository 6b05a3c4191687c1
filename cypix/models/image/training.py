"""What `TextureClassifier.fit` decides by cross-validation, and its held-out report."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.estimator import clone
from cypix._core.image import Image
from cypix._core.threads import run
from cypix._core.types import Array, Progress
from cypix.classifiers._feature_space import Block
from cypix.classifiers._kernel_ridge import MAX_EXEMPLARS, Copies, KernelRidgeClassifier, exemplars
from cypix.models.evaluation import Report, assign_folds
from cypix.models.image.augmentation import ALTERATIONS
from cypix.models.image.descriptor import Descriptor

_FOLDS = 10  # for the default classifier, whose folds cost almost nothing
_FOLDS_OF_REFITS = 5
_MOST_COPIES = 7  # of one image; each takes as long to describe as the image
_MOST_POINTS = 1_800  # exemplars and copies; the kernel matrix is inverted in under half a second

# The weights that a cue may get, relative to all texture. Colour is always there, but lightly
# unless it is needed, because scenes and cameras differ in their colour cast.
_CUE_WEIGHTS = (0.1, 1.0, 10.0)
_REQUIRED_WEIGHTS = {"colour": 0.02, "brightness": 1.0, "contrast": 1.0}

# A margin is the score of an image's own class less the best other: 1 at best, and 0 for a guess.
_GUESSING_MARGIN = 0.2
_CLEAR_MARGIN = 0.5
_GUESSING_ERRORS = 0.25  # a guess between two classes gets half wrong
_LEAST_GAIN = 0.03  # of the images: less is not worth the loss of an invariance
_SIGNIFICANT = 2.5  # standard deviations, in McNemar's test


class Examples(NamedTuple):
    """The training images as rows of a table.

    Attributes:
        classes: The sorted labels.
        indices: Each row's index among them.
        groups: A number for each row, which it shares with its duplicates.
    """

    table: Array
    classes: Array
    indices: Array
    groups: Array

    @classmethod
    def of(cls, table: Array, labels: Array, columns: slice = slice(None)) -> "Examples":
        """Labelled rows. Those of one class that agree in `columns` are duplicates."""
        classes, indices = np.unique(labels, return_inverse=True)
        keys = [hash(row.tobytes()) for row in table[:, columns]]
        _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
        # A row that several classes have, such as that of a blank image, gives nothing away.
        is_shared = np.isin(groups, groups[indices != indices[firsts[groups]]])
        return cls(table, classes, indices, np.where(is_shared, range(len(table)), firsts[groups]))

    def folds(self, count: int) -> Array:
        """Each image's cross-validation fold. Duplicates are held out together."""
        _, firsts, numbers = np.unique(self.groups, return_index=True, return_inverse=True)
        return assign_folds(self.indices[firsts], np.bincount(numbers), count)[numbers]

    def report(self, tested: Array, predicted: Array) -> Report:
        """The report on the rows that were `tested`."""
        truth = self.classes[self.indices[tested]]
        return Report.compare(truth, predicted, self.classes, unit="images", held_out=True)


class Validated(NamedTuple):
    """The default classifier, and its held-out scores of the rows that could be `tested`."""

    classifier: KernelRidgeClassifier
    tested: Array
    scores: Array
    truth: Array

    @classmethod
    def of(
        cls, examples: Examples, blocks: Sequence[Block], copies: Copies | None = None
    ) -> "Validated":
        """Fit the default classifier."""
        classifier, folds = KernelRidgeClassifier(blocks), examples.folds(_FOLDS)
        labels = examples.classes[examples.indices]
        scores = classifier.cross_fit(examples.table, labels, folds, copies)
        tested = ~np.isnan(scores[:, 0])
        return cls(classifier, tested, scores[tested], examples.indices[tested])

    def margins(self) -> Array:
        """For each tested image, its own class's score less the best other."""
        is_own = np.arange(self.scores.shape[1]) == self.truth[:, None]
        return np.minimum(self.scores[is_own] - np.where(is_own, -np.inf, self.scores).max(1), 1)

    def by_class(self, values: Array) -> Array:
        """The mean over each tested class of a value for each tested image."""
        sizes = np.bincount(self.truth)
        return np.bincount(self.truth, values)[sizes > 0] / sizes[sizes > 0]

    def is_clearly_beaten_by(self, margins: Array) -> bool:
        """Whether other margins get significantly more right, or resolve a class that is a guess.

        A small gain is no reason to give up an invariance, whose worth shows only on later images.
        """
        own = self.margins()
        mended = int(np.count_nonzero((own <= 0) & (margins > 0)))
        broken = int(np.count_nonzero((own > 0) & (margins <= 0)))
        if mended - broken > max(_SIGNIFICANT * (mended + broken) ** 0.5, _LEAST_GAIN * len(own)):
            return True
        is_guessed = self.by_class(own <= 0) >= _GUESSING_ERRORS
        is_guessed &= self.by_class(own) < _GUESSING_MARGIN
        return mended > broken and bool((self.by_class(margins)[is_guessed] > _CLEAR_MARGIN).any())

    def is_beaten_by(self, margins: Array) -> bool:
        """Whether other margins are clearly better, or just make some class twice as sure."""
        own, others = self.by_class(self.margins()), self.by_class(margins)
        is_surer = (others > _CLEAR_MARGIN) & (others > 2 * own)
        return bool(is_surer.any()) or self.is_clearly_beaten_by(margins)


def with_cues(
    examples: Examples, descriptor: Descriptor, weights: dict[str, float]
) -> tuple[Examples, list[Block]]:
    """The texture and those of the descriptor's cues that have weights, and their blocks."""
    blocks, cues = descriptor.texture_blocks(), descriptor.cue_columns()
    texture, columns = sum(block.weight for block in blocks), [np.arange(descriptor.bank.width())]
    for cue, weight in weights.items():
        kind = "vector" if cue in ("colour", "direction", "specks") else "columns"
        blocks.append(Block(kind, len(cues[cue]), weight * texture))
        columns.append(cues[cue])
    return examples._replace(table=examples.table.take(np.concatenate(columns), axis=1)), blocks


def choose_cues(
    examples: Examples, descriptor: Descriptor, required: Sequence[str]
) -> dict[str, float]:
    """The weight of each cue that is required, or that clearly helps to tell the classes apart."""
    weights = {cue: _REQUIRED_WEIGHTS[cue] for cue in required}
    # A given classifier may have more classes than the default one, which makes this choice.
    rows = np.flatnonzero(examples.indices < MAX_EXEMPLARS)
    rows = rows[exemplars(examples.indices[rows])]
    table, classes, indices, groups = examples
    sample = Examples(table[rows], classes, indices[rows], groups[rows])
    best = Validated.of(*with_cues(sample, descriptor, weights))
    candidates = [[cue] for cue in descriptor.cues]
    if "brightness" in descriptor.cues:
        candidates.append(["brightness", "contrast"])
    for cues in candidates:
        # More weight on a cue that is there anyway costs no invariance, so it needs less reason.
        is_better = best.is_beaten_by if set(cues) <= set(required) else best.is_clearly_beaten_by
        if is_better(np.ones(len(best.truth))):  # or else no trial can be
            options = [weights | dict.fromkeys(cues, weight) for weight in _CUE_WEIGHTS]
            trials = [Validated.of(*with_cues(sample, descriptor, each)) for each in options]
            top = int(np.argmax([trial.margins().mean() for trial in trials]))
            if is_better(trials[top].margins()):
                best, weights = trials[top], options[top]
    return {cue: weights[cue] for cue in descriptor.cues if cue in weights}


def count_copies(indices: Array) -> int:
    """How many altered copies are made in all. The fewer the images, the more each one gets."""
    originals = len(exemplars(indices))
    return originals * min(_MOST_COPIES, _MOST_POINTS // originals - 1)


def augmented(
    examples: Examples,
    descriptor: Descriptor,
    images: Sequence[Image],
    workers: int,
    progress: Progress,
) -> Copies:
    """Rows of altered copies of the exemplars. An original supplies their cues and any gaps."""
    chosen = exemplars(examples.indices)
    each = count_copies(examples.indices) // len(chosen)
    originals = np.argsort(examples.indices[chosen], kind="stable")

    def describe(place: int) -> Array:
        # The images of a class take turns through the alterations, so that it meets them all.
        turns = range(place * each, (place + 1) * each)
        alterations = [ALTERATIONS[turn % len(ALTERATIONS)] for turn in turns]
        number = chosen[originals[place]]
        rows = np.tile(examples.table[number], (each, 1))
        textures = descriptor.altered_textures(images[number], alterations)
        np.copyto(rows[:, : textures.shape[1]], textures, where=~np.isnan(textures))
        return rows

    rows = np.concatenate(list(run(describe, range(len(chosen)), workers, progress)))
    return Copies(rows, np.repeat(originals, each))


def fit_default(
    examples: Examples, blocks: Sequence[Block], copies: Copies | None
) -> tuple[KernelRidgeClassifier, bool, Report]:
    """The default classifier, whether it learned the copies, and its held-out report.

    The copies are left out if they clearly do harm, as when classes differ only in their scale.
    """
    best, with_copies = Validated.of(examples, blocks, copies), copies is not None
    if with_copies:
        plain = Validated.of(examples, blocks)
        if best.is_beaten_by(plain.margins()):
            best, with_copies = plain, False
    predicted = examples.classes[best.scores.argmax(axis=1)]
    return best.classifier, with_copies, examples.report(best.tested, predicted)


def cross_validate(examples: Examples, classifier: Any) -> Report:
    """The held-out report of any unfitted classifier, from a copy of it for each fold."""
    folds, labels = examples.folds(_FOLDS_OF_REFITS), examples.classes[examples.indices]
    predicted = labels.copy()
    for fold in np.unique(folds[folds >= 0]):
        held, copy = folds == fold, clone(classifier)
        try:
            copy.fit(examples.table[~held], labels[~held])
            predicted[held] = copy.predict(examples.table[held])
        except Exception as error:  # such as too few rows for its neighbours or its own folds
            return Report.of_failed_fit(examples.classes, error, "images")
    return examples.report(folds >= 0, predicted[folds >= 0])
