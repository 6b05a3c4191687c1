"""Splitting an image into textures without labels."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import check_int
from cypix._core.inputs import as_image
from cypix._core.results import COLUMNS, PLANES, ROWS, Output
from cypix._core.threads import run, stage
from cypix._core.tiles import map_pixels
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress
from cypix.classifiers.linear import LinearDiscriminant
from cypix.features._bank import HUGE_VALUES, Bank, defined_rows
from cypix.features.filters.neighbors import BoxMeans
from cypix.features.filters.scales import Derivatives, GrayLevels
from cypix.models._kmeans import k_means
from cypix.models.pixel.examples import Examples
from cypix.models.pixel.prediction import Predictor
from cypix.models.pixel.rules import LinearRule
from cypix.models.pixel.smoothing import Smoothing

MAX_CLUSTERS = 255

_SAMPLED_PIXELS = 5_000
_SHRINKAGE = 0.1

_FindAxes = Callable[[Bank, Array, Array], Array]


def cluster(
    image: ImageLike,
    n_clusters: int = 3,
    *,
    features: Any = None,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    out: Any = None,
    progress: Progress = None,
) -> Any:
    """Label each pixel with one of `n_clusters` textures, by seeded k-means on a sample of pixels.

    By default the features are histograms of derivatives and grey levels, and k-means runs on
    those combinations of them that change least between nearby pixels, for their change over the
    image (slow feature analysis; Wiskott and Sejnowski 2002). An image of plain regions is split
    by brightness alone. Given `features`, k-means runs on those, with each feature object scaled
    to the same total variance, and nothing is smoothed.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        n_clusters: How many textures to find, from 1 to 255.
        features: A feature or a list of them, in place of the default ones.
        mask: Non-zero where a pixel is valid.
        channel_axis: The axis of colours or bands, or its name in a DataArray, if there is one.
        volume: Whether the image is a volume, with axes (planes, rows, columns). The default
            features describe each plane, and all planes share the clusters.
        workers: The number of threads; -1 is every usable CPU.
        out: Where to write the result: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        uint8 labels from 0 to `n_clusters - 1`, numbered from the largest cluster of the sample;
        masked where the image is invalid. An image with too few distinct pixels uses fewer.

    Example:
        >>> from cypix.features import Neighbors
        >>> cluster([[1, 2, 1, 9, 8]], 2, features=Neighbors(1)).tolist()
        [[0, 0, 0, 1, 1]]
    """
    count = check_int("n_clusters", n_clusters, 1, MAX_CLUSTERS)
    checked = as_image(image, mask, channel_axis, volume)
    examples = Examples.without_labels(checked, workers)
    survey = _Survey(examples, count)
    if features is not None:
        split = survey.split(features, _scaled, given=True)
    else:
        split = survey.plain_regions(stage(progress, 0, 0.2)) or survey.textures()
    weights = split.centres * split.axes if split.axes.ndim == 1 else split.centres @ split.axes.T
    rule = _linear_rule(weights, -(split.centres**2).sum(axis=1) / 2 - weights @ split.means)
    predictor = Predictor(LinearRule(split.bank, rule, rule.classes_, split.means), Smoothing())
    options = {"out": out, "workers": workers, "progress": stage(progress, 0.4, 1)}
    return map_pixels(
        checked,
        predictor.labels,
        Output(np.uint8, (PLANES, ROWS, COLUMNS)[-len(checked.shape) :], range(count)),
        predictor.cost(labels=True),
        **options,
    )


class _Split(NamedTuple):
    """The clusters of a sample, in the space `(features - means) @ axes`."""

    bank: Bank
    means: Array
    axes: Array  # a matrix, or a diagonal one's diagonal
    points: Array
    partners: Array  # the features of each point's partner, or of none
    centres: Array  # the largest cluster first; a lone centre is there twice


class _Survey:
    """A sample of an image's valid pixels, each with a partner half a window away."""

    def __init__(self, examples: Examples, count: int):
        self.examples, self.count, self.image = examples, count, examples.images[0]
        self.sample = examples.sample(_SAMPLED_PIXELS)
        # About a tenth of the image's side, among 1, 3, 7, 15 and 31.
        side = (examples.pixels / math.prod(self.image.shape[:-2])) ** 0.5
        self.window = 2 ** int(np.clip(np.log2(side / 10 + 1), 1, 5)) - 1
        down_and_across = np.eye(len(self.image.shape) + 1, dtype=np.intp)[-2:]
        signs = np.array([[-1], [1], [-1], [1]])
        steps = (self.window // 2 + 1) * signs * down_and_across.repeat(2, axis=0)
        moved = self.sample.places + steps[np.arange(len(self.sample.places)) % 4]
        self.partners = np.clip(moved, 0, (0, *np.subtract(self.image.shape, 1)))

    def rows(self, bank: Bank, places: Array) -> Array:
        values = bank.rows_at([self.image], places, self.examples.workers)
        if (np.abs(values) > 1e150).any():
            raise ValueError(HUGE_VALUES)
        return values

    def split(self, features: Any, find_axes: _FindAxes, *, given: bool = False) -> _Split:
        """k-means on `features`, along the axes of `find_axes(bank, centred rows, partners)`."""
        by_planes = len(self.image.shape) == 3 and not given
        bank = self.examples.settle(features, self.sample, "separate" if by_planes else None)
        # One pass over the image serves the sample and its partners.
        places = self.sample.places
        rows = self.rows(bank, places if given else np.concatenate([places, self.partners]))
        (values, _), partners = defined_rows(rows[: len(places)]), rows[len(places) :]
        if not len(values):
            values = np.zeros((1, bank.width()))
        means = values.mean(axis=0)
        centred = values - means
        axes = find_axes(bank, centred, partners)
        points = centred * axes if axes.ndim == 1 else centred @ axes
        clusters = k_means(points, self.count)
        found, sizes = np.unique(clusters, return_counts=True)
        centres = [
            points[clusters == k].mean(axis=0) for k in found[np.argsort(-sizes, kind="stable")]
        ]
        at_least_two = np.array(centres * 2 if len(centres) == 1 else centres)
        return _Split(bank, means, axes, points, partners, at_least_two)

    def plain_regions(self, progress: Progress) -> _Split | None:
        """A split by brightness alone, if that gives tight clusters which cover whole areas."""
        sides = [side for side in (1, 3, 7, 15) if side <= self.window]
        for split in run(lambda side: self.split(BoxMeans((side,)), _scaled), sides, 1, progress):
            own = _distances(split.points, split.centres)
            partners = _distances((split.partners - split.means) * split.axes, split.centres)
            gaps = _distances(split.centres, split.centres)[np.triu_indices(len(split.centres), 1)]
            valid = np.isfinite(partners[:, 0])
            if len(split.centres) == self.count and len(own) == len(partners) and valid.any():
                agreeing = np.mean(own.argmin(axis=1)[valid] == partners.argmin(axis=1)[valid])
                sizes = np.bincount(own.argmin(axis=1)) / len(own)
                # Evenly spread grey levels lie a quarter of a gap from their centre.
                tight = np.median(own.min(axis=1)) < 0.08 * gaps.min()
                if tight and 1 - agreeing < 0.3 * (1 - sizes @ sizes):
                    return split
        return None

    def textures(self) -> _Split:
        """A split along the slowest combinations of texture histograms."""
        bands = len(self.image.bands)
        if bands > 4:  # fewer features each, to keep the table narrow
            coarse = [Derivatives(self.window, scales=3, oriented=0, bins=4)] * (bands <= 16)
            return self.split([*coarse, BoxMeans((self.window,))], self._slowest)
        texture = Derivatives(self.window, oriented=2 if bands == 1 else 1)
        return self.split([texture, GrayLevels(self.window)], self._slowest)

    def _slowest(self, bank: Bank, centred: Array, partners: Array) -> Array:
        """The axes of greatest variance for their variance between partners."""
        changes, _ = defined_rows(partners - centred)
        changes -= changes.sum(axis=0) / max(len(changes), 1)
        total = centred.T @ centred / len(centred)
        local = changes.T @ changes / max(2 * len(changes), 1)
        floor = _SHRINKAGE * local.diagonal() + 1e-3 * total.diagonal()
        # Uneven lighting is slow too, but is no texture.
        floor += total.diagonal() * ["gray_scale" in name for name in bank.names()]
        local = (1 - _SHRINKAGE) * local + np.diag(np.where(floor > 1e-280, floor, 1))
        whitening = np.linalg.inv(np.linalg.cholesky(local))
        vectors = np.linalg.eigh(whitening @ total @ whitening.T)[1]
        return whitening.T @ vectors[:, -max(self.count - 1, 1) :]


def _scaled(bank: Bank, centred: Array, partners: Array) -> Array:
    """For each column, the factor that gives its feature, over all bands, a variance of 1."""
    features = np.concatenate(
        [np.full(len(m.columns), i) for band in bank.measures for i, (m, _) in enumerate(band)]
    )
    variances = np.bincount(features, (centred**2).mean(axis=0))
    return np.where(variances > 1e-280, variances, np.inf)[features] ** -0.5


def _distances(points: Array, centres: Array) -> Array:
    return np.stack([np.linalg.norm(points - centre, axis=1) for centre in centres], axis=1)


def _linear_rule(weights: Array, intercepts: Array) -> LinearDiscriminant:
    """The nearest centre is the greatest of linear scores, which prediction can fold."""
    if len(weights) == 2:
        weights, intercepts = np.diff(weights, axis=0), np.diff(intercepts)
    rule = LinearDiscriminant()
    rule.classes_ = np.arange(max(len(weights), 2), dtype=np.uint8)
    rule.coef_, rule.intercept_ = weights, intercepts
    return rule
