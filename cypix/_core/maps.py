"""The driver of maps: measures of the window around each pixel."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import check_size
from cypix._core.dataarrays import as_dataset
from cypix._core.image import Image, Tile
from cypix._core.inputs import as_image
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
from cypix._core.results import BANDS, COLUMNS, PLANES, ROWS, Output
from cypix._core.survey import Purpose, Survey, check_in_plane
from cypix._core.tiles import Cost, Layer, axes_of, fill
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress, Size


def measure_map(
    image: ImageLike,
    features: Features,
    *,
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    channel_names: Sequence[str] | None = None,
    volume: bool = False,
    in_plane: str | None = None,
    workers: int = 1,
    out: Mapping[str, Any] | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """Measure any features of the window around each pixel.

    A window is clipped at the image's edge, and is measured on the grey levels of the whole image.

    Args:
        image: An array of any real type. A Dask array gives lazy results, and a DataArray gives a
            Dataset.
        features: A feature from `cypix.features`, one of your own, or a list of them. Each has
            its own `window`.
        step: Measure only every `step`-th pixel along each axis, starting with the first.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each band is measured on its
            own, with its own grey levels.
        channel_names: A name for each band, to start the names of its maps.
        volume: Whether the image is a volume, with axes (planes, rows, columns) and 3-D windows.
        in_plane: For a volume of thick slices, or for features that have only a 2-D definition.
            "separate" maps each plane with a 2-D window. "pooled" keeps the 3-D window, but takes
            neighbours within each plane only.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: A dict with a float32 array for each map: a memory map, or anything else that takes
            slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        A dict of float32 images of the shape of one band, named as the columns of `measure` are.
        They are NaN where the pixel is invalid, or its window holds too little to measure.

    Example:
        >>> sizes = [cypix.features.GLCM(side, "contrast", bins=None) for side in (3, 5)]
        >>> maps = cypix.measure_map([[0, 0, 2, 2, 2]], sizes)
        >>> list(maps)
        ['glcm_contrast_window3', 'glcm_contrast_window5']
        >>> maps["glcm_contrast_window3"].tolist()
        [[0.0, 2.0, 2.0, 0.0, 0.0]]
    """
    listed = as_features(features)
    centres = Centres.checked(image, step, mask, channel_axis, volume)
    prefixes = band_prefixes(centres.image, channel_names)
    measures = prepare_all(listed, centres.surveys(workers, in_plane))
    names, each = column_names(listed, measures[0], prefixes), len(measures[0].columns)
    layers = [
        Layer([band], measure.of_windows, range(i * each, (i + 1) * each))
        for i, (band, measure) in enumerate(zip(centres.image.bands, measures, strict=True))
    ]
    outputs = [Output(np.float32, centres.axes)] * len(names)
    maps = centres.fill(layers, outputs, measures, workers, check_out(out, names), progress)
    return as_dataset(dict(zip(names, maps, strict=True)))


class Centres(NamedTuple):
    """The pixels whose windows a map describes: every `step`-th one of a checked image."""

    image: Image
    step: tuple[int, ...]

    @classmethod
    def checked(
        cls,
        image: ImageLike,
        step: Size,
        mask: ImageLike,
        channel_axis: ChannelAxis,
        volume: bool | None,
    ) -> "Centres":
        """The pixels of a public call. `volume=None` is for callers that take no volumes."""
        checked = as_image(image, mask, channel_axis, volume)
        steps = check_size("step", step, axes=len(checked.shape))
        return cls(checked, tuple(map(min, steps, checked.shape)))

    @property
    def axes(self) -> tuple[int, ...]:
        """The axes of one band, as an `Output` names them."""
        return (PLANES, ROWS, COLUMNS)[-len(self.step) :]

    def surveys(self, workers: int, in_plane: str | None = None) -> list[Survey]:
        """What features learn from, for each band."""
        axes = len(self.step)
        purpose = Purpose(axes, per_pixel=True, in_plane=check_in_plane(in_plane, axes))
        own = slice(-purpose.axes, None)
        purpose = purpose._replace(step=self.step[own], shape=self.image.shape[own])
        return surveys([self.image], purpose, workers)

    def by_name(
        self,
        feature: FeatureLike,
        names: Sequence[str],
        per_offset: bool,
        workers: int,
        out: Mapping[str, Any] | None,
        progress: Progress,
    ) -> dict[str, Any]:
        """One feature's maps, with the bands along the image's own axis of bands.

        With `per_offset`, each name has several columns, which become its first axis.
        """
        arrays = check_out(out, names)
        measures = [prepare(feature, survey) for survey in self.surveys(workers)]
        leading = (len(measures[0].columns) // len(names),) if per_offset else ()
        axes = (*leading, *axes_of(self.image))
        outputs = [Output(np.float32, axes, dimension=("offset", None))] * len(names)
        layers = [
            Layer([band], partial(_by_offset, measure) if per_offset else measure.of_windows)
            for band, measure in zip(self.image.bands, measures, strict=True)
        ]
        maps = self.fill(layers, outputs, measures, workers, arrays, progress)
        return as_dataset(dict(zip(names, maps, strict=True)))

    def stacked(self, feature: FeatureLike, workers: int, out: Any, progress: Progress) -> Any:
        """One feature's maps as one array, with axes of bands (if any) and columns at the end."""
        measures = [prepare(feature, survey) for survey in self.surveys(workers)]
        names = measures[0].columns
        bands = () if self.image.channel_axis is None else (BANDS,)
        output = Output(np.float32, (*self.axes, *bands, len(names)), dimension=("feature", names))
        layers = [
            Layer([band], partial(_stacked, measure))
            for band, measure in zip(self.image.bands, measures, strict=True)
        ]
        return self.fill(layers, [output], measures, workers, [out], progress)[0]

    def fill(
        self,
        layers: Sequence[Layer],
        outputs: Sequence[Output],
        measures: Sequence[Measure],
        workers: int,
        out: Sequence[Any] | None,
        progress: Progress,
    ) -> list[Any]:
        """Have the tiler compute `outputs`, from a layer and a measure for each band."""
        cost = Cost(*map(max, zip(*(measure.cost() for measure in measures), strict=True)))
        return fill(
            layers,
            outputs,
            cost,
            step=self.step,
            out=out,
            workers=workers,
            progress=progress,
            labelling=self.image.labelling,
        )


def check_out(out: object, names: Sequence[str]) -> list[Any] | None:
    """A map's `out=`, a dict by name, as a list in the order of `names`."""
    if out is None:
        return None
    if not isinstance(out, Mapping) or set(out) != set(names):
        raise ValueError(f"out must be a dict with an array for each of {', '.join(names)}")
    return [out[name] for name in names]


def _by_offset(measure: Measure, tile: Tile, out: list[Array]) -> None:
    measure.of_windows(tile, [plane for array in out for plane in array])


def _stacked(measure: Measure, tile: Tile, out: list[Array]) -> None:
    measure.of_windows_stacked(tile, out[0])
