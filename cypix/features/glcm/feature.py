"""Co-occurrence features of images and pixels."""

from collections.abc import Sequence

from cypix._core.checks import check_window
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.types import Bins, LimitsLike, Size
from cypix.features._family import Quantized
from cypix.features.glcm.definitions import (
    NAMES,
    NEED_SCALE,
    Settings,
    check_map_names,
    check_names,
)
from cypix.features.glcm.measures import CoOccurrenceFeatures
from cypix.features.glcm.windows import WindowFeatures


class GLCM(Quantized):
    """Haralick's co-occurrence features, as `cypix.glcm_features` defines them.

    It describes images, regions or the window around each pixel.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It does not
            matter for whole images and regions.
        features: A name, several names, "all", or None for `contrast`, `homogeneity`, `energy`,
            `correlation` and `entropy`. For windows, "all" leaves out `mcc`.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        distances: Each d stands for the offsets (0, d), (-d, d), (-d, 0) and (-d, -d), or for a
            volume's 13 directions. The default is 1.
        offsets: Instead of `distances`: each as (row, column), or (plane, row, column) in a volume.
        symmetric: Whether to count each pair both ways.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None gives each feature a column for each offset.

    Attributes:
        limits_: After `fit`, the limits of the grey levels. Later values clip to them, also with
            `bins=None`.

    Example:
        >>> GLCM(features=["contrast", "energy"]).columns()
        ['glcm_contrast', 'glcm_energy']

    Reference:
        Haralick, Shanmugam and Dinstein, "Textural features for image classification", 1973.
    """

    names = NAMES
    _kind = "glcm"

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

    @property
    def _needs_scale(self) -> bool:
        return not NEED_SCALE.isdisjoint(check_names(self.features))

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        names = (check_map_names if purpose.per_pixel else check_names)(self.features)
        settings = Settings.checked(
            names, self.distances, self.offsets, self.symmetric, self.combine, purpose
        )
        if not purpose.per_pixel:
            return CoOccurrenceFeatures(settings, levels)
        window = check_window(self.window, axes=purpose.axes)
        return WindowFeatures(settings, levels, window, purpose)
