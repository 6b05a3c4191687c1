"""Labelled images, and the two things that training takes from them: sums or a sample."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from cypix._core.image import Band, Image
from cypix._core.labels import Unlabeled, blank_values, class_values
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix.classifiers._moments import Moments
from cypix.classifiers.linear import MAX_COLUMNS
from cypix.features._bank import Bank, defined_rows
from cypix.models.pixel.census import Census
from cypix.models.pixel.labels import LabelImage, common_numbers
from cypix.models.pixel.sample import Draw, Sample, draw
from cypix.models.pixel.sums import summing_cost, tile_moments

Result = TypeVar("Result")

# Strokes are told apart on a grid. Its cells are this small, unless there would be too many.
_SMALLEST_CELL, _MOST_CELLS = 2, 2**14


class Examples:
    """Images with their labels, checked, counted, and in an order that depends on their content.

    Attributes:
        images, labels: The images, and the band of labels of each.
        classes: The sorted classes, in the label images' dtype.
        indices: For each image, the index into `classes` of each of its labels that is a class.
        names, colors: What the label files said of the classes.
        counts: How many valid pixels each class has.
        pixels: How many pixels are valid, labelled or not.
        spans: For each band, its greatest value less its least.
    """

    def __init__(
        self,
        images: Sequence[Image],
        labels: Sequence[LabelImage],
        unlabeled: Unlabeled,
        workers: int = 1,
    ):
        blanks = set(blank_values(unlabeled))
        pairs = zip(images, labels, strict=True)
        found = [Census.of(image, each.band, workers) for image, each in pairs]
        order = sorted(
            range(len(images)), key=lambda i: (found[i].checksum, sorted(found[i].counts.items()))
        )
        found, labels = [found[i] for i in order], [labels[i] for i in order]
        self.images, self.workers = [images[i] for i in order], workers
        self.labels = [each.band for each in labels]
        self.pixels = sum(census.pixels for census in found)
        with np.errstate(over="ignore"):
            self.spans = np.max([c.highs for c in found], 0) - np.min([c.lows for c in found], 0)

        if unlabeled is ... and not all(each.blanks_masked for each in labels):
            class_values(set().union(*(census.counts for census in found)), unlabeled)
        numbers = common_numbers(labels, [set(census.counts) - blanks for census in found])
        values = class_values({number for own in numbers for number in own.values()}, None)
        dtype = np.result_type(*(band.dtype for band in self.labels))
        if dtype.kind in "iu" and values and values[-1] > np.iinfo(dtype).max:
            dtype = np.dtype(np.uint16)  # the names of several files, numbered together
        self.classes = np.array(values, np.float64 if dtype.char == "g" else dtype)
        if self.classes.tolist() != values:
            raise ValueError("the label images mix dtypes that cannot be joined: give them one")
        index = {value: i for i, value in enumerate(values)}
        self.indices = [{label: index[n] for label, n in own.items()} for own in numbers]

        counts = Counter[int]()
        self.names: dict[float, str] = {}
        self.colors: dict[float, int] = {}
        for census, each, own in zip(found, labels, numbers, strict=True):
            for label, number in own.items():
                counts[index[number]] += census.counts[label]
            self.names |= {own[label]: name for label, name in each.names.items() if label in own}
            self.colors |= {own[label]: rgb for label, rgb in each.colors.items() if label in own}
        self.counts = np.array([counts[i] for i in range(len(values))], np.int64)

    @classmethod
    def without_labels(cls, image: Image, workers: int) -> "Examples":
        """An image whose valid pixels are all one class."""
        labels = LabelImage(Band(np.broadcast_to(np.uint8(1), image.shape)), {}, {}, True)
        return cls([image], [labels], None, workers)

    def are_dense(self, sample: Sample) -> bool:
        """Whether the labels cover most of the pictures, or of the planes, that have any."""
        planes = np.unique(sample.places[:, :-2], axis=0)
        area = sum(math.prod(self.images[i].shape[-2:]) for i in planes[:, 0].tolist())
        valid_share = self.pixels / sum(math.prod(image.shape) for image in self.images)
        return bool(self.counts.sum() > area * valid_share / 2)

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

    def settle(self, features: object, sample: Sample, in_plane: str | None = None) -> Bank:
        """`features`, having learned from these images and a sample that is fair to each class."""
        bank = Bank.learned_from(
            features,
            self.images,
            per_pixel=True,
            workers=self.workers,
            places=sample.places,
            in_plane=in_plane,
        )
        if bank.width() > MAX_COLUMNS:
            raise ValueError(f"the features have {bank.width()} columns: use at most {MAX_COLUMNS}")
        return bank

    def moments(self, bank: Bank, progress: Progress = None) -> Moments:
        """The running sums of every labelled pixel's features."""
        compute = functools.partial(tile_moments, bank, self.indices, len(self.classes))
        cost = summing_cost(bank, len(self.classes))
        moments = functools.reduce(
            Moments.merged, self.scan(compute, cost, Moments.merged, progress)
        )
        self._check_present(moments.counts)
        return moments

    def sample(self, limit: int) -> Sample:
        """At most `limit` pixels of each class, whatever the tiles, chunks and threads."""
        axes = len(self.images[0].shape)
        cell = max(_SMALLEST_CELL, math.ceil((self.counts.sum() / _MOST_CELLS) ** (1 / axes)))
        # Each place has a random key. Only those whose key stands a chance leave their tile.
        chances = np.minimum((limit + 5 * limit**0.5 + 25) / self.counts, 1)
        compute = functools.partial(draw, self.indices, chances, cell)
        drawn = Draw.joined(*self.scan(compute, Cost((0,) * axes, 24, 10), Draw.joined))
        return drawn.sample(cell).thinned(limit)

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

    def _check_present(self, counts: Array) -> None:
        if not counts.all():
            raise ValueError(
                f"no pixel of class {self.classes[counts.argmin()]} has enough valid pixels around "
                f"it for these features: label pixels further from the edge, or widen the window"
            )
