"""Data augmentation: a training image as it might also have been photographed.

A classifier that learns these copies too sets aside whatever such changes move. No
cross-validation could teach it that, since all training images may share one pose and camera.
"""

from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.models.image.lighting import GREATEST_LEVEL, USUAL_RANGE, Levels
from cypix.models.image.shapes import smooth

COPY_SIDE = 320  # a copy shows no more than the middle of a larger image

# Rotations by Pythagorean triples need no sine, whose last bit differs between platforms.
_TURN = np.array([[12, -5], [5, 12]]) / 13  # 22.6 degrees: half way between a ring's 8 points
_SLANT = np.array([[20, -21], [21, 20]]) / 29  # 46.4 degrees
_TILT = np.array([4 / 3, 0.9])  # a surface seen from about 45 degrees off its normal
_TONE_BEND = 1.5  # at the end of the usual range, the tone curve's slope is about a third


class Alteration(NamedTuple):
    """One way to alter an image.

    Attributes:
        matrix: The linear map from the copy's (row, column) to the image's, or None.
        blurs: How many times to filter by (1 2 1) / 4, which adds a variance of 0.5 pixels.
        noise: The standard deviation of added noise, as a share of the image's usual range.
        exposure: 1 flattens the highlights and stretches the shadows, as overexposure does, and -1
            does the reverse.
    """

    matrix: Array | None = None
    blurs: int = 0
    noise: float = 0
    exposure: int = 0


# Geometric and photometric changes alternate, so that any run of them has some of each.
ALTERATIONS = (
    Alteration(_TURN * 1.4),
    Alteration(noise=0.1),
    Alteration(_TURN.T / 1.4),
    Alteration(blurs=2),
    Alteration(exposure=1),
    Alteration(np.diag(_TILT)),
    Alteration(noise=0.04),
    Alteration(_SLANT * _TILT[::-1]),
    Alteration(exposure=-1),
)


def altered(levels: Levels, alteration: Alteration, seed: int) -> Levels:
    """An altered copy of one band. `seed` chooses the noise."""
    from scipy import ndimage

    values, valid = levels.values, levels.valid
    if (matrix := alteration.matrix) is not None:
        # Where the image shrinks, so does the copy, lest it consist mostly of mirror images.
        shrinking = np.maximum(np.sqrt((matrix * matrix).sum(axis=0)), 1)
        shape = np.ceil(values.shape / shrinking).astype(int)
        offset = (np.array(values.shape) - 1) / 2 - (matrix * (shape - 1) / 2).sum(axis=1)
        place = {"offset": offset, "output_shape": tuple(shape), "mode": "reflect"}
        values = ndimage.affine_transform(values, matrix, order=1, **place)
        if valid is not None:
            valid = ndimage.affine_transform(valid, matrix, order=0, **place)
    if alteration.blurs:
        smooth(values := values.copy(), alteration.blurs)
    if alteration.exposure:
        sizes = np.abs(values) / USUAL_RANGE
        is_flattened = values * alteration.exposure > 0
        gains = np.where(is_flattened, 1 / (1 + _TONE_BEND * sizes), 1 + _TONE_BEND / 2 * sizes)
        values = np.rint(values * gains).clip(-GREATEST_LEVEL, GREATEST_LEVEL).astype(np.int16)
    if alteration.noise:
        # The sum of three uniform variates is nearly normal, and the same on every platform.
        reach = round(alteration.noise * USUAL_RANGE)
        draws = np.random.default_rng(seed).integers(-reach, reach + 1, (3, *values.shape), "i2")
        values = values + draws.sum(axis=0, dtype=np.int16)
    if valid is not None:
        if not valid.any():
            return levels
        values = values * valid
    return levels._replace(values=values, valid=valid)
