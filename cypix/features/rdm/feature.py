"""Run difference features as a feature object."""

from collections.abc import Sequence

from cypix._core.checks import check_int, check_window
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose, Survey
from cypix._core.types import Bins, LimitsLike, Size
from cypix.features._family import Quantized
from cypix.features.rdm.definitions import FEATURES, MAX_DISTANCE, Settings, shared_distance
from cypix.features.rdm.measures import RunDifferenceFeatures
from cypix.features.rdm.windows import RunDifferenceWindows


class RDM(Quantized):
    """Run difference features, as `cypix.rdm_features` defines them, of images, regions or windows.

    Args:
        window: The odd side of the window around each pixel, or a side for each axis. It does not
            matter for whole images and regions.
        features: Any of "lde", "sharpness", "smg", "smo" and "ldel". The default is all five.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. "region" gives each image or region its own range.
        max_distance: The greatest number of steps between the pixels of a pair. The default is half
            the window's shorter side, or half the median shorter side of the images or of the
            regions' bounding boxes, rounded down, and at least 1. With `in_plane`, only the sides
            within a plane count.
        offsets: The steps, each as (row, column), or (plane, row, column) in a volume. The default
            is 0, 45, 90 and 135 degrees, or a volume's 13 directions.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None gives each feature a column for each offset.

    Attributes:
        limits_: After `fit`, the limits of the grey levels. Later values clip to them.
        distance_: After `fit`, the greatest distance for all later images, unless `max_distance`
            gives it.

    Example:
        >>> RDM(features=["smg", "smo"]).columns()
        ['rdm_smg', 'rdm_smo']

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """

    names = FEATURES
    _kind = "rdm"

    def __init__(
        self,
        window: Size = 7,
        features: str | Sequence[str] | None = None,
        *,
        bins: Bins = 32,
        bin_width: float | None = None,
        limits: LimitsLike = None,
        max_distance: int | None = None,
        offsets: Sequence[Sequence[int]] | None = None,
        combine: str | None = "mean",
    ):
        super().__init__(window, features, bins=bins, bin_width=bin_width, limits=limits)
        self.max_distance = max_distance
        self.offsets = offsets
        self.combine = combine

    def _settings(self, purpose: Purpose) -> Settings:
        return Settings.checked(
            self.features, self.offsets, self.max_distance, self.combine, purpose
        )

    def _learn(self, survey: Survey) -> Learned:
        is_known = survey.purpose.per_pixel or self.max_distance is not None
        distance = None if is_known else shared_distance(survey.extents())
        return super()._learn(survey) | {"distance": distance}

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        settings = self._settings(purpose)
        if purpose.per_pixel:
            window = check_window(self.window, axes=purpose.axes)
            return RunDifferenceWindows(settings, levels, window, purpose)
        # A model saved in format 1 has learned no distance, and follows the size of each image.
        if settings.distance is None and learned["distance"] is not None:
            distance = check_int("distance", learned["distance"], 1, MAX_DISTANCE)
            settings = settings._replace(distance=distance)
        return RunDifferenceFeatures(settings, levels)
