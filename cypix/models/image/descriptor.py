"""The row of numbers by which `TextureClassifier` describes an image when given no features.

A row has the texture of each band, which depends on neither gain, offset nor rotation, and then
the cues that the model uses: colour, brightness, contrast, direction or specks.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.means import exact_mean
from cypix._core.measure import Joined
from cypix._core.threads import checkpoint
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.classifiers._feature_space import Block
from cypix.features._bank import Bank
from cypix.features._feature import Feature
from cypix.features.lbp.feature import CLBP, MRELBP
from cypix.features.lbp.variants import grey_values, median_reach
from cypix.models.image import shapes
from cypix.models.image.augmentation import COPY_SIDE, Alteration, altered
from cypix.models.image.lighting import USUAL_RANGE, Levels, evenly_lit, repaired

_PIECE_SIDE = 512  # a larger image is described piece by piece, so memory is bounded
_OCTAVES = 3
_LEAST_OCTAVE_SIDE = 16  # fewer pixels than this square give a histogram that is mostly noise

_DIRECTIONS = {0: (0, 1), 45: (-1, 1), 90: (1, 0), 135: (1, 1)}
_DIRECTION_STEPS = (1, 4)

# The columns that each cue has for each band.
CUES = {
    "colour": ("tint", "spread"),
    "brightness": ("brightness",),
    "contrast": ("contrast",),
    "direction": tuple(f"direction_{n}_{a}" for n in _DIRECTION_STEPS for a in _DIRECTIONS),
    "specks": ("bright_specks", "dark_specks"),
}


def default_features(images: Sequence[Image]) -> list[Feature]:
    """Binary patterns and local shapes, at the scales that a typical image holds."""
    side = np.median([min(image.shape) for image in images])
    features: list[Feature] = [CLBP()]
    if radii := tuple(r for r in (2, 4) if median_reach(r) <= side / 4):
        features.append(MRELBP(radii))
    if octaves := sum(side / 2**octave >= _LEAST_OCTAVE_SIDE for octave in range(_OCTAVES)):
        features.append(shapes.LocalShapes(int(octaves)))
    return features


# What is measured of each band besides its texture, and which of those columns each cue comes from.
_MEAN, _SPREAD, _SPECKS, _DIRECTION = 0, 1, slice(2, 4), slice(4, None)
_APPEARANCE_COLUMNS = 4 + len(CUES["direction"])


class Descriptor(NamedTuple):
    """How images are turned into rows.

    Attributes:
        bank: The features that describe the texture of each band.
        cues: The names of the `CUES` that follow the texture.
        even_light: Whether hot pixels and uneven light are removed from each band first.
    """

    bank: Bank
    cues: Sequence[str]
    even_light: bool

    def names(self) -> list[str]:
        """The name of each column."""
        bands = range(len(self.bank.learned))
        prefixes = [""] if self.bank.channel_axis is None else [f"channel{i}_" for i in bands]
        columns = [prefix + name for cue in self.cues for name in CUES[cue] for prefix in prefixes]
        return self.bank.names() + columns

    def texture_blocks(self) -> list[Block]:
        """How the columns of texture make up a distance."""
        blocks: list[Block] = []
        for feature, measure in zip(
            self.bank.features, self.bank.measures[0].measures, strict=True
        ):
            # A feature whose columns are of several kinds says how it wants them weighed.
            own = getattr(feature, "_blocks", None)
            blocks += own() if own else [Block("vector", len(measure.columns))]
        return blocks * len(self.bank.learned)

    def cue_columns(self) -> dict[str, Array]:
        """The numbers of each cue's columns."""
        widths = [len(CUES[cue]) * len(self.bank.learned) for cue in self.cues]
        ends = itertools.pairwise(itertools.accumulate(widths, initial=self.bank.width()))
        return {cue: np.arange(*span) for cue, span in zip(self.cues, ends, strict=True)}

    def row(self, image: Image) -> Array:
        """The description of an image; NaN where it has too few valid pixels for a column."""
        rows = np.array(list(map(self._describe, self.bank.measures, image.bands)))
        texture, appearance = rows[:, :-_APPEARANCE_COLUMNS], rows[:, -_APPEARANCE_COLUMNS:].T
        parts = [texture]
        for cue in self.cues:
            if cue == "colour":
                parts.append(_colour(appearance[_MEAN], appearance[_SPREAD]))
            elif cue == "contrast":  # as a root, so that strong textures do not dwarf the others
                parts.append(np.sqrt(appearance[_SPREAD]))
            else:
                columns: dict[str, int | slice] = {
                    "brightness": _MEAN,
                    "specks": _SPECKS,
                    "direction": _DIRECTION,
                }
                parts.append(appearance[columns[cue]])
        return np.concatenate([part.ravel() for part in parts])

    def altered_textures(self, image: Image, alterations: Sequence[Alteration]) -> Array:
        """The columns of texture, with a row for each altered copy of the image."""
        starts = [max(size - COPY_SIDE, 0) // 2 for size in image.shape]
        middle = [
            slice(at, min(at + COPY_SIDE, n)) for at, n in zip(starts, image.shape, strict=True)
        ]
        rows = np.full(
            (len(alterations), len(image.bands), len(self.bank.measures[0].columns)), np.nan
        )
        for number, (measures, band) in enumerate(
            zip(self.bank.measures, image.bands, strict=True)
        ):
            if (tile := _valid_part(band.read(tuple(middle)))) is not None:
                levels = repaired(Levels.of(tile))
                for row, alteration in zip(rows, alterations, strict=True):
                    row[number] = _texture(
                        measures, evenly_lit(altered(levels, alteration, number))
                    )
        return rows.reshape(len(alterations), -1)

    def _describe(self, measures: Joined, band: Band) -> Array:
        """A band's texture, and then its appearance, of which what no cue needs is NaN."""
        if not self.even_light:
            appearance = np.full(_APPEARANCE_COLUMNS, np.nan)
            if self.cues:
                appearance[[_MEAN, _SPREAD]] = _mean_and_spread(band)
            return np.concatenate([_texture(measures, band), appearance])
        sums, weights = np.zeros((2, len(measures.columns) + _APPEARANCE_COLUMNS))
        for tile in _pieces(band):
            values, share = (
                self._describe_piece(measures, tile),
                tile.count_valid() / _PIECE_SIDE**2,
            )
            known = ~np.isnan(values)
            np.add(sums, share * values, out=sums, where=known)
            weights += share * known
        return np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0)

    def _describe_piece(self, measures: Joined, tile: Tile) -> Array:
        levels = repaired(raw := Levels.of(tile))
        appearance = np.full(_APPEARANCE_COLUMNS, np.nan)
        if self.cues:
            appearance[[_MEAN, _SPREAD]] = levels.mean_and_spread()
        if "specks" in self.cues:
            changes = (raw.values - levels.values)[... if raw.valid is None else raw.valid]
            specks = changes > USUAL_RANGE, changes < -USUAL_RANGE
            appearance[_SPECKS] = np.sqrt([np.count_nonzero(each) / each.size for each in specks])
        if "direction" in self.cues:
            appearance[_DIRECTION] = _directions(levels)
        return np.concatenate([_texture(measures, evenly_lit(levels)), appearance])


def _pieces(band: Band) -> Iterator[Tile]:
    """The band in nearly equal tiles, less those that have no valid pixel."""
    cuts = []
    for size in band.shape:
        count = -(-size // _PIECE_SIDE)
        cuts.append([slice(size * i // count, size * (i + 1) // count) for i in range(count)])
    for box in itertools.product(*cuts):
        checkpoint()
        if (tile := _valid_part(band.read(box))) is not None:
            yield tile


def _valid_part(tile: Tile) -> Tile | None:
    """The bounding box of a tile's valid pixels, if it has any."""
    if tile.valid is None:
        return tile
    rows, columns = (np.flatnonzero(tile.valid.any(axis=axis)) for axis in (1, 0))
    if not rows.size:
        return None
    box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    return Band(tile.pixels[box], tile.valid[box]).read()


def _texture(measures: Joined, band: Band) -> Array:
    """The measures side by side. Histograms are rooted, which gives Hellinger's distance."""
    parts = []
    for measure in measures.measures:
        if (coding := getattr(measure, "coding", None)) is not None:  # a histogram of codes
            parts.append(np.sqrt(measure.of_band(_at_least(band, max(coding.cost().halo)))))
        else:
            parts.append(measure.of_band(band))
    return np.concatenate(parts)


def _at_least(band: Band, reach: int) -> Band:
    """The band, mirrored at its edges if few of its pixels have `reach` others on every side."""
    if min(band.shape) >= 3 * reach:
        return band
    tile = band.read().mirrored(reach, reach)
    return Band(tile.pixels, tile.valid)


def _colour(means: Array, spreads: Array) -> Array:
    """Each band's mean less the mean of all, then its mean absolute deviation; of unit length.

    Texture, which is measured band by band, cannot see colour. Like it, this does not change with
    a gain and an offset that the bands share.
    """
    quarters = np.concatenate([means, spreads]) / 4  # so that no difference overflows
    tints = quarters[: len(means)]
    tints -= tints[0] + math.fsum((tints - tints[0]) / len(means))
    if not quarters.any():
        return quarters
    quarters /= np.abs(quarters).max()
    return quarters / math.sqrt(math.fsum(quarters * quarters))


def _directions(levels: Levels) -> Array:
    """At each step, the share of each direction in the differences between valid pixels."""
    image, (height, width), shares = levels.values.copy(), levels.values.shape, []
    shapes.smooth(image, 1)
    for step in _DIRECTION_STEPS:
        if min(height, width) <= 2 * step:
            shares += [np.nan] * len(_DIRECTIONS)
            continue
        boxes = [
            np.s_[
                step + y * step : height - step + y * step,
                step + x * step : width - step + x * step,
            ]
            for y, x in ((0, 0), *_DIRECTIONS.values())
        ]
        valid = levels.valid is None or np.logical_and.reduce([levels.valid[box] for box in boxes])
        sums = [
            1 + int(np.abs(image[box] - image[boxes[0]]).sum(dtype=np.int64, where=valid))
            for box in boxes[1:]
        ]
        shares += [each / sum(sums) for each in sums]
    return np.array(shares)


def _mean_and_spread(band: Band) -> tuple[float, float]:
    """The mean of all of a band's valid pixels as they are, and their mean absolute deviation."""
    cost = Cost((0, 0), 32, 6)
    mean = exact_mean([band], partial(_quarters, None), cost)
    return 4 * mean, 4 * exact_mean([band], partial(_quarters, mean), cost)


def _quarters(mean: float | None, tile: Tile) -> Array:
    """A quarter of each valid value, so that nothing overflows, or its distance from `mean`."""
    values = np.multiply(grey_values(tile), 0.25, dtype=np.float64)
    return values if mean is None else np.abs(values - mean)
