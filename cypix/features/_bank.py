"""A model's features, with what they learned from each band of its training images."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from cypix._core.estimator import clone
from cypix._core.image import Band, Image, Tile
from cypix._core.inputs import as_images, is_batch, unstacked
from cypix._core.measure import Joined, Measure, one_after_another
from cypix._core.points import at_places
from cypix._core.preparation import FeatureLike, Learned, as_features, column_names, surveys
from cypix._core.results import COLUMNS, PLANES, ROWS, Output
from cypix._core.survey import Purpose
from cypix._core.tables import Rows
from cypix._core.tiles import Cost, map_pixels
from cypix._core.types import Array, ChannelAxis, ImageLike, Points, Progress
from cypix._saving.checks import stored_array
from cypix._saving.saved import Saved
from cypix.features._mixing import mix

HUGE_VALUES = "the image has huge values, whose features overflow: rescale it, or mask those pixels"
ANY_TYPE = "any"  # the pixel type of a bank whose results do not depend on the pixels' scale


class Bank(Saved):
    """Features, and the kind of image that they learned their limits and means from.

    Args:
        features: The features, which every band shares.
        learned: For each band, what each feature learned, or None if it leaves that band out.
        channel_axis: The axis of bands in the images, if they have one.
        pixel_type: The name of the pixels' type, "float" for any float, or `ANY_TYPE`.
        per_pixel: Whether it describes pixels, or else whole images.
        volume: Whether the images are volumes.
        in_plane: How it treats the planes of volumes, as for `cypix.measure`.
        mixing: For pixels, a row (centre, *weights) for each band. The features then measure
            components, `(bands - centres) @ weights`, in place of the first bands.
    """

    _kind = "feature_bank"

    def __init__(
        self,
        features: list[FeatureLike],
        learned: list[list[Learned | None]],
        channel_axis: int | None,
        pixel_type: str,
        per_pixel: bool,
        volume: bool = False,
        in_plane: str | None = None,
        mixing: Array | None = None,
    ):
        self.features = features
        self.learned = learned
        self.channel_axis = channel_axis
        self.pixel_type = pixel_type
        self.per_pixel = per_pixel
        self.volume = volume
        self.in_plane = in_plane
        self.mixing = mixing

    @classmethod
    def learned_from(
        cls,
        features: object,
        images: Sequence[Image],
        *,
        per_pixel: bool,
        workers: int = 1,
        places: Array | None = None,
        in_plane: str | None = None,
    ) -> "Bank":
        """Copies of `features`, one or a list, that have learned from `images`.

        `places` is a sample of (image, *position) that is fair to each class, if there is one.
        """
        listed = clone(as_features(features))
        any_type = not per_pixel and all(feature.ignores_gain for feature in listed)
        pixel_type = ANY_TYPE if any_type else shared_pixel_type(images)
        volume = len(images[0].shape) == 3
        bank = cls(listed, [], images[0].channel_axis, pixel_type, per_pixel, volume, in_plane)
        for survey in surveys(images, bank.purpose, workers, places=places):
            bank.learned.append([feature._learn(survey) for feature in listed])
        bank.width()  # makes the measures, and so checks every setting now
        return bank

    @property
    def purpose(self) -> Purpose:
        """What its measures are asked for."""
        return Purpose(3 if self.volume else 2, self.per_pixel, True, self.in_plane)

    @cached_property
    def measures(self) -> list[Joined]:
        """For each band, the features' measures side by side."""
        return [
            Joined(
                [
                    feature._measure(own, self.purpose, (band, len(self.learned)))
                    for feature, own in zip(self.features, learned, strict=True)
                    if own is not None
                ]
            )
            for band, learned in enumerate(self.learned)
            if any(own is not None for own in learned)
        ]

    def __getstate__(self) -> dict[str, Any]:
        return self.get_params(deep=False)  # the measures are made again where they are needed

    def accepted(
        self, images: ImageLike, mask: ImageLike, *, stacks: bool = True, named: ChannelAxis = None
    ) -> list[Image]:
        """Check one image or several, which must be of the training images' kind.

        DataArrays that have the dimension `named` have their bands there, wherever it lies.
        """
        images = unstacked(images, self.channel_axis, self.volume) if stacks else images
        first = images[0] if is_batch(images) else images
        shape = getattr(first, "shape", ())
        axis = named if named in getattr(first, "dims", ()) else self.channel_axis
        if len(shape) == (3 if self.channel_axis is None else 2) + self.volume:
            had = "no" if self.channel_axis is None else len(self.learned)
            raise ValueError(
                f"the image has shape {tuple(shape)}, but training had {had} channels "
                f"(channel_axis={self.channel_axis}): give an image like those, or a list of them"
            )
        checked = as_images(images, mask, axis, self.volume or None)
        for image in checked:
            self.check(image)
        return checked

    def check(self, image: Image) -> None:
        """Refuse an image of another kind than the training images."""
        if len(image.bands) != len(self.learned):
            raise ValueError(
                f"the image has {len(image.bands)} channels, but training had {len(self.learned)}"
            )
        if self.pixel_type not in (ANY_TYPE, found := _pixel_type(image)):
            raise ValueError(
                f"the image has {found} pixels, but training had {self.pixel_type}: convert it to "
                f"the dtype and scale of the training images"
            )

    def try_out(self, *, per_pixel: bool) -> None:
        """Describe one pixel, so that features from a damaged file fail now and not in use."""
        if self.per_pixel is not per_pixel:
            raise ValueError("its features describe the wrong thing: pixels, or whole images")
        if self.mixing is not None:
            stored_array(self, "mixing", "float64", (len(self.learned), 1 + len(self.measures)))
        band = Band(np.zeros((1,) * self.purpose.image_axes, np.uint8))
        for measure in self.measures:
            measure.planes(band.read()) if per_pixel else measure.of_band(band)

    def __iter__(self) -> Iterator[tuple[int, Measure, slice]]:
        """Each feature's measure, with its band before it and its columns after it."""
        end = 0
        for band, joined in enumerate(self.measures):
            for measure in joined.measures:
                yield band, measure, slice(end, end := end + len(measure.columns))

    def names(self) -> list[str]:
        """A distinct name for each column."""
        bands = range(len(self.learned))
        if self.mixing is not None:
            prefix = "component{}_" if len(bands) > 1 else ""
            return [
                prefix.format(i) + name for i, m in enumerate(self.measures) for name in m.columns
            ]
        prefixes = [""] if self.channel_axis is None else [f"channel{band}_" for band in bands]
        return column_names(self.features, self.measures[0], prefixes)

    def width(self) -> int:
        """The number of columns."""
        return sum(len(measure.columns) for measure in self.measures)

    def cost(self) -> Cost:
        """What a row of features for every pixel of a tile takes."""
        halo, size, time = one_after_another([measure.cost() for measure in self.measures])
        return Cost(halo, size + 16 * self.width(), time)

    def sparse_cost(self) -> Cost:
        """What `at_points` and `add_scores` take for each pixel of a tile."""
        return one_after_another([measure.sparse_cost() for measure in self.measures])

    def table(self, images: Sequence[Image], workers: int = 1, progress: Progress = None) -> Array:
        """A row for each image."""
        for image in images:
            self.check(image)
        return (
            Rows(images).tabulate(self.measures, workers, progress).values.reshape(len(images), -1)
        )

    def rows_at(
        self, images: Sequence[Image], places: Array, workers: int = 1, progress: Progress = None
    ) -> Array:
        """A row for each (image, *position)."""
        bands, cost = [image.bands for image in images], self.sparse_cost()
        return at_places(bands, places, self._mixed_at, self.width(), cost, workers, progress)

    def _mixed_at(self, tiles: Sequence[Tile], points: Points) -> Array:
        halo = self.sparse_cost().halo
        return self.at_points(self.mixed([tile.cropped(*halo) for tile in tiles]), points)

    def mixed(self, tiles: Sequence[Tile]) -> Sequence[Tile]:
        """A tile of each band, as the tiles that `at_points` and `add_scores` take."""
        return tiles if self.mixing is None else mix(tiles, self.mixing)

    def cube(self, image: Image, **options: Any) -> Any:
        """A row for each pixel, along a last axis."""
        axes = (*(PLANES, ROWS, COLUMNS)[-len(image.shape) :], self.width())
        output = Output(np.float64, axes, dimension=("feature", self.names()))
        # The measures take turns, and write straight into the result.
        dense = one_after_another([measure.cost() for measure in self.measures])
        cost = dense._replace(bytes=max(dense.bytes, self.sparse_cost().bytes))
        return map_pixels(image, self._fill_cube, output, cost, **options)

    def _fill_cube(self, *tiles: Tile, out: list[Array]) -> None:
        for band, measure, span in self:
            measure.of_windows_stacked(tiles[band], out[0][..., span])

    def at_points(self, tiles: Sequence[Tile], points: Points) -> Array:
        """A row for each of some valid positions in the core of a tile of each band."""
        parts = [m.at_points(tile, points) for m, tile in zip(self.measures, tiles, strict=True)]
        joined = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return joined.T.astype(np.float64, copy=False)

    def add_scores(
        self, tiles: Sequence[Tile], weights: Array, means: Array, scores: Array
    ) -> None:
        """Add `weights @ features` to `scores`. An undefined feature takes its training mean."""
        end = 0
        for measure, tile in zip(self.measures, tiles, strict=True):
            span = slice(end, end := end + len(measure.columns))
            measure.add_scores(tile, weights[:, span], means[span], scores, {})

    @property
    def taps(self) -> Array | None:
        """If the columns are just the neighbouring pixels of one band, their offsets."""
        (_, first, _), *others = self
        return None if others else first.taps


def defined_rows(values: Array) -> tuple[Array, Any]:
    """The rows without NaN, and which those are."""
    if np.isfinite(values).all():
        return values, slice(None)
    if np.isinf(values).any():
        raise ValueError(HUGE_VALUES)
    defined = ~np.isnan(values).any(axis=1)
    return values[defined], defined


def shared_pixel_type(images: Sequence[Image]) -> str:
    """The one type that the pixels of training images must have."""
    types = sorted({_pixel_type(image) for image in images})
    if len(types) > 1:
        raise ValueError(f"the images mix {' and '.join(types)} pixels: convert them to one type")
    return types[0]


def _pixel_type(image: Image) -> str:
    """The dtype's name, with floats as one: their width says nothing of their scale."""
    dtype = image.bands[0].dtype
    return "float" if dtype.kind == "f" else dtype.name
