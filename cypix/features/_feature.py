"""What a feature is, and how one of your own becomes a measure."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from cypix._core.adapters import PlaneByPlane
from cypix._core.checks import check_window
from cypix._core.estimator import clone
from cypix._core.image import Band, Tile
from cypix._core.inputs import as_image, as_images, unstacked
from cypix._core.measure import Measure, PixelMeasure
from cypix._core.preparation import Learned
from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.survey import Purpose, Survey
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress
from cypix.features._bank import Bank
from cypix.features._transformer import Transformer


class Feature(Transformer):
    """A measure of texture and its settings, which describes images, regions or pixels.

    Pass features to `cypix.measure`, `cypix.measure_map` or a model, or use one on its own as a
    scikit-learn transformer.

    To write one, store the constructor's arguments under their own names, and define `columns` and
    `describe_image`. That is its definition on a set of pixels. It then measures images, regions
    and volumes, and, if it has a `window` attribute, the window around each pixel. For a faster
    map, or for a feature of single pixels, define `describe_pixels` and `halo`. These methods see
    one band at a time.

    Attributes:
        ignores_gain: Set it if `describe_image` does not change with gain and offset. A model then
            takes images of any pixel types together.

    Example:
        >>> class Median(Feature):
        ...     def __init__(self, window=3):
        ...         self.window = window
        ...
        ...     def columns(self):
        ...         return ["median"]
        ...
        ...     def describe_image(self, band):
        ...         return [np.median(band.read().values)]
        >>> cypix.measure_map([[1, 9, 2, 4]], Median())["median"].tolist()
        [[5.0, 2.0, 4.0, 3.0]]
    """

    ignores_gain = False
    bank_: Bank

    def columns(self) -> list[str]:
        """The names of the values that describe one band. Bad settings raise here."""
        raise NotImplementedError(f"{type(self).__name__} must define columns()")

    def halo(self) -> tuple[int, ...]:
        """How many rows and columns around a pixel `describe_pixels` looks.

        Three numbers, (planes, rows, columns), say that it takes volumes.
        """
        return 0, 0

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        """Learn whole-image quantities, such as limits, into attributes that end in `_`.

        Args:
            bands: One band of each image. With `labels=`, only the labelled pixels are valid.
            per_pixel: Whether pixels will be described. Nothing may then depend on the image
                that a tile comes from, apart from what is learned here.
            workers: The number of threads that it may use.
        """

    def describe_image(self, band: Band) -> Array:
        """A value for each column, measured on the valid pixels of `band`.

        Args:
            band: An image, or a region or window cut out of one, with at least one valid pixel.
                `band.read()` gives all of it as a `Tile`.
        """
        raise TypeError(f"{type(self).__name__} describes pixels, not whole images")

    def describe_pixels(self, tile: Tile) -> Array:
        """Values of shape (columns, *tile.shape); NaN where a pixel has too little around it.

        Args:
            tile: The pixels to describe, with as much of the `halo` as the image has.
        """
        raise TypeError(
            f"{type(self).__name__} describes whole images, not pixels: give it a window attribute"
        )

    @atomic_fit
    def fit(
        self,
        images: ImageLike,
        y: object = None,
        *,
        mask: ImageLike = None,
        channel_axis: ChannelAxis = None,
        volume: bool = False,
        workers: int = 1,
    ) -> Self:
        """Learn limits and the like from training images, so that `transform` measures all alike.

        What was learned is then in attributes that end in an underscore, such as `limits_`. With
        `channel_axis`, each is a list with an item for each band.

        Args:
            images: An image, a list of images of any sizes, or an array of images.
            y: Ignored; scikit-learn passes it.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            channel_axis: The axis of colours or bands, if there is one.
            volume: Whether each image is a volume, with axes (planes, rows, columns).
            workers: The number of threads; -1 is every usable CPU.
        """
        checked = as_images(unstacked(images, channel_axis, volume), mask, channel_axis, volume)
        self._keep(Bank.learned_from(self, checked, per_pixel=False, workers=workers))
        return self

    @on_snapshot
    def transform(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """Describe whole images, as float64 of shape (images, columns).

        Args:
            images: One or more images like those of `fit`.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        self._check_fitted()
        bank = self.bank_
        return self._as_output(bank.table(bank.accepted(images, mask), workers, progress), images)

    @atomic_fit
    def fit_transform(
        self,
        images: ImageLike,
        y: object = None,
        *,
        mask: ImageLike = None,
        channel_axis: ChannelAxis = None,
        volume: bool = False,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """`fit`, and then describe the same images, as float64 of shape (images, columns).

        Args:
            images: An image, a list of images of any sizes, or an array of images.
            y: Ignored; scikit-learn passes it.
            mask: Non-zero where a pixel is valid, or a list with a mask for each image.
            channel_axis: The axis of colours or bands, if there is one.
            volume: Whether each image is a volume, with axes (planes, rows, columns).
            workers: The number of threads; -1 is every usable CPU.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        self.fit(images, mask=mask, channel_axis=channel_axis, volume=volume, workers=workers)
        return self.transform(images, mask=mask, workers=workers, progress=progress)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """The column names; after `fit` on several bands, those of each band in turn.

        Args:
            input_features: Ignored; scikit-learn passes it.
        """
        return np.array(self.bank_.names() if hasattr(self, "bank_") else self.columns(), object)

    def map(
        self,
        image: ImageLike,
        *,
        mask: ImageLike = None,
        channel_axis: ChannelAxis = None,
        volume: bool = False,
        workers: int = 1,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Describe each pixel, as one float64 array with the columns of all bands on its last axis.

        Limits and means are this image's own, unless the feature's settings give them.

        Args:
            image: An array of any real type. A Dask array gives a lazy result.
            mask: Non-zero where a pixel is valid. The result is NaN where any band is invalid.
            channel_axis: The axis of colours or bands, if there is one.
            volume: Whether the image is a volume, with axes (planes, rows, columns).
            workers: The number of threads; -1 is every usable CPU.
            out: Where to write the result: an array, or anything else that takes slice assignment.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        checked = as_image(image, mask, channel_axis, volume)
        bank = Bank.learned_from(self, [checked], per_pixel=True, workers=workers)
        return bank.cube(checked, out=out, workers=workers, progress=progress)

    def _learn(self, survey: Survey) -> Learned:
        """The whole-image quantities that this feature needs of one band."""
        self.columns()
        if type(self).settle is Feature.settle:
            return {}
        copy = clone(self)
        bands = list(survey.measured())
        copy.settle(bands, per_pixel=survey.purpose.per_pixel, workers=survey.workers)
        return copy._attributes()

    def _measure(self, learned: Learned, purpose: Purpose, channel: tuple[int, int]) -> Measure:
        """The measure of band `channel[0]` of `channel[1]`, given what was learned from it."""
        copy = clone(self)
        vars(copy).update({f"{name}_": value for name, value in learned.items()})
        has_window = getattr(copy, "window", None) is not None
        by_windows = has_window and type(copy).describe_pixels is Feature.describe_pixels
        if by_windows or not purpose.per_pixel:
            return across_planes(_OfSets(copy, purpose), purpose)
        check_axes(self, len(copy.halo()), purpose)
        return across_planes(_OfPixels(copy), purpose)

    def _attributes(self) -> Learned:
        """What is kept in attributes that end in an underscore."""
        kept = {name[:-1]: value for name, value in vars(self).items() if name.endswith("_")}
        return {name: value for name, value in kept.items() if name != "bank"}

    def _keep(self, bank: Bank) -> None:
        by_band = [learned or {} for (learned,) in bank.learned]
        shown = by_band[0]
        if bank.channel_axis is not None:
            shown = {name: [learned.get(name) for learned in by_band] for name in shown}
        vars(self).update({f"{name}_": value for name, value in shown.items()}, bank_=bank)

    def _fields(self) -> dict[str, Any]:
        return {"bank": self.bank_}

    def _restore(self, fields: Mapping[str, Any]) -> None:
        fields["bank"].try_out(per_pixel=False)
        self._keep(fields["bank"])


def across_planes(measure: Measure, purpose: Purpose) -> Measure:
    """A measure, applied to each plane of a volume if that is the purpose."""
    return PlaneByPlane(measure) if purpose.in_plane == "separate" else measure


def check_axes(feature: Feature, axes: int, purpose: Purpose) -> None:
    """Refuse images of other `axes` than a feature is defined on."""
    if axes == 2 != purpose.axes:
        raise ValueError(
            f'{type(feature).__name__} has only a 2-D definition: give in_plane="separate" '
            f"(--in-plane separate) to measure the volume plane by plane"
        )
    if axes != purpose.axes:
        raise ValueError(f"{type(feature).__name__} has {axes} axes, but the image {purpose.axes}")


class _OfSets(Measure):
    """A feature's own `describe_image`."""

    def __init__(self, feature: Feature, purpose: Purpose):
        if purpose.in_plane == "pooled":
            name = type(feature).__name__
            raise ValueError(f'{name} cannot pool its planes: give in_plane="separate"')
        self.feature, self.columns = feature, list(feature.columns())
        if purpose.per_pixel:
            self.window = check_window(getattr(feature, "window"), axes=purpose.axes)  # noqa: B009

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        if self.window or _has_valid_pixel(band):  # a window's centre is always valid
            values = _shaped(self.feature, self.feature.describe_image(band), (len(self.columns),))
        else:
            values = np.full(len(self.columns), np.nan)
        if progress:
            progress(1.0)
        return values.astype(np.float64, copy=False)


def _has_valid_pixel(band: Band) -> bool:
    cost = Cost((0,) * len(band.shape))
    return band.is_all_valid or any(scan_tiles([band], Tile.count_valid, cost))


class _OfPixels(PixelMeasure):
    """A feature's own `describe_pixels`."""

    def __init__(self, feature: Feature):
        self.feature, self.columns = feature, list(feature.columns())
        self.window = tuple(2 * int(half) + 1 for half in feature.halo())

    def describe(self, tile: Tile) -> Array:
        values = self.feature.describe_pixels(tile.cropped(*self.halo))
        return _shaped(self.feature, values, (len(self.columns), *tile.shape)).astype(np.float64)


def _shaped(feature: Feature, values: object, expected: tuple[int, ...]) -> Array:
    if (array := np.asarray(values)).shape != expected:
        raise ValueError(f"{type(feature).__name__} gave shape {array.shape}, not {expected}")
    return array
