"""A sample of labelled pixels, and the strokes or polygons that they belong to."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import Tile
from cypix._core.tiles import sharing_validity
from cypix._core.types import Array
from cypix.models.pixel.census import place_keys
from cypix.models.pixel.labels import class_image


class Sample(NamedTuple):
    """Labelled pixels, in an order that is random but the same on every run.

    Attributes:
        places: Each pixel's (image, *position).
        classes: Its index into the sorted classes.
        strokes: A number that the pixels of one stroke or polygon share, and no others.
    """

    places: Array
    classes: Array
    strokes: Array

    def where(self, chosen: Any) -> "Sample":
        """Some of the pixels."""
        return Sample(*(field[chosen] for field in self))

    def ranks(self) -> Array:
        """How many pixels of its class come before each."""
        order = np.argsort(self.classes, kind="stable")
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - self.classes[order].searchsorted(self.classes[order])
        return ranks

    def thinned(self, limit: int) -> "Sample":
        """The first `limit` of each class."""
        return self.where(self.ranks() < limit)

    def members(self) -> list[Array]:
        """The numbers of the pixels of each class."""
        order = np.argsort(self.classes, kind="stable")
        return np.split(order, np.cumsum(np.bincount(self.classes))[:-1])


class Draw(NamedTuple):
    """What sampling takes from some tiles. Rows are (class index, image, *position).

    Attributes:
        pixels: The pixels whose random key gives them a chance.
        keys: Those keys.
        cells: The cells of a grid in which each class has a pixel, some of them more than once.
    """

    pixels: Array
    keys: Array
    cells: Array

    @classmethod
    def joined(cls, *parts: "Draw") -> "Draw":
        """All the parts as one."""
        return cls(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    def sample(self, cell: int) -> Sample:
        """The pixels in the order of their keys, given the side of the grid's cells."""
        pixels = self.pixels[np.lexsort((*self.pixels.T, self.keys))]
        own_cells = np.column_stack([pixels[:, :2], pixels[:, 2:] // cell])
        return Sample(pixels[:, 1:], pixels[:, 0], _components(self.cells, own_cells))


def draw(
    indices: Sequence[Mapping[float, int]],
    chances: Array,
    cell: int,
    image: int,
    labels: Tile,
    *bands: Tile,
) -> Draw:
    """Draw each labelled pixel of a tile with the chance of its class."""
    classes = class_image(indices[image], labels, sharing_validity(bands)[0].valid)
    limits = np.concatenate([[0], np.ceil(chances * 2**32)])
    keys = place_keys(labels, image)
    chosen = np.flatnonzero((keys <= np.uint32(limits.max() - 1)) & (classes > 0))
    chosen = chosen[keys.ravel()[chosen] < limits[classes.ravel()[chosen]]]
    # A class's first pixel in a cell is at the cell's edge, or unlike its neighbour, on each axis.
    is_first = classes > 0
    for axis, start in enumerate(labels.corner):
        along, starts = np.moveaxis(classes, axis, 0), np.ones(classes.shape, bool)
        np.not_equal(along[1:], along[:-1], out=np.moveaxis(starts, axis, 0)[1:])
        np.moveaxis(starts, axis, 0)[-start % cell :: cell] = True
        is_first &= starts

    def rows(flat: Array, divisor: int) -> Array:
        # Stored column by column, because NumPy is slow along rows of four numbers.
        columns = np.empty((2 + classes.ndim, len(flat)), np.intp)
        columns[0], columns[1] = classes.ravel()[flat] - 1, image
        for axis in reversed(range(classes.ndim)):
            outer = flat // classes.shape[axis]
            position = flat - outer * classes.shape[axis] + labels.corner[axis]
            columns[2 + axis], flat = position // divisor, outer
        return columns.T

    return Draw(rows(chosen, 1), keys.ravel()[chosen], rows(np.flatnonzero(is_first), cell))


def _components(cells: Array, queries: Array) -> Array:
    """Number the groups of touching `cells` of one class and image, and look up `queries`."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    if not len(queries):
        return np.zeros(0, np.intp)
    sides = cells.max(axis=0) + 2  # a spare cell keeps the end of a row from the next row's start
    strides = np.array(
        [functools.reduce(np.multiply, sides[i + 1 :], 1) for i in range(len(sides))]
    )
    known = np.sort(cells @ strides)
    known = known[np.diff(known, prepend=-1) > 0]  # several times as fast as `np.unique`'s hashing
    steps = np.array(list(itertools.product((-1, 0, 1), repeat=len(sides) - 2))) @ strides[2:]
    neighbors = known + steps[steps > 0, None]
    found = np.minimum(known.searchsorted(neighbors), len(known) - 1)
    # A cell is linked to itself for each absent neighbour, so that all have as many links.
    links = np.where(known[found] == neighbors, found, np.arange(len(known))).T.ravel()
    starts = np.arange(0, len(links) + 1, len(neighbors))
    graph = csr_array((np.ones(len(links)), links, starts), shape=(len(known), len(known)))
    numbers: Array = connected_components(graph, directed=False)[1]
    return numbers[known.searchsorted(queries @ strides)]
