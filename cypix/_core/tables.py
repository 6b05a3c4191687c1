"""One measure over an image, its bands, its labelled regions or a batch."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from cypix._core.image import Band, Image, Tile, one_each
from cypix._core.regions import Regions, find_regions
from cypix._core.threads import run, stage
from cypix._core.types import Array, ImageLike, Progress


class Measure(Protocol):
    """A measure with all its settings, for one band. Its values are arrays of one shape."""

    def of_band(self, band: Band, workers: int, progress: Progress) -> Array:
        """The values of a whole band."""

    def of_regions(self, tile: Tile, regions: Regions, workers: int, progress: Progress) -> Array:
        """The values of each region of a whole band, along a first axis."""


class Table(NamedTuple):
    """Measured values, and the `"image"` and `"label"` columns that name their rows, if any.

    `values` has an axis of rows for a batch or regions, an axis of bands if the image has one,
    and then the measure's own axes.
    """

    values: Array
    keys: dict[str, Array]

    def by_name(self, names: Sequence[str], per_offset: bool) -> dict[str, Any]:
        """A dict of columns, from values that end in (name,) or else (offset, name)."""
        if self.values.ndim == 1:
            return dict(zip(names, self.values.tolist(), strict=True))
        columns = np.moveaxis(self.values, *(((-1, -2), (0, 1)) if per_offset else (-1, 0)))
        return {**self.keys, **dict(zip(names, np.ascontiguousarray(columns), strict=True))}


def tabulate(
    measures: Sequence[Measure],
    images: Sequence[Image],
    *,
    batch: bool,
    labels: ImageLike = None,
    workers: int = 1,
    progress: Progress = None,
) -> Table:
    """Apply `measures[band]` to each image, or to each of its regions."""
    if not batch and labels is None and images[0].channel_axis is None:
        return Table(measures[0].of_band(images[0].bands[0], workers, stage(progress, 0, 1)), {})
    if not batch:
        return _of_image(measures, images[0], labels, workers, progress)
    pairs = list(zip(images, one_each("labels", labels, len(images)), strict=True))
    if labels is not None and any(each is None for _, each in pairs):
        raise ValueError("labels must hold a label image for every image, not None")
    tables = list(run(lambda pair: _of_image(measures, *pair, 1, None), pairs, workers, progress))
    if labels is None:
        return Table(np.stack([table.values for table in tables]), {})
    keys = {
        "image": np.repeat(np.arange(len(tables)), [len(table.values) for table in tables]),
        "label": np.concatenate([table.keys["label"] for table in tables]),
    }
    return Table(np.concatenate([table.values for table in tables]), keys)


def _of_image(
    measures: Sequence[Measure], image: Image, labels: ImageLike, workers: int, progress: Progress
) -> Table:
    regions = None if labels is None else find_regions(labels, image.shape)
    values = []
    for i, (measure, band) in enumerate(zip(measures, image.bands, strict=True)):
        part = stage(progress, i / len(measures), (i + 1) / len(measures))
        if regions is None:
            values.append(measure.of_band(band, workers, part))
        else:
            tile = band.read()
            values.append(measure.of_regions(tile, regions, workers, part))
    keys = {} if regions is None else {"label": regions.labels}
    return Table(values[0] if image.channel_axis is None else np.stack(values, len(keys)), keys)
