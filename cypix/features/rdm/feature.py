"""Run difference features as a feature object."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.tiles import Cost
from cypix._core.types import Array, Size
from cypix.features._quantized import Quantized
from cypix.features.rdm.functions import FEATURES, check_max_distance, combined, feature_measure
from cypix.features.rdm.maps import WindowMap, WindowSettings


class RDM(Quantized):
    """Run difference features: `rdm_features` of an image, or `rdm_map` at each pixel.

    The settings are those of `cypix.rdm_map`, but `limits` is one pair for all bands. `window`
    matters only for pixels. With `combine=None` each feature has a column for each offset.

    Attributes:
        limits_: The limits that were settled on the training images. Later values clip to them,
            also with `bins=None`.

    Example:
        >>> RDM(features=["smg", "smo"]).columns()
        ['rdm_smg', 'rdm_smo']
    """

    def __init__(
        self,
        window: Size = 7,
        features: str | Sequence[str] | None = None,
        *,
        bins: int | None = 32,
        limits: Any = None,
        max_distance: int | None = None,
        offsets: Sequence[Sequence[int]] | None = None,
        combine: str | None = "mean",
    ):
        self.window = window
        self.features = features
        self.bins = bins
        self.limits = limits
        self.max_distance = max_distance
        self.offsets = offsets
        self.combine = combine

    def columns(self) -> list[str]:
        settings = self._settings()
        return self._columns("rdm", settings.names, settings.steps)

    def halo(self) -> tuple[int, int]:
        return self._settings().halo

    def cost(self) -> Cost:
        settings = self._settings()
        cost = WindowMap(settings, self._levels()).cost(settings.window)
        return cost._replace(bytes=cost.bytes + 8 * len(self.columns()))

    def describe_pixels(self, tile: Tile) -> Array:
        settings = self._settings()
        offsets = () if self.combine else (len(settings.steps),)
        values = np.empty((len(settings.names), *offsets, *tile.shape))
        WindowMap(settings, self._levels())(tile, list(values))
        return values.reshape(-1, *tile.shape)

    def describe_image(self, band: Band) -> Array:
        settings = self._settings()
        distance = check_max_distance(self.max_distance)
        measure = feature_measure(self._levels(), settings.steps, distance, self.combine)
        values = combined(measure.of_band(band, 1, None), self.combine)
        return values.T[[FEATURES.index(name) for name in settings.names]].ravel()

    def _settings(self) -> WindowSettings:
        return WindowSettings(
            self.window, self.features, self.max_distance, self.offsets, self.combine
        )
