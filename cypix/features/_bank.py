"""A model's features, settled on its training images: a copy of each for each band."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cypix._core.estimator import Estimator, clone
from cypix._core.image import Band, Image, Tile, as_images, is_batch, unstacked
from cypix._core.points import at_places
from cypix._core.results import COLUMNS, ROWS, Output
from cypix._core.threads import run
from cypix._core.tiles import Cost, map_pixels
from cypix._core.types import Array, ImageLike, Progress

if TYPE_CHECKING:
    from cypix.features._feature import Feature

INFINITE = "the image has infinite or huge values: rescale it, or mask those pixels"
ANY_TYPE = "any"  # the pixel type of a bank whose results do not depend on the pixels' scale


class Bank(Estimator):
    """Settled features by band, and the kind of image that they were settled on."""

    def __init__(self, by_band: "list[list[Feature]]", channel_axis: int | None, pixel_type: str):
        self.by_band = by_band
        self.channel_axis = channel_axis
        self.pixel_type = pixel_type

    @classmethod
    def settled(
        cls,
        features: Any,
        images: Sequence[Image],
        *,
        per_pixel: bool,
        workers: int = 1,
        places: Array | None = None,
    ) -> "Bank":
        """Copies of `features`, one or a list, settled on `images` or at `places` in them."""
        listed = as_features(features)
        types = sorted({_pixel_type(image) for image in images})
        if not per_pixel and all(feature.ignores_gain for feature in listed):
            types = [ANY_TYPE]
        if len(types) > 1:
            raise ValueError(
                f"the images mix {' and '.join(types)} pixels: convert them to one type"
            )
        by_band = [clone(listed) for _ in images[0].bands]
        for i, copies in enumerate(by_band):
            bands = [image.bands[i] for image in images]
            for feature in copies:
                if places is None:
                    feature.settle(bands, per_pixel=per_pixel, workers=workers)
                else:
                    feature.settle_at(bands, places, workers=workers)
        return cls(by_band, images[0].channel_axis, types[0])

    def accepted(self, images: ImageLike, mask: ImageLike, *, stacks: bool = True) -> list[Image]:
        """Check one image or several, which must be of the training images' kind."""
        images = unstacked(images, self.channel_axis) if stacks else images
        shape = getattr(images[0] if is_batch(images) else images, "shape", ())
        if len(shape) == (3 if self.channel_axis is None else 2):
            had = "no" if self.channel_axis is None else len(self.by_band)
            raise ValueError(
                f"the image has shape {tuple(shape)}, but training had {had} channels "
                f"(channel_axis={self.channel_axis}): give an image like those, or a list of them"
            )
        checked = as_images(images, mask, self.channel_axis)
        for image in checked:
            self.check(image)
        return checked

    def check(self, image: Image) -> None:
        """Refuse an image of another kind than the training images."""
        if len(image.bands) != len(self.by_band):
            raise ValueError(
                f"the image has {len(image.bands)} channels, but training had {len(self.by_band)}"
            )
        if self.pixel_type not in (ANY_TYPE, found := _pixel_type(image)):
            raise ValueError(
                f"the image has {found} pixels, but training had {self.pixel_type}: convert it to "
                f"the dtype and scale of the training images"
            )

    def rehearse(self, *, per_pixel: bool) -> None:
        """Describe one pixel, so that features from a damaged file fail now and not in use."""
        band = Band(np.zeros((1, 1), np.uint8))
        for features in self.by_band:
            for feature in as_features(features):
                feature.describe_pixels(band.read()) if per_pixel else feature.describe_image(band)

    def __iter__(self) -> "Iterator[tuple[int, Feature, slice]]":
        """Each feature, with its band before it and its columns after it."""
        return iter(self._parts)

    @cached_property
    def _parts(self) -> "list[tuple[int, Feature, slice]]":
        start = 0
        return [
            (band, feature, slice(start, start := start + len(feature.columns())))
            for band, features in enumerate(self.by_band)
            for feature in features
        ]

    def names(self) -> list[str]:
        """A distinct name for each column."""
        names, seen = [], Counter[str]()
        for band, feature, _ in self:
            for column in feature.columns():
                name = column if self.channel_axis is None else f"channel{band}_{column}"
                seen[name] += 1
                names.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
        return names

    def width(self) -> int:
        """The number of columns."""
        return self._parts[-1][2].stop

    def cost(self, lean: Callable[["Feature"], bool] | None = None) -> Cost:
        """What describing every pixel of a tile takes, or less where a feature is used `lean`."""
        features = [feature for features in self.by_band for feature in features]
        costs = [f.lean_cost() if lean and lean(f) else f.cost() for f in features]
        return Cost(
            tuple(max(cost.halo[axis] for cost in costs) for axis in (0, 1)),
            max(cost.bytes for cost in costs) + (0 if lean else 8 * self.width()),
            sum(cost.nanoseconds for cost in costs),
        )

    def table(self, images: Sequence[Image], workers: int = 1, progress: Progress = None) -> Array:
        """A row for each image."""
        for image in images:
            self.check(image)
        parts = list(self)

        def row(image: Image) -> Array:
            return np.concatenate(
                [
                    _shaped(f, f.describe_image(image.bands[band]), columns)
                    for band, f, columns in parts
                ],
                dtype=np.float64,
            )

        return np.stack(list(run(row, images, workers, progress)))

    def rows_at(
        self, images: Sequence[Image], places: Array, workers: int = 1, progress: Progress = None
    ) -> Array:
        """A row for each (image, row, column)."""
        bands, cost = [image.bands for image in images], self.cost(lean=lambda _: True)
        return at_places(bands, places, self.describe_points, self.width(), cost, workers, progress)

    def cube(self, image: Image, **options: Any) -> Any:
        """A row for each pixel, as (rows, columns, features)."""
        output = Output(np.float64, (ROWS, COLUMNS, self.width()))
        return map_pixels(image, self.describe_pixels, output, self.cost(), **options)

    def describe_pixels(self, *tiles: Tile, out: list[Array]) -> None:
        """Fill `out[0]`, of shape (rows, columns, features), from a tile of each band."""
        for band, feature, span in self:
            out[0][:, :, span] = np.moveaxis(self.planes(feature, tiles[band], span), 0, -1)

    @staticmethod
    def planes(feature: "Feature", tile: Tile, span: slice) -> Array:
        """One feature's `describe_pixels`, with its shape checked."""
        return _shaped(feature, feature.describe_pixels(tile), span, tile.shape)

    def describe_points(self, tiles: Sequence[Tile], rows: Array, columns: Array) -> Array:
        """A row for each of some positions in the tiles' core."""
        parts = [
            _shaped(feature, feature.describe_points(tiles[band], rows, columns), span, rows.shape)
            for band, feature, span in self
        ]
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return joined.T.astype(np.float64, copy=False)


def defined_rows(values: Array) -> tuple[Array, Any]:
    """The rows without NaN, and which those are."""
    if np.isfinite(values).all():
        return values, slice(None)
    if np.isinf(values).any():
        raise ValueError(INFINITE)
    defined = ~np.isnan(values).any(axis=1)
    return values[defined], defined


def as_features(features: Any) -> "list[Feature]":
    """One feature or a sequence of them, as a list, with their settings checked."""
    from cypix.features._feature import Feature

    listed = list(features) if isinstance(features, list | tuple) else [features]
    if not listed or not all(isinstance(feature, Feature) for feature in listed):
        raise TypeError(
            f"features must be an instance of cypix.features.Feature, such as Neighbors(5), or a "
            f"list of them, not {features!r}"
        )
    for feature in listed:
        feature.columns()
    return listed


def _pixel_type(image: Image) -> str:
    """The dtype's name, with floats as one: their width says nothing of their scale."""
    dtype = image.bands[0].dtype
    return "float" if dtype.kind == "f" else dtype.name


def _shaped(feature: "Feature", values: Any, columns: slice, shape: tuple[int, ...] = ()) -> Array:
    expected = (columns.stop - columns.start, *shape)
    if np.shape(values) != expected:
        raise ValueError(f"{type(feature).__name__} gave shape {np.shape(values)}, not {expected}")
    return np.asarray(values)
