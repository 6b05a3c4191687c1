"""Local shapes and moments of derivatives, on an image pyramid."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_int
from cypix._core.image import Band, Tile
from cypix._core.types import Array
from cypix.classifiers._feature_space import Block
from cypix.features._feature import Feature
from cypix.models.image.lighting import Levels
from cypix_ext.image import shapes as kernels

MAX_OCTAVES = 8

_SHAPES = ("slope", "dark_blob", "bright_blob", "dark_line", "bright_line", "saddle")
_STRENGTHS = ("weak", "middling", "strong")
_STRENGTH_EDGES = (0.6, 1.3)  # times the mean strength: about a third of the pixels each
_RESPONSES = (
    *("gradient", "hessian_anisotropy", "concavity", "convexity", "valley", "ridge", "pit", "peak"),
    *("edge_curvature", "concave_contour", "convex_contour"),
)
_MOMENTS = ("mean", "root_mean", "peakedness")

# Each scale of an octave: its name, how many more passes of (1 2 1) / 4 make it, and its sigma.
_SCALES = (("fine", 1, 0.96), ("coarse", 4, 1.71))
_CODES = len(_SHAPES) * len(_STRENGTHS)

_WEIGHT = 1 / 3  # of an octave's histogram and of its moments, where a pattern's histogram has 1

HISTOGRAM_COLUMNS = _CODES**2
MOMENT_COLUMNS = len(_SCALES) * (len(_RESPONSES) * len(_MOMENTS) + 1)


class LocalShapes(Feature):
    """What an image looks like close up at several scales, whatever its rotation.

    Each octave of an image pyramid is smoothed to two scales, and has two groups of columns:

    - The square roots of a joint histogram of the local shape at both scales (a slope, a blob, a
      line or a saddle) and of its strength.
    - Moments of eleven responses, such as the Hessian's eigenvalues, relative to the gradient; and
      how much of the gradient has one direction.

    Smoothing makes them bear noise and blur better than binary patterns do.

    Args:
        octaves: How many levels of the pyramid to describe. Each has half the side of the one
            before, and its columns are NaN if it is under 3 pixels.

    Example:
        >>> LocalShapes(1).columns()[0]
        'shapes_0_weak_slope_in_weak_slope'

    Crosier and Griffin, "Using basic image features for texture classification", 2010.
    """

    _kind = "local_shapes"
    ignores_gain = True

    def __init__(self, octaves: int = 4):
        self.octaves = octaves

    def columns(self) -> list[str]:
        """The names of the values, octave by octave."""
        codes = [f"{strength}_{shape}" for strength in _STRENGTHS for shape in _SHAPES]
        names = [f"{fine}_in_{coarse}" for fine in codes for coarse in codes]
        for scale, _, _ in _SCALES:
            names += map("_".join, itertools.product([scale], _MOMENTS, _RESPONSES))
            names.append(f"{scale}_coherence")
        octaves = range(check_int("octaves", self.octaves, 1, MAX_OCTAVES))
        return [f"shapes_{octave}_{name}" for octave in octaves for name in names]

    def _blocks(self) -> list[Block]:
        """How its columns make up a distance."""
        octave = [
            Block("vector", HISTOGRAM_COLUMNS, _WEIGHT),
            Block("columns", MOMENT_COLUMNS, _WEIGHT),
        ]
        return self.octaves * octave

    def describe_image(self, band: Band) -> Array:
        """A value for each column, measured on the valid pixels of `band`."""
        tile = band.read()
        image, valid = _as_int16(tile), tile.valid
        sums = _Sums.zeros(self.octaves)
        for octave in range(self.octaves):
            image = sums.add_octave(octave, image, valid)
            if valid is not None:
                valid = _halved(valid * np.int16(64)) > 48
        return sums.table().ravel()


class _Sums(NamedTuple):
    """The kernels' integer sums. The first axis of each is the octave.

    Attributes:
        histograms: The joint counts of the fine and the coarse code.
        moments: For each scale and response, the sums of its root, its value and its square.
        tensors: For each scale, the sums of dx^2, dy^2 and dx dy.
    """

    histograms: Array
    moments: Array
    tensors: Array

    @classmethod
    def zeros(cls, octaves: int) -> "_Sums":
        sizes = (HISTOGRAM_COLUMNS,), (len(_SCALES), len(_RESPONSES), 3), (len(_SCALES), 3)
        return cls(*(np.zeros((octaves, *size), np.int64) for size in sizes))

    def add_octave(self, octave: int, image: Array, valid: Array | None) -> Array:
        """Sum one level of the pyramid, which is overwritten, and return the next."""
        counted = np.zeros(image.shape, np.uint8)
        counted[1:-1, 1:-1] = True if valid is None else valid[1:-1, 1:-1]
        if not (count := np.count_nonzero(counted)):
            return _halved(image)
        codes, edges = np.empty((len(_SCALES), *image.shape), np.int32), []
        for scale, (_, passes, sigma) in enumerate(_SCALES):
            smooth(image, passes)
            if scale == 0:
                next_level = _halved(image)
            moments, tensor = self.moments[octave, scale], self.tensors[octave, scale]
            strength = kernels.respond(image, counted, sigma, codes[scale], moments, tensor)
            edges.append([int(edge * strength / count) for edge in _STRENGTH_EDGES])
        rows, histogram = codes.reshape(len(codes), -1), self.histograms[octave]
        kernels.count_pairs(rows, np.array(edges, np.int32), counted.ravel(), histogram)
        return next_level

    def table(self) -> Array:
        """A row of columns for each octave; NaN for one that had no pixel to count."""
        counts = self.histograms.sum(axis=1, keepdims=True)
        divisors = np.maximum(counts, 1)
        # One more, lest a sum be 0.
        roots, means, squares = (self.moments.transpose(3, 0, 1, 2) + 1) / divisors[..., None]
        # The gradient is compared with the finer scale's, and the other responses with it.
        references = np.repeat(means[..., :1], len(_RESPONSES), axis=2)
        gradients = references.reshape(-1, len(_RESPONSES))
        gradients[1:, 0] = gradients[:-1, 1]
        xx, yy, xy = self.tensors.transpose(2, 0, 1)[..., None].astype(np.float64)
        ratios = (
            np.sqrt(means / (means + references)),
            np.minimum(roots / kernels.ROOT_SCALE / np.sqrt(means), 1),
            np.sqrt(means / np.sqrt(squares)),
            np.sqrt((xx - yy) * (xx - yy) + 4 * xy * xy) / (xx + yy + 1),
        )
        # An octave's moments then have about the length of its histogram's roots, which is 1.
        moments = np.concatenate(ratios, axis=2) / math.sqrt(MOMENT_COLUMNS)
        roots = np.sqrt(self.histograms / divisors)
        table = np.concatenate([roots, moments.reshape(len(roots), -1)], axis=1)
        return np.where(counts > 0, table, np.nan)


def smooth(image: Array, passes: int) -> None:
    """Filter a contiguous int16 image in place by (1 2 1) / 4 down and across, `passes` times."""
    width = image.shape[1]
    kernels.smooth(image, passes, np.empty((2, width), np.int16), np.empty(width + 2, np.int32))


def _as_int16(tile: Tile) -> Array:
    """A copy of the pixels with room for fractions, and with invalid ones at a middling value."""
    if tile.pixels.dtype == np.uint8 and tile.valid is None:
        return np.multiply(tile.pixels, 64, dtype=np.int16, order="C")
    return Levels.of(tile).values


def _halved(image: Array) -> Array:
    height, width = image.shape
    half = np.empty(((height + 1) // 2, (width + 1) // 2), np.int16)
    kernels.halve(image, np.empty(width + 4, np.int32), half)
    return half
