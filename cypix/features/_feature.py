"""What a feature is."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from cypix._core.estimator import Estimator
from cypix._core.image import Band, Tile, as_image, as_images, unstacked
from cypix._core.tiles import Cost
from cypix._core.types import Array, ImageLike, Progress
from cypix.features._bank import Bank


class Feature(Estimator):
    """A measure and its settings, which describes an image or each of its pixels.

    To write one, store the constructor's arguments under their own names, and define `columns`
    and either `describe_pixels` with `halo`, or `describe_image`. These see one band: a model
    keeps a copy of the feature for each. Set `ignores_gain` if `describe_image` does not change
    with gain and offset: images of any pixel types may then be mixed.
    """

    ignores_gain = False
    bank_: Bank

    def columns(self) -> list[str]:
        """The names of the values that describe one band. Bad settings raise here."""
        raise NotImplementedError(f"{type(self).__name__} must define columns()")

    def halo(self) -> tuple[int, int]:
        """How many rows and columns around a pixel its description depends on."""
        return 0, 0

    def cost(self) -> Cost:
        """The halo, with the rough bytes and nanoseconds a pixel that `describe_pixels` takes."""
        count = len(self.columns())
        return Cost(self.halo(), 16 * count, 10 * count)

    def lean_cost(self) -> Cost:
        """What `describe_points` takes for each pixel of the tile, apart from its result."""
        return self.cost()

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        """Learn whole-image quantities, such as limits, from one band of each training image.

        Keep them in attributes that end in an underscore. `per_pixel` says that pixels will be
        described, so that nothing may depend on the image from which a tile comes.
        """

    def settle_at(self, bands: Sequence[Band], places: Array, *, workers: int) -> None:
        """`settle` for pixels, given an (image, row, column) sample that is fair to each class."""
        self.settle(bands, per_pixel=True, workers=workers)

    def describe_pixels(self, tile: Tile) -> Array:
        """Values of shape (columns, *tile.shape); NaN where a pixel has too little around it."""
        raise TypeError(f"{type(self).__name__} describes whole images, not pixels")

    def describe_image(self, band: Band) -> Array:
        """One value a column."""
        raise TypeError(f"{type(self).__name__} describes pixels, not whole images")

    def describe_points(self, tile: Tile, rows: Array, columns: Array) -> Array:
        """`describe_pixels` at some positions in the core, for features that can do that faster."""
        return np.asarray(self.describe_pixels(tile))[:, rows, columns]

    def fit(
        self,
        images: ImageLike,
        y: Any = None,
        *,
        mask: ImageLike = None,
        channel_axis: int | None = None,
        workers: int = 1,
    ) -> Self:
        """Settle limits on training images, so that `transform` measures all images alike."""
        checked = as_images(unstacked(images, channel_axis), mask, channel_axis)
        self.bank_ = Bank.settled(self, checked, per_pixel=False, workers=workers)
        return self

    def transform(
        self,
        images: ImageLike,
        *,
        mask: ImageLike = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """A table with a row for each image, and the columns of `get_feature_names_out`."""
        self._check_fitted()
        return self.bank_.table(self.bank_.accepted(images, mask), workers, progress)

    def fit_transform(
        self,
        images: ImageLike,
        y: Any = None,
        *,
        mask: ImageLike = None,
        channel_axis: int | None = None,
        workers: int = 1,
        progress: Progress = None,
    ) -> Array:
        """`fit`, then `transform` of the same images."""
        self.fit(images, mask=mask, channel_axis=channel_axis, workers=workers)
        return self.transform(images, mask=mask, workers=workers, progress=progress)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The column names; after `fit` on several channels, those of each channel in turn."""
        return np.array(self.bank_.names() if hasattr(self, "bank_") else self.columns(), object)

    def map(
        self,
        image: ImageLike,
        *,
        mask: ImageLike = None,
        channel_axis: int | None = None,
        workers: int = 1,
        out: Any = None,
        progress: Progress = None,
    ) -> Any:
        """Describe each pixel, as float64 of shape (rows, columns, features).

        Limits and means are this image's own, unless the feature's settings give them.
        """
        checked = as_image(image, mask, channel_axis)
        bank = Bank.settled(self, [checked], per_pixel=True, workers=workers)
        return bank.cube(checked, out=out, workers=workers, progress=progress)

    def _check_state(self) -> None:
        if hasattr(self, "bank_"):
            self.bank_.rehearse(per_pixel=False)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags
