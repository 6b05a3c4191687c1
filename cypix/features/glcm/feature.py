"""Co-occurrence features of images and pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cypix._core.checks import check_window
from cypix._core.image import Band, Tile
from cypix._core.tiles import Cost
from cypix._core.types import Array, Size
from cypix.features._quantized import Quantized
from cypix.features.glcm.definitions import Settings, check_map_names, check_names
from cypix.features.glcm.regions import Features
from cypix.features.glcm.windows import Windows


class GLCM(Quantized):
    """Co-occurrence features: `glcm_features` of an image, or `glcm_map` around each pixel.

    The settings are those of the two functions, but `limits` is one pair for all bands. `window`
    matters only for pixels, for which `features="all"` leaves out `mcc`.

    Attributes:
        limits_: The limits of the grey levels, settled on the training images. Later values clip
            to them, also with `bins=None`.

    Example:
        >>> GLCM(features=["contrast", "energy"]).columns()
        ['glcm_contrast', 'glcm_energy']
    """

    names_: tuple[str, ...]

    def __init__(
        self,
        window: Size = 7,
        features: str | Sequence[str] | None = None,
        *,
        bins: int | None = 32,
        limits: Any = None,
        distances: Sequence[int] | None = None,
        offsets: Sequence[Sequence[int]] | None = None,
        symmetric: bool = True,
        combine: str | None = "mean",
    ):
        self.window = window
        self.features = features
        self.bins = bins
        self.limits = limits
        self.distances = distances
        self.offsets = offsets
        self.symmetric = symmetric
        self.combine = combine

    def _settings(self) -> Settings:
        names = check_names(getattr(self, "names_", self.features))
        return Settings.checked(names, self.distances, self.offsets, self.symmetric, self.combine)

    def _windows(self, shape: Sequence[int]) -> Windows:
        settings = self._settings()
        check_map_names(settings.names)
        return Windows(settings, self._levels(), check_window(self.window), (1, 1), shape)

    def columns(self) -> list[str]:
        check_window(self.window)
        settings = self._settings()
        return self._columns("glcm", settings.names, settings.offsets)

    def halo(self) -> tuple[int, int]:
        rows, columns = check_window(self.window)
        return rows // 2, columns // 2

    def cost(self) -> Cost:
        cost = self._windows(check_window(self.window)).cost()
        return cost._replace(bytes=cost.bytes + 4 * len(self.columns()))

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        self.names_ = (check_map_names if per_pixel else check_names)(self.features)
        super().settle(bands, per_pixel=per_pixel, workers=workers)

    def describe_image(self, band: Band) -> Array:
        return Features(self._settings(), self._levels()).of_band(band, 1, None).T.ravel()

    def describe_pixels(self, tile: Tile) -> Array:
        settings = self._settings()
        leading = () if settings.combine else (len(settings.offsets),)
        maps = np.empty((len(settings.names), *leading, *tile.shape), np.float32)
        self._windows(tile.pixels.shape).fill(tile, list(maps))
        return maps.reshape(-1, *tile.shape)
