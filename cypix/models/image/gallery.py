"""The training images as points, with which new images are compared."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array
from cypix._saving.saved import Saved
from cypix.classifiers._feature_space import Block, FeatureSpace, familiar_distance, nearest_others
from cypix.classifiers._table import batches

_SAMPLE = 1_000  # points whose nearest others are found, so that the time stays linear


class Gallery(Saved):
    """Finds the training images that are nearest to an image, and says how novel it is.

    Attributes:
        space_: The space in which distance is measured.
        points_: Each training image's coordinates in it.
        radii_: For each of them, the distance at which an image that is nearest to it has a
            novelty of 1. A class whose images are much alike has a small one.
    """

    space_: FeatureSpace
    points_: Array
    radii_: Array

    _kind = "gallery"
    _saved = ("space", "points", "radii")

    def fit(self, table: Array, blocks: Sequence[Block], indices: Array) -> Self:
        """Keep the rows of the training images, whose class indices are `indices`."""
        self.space_ = FeatureSpace(blocks).fit(table)
        self.points_ = self.space_.points(table)
        self.radii_ = self._radii(indices)
        return self

    def nearest(self, table: Array, k: int) -> tuple[Array, Array]:
        """The indices of each row's k nearest training images, and their distances."""
        shape = (len(table), min(k, len(self.points_)))
        indices, squares = np.empty(shape, np.int64), np.empty(shape)
        for rows in batches(len(table), max(self.points_.shape)):
            found = self.space_.squared_distances(self.space_.points(table[rows]), self.points_)
            indices[rows] = np.argsort(found, axis=1, kind="stable")[:, : shape[1]]
            squares[rows] = np.take_along_axis(found, indices[rows], axis=1)
        return indices, np.sqrt(squares)

    def novelty(self, table: Array) -> Array:
        """Each row's distance from the nearest training image, over that image's radius."""
        indices, distances = self.nearest(table, 1)
        return (distances / self.radii_[indices])[:, 0]

    def _radii(self, indices: Array) -> Array:
        """Radii in proportion to each class's typical spacing, which hold 99% of the points."""
        sample = np.argsort(indices, kind="stable")[:: -(-len(indices) // _SAMPLE)]
        parts = [
            nearest_others(self.space_.squared_distances(self.points_[sample[part]], self.points_))
            for part in batches(len(sample), len(indices), 2**23)
        ]
        others, distances = map(np.concatenate, zip(*parts, strict=True))
        typical = np.nan_to_num(np.median(distances), posinf=1)
        spacings = np.full(indices.max() + 1, typical)
        # The distance to an image of another class says nothing about a class's own spacing.
        own = (indices[others] == indices[sample]) & (distances < np.inf)
        for index in np.unique(indices[sample[own]]):
            spacing = np.median(distances[own & (indices[sample] == index)])
            spacings[index] = max(spacing, typical / 2)  # or near-duplicates would make all novel
        return spacings[indices] * familiar_distance(distances / spacings[indices[others]])

    def _check_state(self) -> None:
        expect(self, "space_", isinstance(self.space_, FeatureSpace))
        count = len(stored_array(self, "points_", "i2", (None, len(self.space_.means_))))
        if self.radii_ is None:  # the classes of the points are not known
            self.radii_ = self._radii(np.zeros(count, np.int64))
        stored_array(self, "radii_", "f8", (count,), 1e-100)
