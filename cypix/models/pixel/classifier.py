"""Learning from labelled pixels to label every pixel."""

from typing import Any, Self

import numpy as np

from cypix._core.checks import MAX_WINDOW, check_int, check_window
from cypix._core.estimator import clone
from cypix._core.image import Image, as_images, is_batch, loaded, one_each, unstacked
from cypix._core.preparation import as_features
from cypix._core.results import COLUMNS, ROWS, Output
from cypix._core.threads import stage
from cypix._core.tiles import map_pixels
from cypix._core.types import Array, ImageLike, Progress
from cypix._saving.saved import Saved
from cypix.classifiers.linear import LinearDiscriminant
from cypix.features._bank import Bank
from cypix.features.filters.scales import Binned
from cypix.models.pixel.defaults import Search
from cypix.models.pixel.examples import Examples
from cypix.models.pixel.labels import as_labels
from cypix.models.pixel.prediction import Predictor


class PixelClassifier(Saved):
    """Label each pixel of an image, having learned from strokes or from whole label images.

    Args:
        features: A feature or a list of them. By default they are chosen from the training data,
            with the shrinkage, priors and smoothing; otherwise nothing is added.
        classifier: One of cypix's or any of scikit-learn's; by default a `LinearDiscriminant`.
        channel_axis: The axis of colours or bands, if the images have one.
        smoothing: The odd side of a window over which to average class probabilities; 1 is none.
        max_samples: How many pixels of each class a classifier is trained on, at most. A
            `LinearDiscriminant` on given features needs only sums, and takes them all.

    Attributes:
        classes_: The sorted labels, in the dtype of the label images.
        features_: The features that were given or chosen.
        classifier_: The fitted classifier, whose columns are `get_feature_names_out()`.
        smoothing_: The smoothing that was given or chosen.
        metadata_: A dict for plain values of your own, which is saved with the model.

    Example:
        >>> from cypix.features import Neighbors
        >>> image = np.array([[9, 8, 9, 1, 2, 1]], np.uint8)
        >>> strokes = np.array([[1, 1, 0, 0, 2, 2]])
        >>> model = PixelClassifier(Neighbors(1)).fit(image, strokes, unlabeled=0)
        >>> model.predict(image).tolist()
        [[1, 1, 1, 2, 2, 2]]

    Ahuja, Rosenfeld and Haralick, "Neighbor gray levels as features in pixel classification", 1980.
    """

    classes_: Array
    classifier_: Any
    smoothing_: int
    metadata_: dict[str, Any]
    bank_: Bank
    means_: Array

    _kind = "pixel_classifier"
    _saved = ("classes", "bank", "means", "classifier", "smoothing", "metadata")

    def __init__(
        self,
        features: Any = None,
        classifier: Any = None,
        *,
        channel_axis: int | None = None,
        smoothing: int | None = None,
        max_samples: int = 5_000,
    ):
        self.features = features
        self.classifier = classifier
        self.channel_axis = channel_axis
        self.smoothing = smoothing
        self.max_samples = max_samples

    def fit(
        self,
        images: ImageLike,
        labels: ImageLike,
        *,
        unlabeled: Any = ...,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Self:
        """Learn from one image or a sequence of any sizes, and a label image for each.

        `unlabeled` is the label that means "not labelled", or None if every value is a class. It
        must be given if the labels have 0 and several other values. NaN and masked labels are
        always left out.
        """
        smoothing = None if self.smoothing is None else _check_smoothing(self.smoothing)
        limit = check_int("max_samples", self.max_samples, 1, 10**9)
        classifier = _check_classifier(self.classifier)
        checked = as_images(unstacked(images, self.channel_axis), mask, self.channel_axis)
        examples = Examples(checked, as_labels(labels, checked), unlabeled, workers)
        if len(examples.classes) < 2:
            had = f"only one class, {examples.classes[0]}" if examples.classes.size else "no class"
            raise ValueError(f"the valid pixels have {had}: label pixels of at least two classes")
        if self.features is None:
            choice = Search(examples, examples.sample(limit)).choose(progress)
            bank, values, sample = choice.bank, choice.values, choice.sample
            smoothing, means = smoothing or choice.smoothing, values.mean(axis=0)
            if classifier is None:
                classifier = choice.rule
            else:
                classifier.fit(values, examples.classes[sample.classes])
        else:
            classifier = LinearDiscriminant() if classifier is None else classifier
            bank, means = _train(examples, self.features, classifier, limit, progress)
        self.bank_, self.classifier_, self.means_ = bank, classifier, means
        self.classes_, self.smoothing_, self.metadata_ = examples.classes, smoothing or 1, {}
        return self

    @property
    def features_(self) -> list[Any]:
        """Unfitted copies of the features, to edit and pass as `features`."""
        return clone(self.bank_.features)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns that `classifier_` takes."""
        self._check_fitted()
        return np.array(self.bank_.names(), object)

    def predict(
        self,
        image: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """The class of each pixel, masked where the image is invalid. A list gives a list."""
        return self._map(image, mask, out, workers, progress, labels=True)

    def predict_proba(
        self,
        image: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Probabilities, as float32 (rows, columns, classes); NaN where the image is invalid."""
        return self._map(image, mask, out, workers, progress, labels=False)

    def score(
        self, images: ImageLike, labels: ImageLike, *, mask: ImageLike = None, workers: int = 1
    ) -> float:
        """The share of pixels predicted right, of those whose label is one of `classes_`."""
        self._check_fitted()
        checked = self.bank_.accepted(images, mask)
        right = total = 0
        for image, truth in zip(checked, as_labels(labels, checked), strict=True):
            predicted = loaded(self._map_one(image, True, workers=workers))
            tile = truth.read()
            known = np.isin(tile.pixels, self.classes_) & ~np.ma.getmaskarray(predicted)
            if tile.valid is not None:
                known &= tile.valid
            right += int(np.count_nonzero(known & (np.asarray(predicted) == tile.pixels)))
            total += int(np.count_nonzero(known))
        if not total:
            raise ValueError(f"no valid pixel is labelled with one of the classes {self.classes_}")
        return right / total

    def _map(
        self,
        images: ImageLike,
        mask: ImageLike,
        out: Any,
        workers: int,
        progress: Progress,
        *,
        labels: bool,
    ) -> Any:
        self._check_fitted()
        # With no labels to check it against, a 3-D array could be a stack or an image of bands.
        checked = self.bank_.accepted(images, mask, stacks=self.bank_.channel_axis is not None)
        count, batch = len(checked), is_batch(unstacked(images, self.bank_.channel_axis))
        if batch and out is not None and not is_batch(out):
            raise TypeError("out must be a list of arrays, one for each image")
        results = [
            self._map_one(
                image,
                labels,
                out=array,
                workers=workers,
                progress=stage(progress, i / count, (i + 1) / count),
            )
            for i, (image, array) in enumerate(
                zip(checked, one_each("out", out, count) if batch else [out], strict=True)
            )
        ]
        return results if batch else results[0]

    def _map_one(self, image: Image, labels: bool, **options: Any) -> Any:
        predictor = Predictor(
            self.bank_,
            self.classifier_,
            self.classes_,
            self.means_,
            _check_smoothing(self.smoothing_),
        )
        if labels:
            compute, output = (
                predictor.labels,
                Output(self.classes_.dtype, results=tuple(self.classes_.tolist())),
            )
        else:
            compute = predictor.probabilities
            output = Output(np.float32, (ROWS, COLUMNS, len(self.classes_)))
        return map_pixels(image, compute, output, predictor.cost(labels=labels), **options)

    def _check_state(self) -> None:
        _check_smoothing(self.smoothing_)
        self.classifier_._check_fitted()
        if not (
            type(self.bank_) is Bank
            and self.classes_.dtype.kind in "biuf"
            and len(self.classes_) > 1
            and np.array_equal(self.classes_, self.classifier_.classes_)
            and self.means_.dtype == np.float64
            and self.means_.shape == (self.bank_.width(),) == (self.classifier_.n_features_in_,)
            and np.isfinite(self.means_).all()
            and type(self.metadata_) is dict
        ):
            raise ValueError("its features, classes and classifier do not fit together")
        self.bank_.try_out(per_pixel=True)


def _train(
    examples: Examples, features: Any, classifier: Any, limit: int, progress: Progress
) -> tuple[Bank, Array]:
    """Fit `classifier` on given features. Return them settled, and their means."""
    linear = type(classifier) is LinearDiscriminant
    binned = any(isinstance(feature, Binned) for feature in as_features(features))
    sample = examples.sample(limit) if binned or not linear else None
    bank = examples.settle(features, sample)
    if sample is None or linear:
        moments = examples.moments(bank, progress)
        classifier._fit_moments(examples.classes, moments)
        return bank, moments.counts @ moments.means / moments.counts.sum()
    values, sample = examples.describe(bank, sample, progress)
    classifier.fit(values, examples.classes[sample.classes])
    return bank, values.mean(axis=0)


def _check_smoothing(smoothing: Any) -> int:
    return check_window(check_int("smoothing", smoothing, 1, MAX_WINDOW), "smoothing")[0]


def _check_classifier(classifier: Any) -> Any:
    if classifier is not None and (
        isinstance(classifier, type)
        or not (hasattr(classifier, "fit") and hasattr(classifier, "predict"))
    ):
        raise TypeError(
            f"classifier must be an object with fit and predict, such as KNeighbors(), "
            f"not {classifier!r}"
        )
    return clone(classifier)
