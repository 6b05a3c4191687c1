"""Local shapes and moments of derivatives, on an image pyramid."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_int
from cypix._core.image import Band
from cypix._core.types import Array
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

    def describe_image(self, band: Band) -> Array:
        """A value for each column, measured on the valid pixels of `band`."""
        levels = Levels.of(band.read())
        image, valid = levels.values, levels.valid
        table = np.full((self.octaves, HISTOGRAM_COLUMNS + MOMENT_COLUMNS), np.nan)
        gradient = None
        for row in table:
            counted = _interior(image, valid)
            if not (count := int(np.count_nonzero(counted))):
                break
            scales, smooth = [], image
            for _, passes, sigma in _SCALES:
                for _ in range(passes):
                    smooth = smoothed(smooth)
                scales.append(_Scale.of(smooth, counted, sigma))
            counts = np.zeros((_CODES, _CODES), np.int64)
            kernels.count_pairs(*(scale.codes.ravel() for scale in scales), counted.ravel(), counts)
            parts = [np.sqrt(counts.ravel() / count)]
            for scale in scales:
                values, gradient = scale.moments(count, gradient)
                parts.append(values)
            row[:] = np.concatenate(parts)
            image = _halved(scales[0].image)
            if valid is not None:
                valid = _halved(valid * np.int16(64)) > 48
        return table.ravel()


class _Scale(NamedTuple):
    """A smoothed image, the code of each interior pixel, and the kernel's sums."""

    image: Array
    codes: Array
    sums: Array
    tensor: Array

    @classmethod
    def of(cls, image: Array, counted: Array, sigma: float) -> "_Scale":
        codes, strengths = np.empty_like(counted), np.empty(counted.shape, np.int32)
        sums, tensor = np.zeros((len(_RESPONSES), 3), np.int64), np.zeros(3, np.int64)
        kernels.respond(image, counted, sigma, codes, strengths, sums, tensor)
        mean = int(strengths.sum(dtype=np.int64)) / int(np.count_nonzero(counted))
        for edge in _STRENGTH_EDGES:
            codes += (strengths > int(edge * mean)).view(np.uint8) * np.uint8(len(_SHAPES))
        return cls(image, codes, sums, tensor)

    def moments(self, count: int, finer_gradient: float | None) -> tuple[Array, float]:
        """This scale's columns, which are ratios, and its mean gradient."""
        roots, means, squares = (self.sums.T + 1) / count  # one more, lest a sum be 0
        gradient = float(means[0])
        # The gradient is compared with the finer scale's, and the other responses with it.
        references = np.full(len(means), gradient)
        references[0] = finer_gradient or gradient
        xx, yy, xy = self.tensor.tolist()
        columns = (
            np.sqrt(means / (means + references)),
            np.minimum(roots / kernels.ROOT_SCALE / np.sqrt(means), 1),
            np.sqrt(means / np.sqrt(squares)),
            [math.sqrt((xx - yy) ** 2 + 4 * xy**2) / (xx + yy + 1)],
        )
        # An octave's moments then have about the length of its histogram's roots, which is 1.
        return np.concatenate(columns) / math.sqrt(MOMENT_COLUMNS), gradient


def smoothed(image: Array) -> Array:
    """A contiguous int16 image filtered by (1 2 1) / 4 down and across."""
    out = np.empty_like(image)
    kernels.smooth(image, np.empty(image.shape[1] + 2, np.int32), out)
    return out


def _interior(image: Array, valid: Array | None) -> Array:
    """As uint8, which of the pixels that have all 8 neighbours are to be counted."""
    inner = np.ones(image.shape, bool) if valid is None else valid
    return inner[1:-1, 1:-1].astype(np.uint8, order="C")


def _halved(image: Array) -> Array:
    """The next level of the pyramid. Its samples lie symmetrically, whatever the size."""
    sums = image.astype(np.int32)
    for _ in range(2):
        # Both filters sum to 32, and have a variance of 0.75.
        if len(sums) % 2:
            rows = np.concatenate([sums[:1], sums[:1], sums, sums[-1:], sums[-1:]])
            sums = rows[:-4:2] + rows[4::2] + 8 * (rows[1:-3:2] + rows[3::2]) + 14 * rows[2:-2:2]
        else:
            rows = np.concatenate([sums[:1], sums, sums[-1:]])
            sums = 4 * (rows[:-2:2] + rows[3::2]) + 12 * (rows[1:-1:2] + rows[2::2])
        sums = np.ascontiguousarray(sums.T)
    return ((sums + 512) >> 10).astype(np.int16)
