"""Learning from labelled images to label whole images."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from cypix._core.checks import check_int
from cypix._core.estimator import clone
from cypix._core.image import Image, as_images, unstacked
from cypix._core.threads import run, stage
from cypix._core.types import Array, ImageLike, Progress
from cypix._saving.checks import expect, stored_array
from cypix.classifiers._kernel import KernelDiscriminant, exemplars
from cypix.classifiers._space import Space
from cypix.classifiers._table import MAX_VALUE, batches, check_labels, check_several
from cypix.features._bank import Bank
from cypix.models._model import ImageModel, check_classifier
from cypix.models.image import defaults


class TextureClassifier(ImageModel):
    """Label whole images, of any sizes, by their texture.

    The default features are the square roots of CLBP and MRELBP histograms at several scales, which
    depend on neither gain nor offset, and little on rotation. The default classifier is a kernel
    discriminant that sets itself by cross-validation. When both are the defaults, it also learns a
    turned and an unevenly lit copy of the training images.

    Args:
        features: A feature or a list of them, to use as they are, with nothing added.
        classifier: One of cypix's or any of scikit-learn's, to fit on `transform`'s table.
        channel_axis: The axis of colours or bands, if the images have one.

    Attributes:
        classes_: The sorted labels.
        features_: The features that were given or chosen.
        classifier_: The fitted classifier, whose columns are `get_feature_names_out()`.
        metadata_: A dict for plain values of your own, which is saved with the model.

    Example:
        >>> noise = np.random.default_rng(0).random((6, 32, 32))
        >>> streaks = noise.cumsum(axis=1)
        >>> model = TextureClassifier().fit([*noise[:4], *streaks[:4]], 4 * ["sand"] + 4 * ["wood"])
        >>> model.predict([noise[5], 3 * streaks[5].T + 10]).tolist()
        ['sand', 'wood']
    """

    classes_: Array
    classifier_: Any
    metadata_: dict[str, Any]
    bank_: Bank
    means_: Array | None  # of the default features, which stand in for those that a mask hides
    space_: Space
    points_: Array

    _kind = "texture_classifier"
    _saved = (*ImageModel._saved, "bank", "means", "classifier", "space", "points")

    def __init__(
        self, features: Any = None, classifier: Any = None, *, channel_axis: int | None = None
    ):
        self.features = features
        self.classifier = classifier
        self.channel_axis = channel_axis

    def fit(
        self,
        images: ImageLike,
        y: Any,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Self:
        """Learn from a sequence of images and a label for each."""
        self.fit_transform(images, y, mask=mask, workers=workers, progress=progress)
        return self

    def fit_transform(
        self,
        images: ImageLike,
        y: Any,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """`fit`, and return `transform`'s table of the training images."""
        classifier = check_classifier(self.classifier)
        checked = _listed(unstacked(images, self.channel_axis))
        checked = as_images(checked, mask, self.channel_axis)
        labels = check_labels(y, len(checked))
        classes, indices = np.unique(labels, return_inverse=True)
        check_several(len(classes))
        by_default = self.features is None
        features = defaults.default_features(checked) if by_default else self.features
        bank = Bank.learned_from(features, checked, per_pixel=False, workers=workers)

        chosen = exemplars(indices).tolist() if classifier is None else []
        share = 0.95 * len(checked) / (len(checked) + 2 * len(chosen) * by_default)
        table = _measure(bank, by_default, checked, workers, stage(progress, 0, share))
        means = _known_means(table) if by_default else None
        table, blocks = _completed(table, means, bank), _blocks(bank, by_default)
        if classifier is not None:
            classifier.fit(table, labels)
        elif by_default:
            describe = partial(_altered_rows, bank)
            tasks = [(checked[i], table[i]) for i in chosen]
            copies = list(run(describe, tasks, workers, stage(progress, share, 0.95)))
            classifier = KernelDiscriminant(blocks).fit(table, labels, np.stack(copies, axis=1))
        else:
            classifier = KernelDiscriminant(blocks).fit(table, labels)
        self.space_ = Space(blocks).fit(table)
        self.points_, self.bank_, self.means_ = self.space_.points(table), bank, means
        self.classes_, self.classifier_ = classes, classifier
        self._forget_notes(None)
        if progress:
            progress(1.0)
        return table

    @property
    def features_(self) -> list[Any]:
        """Unfitted copies of the features, to edit and pass as `features`."""
        return clone(self.bank_.features)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns of `transform`."""
        self._check_fitted()
        bands = 0 if self.means_ is None else len(self.bank_.learned)
        return np.array(self.bank_.names() + defaults.colour_names(bands), object)

    def transform(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The table that `classifier_` takes, with a row for each image."""
        self._check_fitted()
        checked = self.bank_.accepted(_listed(images), mask)
        table = _measure(self.bank_, self.means_ is not None, checked, workers, progress)
        return _completed(table, self.means_, self.bank_)

    def predict(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The class of each image. One image gives an array of one."""
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        return np.asarray(self.classifier_.predict(table))

    def predict_proba(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The probability of each of `classes_`, as (images, classes)."""
        self._check_fitted()
        if not hasattr(self.classifier_, "predict_proba"):
            raise TypeError(f"{self.classifier_!r} gives no probabilities: use predict")
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        return np.asarray(self.classifier_.predict_proba(table))

    def score(
        self, images: ImageLike, y: Any, *, mask: ImageLike = None, workers: int = 1
    ) -> float:
        """The share of the images whose predicted class is the one in `y`."""
        predicted = self.predict(images, mask=mask, workers=workers)
        return float(np.mean(predicted == check_labels(y, len(predicted))))

    def most_similar(
        self,
        images: ImageLike,
        k: int = 5,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> tuple[Array, Array]:
        """(indices, distances) of the k training images most like each image, nearest first.

        Both are (images, k), or narrower if training had fewer. Each feature has an equal say in
        the distance, and 1 is how far training images typically are from their mean.
        """
        k = check_int("k", k, 1)
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        shape = (len(table), min(k, len(self.points_)))
        indices, squares = np.empty(shape, np.int64), np.empty(shape)
        for rows in batches(len(table), self.points_.size, 1e9):
            found = self.space_.squares(self.space_.points(table[rows]), self.points_)
            indices[rows] = np.argsort(found, axis=1, kind="stable")[:, : shape[1]]
            squares[rows] = np.take_along_axis(found, indices[rows], axis=1)
        return indices, np.sqrt(squares)

    def _choices(self) -> dict[str, str]:
        return {"Features": repr(self.features_)}

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, TransformerTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = "classifier", True
        tags.classifier_tags, tags.transformer_tags = ClassifierTags(), TransformerTags()
        return tags

    def _check_state(self) -> None:
        expect(self, "bank_", type(self.bank_) is Bank)
        width = len(self.get_feature_names_out())
        if self.means_ is not None:
            stored_array(self, "means_", "f8", (width,))
            expect(self, "bank_", all(m.is_histogram for _, m, _ in self.bank_))
        stored_array(self, "points_", "i2", (None, width))
        expect(self, "space_", type(self.space_) is Space and len(self.space_.means_) == width)
        expect(self, "classifier_", self.classifier_.n_features_in_ == width)
        expect(self, "classes_", np.array_equal(self.classes_, self.classifier_.classes_))
        expect(self, "metadata_", type(self.metadata_) is dict)
        self.bank_.try_out(per_pixel=False)


def _listed(images: ImageLike) -> ImageLike:
    if isinstance(images, list | tuple) and not images:
        raise ValueError("images is empty: give one or more")
    return images


def _measure(
    bank: Bank, by_default: bool, images: Sequence[Image], workers: int, progress: Progress
) -> Array:
    if not by_default:
        return bank.table(images, workers, progress)

    def row(image: Image) -> Array:
        parts = map(defaults.roots, bank.measures, image.bands)
        return np.concatenate([*parts, defaults.colours(image)])

    table = np.stack(list(run(row, images, workers, progress)))
    patterns = table[:, : table.shape[1] - len(defaults.colour_names(len(bank.learned)))]
    if (blank := np.isnan(patterns).all(axis=1)).any():
        raise ValueError(f"image {blank.argmax()} has no 3x3 of valid pixels: leave it out")
    return table


def _altered_rows(bank: Bank, task: tuple[Image, Array]) -> Array:
    """A row for each altered copy. The original's row supplies its colours and any gaps."""
    image, original = task
    forms = zip(*map(defaults.altered, image.bands), strict=True)
    measured = np.array([np.concatenate([*map(defaults.roots, bank.measures, f)]) for f in forms])
    rows = np.tile(original, (len(measured), 1))
    np.copyto(rows[:, : measured.shape[1]], measured, where=~np.isnan(measured))
    return rows


def _known_means(table: Array) -> Array:
    return np.nansum(table, axis=0) / np.maximum((table == table).sum(axis=0), 1)


def _completed(table: Array, means: Array | None, bank: Bank) -> Array:
    """The table with `means` in its gaps. Without them, a gap is an error."""
    if means is not None:
        np.copyto(table, means, where=np.isnan(table))
    elif not (usable := np.abs(table) <= MAX_VALUE).all():
        image, column = np.argwhere(~usable)[0]
        raise ValueError(
            f"image {image} has {table[image, column]} for {bank.names()[column]}: if it has too "
            "few valid pixels for that feature, leave it out or choose smaller settings"
        )
    return table


def _blocks(bank: Bank, by_default: bool) -> list[tuple[str, int]]:
    """How `Space` is to treat each feature's columns."""
    histograms = "vector" if by_default else "shares"  # the default ones are roots already
    blocks = [
        (histograms if measure.is_histogram else "columns", span.stop - span.start)
        for _, measure, span in bank
    ]
    colours = defaults.colour_names(len(bank.learned)) if by_default else []
    return [*blocks, ("vector", len(colours))] if colours else blocks
