"""Data augmentation: the features that training pixels would have under other lighting.

Every default feature changes in a known way with gain and offset, so no image is filtered again.
"""

from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.features._bank import Bank
from cypix.features.filters.multiscale import Kind

# Standard deviations at full strength.
_GAIN = 0.3  # of the logarithm of the whole image's gain
_OFFSET = 0.5  # of each component's offset, in its own standard deviations
_CONTRAST = 0.2  # of the logarithm of the gain of contrasts alone, as haze or staining change it
_SHARPNESS = 0.45  # the same for the finest contrasts alone, as focus and noise change them
_TEXTURE_GAIN = 0.15  # as `_GAIN`, for texture energies, since textures often differ in little else

_FINE_SCALES = 3  # those that sharpness affects
_FARTHEST_ZERO = 10  # standard deviations; farther, as in kelvins, zero does not mean darkness


class Layout(NamedTuple):
    """What each column of the default features is, as arrays with an item a column.

    Attributes:
        kinds: The value of its `Kind`.
        components, scales: The component of the bands, and the scale, that it was measured on.
        is_texture: Whether it is from `TextureEnergy`, and not from `Multiscale`.
        zeros: For a level, how far the level 0 lies above black.
    """

    kinds: Array
    components: Array
    scales: Array
    is_texture: Array
    zeros: Array

    @classmethod
    def of(cls, bank: Bank) -> "Layout":
        """The layout of a bank of the default features."""
        mixing = np.asarray(bank.mixing)
        zeros = (mixing[:, :1] * mixing[:, 1:]).sum(axis=0)
        rows = []
        for component, measure, _ in bank:
            if layout := getattr(measure, "layout", None):
                rows += [
                    (c.kind.value, component, c.scale, False, zeros[component]) for c in layout
                ]
            else:
                rows += [(Kind.ENERGY.value, component, 0, True, 0.0)] * len(measure.columns)
        return cls(*map(np.array, zip(*rows, strict=True)))

    def are_levels(self, scale: int) -> Array:
        """Which columns are the levels at one scale. At scale 0 they are a pixel's own values."""
        return np.asarray(self.are(Kind.LEVEL) & (self.scales == scale))

    def are(self, kind: Kind) -> Array:
        """Which columns are of one kind."""
        return np.asarray(self.kinds == kind.value)


def relight(columns: Array, layout: Layout, strength: float, rng: "np.random.Generator") -> None:
    """Give each pixel of float32 (columns, pixels) a random lighting of its own, in place."""

    def normal(spread: float) -> Array:
        # A sum of uniform numbers has the same bits everywhere, and no far tail.
        return (rng.random((3, columns.shape[1]), np.float32).sum(axis=0) - 1.5) * np.float32(
            2 * spread * strength
        )

    def factor(logarithm: Array) -> Array:
        return np.square((4 + logarithm) / (4 - logarithm))  # very nearly its exponential

    gain, contrast, sharpness = normal(_GAIN), normal(_CONTRAST), normal(_SHARPNESS)
    contrasts = [
        factor(gain + contrast + sharpness * np.float32(1 - scale / _FINE_SCALES))
        for scale in range(_FINE_SCALES + 1)
    ]
    energies, texture = np.sqrt(contrasts), factor(normal(_TEXTURE_GAIN) / 2)
    level_gain, shifts = factor(gain), {}
    for values, kind, component, scale, is_texture, zero in zip(columns, *layout, strict=True):
        if is_texture:
            values *= texture
        elif kind == Kind.LEVEL.value:
            if component not in shifts:  # its finest level comes first
                spread = np.float32(values.std(dtype=np.float64))
                above_black = np.float32(
                    np.clip(zero, -_FARTHEST_ZERO * spread, _FARTHEST_ZERO * spread)
                )
                shifts[component] = (level_gain - 1) * above_black + normal(_OFFSET) * spread
            values *= level_gain
            values += shifts[component]
        elif kind != Kind.RATIO.value:
            values *= (energies if kind == Kind.ENERGY.value else contrasts)[
                min(scale, _FINE_SCALES)
            ]


def described(strength: float, *, by_texture: bool) -> str:
    """What a strength of relighting covers, in words."""
    if not strength:
        return "as in the training images only"
    gain = np.exp(2 * (_TEXTURE_GAIN if by_texture else _GAIN) * strength)
    return f"also learned from {1 / gain:.2f} to {gain:.2f} times as bright"
