"""Learning from labelled images to label whole images."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cypix._core.checks import check_choice, check_int
from cypix._core.estimator import clone
from cypix._core.image import Image
from cypix._core.inputs import as_images, unstacked
from cypix._core.layouts import in_layout, stated_layout
from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.threads import run, stage
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress
from cypix._saving.checks import expect, stored_array
from cypix.classifiers._feature_space import Block
from cypix.classifiers._table import MAX_VALUE, check_labels, check_several
from cypix.features._bank import Bank
from cypix.models._model import ImageModel, check_classifier
from cypix.models.evaluation import Report
from cypix.models.image import training
from cypix.models.image.descriptor import CUES, Descriptor, default_features
from cypix.models.image.gallery import Gallery

_ABSOLUTE_CUES = ("brightness", "contrast")  # which change with the pixels' scale


class Assessment(NamedTuple):
    """All that a model says of some images, with an item or row for each.

    Attributes:
        labels: The classes, as `predict` gives them.
        confidence: The probability of each label; NaN if the classifier gives none.
        novelty: As `novelty` gives it.
        probabilities: As `predict_proba` gives them; NaN if the classifier gives none.
    """

    labels: Array
    confidence: Array
    novelty: Array
    probabilities: Array


class TextureClassifier(ImageModel):
    """Label whole images, of any sizes, by their texture.

    By default each band is cleared of hot pixels and uneven light, and described by binary
    patterns and local shapes at several scales. These depend on neither gain nor offset, and little
    on rotation. Cues such as brightness and direction are added only if cross-validation shows that
    the classes need them. The default classifier is kernel ridge regression, which also learns
    magnified, tilted, blurred, noisy and badly exposed copies of the training images.

    Args:
        features: A feature or a list of them, to use as they are, with nothing added.
        classifier: One of cypix's or any of scikit-learn's, to fit on `transform`'s table.
        channel_axis: The axis of colours or bands, if the images have one.
        brightness: What the default features make of the pixels' values. "absolute" always uses
            each image's mean and contrast, as for temperatures. "relative" never does. "auto" uses
            them if texture alone cannot tell the classes apart.

    Attributes:
        classes_: The sorted labels.
        features_: The features that were given or chosen.
        cues_: Which of "colour", "brightness", "contrast", "direction" and "specks" are added.
        classifier_: The fitted classifier, whose columns are `get_feature_names_out()`.
        held_out_: A `Report` on the training images, each predicted by a fit that did not see it.
        class_names_: A dict with the name of each class that has one, for reports.
        metadata_: A dict for plain values of your own, which is saved with the model.

    Example:
        >>> noise = np.random.default_rng(0).random((6, 32, 32))
        >>> streaks = noise.cumsum(axis=1)
        >>> model = TextureClassifier().fit([*noise[:4], *streaks[:4]], 4 * ["sand"] + 4 * ["wood"])
        >>> model.predict([noise[5], 3 * streaks[5].T + 10]).tolist()
        ['sand', 'wood']

    References:
        Guo, Zhang and Zhang 2010 for CLBP, and Liu et al. 2016 for MRELBP. The local shapes follow
        Crosier and Griffin's basic image features. Their combination is cypix's own.
    """

    classifier_: Any
    cues_: list[str]
    means_: Array | None  # of the default features, which stand in for those that a mask hides
    even_light_: bool
    augmented_: bool
    image_shape_: tuple[int, ...] | None  # the commonest in training, if it is known
    gallery_: Gallery

    _kind = "texture_classifier"
    _saved = (
        *(*ImageModel._saved, "bank", "cues", "means", "even_light", "augmented", "image_shape"),
        *("classifier", "gallery"),
    )

    def __init__(
        self,
        features: Any = None,
        classifier: Any = None,
        *,
        channel_axis: ChannelAxis = None,
        brightness: str = "auto",
    ):
        self.features = features
        self.classifier = classifier
        self.channel_axis = channel_axis
        self.brightness = brightness

    def fit(
        self,
        images: ImageLike,
        y: Any,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Self:
        """Learn from images and a label for each, forgetting any earlier fit.

        Args:
            images: A list of images of any sizes, or an array with an image at each first index.
            y: A whole number or a string for each image. There must be two or more classes.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        self.fit_transform(images, y, mask=mask, workers=workers, progress=progress)
        return self

    @atomic_fit
    def fit_transform(
        self,
        images: ImageLike,
        y: Any,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """Learn from images and their labels, and return `transform`'s table of those images.

        Args:
            images: A list of images of any sizes, or an array with an image at each first index.
            y: A whole number or a string for each image. There must be two or more classes.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        classifier = check_classifier(self.classifier)
        listed = _some(unstacked(images, self.channel_axis))
        layout = stated_layout(listed, self.channel_axis)
        listed = in_layout(listed, layout, self.channel_axis, strict=True)
        checked = as_images(listed, mask, self.channel_axis)
        labels = check_labels(y, len(checked))
        classes, indices = np.unique(labels, return_inverse=True)
        check_several(len(classes))
        self.augmented_ = self.features is None and classifier is None
        copies = training.count_copies(indices) if classifier is None else 0
        share = 0.9 * len(checked) / (len(checked) + copies * self.augmented_)
        examples, blocks = self._learn_features(checked, labels, workers, stage(progress, 0, share))
        if classifier is None:
            altered = None
            if self.augmented_:
                part = stage(progress, share, 0.9)
                altered = training.augmented(examples, self._descriptor(), checked, workers, part)
            classifier, self.augmented_, report = training.fit_default(examples, blocks, altered)
        else:
            report = training.cross_validate(examples, classifier)
            classifier.fit(examples.table, labels)
        self.classes_, self.classifier_ = classes, classifier
        self.image_shape_ = statistics.mode(image.shape for image in checked)
        self.gallery_ = Gallery().fit(examples.table, blocks, indices)
        self._forget_notes(report, layout)
        if progress:
            progress(1.0)
        return examples.table

    @property
    def features_(self) -> list[Any]:
        """Unfitted copies of the features, to edit and pass as `features`."""
        return clone(self.bank_.features)

    @on_snapshot
    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The names of the columns of `transform`.

        Args:
            input_features: Ignored; scikit-learn passes it.
        """
        self._check_fitted()
        return np.array(self._descriptor().names(), object)

    @on_snapshot
    def transform(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The table that `classifier_` takes, as float64 of shape (images, columns).

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        self._check_fitted()
        self._check_stack(images)
        checked = self.bank_.accepted(self._as_trained(_some(images)), mask)
        if self.means_ is None:
            return _finite(self.bank_.table(checked, workers, progress), self.bank_.names())
        table = _described(self._descriptor(), checked, workers, progress)
        return np.where(np.isnan(table), self.means_, table)

    @on_snapshot
    def predict(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The class of each image. One image gives an array of one.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        return np.asarray(self.classifier_.predict(table))

    @on_snapshot
    def predict_proba(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """The probability of each of `classes_`, as float64 of shape (images, classes).

        The default classifier's probabilities move towards being equal for an image that is unlike
        any that it learned.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        self._check_fitted()
        if not hasattr(self.classifier_, "predict_proba"):
            raise TypeError(f"{self.classifier_!r} gives no probabilities: use predict")
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        return np.asarray(self.classifier_.predict_proba(table))

    @on_snapshot
    def novelty(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """How unlike the training images each image is, as float64.

        It is the distance to the nearest training image, relative to the spacing of that image's
        class. Above 1, an image is less like the training images than 99% of them are like the
        others, and is probably of no known class.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        return self.gallery_.novelty(table)

    @on_snapshot
    def assess(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Assessment:
        """The `labels`, `confidence`, `novelty` and `probabilities`, measuring each image once.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        labels = np.asarray(self.classifier_.predict(table))
        probabilities = np.full((len(table), len(self.classes_)), np.nan)
        if hasattr(self.classifier_, "predict_proba"):
            probabilities = np.asarray(self.classifier_.predict_proba(table))
        confidence = probabilities[np.arange(len(table)), np.searchsorted(self.classes_, labels)]
        return Assessment(labels, confidence, self.gallery_.novelty(table), probabilities)

    @on_snapshot
    def evaluate(
        self,
        images: ImageLike,
        y: Any,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Report:
        """A report on labelled images: the confusion matrix, precision, recall, IoU and kappa.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            y: The true class of each image. One that the model never saw counts as an error.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        predicted = self.predict(images, mask=mask, workers=workers, progress=progress)
        truth = check_labels(y, len(predicted))
        report = Report.compare(truth, predicted, self.classes_, unit="images")
        return report.with_names(self.class_names_)

    def score(
        self, images: ImageLike, y: Any, *, mask: ImageLike = None, workers: int = 1
    ) -> float:
        """The share of the images whose predicted class is the one in `y`.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            y: The true class of each image. One that the model never saw counts as an error.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
        """
        return self.evaluate(images, y, mask=mask, workers=workers).accuracy

    @on_snapshot
    def most_similar(
        self,
        images: ImageLike,
        k: int = 5,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> tuple[Array, Array]:
        """The training images that are most like each image, nearest first.

        Args:
            images: One image, or a list or array of images, with the training images' bands.
            k: How many training images to give for each.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.

        Returns:
            Their indices and their distances. Both are (images, k), or narrower if training had
            fewer. A distance of 1 is how far training images typically are from their mean.
        """
        k = check_int("k", k, 1)
        table = self.transform(images, mask=mask, workers=workers, progress=progress)
        return self.gallery_.nearest(table, k)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, TransformerTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.target_tags.required = "classifier", True
        tags.classifier_tags, tags.transformer_tags = ClassifierTags(), TransformerTags()
        return tags

    def _learn_features(
        self, images: Sequence[Image], labels: Array, workers: int, progress: Progress
    ) -> tuple[training.Examples, list[Block]]:
        """Settle how images are described. Return the training rows, and their blocks."""
        brightness = check_choice("brightness", self.brightness, ("auto", "absolute", "relative"))
        self.even_light_ = by_default = self.features is None
        if brightness != "auto" and not by_default:
            raise ValueError("brightness is for the default features: leave it or features out")
        features = default_features(images) if by_default else self.features
        self.bank_ = bank = Bank.learned_from(features, images, per_pixel=False, workers=workers)
        if not by_default:
            self.cues_, self.means_ = [], None
            table = _finite(bank.table(images, workers, progress), bank.names())
            blocks = [
                Block("shares" if measure.is_histogram else "columns", len(measure.columns))
                for _, measure, _ in bank
            ]
            return training.Examples.of(table, labels), blocks

        dtypes = {image.bands[0].dtype for image in images}
        types = sorted({"float" if dtype.kind == "f" else dtype.name for dtype in dtypes})
        if brightness == "absolute" and len(types) > 1:
            raise ValueError(
                f"the images mix {' and '.join(types)} pixels: convert them to one type"
            )
        colour = ["colour"] if len(images[0].bands) > 1 else []
        absolute = _ABSOLUTE_CUES if brightness != "relative" and len(types) == 1 else ()
        descriptor = Descriptor(bank, [*colour, *absolute, "direction", "specks"], even_light=True)
        table = _described(descriptor, images, workers, progress)
        means = np.nansum(table, axis=0) / np.maximum((~np.isnan(table)).sum(axis=0), 1)
        np.copyto(table, means, where=np.isnan(table))
        examples = training.Examples.of(table, labels, columns=slice(bank.width()))
        required = [*colour, *(absolute if brightness == "absolute" else ())]
        weights = training.choose_cues(examples, descriptor, required)
        examples, blocks = training.with_cues(examples, descriptor, weights)
        self.cues_, self.means_ = list(weights), examples.table.mean(axis=0)
        if set(weights) & set(_ABSOLUTE_CUES):
            bank.pixel_type = types[0]
        return examples, blocks

    def _descriptor(self) -> Descriptor:
        return Descriptor(self.bank_, self.cues_, self.even_light_)

    def _check_stack(self, images: ImageLike) -> None:
        """Refuse a 3-D array that may be one image of several bands, and not several images."""
        shape = tuple(getattr(images, "shape", ()))
        if len(shape) != 3 or self.bank_.channel_axis is not None:
            return
        if self.image_shape_ not in (None, shape[1:]) and (
            shape[:2] == self.image_shape_
            or shape[0] == shape[1] != shape[2]
            or shape[2] < min(shape[:2])
        ):
            raise ValueError(
                f"an array of shape {shape} may be one image with {shape[2]} channels, but "
                f"training had no channels: if it is {shape[0]} images, give list(images)"
            )

    def _choices(self) -> dict[str, str]:
        choices = {"Features": ", ".join([*map(repr, self.bank_.features), *self.cues_])}
        if self.means_ is not None:
            is_absolute = set(self.cues_) & set(_ABSOLUTE_CUES)
            choices["Brightness"] = "absolute" if is_absolute else "relative"
            choices["Lighting"] = (
                "evened out in each image" if self.even_light_ else "left as it is"
            )
        name = "kernel ridge regression" if self.classifier is None else repr(self.classifier_)
        choices["Classifier"] = name
        copies = ", and altered copies of them" * self.augmented_
        return choices | {"Training": f"{len(self.gallery_.points_):,} images{copies}"}

    def _check_state(self) -> None:
        expect(self, "bank_", isinstance(self.bank_, Bank))
        self.bank_.try_out(per_pixel=False)
        expect(self, "cues_", type(self.cues_) is list and set(self.cues_) <= set(CUES))
        expect(self, "even_light_", type(self.even_light_) is type(self.augmented_) is bool)
        expect(self, "image_shape_", self.image_shape_ is None or len(self.image_shape_) == 2)
        width = len(self.get_feature_names_out())
        if self.means_ is not None or self.cues_:
            stored_array(self, "means_", "f8", (width,))
        gallery = self.gallery_
        expect(self, "gallery_", isinstance(gallery, Gallery) and gallery.points_.shape[1] == width)
        expect(self, "classifier_", self.classifier_.n_features_in_ == width)
        expect(self, "classes_", np.array_equal(self.classes_, self.classifier_.classes_))


def _some(images: ImageLike) -> ImageLike:
    if isinstance(images, list | tuple) and not images:
        raise ValueError("images is empty: give one or more")
    return images


def _described(
    descriptor: Descriptor, images: Sequence[Image], workers: int, progress: Progress
) -> Array:
    """The descriptor's row of each image, with NaN where a mask hides a column."""
    table = np.stack(list(run(descriptor.row, images, workers, progress)))
    if (blank := np.isnan(table[:, : descriptor.bank.width()]).all(axis=1)).any():
        raise ValueError(f"image {blank.argmax()} has too few valid pixels: leave it out")
    return table.clip(-MAX_VALUE, MAX_VALUE)


def _finite(table: Array, names: Sequence[str]) -> Array:
    if not (usable := np.abs(table) <= MAX_VALUE).all():
        image, column = np.argwhere(~usable)[0]
        raise ValueError(
            f"image {image} has {table[image, column]} for {names[column]}: if it has too few "
            "valid pixels for that feature, leave it out or choose smaller settings"
        )
    return table
