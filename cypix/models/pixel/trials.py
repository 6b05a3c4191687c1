"""Choosing the default rule's recipe by cross-validation."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.models.pixel.holdout import Fold
from cypix.models.pixel.plain import plain_groups
from cypix.models.pixel.training import Recipe, Trainer

_NEGLIGIBLE = 0.003  # a share of held-out pixels that is too small to tell two rules apart
_FOR_VOLUMES = 0.3  # of full relighting; the planes of a stack are lit much alike
_MOST_FOR_RELIGHTING = 0.04  # the share of held-out pixels that relighting may cost

# What a discriminant's scores count for if it does as well as any member. The pixels of a stroke
# are much alike, and share their texture windows, which makes a discriminant too sure of itself.
_TEXTURE_WEIGHT, _PIXEL_WEIGHT = 0.25, 0.5
_LEAST_TEXTURE = 0.1  # a smaller weight gains nothing that repays the time of the features
_NEAR_CHANCE = 0.75  # of the error of guessing; with this error, pixel values tell nothing
_TEXTURE_ALONE = 8  # times the error of texture; if pixel values err so, texture alone decides
_PLAIN_GAP = 10  # standard deviations between any two classes, in plain regions
_PLAIN_SCALES = 3  # at which plain regions are sought, since smoothing will remove as much noise
_WEIGHT_STEP = 1 / 32  # rounding keeps the last bits of a linear solver out of the recipe

# For plain regions, and for too few labelled pixels to hold any out.
_BY_PIXEL = Recipe(0.0, 0.0, 1.0)


class Trial(NamedTuple):
    """A recipe, its held-out error, and the class indices that it gave in each fold.

    `by_texture` is whether texture alone did as well as any member, and pixel values did not.
    """

    recipe: Recipe
    error: float
    found: list[Array]
    by_texture: bool = False

    @classmethod
    def of(
        cls, trainer: Trainer, folds: Sequence[Fold], relighting: float, fixed: Recipe | None = None
    ) -> "Trial":
        """Cross-validate a strength of relighting, and weigh the members unless that is `fixed`."""
        if not folds:
            return cls(_BY_PIXEL, 0.0, [])
        scores = [
            trainer.members(relighting, fold.trained).scores(trainer.columns[:, fold.predicted])
            for fold in folds
        ]
        truth = np.concatenate([trainer.indices[fold.predicted] for fold in folds])
        joined = np.concatenate(scores, axis=2)
        by_class = np.array([_class_errors(truth, each) for each in joined]) + _NEGLIGIBLE
        errors, medians = by_class.mean(axis=1), np.median(by_class, axis=1)
        _, texture, pixel = (errors.min() / errors) ** 2
        by_texture = texture == 1 and errors[2] >= _TEXTURE_ALONE * errors[1]
        if not by_texture:
            # A few classes that have no texture must not deny it to the others.
            texture = max(texture, (medians.min() / medians[1]) ** 2)
            # Wide windows blur borders, so texture yields as far as a pixel's own values do well.
            chance = 1 - 1 / len(trainer.classes)
            texture *= min(errors[2] / (_NEAR_CHANCE * chance), 1)
        texture *= _TEXTURE_WEIGHT
        weights = np.array([1, texture * (texture >= _LEAST_TEXTURE), _PIXEL_WEIGHT * pixel**2])
        weights = np.rint(weights / _WEIGHT_STEP) * _WEIGHT_STEP
        weights = np.array([1, fixed.texture, fixed.pixel]) if fixed else weights
        priors = trainer.log_priors[:, None]
        return cls(
            Recipe(relighting, *weights[1:].tolist()),
            float(_class_errors(truth, np.tensordot(weights, joined, 1)).mean()),
            [(np.tensordot(weights, each, 1) + priors).argmax(axis=0) for each in scores],
            bool(by_texture and not fixed),
        )


def choose_recipe(trainer: Trainer, folds: Sequence[Fold], *, may_relight: bool) -> Trial:
    """Learn other lighting too, as far as held-out pixels bear it.

    A few images cannot show how much the lighting will change, so some held-out error is accepted.
    If much more is lost, the classes differ in little but brightness or contrast.
    """
    if any(_are_plain(trainer, scale) for scale in range(_PLAIN_SCALES)):
        return Trial.of(trainer, folds, 0.0, _BY_PIXEL)
    if not may_relight:
        return Trial.of(trainer, folds, 0.0)
    strongest = _FOR_VOLUMES if trainer.is_volume else 1.0
    relit = Trial.of(trainer, folds, strongest)
    if relit.error <= _NEGLIGIBLE:
        return relit
    plain = Trial.of(trainer, folds, 0.0)
    cost, tolerance = (
        relit.error - plain.error,
        min(_NEGLIGIBLE + plain.error, _MOST_FOR_RELIGHTING),
    )
    if cost <= tolerance:
        return relit
    strength = math.floor(10 * strongest * tolerance / cost) / 10
    return Trial.of(trainer, folds, strength) if strength else plain


def _are_plain(trainer: Trainer, scale: int) -> bool:
    """Whether the levels at one scale set every class plainly apart from every other."""
    groups = plain_groups(
        trainer.columns[trainer.layout.are_levels(scale)], trainer.indices, _PLAIN_GAP
    )
    return len(np.unique(groups)) == len(groups)


def _class_errors(truth: Array, scores: Array) -> Array:
    """The error rate of each class that occurs, for scores of shape (classes, pixels)."""
    sizes, errors = np.bincount(truth), np.bincount(truth, scores.argmax(axis=0) != truth)
    return np.asarray(errors[sizes > 0] / sizes[sizes > 0])
