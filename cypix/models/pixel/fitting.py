"""The two ways to fit a `PixelClassifier`: on the features that were given, or by default."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.estimator import clone
from cypix._core.threads import stage
from cypix._core.types import Array, Progress
from cypix.classifiers.linear import LinearDiscriminant
from cypix.features._bank import Bank
from cypix.features.filters.multiscale import plane_gap_of
from cypix.models.evaluation import Report
from cypix.models.pixel import defaults, holdout
from cypix.models.pixel.examples import Examples
from cypix.models.pixel.lighting import Layout
from cypix.models.pixel.rules import Parts, offers, rule_for
from cypix.models.pixel.sample import Sample
from cypix.models.pixel.smoothing import Smoothing
from cypix.models.pixel.spacing import estimate_spacing
from cypix.models.pixel.training import Recipe, Trainer
from cypix.models.pixel.trials import Trial, choose_recipe

_TABLE_CELLS = 2**22  # of the default features' table, however many classes there are
_FEWEST_A_CLASS = 100  # pixels that each class keeps nevertheless
_TYPICAL_WIDTH = 128  # columns of the default features
_HELD_OUT_A_CLASS = 1_000  # pixels on which a given classifier is cross-validated


class Settings(NamedTuple):
    """A `PixelClassifier`'s settings, checked. `classifier` is an unfitted copy, or None."""

    features: object
    classifier: Any
    smoothing: int | None
    max_samples: int
    brightness: str
    volume: bool
    spacing: Sequence[float] | None

    @property
    def plane_gap(self) -> float | None:
        """In volumes, the distance between planes in pixels."""
        return plane_gap_of(self.spacing) if self.volume else None


class Choices(NamedTuple):
    """What a default fit chooses, and a warm start keeps."""

    bank: Bank
    recipe: Recipe
    smoothing: Smoothing


class Fitted(NamedTuple):
    """The outcome of a fit. `recipe` is None if the features were given."""

    parts: Parts
    smoothing: Smoothing
    recipe: Recipe | None
    held_out: Report


def fit_given(examples: Examples, settings: Settings, quick: bool, progress: Progress) -> Fitted:
    """Fit a classifier on given features. A `quick` fit holds nothing out."""
    classifier = LinearDiscriminant() if settings.classifier is None else settings.classifier
    from_sums = offers(classifier, "_fit_moments")
    unfitted = clone(classifier)
    sample = examples.sample(_HELD_OUT_A_CLASS if from_sums else settings.max_samples)
    bank, fitting = examples.settle(settings.features, sample), stage(progress, 0, 0.8)
    values = None
    if from_sums:
        moments = examples.moments(bank, fitting)
        classifier._fit_moments(examples.classes, moments)
        means = moments.counts @ moments.means / moments.counts.sum()
    else:
        values, sample = examples.describe(bank, sample, fitting)
        classifier.fit(values, examples.classes[sample.classes])
        means = values.mean(axis=0)
    report = _untested(examples) if quick else _held_out(examples, bank, unfitted, sample, values)
    smoothing = Smoothing(settings.smoothing or 1, False, settings.plane_gap)
    return Fitted(Parts(bank, classifier, examples.classes, means), smoothing, None, report)


def fit_default(
    examples: Examples, settings: Settings, kept: Choices | None, progress: Progress
) -> Fitted:
    """Fit on the default features. With the `kept` choices of an earlier fit, make no trials."""
    classes = examples.classes
    room = max(_TABLE_CELLS // _TYPICAL_WIDTH // len(classes), _FEWEST_A_CLASS)
    sample = examples.sample(min(settings.max_samples, room))
    if kept:
        bank = kept.bank
        settings = settings._replace(spacing=bank.features[0].get_params()["spacing"])
    else:
        if settings.volume and settings.spacing is None:
            settings = settings._replace(spacing=estimate_spacing(examples))
        bank = defaults.choose_bank(examples, sample, settings.brightness, settings.spacing)
    values, sample = examples.describe(bank, sample, stage(progress, 0, 0.4))
    trainer = Trainer(
        np.ascontiguousarray(values.T, np.float32),
        sample.classes,
        classes,
        examples.counts,
        Layout.of(bank),
        examples.are_dense(sample),
        settings.volume,
    )
    if kept:
        recipe, report = kept.recipe, _untested(examples)
    else:
        trial, report = _tried(examples, settings.brightness, bank, sample, trainer)
        recipe = trial.recipe
        if trial.by_texture and len(bank.learned) <= defaults.MANY_BANDS:
            names, bank = bank.names(), defaults.without_shapes(bank)
            columns = [names.index(name) for name in bank.names()]
            values = values[:, columns]
            trainer = trainer._replace(columns=trainer.columns[columns], layout=Layout.of(bank))
    if progress:
        progress(0.8)

    parts = Parts(bank, trainer.rule(recipe), classes, values.mean(axis=0))
    if settings.smoothing is not None:
        smoothing = Smoothing(settings.smoothing, False, settings.plane_gap)
    elif kept:
        smoothing = kept.smoothing
    else:
        # A blend suits only the rule that it was learned on, so a given classifier gets none.
        blends = trainer.is_dense and settings.classifier is None
        rule = rule_for(parts)
        smoothing = defaults.choose_smoothing(examples, sample, rule, settings.plane_gap, blends)
    if settings.classifier is not None:
        recipe = recipe._replace(relighting=0.0)  # it learns from the training light only
        if not kept:
            report = _held_out(examples, bank, settings.classifier, sample, values)
        settings.classifier.fit(values, classes[sample.classes])
        parts = parts._replace(classifier=settings.classifier)
    return Fitted(parts, smoothing, recipe, report)


def _tried(
    examples: Examples, brightness: str, bank: Bank, sample: Sample, trainer: Trainer
) -> tuple[Trial, Report]:
    """The best trial of the default rule, and its held-out report."""
    folds = holdout.make_folds(sample, bank.cost().halo, cut_strokes=True)
    has_spectra = len(bank.learned) > defaults.MANY_BANDS
    is_calibrated = brightness == "absolute" or (brightness == "auto" and has_spectra)
    trial = choose_recipe(trainer, folds, may_relight=not is_calibrated)
    report = holdout.report(examples.classes, examples.counts, sample, folds, trial.found)
    return trial, report


def _held_out(
    examples: Examples, bank: Bank, unfitted: Any, sample: Sample, values: Array | None
) -> Report:
    """Cross-validate a given classifier. `values` are the sample's features, if they are known."""
    classes = examples.classes
    limits = np.full(len(classes), _HELD_OUT_A_CLASS)
    if values is None:  # it learned from all labelled pixels, and so from the classes' shares
        limits = np.maximum(limits * examples.counts // examples.counts.max(), _FEWEST_A_CLASS)
    chosen = sample.ranks() < limits[sample.classes]
    sample, reach = sample.where(chosen), bank.cost().halo
    if not (folds := holdout.make_folds(sample, reach)):
        return _untested(examples)
    try:
        values, sample = (
            examples.describe(bank, sample) if values is None else (values[chosen], sample)
        )
        if len(values) < len(folds[0].trained):  # some pixels have no features
            folds = holdout.make_folds(sample, reach)
        labels, found = classes[sample.classes], []
        for fold in folds:
            trial = clone(unfitted)
            trial.fit(values[fold.trained], labels[fold.trained])
            found.append(classes.searchsorted(trial.predict(values[fold.predicted])))
    except ValueError as error:  # such as too few pixels for a classifier's settings
        return Report.of_failed_fit(classes, error)
    return holdout.report(classes, examples.counts, sample, folds, found)


def _untested(examples: Examples) -> Report:
    return Report.compare([], [], examples.classes, held_out=True)
