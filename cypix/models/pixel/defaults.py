"""The features and the smoothing that `PixelClassifier()` chooses for its training data."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from cypix._core.estimator import clone
from cypix._core.image import Tile, relative
from cypix._core.points import at_places
from cypix._core.preparation import FeatureLike, Learned
from cypix._core.tiles import Cost
from cypix._core.types import Array, Points
from cypix.features._bank import HUGE_VALUES, Bank, shared_pixel_type
from cypix.features._mixing import learn_mixing
from cypix.features.filters.energy import TextureEnergy
from cypix.features.filters.multiscale import Multiscale
from cypix.models.pixel.examples import Examples
from cypix.models.pixel.prediction import Predictor
from cypix.models.pixel.rules import Rule
from cypix.models.pixel.sample import Sample
from cypix.models.pixel.smoothing import Smoothing, learn_blend
from cypix.models.pixel.training import PRIOR_POWER

_MOST_SCALES = 6  # they reach 63 pixels; a seventh gained nothing
_WIDEST_TEXTURE = 31
_COLOUR_COMPONENTS = 3  # later components are described by their levels alone

MANY_BANDS = 16  # more come from a spectrometer, whose values are calibrated and say enough

_WIDEST_SMOOTHING = 63
_SMOOTHED_PIXELS = 16_384  # on which the smoothing is chosen
_WASHED_AWAY = 0.005  # the share of the strokes' pixels that smoothing may cost
_MOST_BLENDED = 16  # classes; a blend has a weight for each pair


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
    learned: list[list[Learned | None]] = [[{"detail": "colour"} if bands > MANY_BANDS else {}, {}]]
    for component in range(1, bands):
        detail = "colour" if component < _COLOUR_COMPONENTS else "level"
        learned.append([{"detail": detail} if component < mixing.shape[1] - 1 else None, None])
    return Bank(
        features, learned, images[0].channel_axis, pixel_type, True, axes == 3, None, mixing
    )


def without_shapes(bank: Bank) -> Bank:
    """The default features with only levels and energies in the first component.

    Where texture alone does as well as the network, shapes would double the time and add nothing.
    """
    learned = [[{"detail": "energy"}, {}], *bank.learned[1:]]
    return clone(bank).set_params(learned=learned)


def _values(tiles: Sequence[Tile], points: Points) -> Array:
    return np.transpose([tile.pixels[tile.core][points] for tile in tiles])


def choose_smoothing(
    examples: Examples, sample: Sample, rule: Rule, plane_gap: float | None, is_dense: bool
) -> Smoothing:
    """The edge-aware smoothing that suits the labelled pixels.

    Dense labels show what each window is worth to each class, so a blend of them is learned.
    Strokes show only when a window starts to wash them away, so the widest before that is taken.
    """
    widest, count = Smoothing(_WIDEST_SMOOTHING, True, plane_gap), len(examples.classes)
    sample = sample.thinned(_SMOOTHED_PIXELS // count + 1)
    cost = Predictor(rule, widest).cost(labels=False)
    windows = at_places(
        [image.bands for image in examples.images],
        sample.places,
        functools.partial(_under_each_window, rule, widest),
        _WIDEST_SMOOTHING.bit_length() * count,
        cost,
        examples.workers,
    ).T.reshape(-1, count, len(sample.classes))
    sizes = np.bincount(sample.classes)
    if is_dense and count <= _MOST_BLENDED:
        weights = (examples.counts**PRIOR_POWER / sizes)[sample.classes]
        return widest._replace(blend=learn_blend(windows, sample.classes, weights))
    recalls = np.array(
        [np.bincount(sample.classes, w.argmax(0) == sample.classes) for w in windows]
    )
    kept = (recalls / sizes).mean(axis=1)
    doublings = int(np.flatnonzero(kept >= kept.max() - _WASHED_AWAY)[-1])
    return widest._replace(side=2 ** (doublings + 1) - 1)


def _under_each_window(
    rule: Rule, widest: Smoothing, tiles: Sequence[Tile], points: Points
) -> Array:
    grown = [tile.grown(*widest.halves) for tile in rule.bank.mixed(tiles)]
    inner = relative(tiles[0].core, grown[0].core)
    passes = widest.passes(rule.shares(grown), grown)
    return np.concatenate([np.moveaxis(shares, 0, -1)[inner][points] for shares in passes], axis=1)
