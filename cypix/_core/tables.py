"""The driver of tables: measures over images, their bands and their labelled regions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.inputs import as_images, is_batch, one_each
from cypix._core.labelled import LabelledBand
from cypix._core.large_regions import Part, list_regions, parts_of
from cypix._core.layouts import like_the_first
from cypix._core.measure import Measure
from cypix._core.preparation import (
    FeatureLike,
    Features,
    as_features,
    band_prefixes,
    column_names,
    prepare,
    prepare_all,
    surveys,
)
from cypix._core.regions import Regions
from cypix._core.survey import Purpose, Survey, check_in_plane
from cypix._core.threads import run, stage, stages
from cypix._core.tiles import Cost, scan_tiles, sharing_validity
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress

_OF_TABLES = {axes: Purpose(axes) for axes in (2, 3)}


def measure(
    images: ImageLike,
    features: Features,
    *,
    labels: ImageLike = None,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    channel_names: Sequence[str] | None = None,
    volume: bool = False,
    in_plane: str | None = None,
    workers: int = 1,
    progress: Progress = None,
) -> dict[str, Array]:
    """Measure any features of images or of their labelled regions, as one wide table.

    Args:
        images: An array of any real type, or a list of arrays of any sizes. They share their grey
            levels, so that the rows can be compared.
        features: A feature from `cypix.features`, one of your own, or a list of them.
        labels: Whole numbers of the shape of one band, or a list with such an array for each
            image. Each label other than 0 is a region, and gets a row.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image. NaN,
            infinities and the masked cells of a masked array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each band is measured on its
            own, with its own grey levels.
        channel_names: A name for each band, to start the names of its columns.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        in_plane: For a volume of thick slices, or for features that have only a 2-D definition.
            "separate" measures each plane and averages the results (the IBSI's 2D). "pooled"
            takes neighbours within each plane but counts all planes together (its 2.5D).
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        A dict of 1-D columns, ready for `pandas.DataFrame`, with a row for each image or region:

        - `"image"`, the place in the list, if `images` is one;
        - `"label"`, in ascending order, if `labels` is given;
        - `"name"`, if the labels come from `io.read_labels` and have names;
        - `"count"`, the number of pixels that are valid in every band;
        - a float64 column for each value, such as `"glcm_contrast"`, or `"DAPI_glcm_contrast"`
          with bands. Features that would share a name get their differing settings in it, as in
          `"glcm_contrast_bins8"`.

    Example:
        >>> image = np.array([[0, 255, 9, 9], [0, 255, 9, 9]], np.uint8)
        >>> cells = np.array([[1, 1, 2, 2], [1, 1, 2, 2]])
        >>> table = cypix.measure(image, cypix.features.GLCM(features="contrast"), labels=cells)
        >>> {name: column.tolist() for name, column in table.items()}
        {'label': [1, 2], 'count': [4, 4], 'glcm_contrast': [720.75, 0.0]}
    """
    listed = as_features(features)
    rows = Rows.checked(images, labels, mask, channel_axis, volume)
    prefixes = band_prefixes(rows.images[0], channel_names)
    measures = prepare_all(listed, rows.surveys(workers, in_plane))
    names = column_names(listed, measures[0], prefixes)
    table = rows.tabulate(measures, workers, progress)
    keys = {"image": np.arange(len(rows.images))} if rows.is_batch else {}
    keys |= table.keys
    if region_names := getattr(labels, "class_names", None):
        keys["name"] = np.array([region_names.get(label, "") for label in keys["label"].tolist()])
    columns = np.ascontiguousarray(table.values.reshape(-1, len(names)).T)
    return keys | {"count": rows.counts(workers)} | dict(zip(names, columns, strict=True))


class Table(NamedTuple):
    """Measured values, and the `"image"` and `"label"` columns that name their regions, if any.

    `values` has an axis of rows for a batch or regions, an axis of bands if the image has one,
    and then the measure's own axes.
    """

    values: Array
    keys: dict[str, Array]

    def by_name(self, names: Sequence[str], per_offset: bool = False) -> dict[str, Any]:
        """A number or an array for each name. With `per_offset`, offsets are its first axis."""
        if per_offset:
            offsets = self.values.shape[-1] // len(names)
            split = self.values.reshape(*self.values.shape[:-1], len(names), offsets)
            columns = np.moveaxis(split, (-2, -1), (0, 1))
        elif self.values.ndim == 1:
            return dict(zip(names, self.values.tolist(), strict=True))
        else:
            columns = self.values.transpose(-1, *range(self.values.ndim - 1))
        return {**self.keys, **dict(zip(names, np.ascontiguousarray(columns), strict=True))}


class Rows(NamedTuple):
    """What the rows of a table are: checked images, or the regions of each."""

    images: Sequence[Image]
    regions: Sequence[Regions] | None = None
    is_batch: bool = True

    @classmethod
    def checked(
        cls,
        images: ImageLike,
        labels: ImageLike,
        mask: ImageLike,
        channel_axis: ChannelAxis,
        volume: bool | None,
    ) -> "Rows":
        """The rows of a public call. `volume=None` is for callers that take no volumes."""
        images = like_the_first(images, channel_axis)
        checked, batch = as_images(images, mask, channel_axis, volume), is_batch(images)
        if labels is None:
            return cls(checked, None, batch)
        each = one_each("labels", labels, len(checked)) if batch else [labels]
        if any(array is None for array in each):
            raise ValueError("labels must hold a label image for every image, not None")
        found: dict[object, Regions] = {}  # frames often share one label image
        for array, image in zip(each, checked, strict=True):
            if (id(array), image.shape) not in found:
                found[id(array), image.shape] = list_regions(
                    image.aligned("labels", array), image.shape
                )
        return cls(
            checked, [found[id(a), i.shape] for a, i in zip(each, checked, strict=True)], batch
        )

    def surveys(self, workers: int, in_plane: str | None = None) -> list[Survey]:
        """What features learn from, for each band."""
        purpose = _OF_TABLES[len(self.images[0].shape)]
        if in_plane is not None:
            purpose = purpose._replace(in_plane=check_in_plane(in_plane, purpose.axes))
        return surveys(self.images, purpose, workers, self.regions)

    def measure(self, feature: FeatureLike, workers: int, progress: Progress) -> Table:
        """The table of one feature."""
        measures = [prepare(feature, survey) for survey in self.surveys(workers)]
        return self.tabulate(measures, workers, progress)

    def tabulate(self, measures: Sequence[Measure], workers: int, progress: Progress) -> Table:
        """Apply `measures[band]` to each row."""
        if not self.is_batch:
            values = self._of_image(0, measures, workers, progress)
            return Table(values, {"label": self.regions[0].labels} if self.regions else {})
        numbers = range(len(self.images))
        if len(numbers) == 1:
            parts = [self._of_image(0, measures, workers, progress)]
        else:
            parts = list(
                run(lambda i: self._of_image(i, measures, 1, None), numbers, workers, progress)
            )
        if self.regions is None:
            return Table(np.stack(parts), {})
        keys = {
            "image": np.repeat(numbers, [len(part) for part in parts]),
            "label": np.concatenate([regions.labels for regions in self.regions]),
        }
        return Table(np.concatenate(parts), keys)

    def counts(self, workers: int) -> Array:
        """Each row's number of pixels that are valid in every band."""
        regions: Sequence[Regions | None] = self.regions or [None] * len(self.images)
        counts = [_counts(*pair, workers) for pair in zip(self.images, regions, strict=True)]
        return np.concatenate(counts, dtype=np.int64)

    def _of_image(
        self, number: int, measures: Sequence[Measure], workers: int, progress: Progress
    ) -> Array:
        image = self.images[number]
        if self.regions is None:
            if image.channel_axis is None:
                return measures[0].of_band(image.bands[0], workers, stage(progress, 0, 1))
            tasks = zip(measures, image.bands, stages(progress, len(measures)), strict=True)
            return np.stack([each.of_band(band, workers, share) for each, band, share in tasks])
        parts = parts_of(self.regions[number])
        shares = stages(progress, len(parts) * len(measures))
        rows = [
            [
                _of_part(each, band, part, workers, next(shares))
                for each, band in zip(measures, image.bands, strict=True)
            ]
            for part in parts
        ]
        joined = [bands[0] if image.channel_axis is None else np.stack(bands, 1) for bands in rows]
        return _in_order(joined, parts)


def _of_part(measure: Measure, band: Band, part: Part, workers: int, progress: Progress) -> Array:
    if part.is_streamed:
        return measure.of_band(part.masked(band), workers, progress)[None]
    return measure.of_regions(part.read(band), workers, progress)


def _in_order(rows: Sequence[Array], parts: Sequence[Part]) -> Array:
    """The rows of each part, as one array in the order of the regions."""
    if len(parts) == 1:
        return rows[0]
    return np.concatenate(rows)[np.argsort(np.r_[*(part.numbers for part in parts)])]


def _counts(image: Image, regions: Regions | None, workers: int) -> Array:
    if all(band.is_all_valid for band in image.bands):
        return np.array([math.prod(image.shape)]) if regions is None else regions.areas()
    if regions is None:
        return _count_in_tiles(image.bands, workers)
    parts = parts_of(regions)
    return _in_order([_count_in_part(image, part, workers) for part in parts], parts)


def _count_in_part(image: Image, part: Part, workers: int) -> Array:
    if part.is_streamed:
        return _count_in_tiles([part.masked(band) for band in image.bands], workers)
    tile = image.bands[0].read(part.box)
    for band in image.bands[1:]:
        tile = sharing_validity([tile, band.read(part.box)])[0]
    return LabelledBand(tile, part.regions).counts()


def _count_in_tiles(bands: Sequence[Band], workers: int) -> Array:
    cost = Cost((0,) * len(bands[0].shape))
    return np.array([sum(scan_tiles(bands, _count_valid, cost, workers=workers))])


def _count_valid(*tiles: Tile) -> int:
    return sharing_validity(tiles)[0].count_valid()
