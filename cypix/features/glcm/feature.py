"""Co-occurrence features of images and pixels."""

from collections.abc import Sequence

from cypix._core.checks import check_window
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.types import Bins, LimitsLike, Size
from cypix.features._family import Quantized
from cypix.features.glcm.definitions import NAMES, Settings, check_map_names, check_names
from cypix.features.glcm.regions import Features
from cypix.features.glcm.windows import WindowFeatures


class GLCM(Quantized):
    """Co-occurrence features: `glcm_features` of an image, or `glcm_map` around each pixel.

    The settings are those of the two functions. `window`
    matters only for pixels, for which `features="all"` leaves out `mcc`.

    Attributes:
        limits_: The limits of the grey levels, settled on the training images. Later values clip
            to them, also with `bins=None`.

    Example:
        >>> GLCM(features=["contrast", "energy"]).columns()
        ['glcm_contrast', 'glcm_energy']
    """

    names = NAMES
    _kind = "glcm"
    _needs_scale = True

    def __init__(
        self,
        window: Size = 7,
        features: str | Sequence[str] | None = None,
        *,
        bins: Bins = 32,
        bin_width: float | None = None,
        limits: LimitsLike = None,
        distances: Sequence[int] | None = None,
        offsets: Sequence[Sequence[int]] | None = None,
        symmetric: bool = True,
        combine: str | None = "mean",
    ):
        super().__init__(window, features, bins=bins, bin_width=bin_width, limits=limits)
        self.distances = distances
        self.offsets = offsets
        self.symmetric = symmetric
        self.combine = combine

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        names = (check_map_names if purpose.per_pixel else check_names)(self.features)
        settings = Settings.checked(
            names, self.distances, self.offsets, self.symmetric, self.combine, purpose
        )
        if not purpose.per_pixel:
            return Features(settings, levels)
        window = check_window(self.window, axes=purpose.axes)
        if purpose.axes == 2:
            return WindowFeatures(settings, levels, window, purpose)
        measure = Features(settings, levels)
        measure.window = window
        return measure
