"""Run difference features as a feature object."""

from collections.abc import Sequence

from cypix._core.checks import check_choice, check_int
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.pairs import COMBINE, check_features, check_offsets
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose, Survey
from cypix._core.types import Bins, LimitsLike, Size
from cypix.features._family import Quantized
from cypix.features.rdm.definitions import (
    FEATURES,
    RunFeatures,
    check_max_distance,
    shared_distance,
)
from cypix.features.rdm.window_features import WindowMap, WindowSettings


class RDM(Quantized):
    """Run difference features: `rdm_features` of an image, or `rdm_map` at each pixel.

    The settings are those of `cypix.rdm_map`. `window`
    matters only for pixels. With `combine=None` each feature has a column for each offset.

    Attributes:
        limits_: The limits that were settled on the training images. Later values clip to them,
            also with `bins=None`.

    Example:
        >>> RDM(features=["smg", "smo"]).columns()
        ['rdm_smg', 'rdm_smo']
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

    def _learn(self, survey: Survey) -> Learned:
        by_window = survey.purpose.per_pixel or self.max_distance is not None
        return super()._learn(survey) | {
            "distance": None if by_window else shared_distance(survey.extents())
        }

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        if purpose.per_pixel:
            settings = WindowSettings(
                self.window, self.features, self.max_distance, self.offsets, self.combine, purpose
            )
            if purpose.axes == 2:
                return WindowMap(settings, levels, purpose)
            measure = RunFeatures(
                settings.names, settings.steps, settings.distance, settings.combine, levels
            )
            measure.window = settings.window
            return measure
        # Without a learned distance, it follows the size of each image.
        learned_distance = learned["distance"] and check_int("distance", learned["distance"], 1)
        return RunFeatures(
            check_features(self.features, FEATURES, FEATURES),
            check_offsets(self.offsets, None, purpose),
            check_max_distance(self.max_distance) or learned_distance,
            check_choice("combine", self.combine, COMBINE),
            levels,
        )
