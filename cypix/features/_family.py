"""The bases of cypix's own features."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from cypix._core.adapters import on_levels
from cypix._core.binning import Binning, check_limits
from cypix._core.estimator import clone
from cypix._core.image import Band, Tile
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.preparation import Learned, prepare
from cypix._core.survey import Purpose, Survey
from cypix._core.types import Array, Bins, Limits, LimitsLike, Size
from cypix.features._feature import Feature, across_planes, check_axes

# Checking the settings again would take as long as measuring a small patch, so the latest measures
# of tables are kept. They are small, and never change.
_RECENT: dict[Hashable, Measure] = {}
_MOST_RECENT = 32

_USER_METHODS = ("columns", "halo", "settle", "describe_image", "describe_pixels")


class Family(Feature):
    """A feature that yields a `Measure` of its own, through `_learn` and `_build`.

    The methods that a user's feature defines are answered from that measure, so that such a
    feature can call this one. The drivers do not call them, so they cannot be overridden.

    Attributes:
        names: The values that its setting `features` may choose from, if it has that setting.
    """

    names: ClassVar[tuple[str, ...]] = ()
    _takes_volumes: ClassVar[bool] = False
    _describes_images: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in _USER_METHODS:
            if getattr(cls, name) is not getattr(Family, name):
                raise TypeError(
                    f"{cls.__name__} overrides {name} of a built-in feature, whose kernels would "
                    f"ignore it: subclass cypix.features.Feature, and call the built-in one from it"
                )

    def _learn(self, survey: Survey) -> Learned:
        return {}

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        """The measure for pixels of `purpose.axes` axes. Settings are checked here."""
        raise NotImplementedError

    def _measure(self, learned: Learned, purpose: Purpose, channel: tuple[int, int]) -> Measure:
        self._check_purpose(purpose)
        return across_planes(self._build(learned, purpose), purpose)

    def _check_purpose(self, purpose: Purpose) -> None:
        if not (purpose.per_pixel or self._describes_images):
            raise TypeError(f"{type(self).__name__} describes pixels, not whole images or regions")
        if not self._takes_volumes:
            check_axes(self, 2, purpose)

    def _blank_survey(self, per_pixel: bool) -> Survey:
        """The survey of a blank image, for what depends on the settings alone."""
        window = getattr(self, "window", 1)
        axes = 3 if np.shape(window) == (3,) else 2
        blank = Band(np.zeros((1,) * axes, np.uint8))
        return Survey([blank], Purpose(axes, per_pixel), channel=(0, 0))

    def _settled_measure(self, axes: int, per_pixel: bool) -> Measure:
        """The measure with what `settle` or `fit` has learned."""
        learned = self._attributes()
        if not learned and self._learn(self._blank_survey(per_pixel)):
            raise ValueError(
                f"this {type(self).__name__} must first learn from the whole image: call its "
                f"settle from your own, and keep it in an attribute that ends in an underscore"
            )
        return self._measure(learned, Purpose(axes, per_pixel, True), (0, 1))

    def columns(self) -> list[str]:
        return list(prepare(self, self._blank_survey(not self._describes_images)).columns)

    def halo(self) -> tuple[int, ...]:
        return prepare(self, self._blank_survey(True)).halo

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        survey = Survey(bands, Purpose(len(bands[0].shape), per_pixel, True), workers=workers)
        vars(self).update({f"{name}_": value for name, value in self._learn(survey).items()})

    def describe_image(self, band: Band) -> Array:
        return self._settled_measure(len(band.shape), per_pixel=False).of_band(band)

    def describe_pixels(self, tile: Tile) -> Array:
        return self._settled_measure(len(tile.shape), per_pixel=True).planes(tile)


class Quantized(Family):
    """A family that measures grey levels. A subclass defines `_on_levels`.

    Attributes:
        limits_: After `fit`, the limits of the grey levels. Later values clip to them.
    """

    limits_: Limits
    _takes_volumes = True

    def __init__(
        self,
        window: Size = 7,
        features: str | Sequence[str] | None = None,
        *,
        bins: Bins = 32,
        bin_width: float | None = None,
        limits: LimitsLike = None,
    ):
        self.window = window
        self.features = features
        self.bins = bins
        self.bin_width = bin_width
        self.limits = limits

    @property
    def _needs_scale(self) -> bool:
        """Whether its values depend on the number of levels or on their origin."""
        return False

    def _on_levels(self, levels: Levels, learned: Learned, purpose: Purpose) -> Measure:
        """The measure on some grey levels, for pixels of `purpose.axes` axes."""
        raise NotImplementedError

    def _learn(self, survey: Survey) -> Learned:
        binning = Binning.checked(self.bins, self.bin_width, self.limits, survey.channel)
        return {"limits": binning.learn_limits(survey)}

    def _measure(self, learned: Learned, purpose: Purpose, channel: tuple[int, int]) -> Measure:
        settings = [tuple(each) if type(each) is list else each for each in vars(self).values()]
        key = (type(self), purpose, channel, *settings, *map(type, settings), *learned.values())
        try:
            measure = _RECENT.get(key)
        except TypeError:  # a setting such as an array of edges cannot be a key
            return self._new_measure(learned, purpose, channel)
        if measure is None:
            measure = self._new_measure(learned, purpose, channel)
            if len(_RECENT) >= _MOST_RECENT:
                _RECENT.clear()
            if not purpose.per_pixel:
                _RECENT[key] = measure
        return measure

    def _new_measure(self, learned: Learned, purpose: Purpose, channel: tuple[int, int]) -> Measure:
        binning = Binning.checked(self.bins, self.bin_width, self.limits, channel)
        limits = None if binning.follows_rows(purpose) else check_limits(learned["limits"])
        # Planes share the levels of their volume or region, so they are split inside `on_levels`.
        # A measure that builds others later keeps a copy of the settings, lest they change.
        build = partial((self if limits else clone(self))._across_planes, learned, purpose)
        return on_levels(binning.levels(limits), build, needs_scale=self._needs_scale)

    def _across_planes(self, learned: Learned, purpose: Purpose, levels: Levels) -> Measure:
        return across_planes(self._on_levels(levels, learned, purpose), purpose)
