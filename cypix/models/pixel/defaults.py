"""What `PixelClassifier()` chooses from its training data: see docs/segmentation.md."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile, around, relative
from cypix._core.points import at_places
from cypix._core.preparation import FeatureLike, Learned
from cypix._core.tiles import Cost, sharing_validity
from cypix._core.types import Array, Points
from cypix.features._bank import HUGE_VALUES, Bank, shared_pixel_type
from cypix.features._mixing import learn_mixing
from cypix.features.filters.energy import TextureEnergy
from cypix.features.filters.multiscale import Multiscale
from cypix.models.pixel.examples import Examples
from cypix.models.pixel.holdout import Fold, balanced_error
from cypix.models.pixel.labels import class_image
from cypix.models.pixel.rules import Rule, winners
from cypix.models.pixel.sample import Sample
from cypix.models.pixel.smoothing import Smoothing
from cypix.models.pixel.training import Trainer

_MOST_SCALES = 6  # they reach 63 pixels; a seventh gained nothing
_WIDEST_TEXTURE = 31
_COLOUR_COMPONENTS = 3  # later components are described by their levels alone

# Relighting may always cost the first of these shares of held-out pixels, and the second at most.
_TOLERANCES = 0.005, 0.04

_PATCHES, _PATCH_HALF = 12, 32
_WIDEST_SMOOTHING = 63


def choose_bank(
    examples: Examples, sample: Sample, brightness: str, spacing: Sequence[float] | None
) -> Bank:
    """The default features, on the principal components of the bands."""
    images = examples.images
    bands, axes = len(images[0].bands), len(images[0].shape)
    pixel_type = shared_pixel_type(images)
    cost = Cost((0,) * axes, 8, bands)
    pixels = at_places(
        [i.bands for i in images], sample.places, _values, bands, cost, examples.workers
    )
    if np.abs(pixels).max() > 1e300:
        raise ValueError(HUGE_VALUES)
    mixing = learn_mixing(pixels, sample.classes)
    # A feature that sees much of a training image would only learn where in it the strokes lie.
    side = math.sqrt(max(math.prod(image.shape[-2:]) for image in images))
    scales = min(max(int(side / 3 + 1).bit_length() - 1, 2), _MOST_SCALES)
    features: list[FeatureLike] = [
        Multiscale(scales, brightness=brightness != "relative", spacing=spacing),
        TextureEnergy(min(2**scales - 1, _WIDEST_TEXTURE)),
    ]
    learned: list[list[Learned | None]] = [[{}, {}]]
    for component in range(1, bands):
        detail = "colour" if component < _COLOUR_COMPONENTS else "level"
        learned.append([{"detail": detail} if component < mixing.shape[1] - 1 else None, None])
    return Bank(
        features, learned, images[0].channel_axis, pixel_type, True, axes == 3, None, mixing
    )


def _values(tiles: Sequence[Tile], points: Points) -> Array:
    return np.transpose([tile.pixels[tile.core][points] for tile in tiles])


class Trial(NamedTuple):
    """A strength of relighting, and the classes that it gave to each fold's held-out pixels."""

    relighting: float
    found: list[Array]

    @classmethod
    def of(cls, trainer: Trainer, folds: Sequence[Fold], relighting: float) -> "Trial":
        """Cross-validate one strength."""
        found = [
            trainer.train(relighting, fold.trained)
            .predict_proba(trainer.columns[:, fold.predicted].T)
            .argmax(axis=1)
            for fold in folds
        ]
        return cls(relighting, found)


def choose_relighting(trainer: Trainer, sample: Sample, folds: Sequence[Fold]) -> Trial:
    """Learn other lighting too, as far as held-out pixels bear it.

    A few images cannot show how much the lighting will change, so some held-out error is accepted.
    If much more is lost, the classes differ in little but brightness or contrast.
    """
    if not folds:
        return Trial(0.0, [])
    relit = Trial.of(trainer, folds, 1.0)
    error = balanced_error(sample, folds, relit.found)
    if error <= _TOLERANCES[0]:
        return relit
    plain = Trial.of(trainer, folds, 0.0)
    least = balanced_error(sample, folds, plain.found)
    tolerance = min(_TOLERANCES[0] + least, _TOLERANCES[1])
    if error - least <= tolerance:
        return relit
    # The cost grows about as the square of the strength.
    strength = math.floor(10 * tolerance / (error - least)) / 10
    return Trial.of(trainer, folds, strength) if strength else plain


def choose_smoothing(
    examples: Examples, sample: Sample, rule: Rule, plane_gap: float | None
) -> Smoothing:
    """The edge-aware window that best keeps the labels of some patches of the training images."""
    widest = Smoothing(_WIDEST_SMOOTHING, True, plane_gap)
    count, axes = len(examples.classes), len(widest.halves)
    margin = (min(widest.halves[0], 2), *widest.halves[1:]) if axes == 3 else widest.halves
    halo = [a + b for a, b in zip(margin, rule.bank.cost().halo, strict=True)]
    confusion = np.zeros((_WIDEST_SMOOTHING.bit_length(), count, count))
    for image, *centre in sample.thinned(math.ceil(_PATCHES / count)).places[:_PATCHES].tolist():
        labels = examples.labels[image]
        halves = (0, _PATCH_HALF, _PATCH_HALF)[-axes:]
        core = around(tuple(slice(at, at + 1) for at in centre), halves, labels.shape)
        tiles = sharing_validity([band.read(core, halo) for band in examples.images[image].bands])
        truth = class_image(examples.indices[image], labels.read(core, halo), tiles[0].valid)
        grown = [tile.grown(*margin) for tile in rule.bank.mixed(tiles)]
        inner, labelled = relative(tiles[0].core, grown[0].core), truth > 0
        shares = np.nan_to_num(rule.shares(grown), copy=False)
        for counts, smoothed in zip(confusion, widest.passes(shares, grown), strict=True):
            np.add.at(counts, (truth[labelled] - 1, winners(smoothed[:, *inner])[labelled]), 1)
    hits = confusion.diagonal(axis1=1, axis2=2)
    overlaps = (hits / np.maximum(confusion.sum(axis=1) + confusion.sum(axis=2) - hits, 1)).mean(
        axis=1
    )
    best = int(np.flatnonzero(overlaps >= overlaps.max() - 0.002)[-1])
    return widest._replace(side=2 ** (best + 1) - 1)
