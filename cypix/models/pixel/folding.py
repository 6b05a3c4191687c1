"""Linear scores of a tile's pixels, with the weights folded into each feature's own scan."""

from collections.abc import Sequence
from typing import TypeGuard

import numpy as np

from cypix._core.checks import check_window
from cypix._core.codes import Codes
from cypix._core.image import Tile, relative
from cypix._core.tiles import Cost
from cypix._core.types import Array, Box
from cypix._core.window_scores import add_histograms
from cypix.features._bank import Bank
from cypix.features._feature import Feature
from cypix.features._histogram import Histogram
from cypix.features.filters.neighbors import Neighbors, surroundings
from cypix.features.filters.scales import Binned
from cypix_ext.filters import taps
from cypix_ext.window import linear_scores as folds


def add_scores(
    bank: Bank, weights: Array, means: Array, tiles: Sequence[Tile], scores: Array
) -> None:
    """Add `weights @ features` to `scores`. An undefined feature takes its training mean."""
    coded: dict[int, tuple[list[Codes], Box]] = {}
    for band, feature, span in bank:
        tile, part = tiles[band], np.ascontiguousarray(weights[:, span])
        if is_plain_neighbors(feature):
            offsets = feature.offsets()
            values = surroundings(tile, feature.halo()[0])
            taps.add_scores(values, offsets, part, np.empty(scores.shape[1]), scores)
        elif isinstance(feature, Histogram):
            source = _widest_alike(feature, bank.by_band[band])
            if id(source) not in coded:
                grown = tile.grown(*(side // 2 for side in check_window(source.window)))
                coded[id(source)] = source.codes(grown), relative(tile.core, grown.core)
            window = check_window(feature.window)
            add_histograms(*coded[id(source)], window, part, means[span], scores)
        else:
            planes = bank.planes(feature, tile, span)
            planes = np.require(
                planes, np.float32 if planes.dtype == np.float32 else np.float64, ["C", "A"]
            )
            folds.add_products(planes, means[span], part, np.empty(scores.shape[1]), scores)


def convolution(bank: Bank) -> Neighbors | None:
    """The bank's feature, if it has only one, in one band, and that is plain neighbours."""
    first, *others = (feature for features in bank.by_band for feature in features)
    return first if not others and is_plain_neighbors(first) else None


def is_plain_neighbors(feature: Feature) -> TypeGuard[Neighbors]:
    """Whether a linear score of `feature` is a convolution."""
    return type(feature) is Neighbors and not feature.sort


def scoring_cost(bank: Bank, lanes: int) -> Cost:
    """What `add_scores` takes."""
    halo, size, time = bank.cost(lean=lambda f: isinstance(f, Histogram) or is_plain_neighbors(f))
    return Cost(halo, size + 16, time + lanes * bank.width() / 8)


def _widest_alike(feature: Histogram, others: Sequence[Feature]) -> Histogram:
    """A feature with the same codes whose window covers this one's, so that they are made once."""
    for other in others:
        if (
            isinstance(other, Binned)
            and other is not feature
            and other.codes_like(feature)
            and all(np.greater(other.halo(), feature.halo()))
        ):
            feature = other
    return feature
