"""Learning from labelled pixels to label every pixel."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from cypix._core.checks import MAX_WINDOW, check_choice, check_flag, check_int, check_window
from cypix._core.estimator import clone
from cypix._core.inputs import as_images, is_batch, one_each, unstacked
from cypix._core.labels import Unlabeled, blank_values
from cypix._core.layouts import in_layout, stated_layout
from cypix._core.results import COLUMNS, PLANES, ROWS, Output
from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.threads import stage
from cypix._core.tiles import map_pixels
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress
from cypix._saving.checks import expect, stored_array, stored_number
from cypix.features._bank import Bank, shared_pixel_type
from cypix.features.filters.multiscale import check_spacing
from cypix.models._model import ImageModel, check_classifier
from cypix.models.evaluation import Report
from cypix.models.pixel.examples import Examples
from cypix.models.pixel.fitting import Choices, Settings, fit_default, fit_given
from cypix.models.pixel.labels import as_labels
from cypix.models.pixel.lighting import described
from cypix.models.pixel.prediction import Predictor
from cypix.models.pixel.rules import Parts, rule_for
from cypix.models.pixel.scoring import Scorer
from cypix.models.pixel.smoothing import BLENDED_WINDOWS, Smoothing
from cypix.models.pixel.training import Recipe


class PixelClassifier(ImageModel):
    """Label each pixel of an image or volume, having learned from strokes or whole label images.

    By default a small neural network and linear discriminants classify `Multiscale` and
    `TextureEnergy` features, and the probabilities are smoothed within edges. `summary()` says
    what a fitted model chose.

    Args:
        features: A feature or a list of them. If they are given, nothing is added or chosen.
        classifier: One of cypix's or any of scikit-learn's. On given features, the default is a
            `LinearDiscriminant`.
        channel_axis: The axis of colours or bands, or its name in a DataArray, if there is one.
        brightness: What pixel values mean to the default features. "absolute" is for calibrated
            values, such as temperatures. "relative" uses only a pixel's contrast with its
            surroundings. "auto" uses both, and learns to bear other lighting if the classes allow.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        spacing: For volumes, the voxel's size along those axes, in any one unit. Without it, the
            default features judge it from the training volumes, and given ones assume cubes.
        smoothing: The odd side of a window over which to average class probabilities; 1 is none.
        max_samples: How many pixels of each class a classifier is trained on, at most. A
            `LinearDiscriminant` on given features needs only sums, and takes them all.

    Attributes:
        classes_: The sorted labels, in the dtype of the label images.
        held_out_: A report, as from `evaluate`, of cross-validation on whole images, strokes or
            polygons, before smoothing. A class that has only one of them is untested.
        features_: The features that were given or chosen.
        classifier_: The fitted classifier, whose columns are `get_feature_names_out()`.
        smoothing_: The side of the smoothing window that was given or chosen.
        edge_aware_: Whether that smoothing stops at edges, as a chosen one does.
        relighting_: How much other lighting the default rule learned, from 0 (none) to 1. It is
            None for given features.
        class_names_, class_colors_: Dicts with the name, and the colour as 0xRRGGBB, of each class
            whose label file gave one.
        metadata_: A dict for plain values of your own, which is saved with the model.

    Example:
        >>> image = np.array([[9, 8, 9, 1, 2, 1]], np.uint8)
        >>> strokes = np.array([[1, 1, 0, 0, 2, 2]])
        >>> model = PixelClassifier(cypix.features.Neighbors(1)).fit(image, strokes, unlabeled=0)
        >>> model.predict(image).tolist()
        [[1, 1, 1, 2, 2, 2]]

    Ahuja, Rosenfeld and Haralick, "Neighbor gray levels as features in pixel classification", 1980.
    """

    classifier_: Any
    smoothing_: int
    edge_aware_: bool
    blend_: Array | None  # see `Smoothing`
    recipe_: list[float] | None  # the fields of the default rule's `Recipe`
    means_: Array  # of the features in training, which stand in for undefined ones
    plane_gap_: float | None  # in volumes, the distance between planes in pixels
    spans_: Array | None  # the range of each band in training, if the features depend on gain
    blanks_: list[float] | None  # the labels that meant "not labelled", if that is known

    _kind = "pixel_classifier"
    _saved = (
        *ImageModel._saved,
        *("bank", "means", "classifier", "smoothing", "edge_aware", "blend", "plane_gap"),
        *("recipe", "spans", "blanks"),
    )

    def __init__(
        self,
        features: Any = None,
        classifier: Any = None,
        *,
        channel_axis: ChannelAxis = None,
        brightness: str = "auto",
        volume: bool = False,
        spacing: Sequence[float] | None = None,
        smoothing: int | None = None,
        max_samples: int = 5_000,
    ):
        self.features = features
        self.classifier = classifier
        self.channel_axis = channel_axis
        self.brightness = brightness
        self.volume = volume
        self.spacing = spacing
        self.smoothing = smoothing
        self.max_samples = max_samples

    @atomic_fit
    def fit(
        self,
        images: ImageLike,
        labels: ImageLike,
        *,
        unlabeled: Unlabeled = ...,
        mask: ImageLike = None,
        warm_start: bool = False,
        workers: int = 1,
        progress: Progress = None,
    ) -> Self:
        """Learn from labelled images. Their order makes no difference.

        Args:
            images: One image, or a list of images of any sizes.
            labels: A label image of whole numbers for each. NaN and masked labels are left out.
            unlabeled: The label or labels that mean "not labelled", or None if every value is a
                class. It must be given if there are three or more values and one looks blank: 0, a
                negative number, or 255 or 65535 beside small ones.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            warm_start: After more strokes, keep the last fit's features, lighting and smoothing,
                and only train the classifier again. Nothing is held out, so every class of
                `held_out_` is untested. Without such a fit of the same classes, it is a first fit.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.

        Returns:
            The model itself.
        """
        settings = self._settings()
        listed = unstacked(images, self.channel_axis, settings.volume)
        layout = stated_layout(listed, self.channel_axis)
        listed = in_layout(listed, layout, self.channel_axis, strict=True)
        checked = as_images(listed, mask, self.channel_axis, settings.volume)
        examples = Examples(checked, as_labels(labels, checked), unlabeled, workers)
        if len(examples.classes) < 2:
            had = f"only one class, {examples.classes[0]}" if examples.classes.size else "no class"
            raise ValueError(f"the valid pixels have {had}: label pixels of at least two classes")
        warm = check_flag("warm_start", warm_start) and self.__sklearn_is_fitted__()
        if settings.features is not None:
            fitted = fit_given(examples, settings, warm, progress)
        else:
            kept = self._kept_choices(settings, examples) if warm else None
            fitted = fit_default(examples, settings, kept, progress)
        self.bank_, self.classifier_, self.classes_, self.means_ = fitted.parts
        self.smoothing_, self.edge_aware_, self.plane_gap_, self.blend_ = fitted.smoothing
        self.recipe_, self.blanks_ = fitted.recipe and list(fitted.recipe), blank_values(unlabeled)
        ignores_gain = all(feature.ignores_gain for feature in self.bank_.features)
        self.spans_ = None if ignores_gain else np.nan_to_num(examples.spans)
        self._forget_notes(fitted.held_out, layout)
        self.class_names_, self.class_colors_ = examples.names, examples.colors
        if progress:
            progress(1.0)
        return self

    @property
    def relighting_(self) -> float | None:
        """How much other lighting the default rule learned, from 0 to 1, or else None."""
        return Recipe(*self.recipe_).relighting if self.recipe_ else None

    @property
    def features_(self) -> list[Any]:
        """Unfitted copies of the features, to edit and pass as `features`."""
        return clone(self.bank_.features)

    @on_snapshot
    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The names of the columns that `classifier_` takes.

        Args:
            input_features: Ignored; scikit-learn passes it.
        """
        self._check_fitted()
        return np.array(self.bank_.names(), object)

    @on_snapshot
    def predict(
        self,
        image: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """The class of each pixel.

        Args:
            image: An image with the dtype, scale and bands of the training images, or a list of
                them. A Dask array gives a lazy result.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            out: Where to write the result: an array, or anything else that takes slice assignment.
            progress: A function to call with the share of the work that is done, from 0 to 1.

        Returns:
            An image of `classes_`, masked where the input is invalid. A list gives a list.
        """
        return self._map(image, mask, out, workers, progress, labels=True)

    @on_snapshot
    def predict_proba(
        self,
        image: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """The probability of each class at each pixel.

        With the default rule, they move toward equal shares where the image is unlike any class of
        the training data.

        Args:
            image: An image with the dtype, scale and bands of the training images, or a list of
                them. A Dask array gives a lazy result.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            out: Where to write the result: an array, or anything else that takes slice assignment.
            progress: A function to call with the share of the work that is done, from 0 to 1.

        Returns:
            float32 with the image's axes and a last one for `classes_`, and NaN where the input is
            invalid. A list gives a list.
        """
        return self._map(image, mask, out, workers, progress, labels=False)

    @on_snapshot
    def evaluate(
        self,
        images: ImageLike,
        labels: ImageLike,
        *,
        unlabeled: Unlabeled = ...,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Report:
        """Compare the predictions with true labels. Classes that the model never saw are errors.

        Args:
            images: One image like the training images, or a list of them.
            labels: A label image for each. Classes that have names are matched by name.
            unlabeled: The label or labels that mean "not labelled", or None if every value is a
                class. By default those of `fit`.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.

        Returns:
            A report with `confusion`, `precision`, `recall`, `iou`, `accuracy` and `kappa`, which
            prints as a table.
        """
        self._check_fitted()
        checked = self.bank_.accepted(self._as_trained(images), mask, named=self.channel_axis)
        scorer = Scorer(self._predictor(), self.class_names_, self.class_colors_, self.blanks_)
        return scorer.report(checked, as_labels(labels, checked), unlabeled, workers, progress)

    def score(
        self,
        images: ImageLike,
        labels: ImageLike,
        *,
        unlabeled: Unlabeled = ...,
        mask: ImageLike = None,
        workers: int = 1,
    ) -> float:
        """The share of labelled pixels that are predicted right: the `accuracy` of `evaluate`.

        Args:
            images: One image like the training images, or a list of them.
            labels: A label image for each. Classes that the model never saw count as errors.
            unlabeled: The label or labels that mean "not labelled", or None if every value is a
                class. By default those of `fit`.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
        """
        return self.evaluate(
            images, labels, unlabeled=unlabeled, mask=mask, workers=workers
        ).accuracy

    def _settings(self) -> Settings:
        brightness = check_choice("brightness", self.brightness, ("auto", "absolute", "relative"))
        volume = check_flag("volume", self.volume)
        if brightness != "auto" and self.features is not None:
            raise ValueError("brightness is for the default features: leave it or features out")
        if self.spacing is not None and not volume:
            raise ValueError("spacing is for volumes: give volume=True, or leave it out")
        return Settings(
            self.features,
            check_classifier(self.classifier),
            None if self.smoothing is None else _check_smoothing(self.smoothing),
            check_int("max_samples", self.max_samples, 1, 10**9),
            brightness,
            volume,
            None if self.spacing is None else check_spacing(self.spacing),
        )

    def _kept_choices(self, settings: Settings, examples: Examples) -> Choices | None:
        """The last fit's choices, if it made any, for these settings, classes and kind of image."""
        bank, smoothing, images = self.bank_, self._smoothing(), examples.images
        if self.recipe_ is None:
            return None
        uses_levels = bank.features[0].get_params()["brightness"]
        suits = (
            (bank.channel_axis, len(bank.learned)) == (images[0].channel_axis, len(images[0].bands))
            and bank.pixel_type == shared_pixel_type(images)
            and bank.volume == settings.volume
            and (settings.spacing is None or smoothing.plane_gap == settings.plane_gap)
            and uses_levels == (settings.brightness != "relative")
            and not (settings.brightness == "absolute" and self.relighting_)
            and (smoothing.edge_aware or settings.smoothing is not None)
            and np.array_equal(self.classes_, examples.classes)
        )
        return Choices(bank, Recipe(*self.recipe_), smoothing) if suits else None

    def _smoothing(self) -> Smoothing:
        return Smoothing(
            _check_smoothing(self.smoothing_), self.edge_aware_, self.plane_gap_, self.blend_
        )

    def _predictor(self) -> Predictor:
        parts = Parts(self.bank_, self.classifier_, self.classes_, self.means_)
        return Predictor(rule_for(parts), self._smoothing(), self.spans_)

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
        bank, images = self.bank_, self._as_trained(images)
        # With no labels to check it against, a 3-D array could be a stack or an image of bands.
        checked = bank.accepted(
            images, mask, stacks=bank.channel_axis is not None, named=self.channel_axis
        )
        count, batch = len(checked), is_batch(unstacked(images, bank.channel_axis, bank.volume))
        if batch and out is not None and not is_batch(out):
            raise TypeError("out must be a list of arrays, one for each image")
        axes = (PLANES, ROWS, COLUMNS)[-len(checked[0].shape) :]
        if labels:
            output = Output(self.classes_.dtype, axes, tuple(self.classes_.tolist()))
        else:
            output = Output(
                np.float32, (*axes, len(self.classes_)), dimension=("class", self.classes_)
            )
        predictors = [self._predictor().for_image(image) for image in checked]
        outs = one_each("out", out, count) if batch else [out]
        results = [
            map_pixels(
                image,
                predictor.labels if labels else predictor.probabilities,
                output,
                predictor.cost(labels=labels),
                out=array,
                workers=workers,
                progress=stage(progress, i / count, (i + 1) / count),
            )
            for i, (image, predictor, array) in enumerate(
                zip(checked, predictors, outs, strict=True)
            )
        ]
        return results if batch else results[0]

    def _choices(self) -> dict[str, str]:
        choices = {
            "Features": ", ".join(map(repr, self.features_)),
            "Classifier": repr(self.classifier_),
        }
        if self.recipe_:
            recipe, uses_levels = Recipe(*self.recipe_), self.features_[0].brightness
            absolute = "absolute and relative" if recipe.relighting else "absolute"
            choices["Brightness"] = absolute if uses_levels else "relative"
            choices["Lighting"] = described(recipe.relighting, by_texture=recipe.texture > 0)
        if self.plane_gap_ is not None:
            choices["Planes"] = f"{self.plane_gap_:.3g} times as far apart as pixels"
        window = f"{self.smoothing_} pixels" + ", edge-aware" * self.edge_aware_
        if self.blend_ is not None:
            window = f"a learned blend of windows up to {window}"
        return choices | {"Smoothing": window if self.smoothing_ > 1 else "none"}

    def _check_state(self) -> None:
        bank, classifier = self.bank_, self.classifier_
        _check_smoothing(self.smoothing_)
        classifier._check_fitted()
        expect(self, "bank_", type(bank) is Bank)
        bank.try_out(per_pixel=True)
        expect(self, "classes_", self.classes_.dtype.kind in "biuf" and len(self.classes_) > 1)
        expect(self, "classes_", np.array_equal(self.classes_, classifier.classes_))
        stored_array(self, "means_", "float64", (bank.width(),))
        expect(self, "classifier_", classifier.n_features_in_ == bank.width())
        expect(self, "edge_aware_", type(self.edge_aware_) is bool)
        expect(self, "blanks_", all(isinstance(blank, int | float) for blank in self.blanks_ or ()))
        expect(self, "plane_gap_", (self.plane_gap_ is not None) == bank.volume)
        if bank.volume:
            stored_number(self, "plane_gap_", float, 1e-60, 1e60)
        expect(self, "recipe_", not self.recipe_ or all(0 <= x <= 1 for x in Recipe(*self.recipe_)))
        if self.blend_ is not None:
            count = len(self.classes_)
            stored_array(self, "blend_", "float32", (count, count * len(BLENDED_WINDOWS) + 1))
        if self.spans_ is not None:
            stored_array(self, "spans_", "float64", (len(bank.learned),), low=0)


def _check_smoothing(smoothing: object) -> int:
    return check_window(check_int("smoothing", smoothing, 1, MAX_WINDOW), "smoothing")[0]
