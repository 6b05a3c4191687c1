"""Labelled images, and the two things that training takes from them: sums or a sample."""

import functools
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.points import at_places
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles, sharing_validity
from cypix._core.types import Array, Points, Progress
from cypix.classifiers._moments import Moments
from cypix.classifiers.linear import MAX_COLUMNS
from cypix.features._bank import Bank, defined_rows
from cypix.models.pixel.labels import census, class_values, labelled
from cypix.models.pixel.sums import summing_cost, tile_moments

Result = TypeVar("Result")


class Sample(NamedTuple):
    """Labelled pixels, in an order that is random but the same on every run."""

    places: Array  # (image, row, column)
    classes: Array  # indices into the sorted labels

    def where(self, chosen: Any) -> "Sample":
        """Some of the pixels."""
        return Sample(self.places[chosen], self.classes[chosen])

    def thinned(self, limit: int) -> "Sample":
        """The first `limit` of each class."""
        return self.where(self._ranks() < limit)

    def spread(self, side: int, least: int) -> "Sample":
        """The first `least` of each class, and its first in each square of a grid."""
        squares = np.column_stack([self.places // (1, side, side), self.classes])
        kept = self._ranks() < least
        kept[np.unique(squares, return_index=True, axis=0)[1]] = True
        return self.where(kept)

    def _ranks(self) -> Array:
        """How many pixels of its class come before each."""
        order = np.argsort(self.classes, kind="stable")
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - self.classes[order].searchsorted(self.classes[order])
        return ranks


class Examples:
    """Images with their labels, checked and counted.

    Attributes:
        classes: The sorted labels, in the label images' dtype.
        counts: How many valid pixels have each.
        pixels: How many pixels are valid, labelled or not.
    """

    def __init__(
        self, images: Sequence[Image], labels: Sequence[Band], unlabeled: Any, workers: int = 1
    ):
        self.images, self.labels, self.workers = images, labels, workers
        found: Counter[Any] = sum(self.scan(census, Cost((0, 0), 12, 2), operator.add), Counter())
        self.pixels = found.pop(None, 0)
        values = class_values(sorted(found), unlabeled)
        dtype = np.result_type(*(band.dtype for band in labels))
        self.classes = np.array(values, np.float64 if dtype.char == "g" else dtype)
        if self.classes.tolist() != values:
            raise ValueError("the label images mix dtypes that cannot be joined: give them one")
        self.counts = np.array([found[value] for value in values], np.int64)

    @classmethod
    def without_labels(cls, image: Image, workers: int) -> "Examples":
        """An image whose valid pixels are all one class."""
        return cls([image], [Band(np.broadcast_to(np.uint8(1), image.shape))], None, workers)

    def scan(
        self,
        compute: Callable[..., Result],
        cost: Cost,
        merge: Callable[[Result, Result], Result],
        progress: Progress = None,
    ) -> Iterator[Result]:
        """Yield `compute(image number, labels, *tiles)` over all the images."""
        count = len(self.images)
        for i, (image, labels) in enumerate(zip(self.images, self.labels, strict=True)):
            yield from scan_tiles(
                [labels, *image.bands],
                functools.partial(compute, i),
                cost,
                workers=self.workers,
                progress=stage(progress, i / count, (i + 1) / count),
                merge=merge,
            )

    def settle(self, features: Any, sample: Sample | None) -> Bank:
        """`features`, settled on these images, or on a sample that is fair to each class."""
        places = None if sample is None else sample.places
        bank = Bank.learned_from(
            features, self.images, per_pixel=True, workers=self.workers, places=places
        )
        if bank.width() > MAX_COLUMNS:
            raise ValueError(f"the features have {bank.width()} columns: use at most {MAX_COLUMNS}")
        return bank

    def moments(self, bank: Bank, progress: Progress = None) -> Moments:
        """The running sums of every labelled pixel's features."""
        compute = functools.partial(tile_moments, bank, self.classes)
        cost = summing_cost(bank, len(self.classes))
        moments = functools.reduce(
            Moments.merged, self.scan(compute, cost, Moments.merged, progress)
        )
        self._check_present(moments.counts)
        return moments

    def sample(self, limit: int) -> Sample:
        """At most `limit` pixels of each class, whatever the tiles, chunks and threads."""
        # Each place has a random key. Only those whose key stands a chance leave their tile.
        shares = np.minimum((limit + 5 * limit**0.5 + 25) / self.counts, 1)
        compute = functools.partial(_sample, self.classes, shares)
        sample = _joined(*self.scan(compute, Cost((0, 0), 64, 20 + len(self.classes)), _joined))
        return sample.where(np.lexsort((*sample.places.T, _keys(*sample.places.T)))).thinned(limit)

    def describe(
        self, bank: Bank, sample: Sample, progress: Progress = None
    ) -> tuple[Array, Sample]:
        """The features of those of `sample` that have them all, and which those are."""
        values, defined = defined_rows(
            bank.rows_at(self.images, sample.places, self.workers, progress)
        )
        sample = sample.where(defined)
        self._check_present(np.bincount(sample.classes, minlength=len(self.classes)))
        return values, sample

    def relit(self, bank: Bank, sample: Sample, gain: float) -> Array:
        """The features that `sample` would have if the images were multiplied by `gain`."""
        describe, cost = functools.partial(_relit, bank, gain), bank.sparse_cost()
        bands = [image.bands for image in self.images]
        cost = cost._replace(bytes=cost.bytes + 8 * len(bands[0]))
        return at_places(bands, sample.places, describe, bank.width(), cost, self.workers)

    def _check_present(self, counts: Array) -> None:
        if not counts.all():
            raise ValueError(
                f"no pixel of class {self.classes[counts.argmin()]} has enough valid pixels around "
                f"it for these features: label pixels further from the edge, or widen the window"
            )


def _relit(bank: Bank, gain: float, tiles: Sequence[Tile], points: Points) -> Array:
    with np.errstate(over="ignore"):
        tiles = [t._replace(pixels=np.multiply(t.pixels, gain, dtype=float)) for t in tiles]
    return bank.at_points(tiles, points)


def _sample(classes: Array, shares: Array, image: int, labels: Tile, *bands: Tile) -> Sample:
    rows, columns, indices = labelled(classes, labels, sharing_validity(bands)[0].valid)
    top, left = labels.corner
    images, rows, columns = np.full_like(rows, image), rows + top, columns + left
    chosen = _keys(images, rows, columns) < shares[indices]
    return Sample(np.stack([images[chosen], rows[chosen], columns[chosen]], 1), indices[chosen])


def _joined(*parts: Sample) -> Sample:
    return Sample(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _keys(images: Array, rows: Array, columns: Array) -> Array:
    """Numbers from 0 to 1 that look random and depend on the place alone (SplitMix64's mixer)."""
    bits = (rows.astype(np.uint64) << np.uint64(32)) + columns.astype(np.uint64)
    bits += (images + 1).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits >> np.uint64(11)).view(np.int64) * 2.0**-53
