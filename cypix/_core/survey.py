"""What a feature is told before it measures: the call's purpose, and the data to learn from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_choice
from cypix._core.image import Band
from cypix._core.labelled import levels_of_band
from cypix._core.large_regions import labelled_pixels, parts_of
from cypix._core.levels import Levels, RowLevels
from cypix._core.limits import exact_range, range_without_outliers, shared_limits, union
from cypix._core.regions import Regions
from cypix._core.types import Array, Limits

IN_PLANE = (None, "separate", "pooled")


class Purpose(NamedTuple):
    """What a measure will be asked for.

    Attributes:
        image_axes: 2 for pictures, and 3 for volumes.
        per_pixel: Whether it describes the window around each pixel, or else images and regions.
        for_model: Whether it will meet other images than those that it learned from.
        in_plane: In a volume, "separate" measures each plane on its own, and "pooled" counts
            neighbours within planes only, but all planes together.
        step, shape: For a map, its step along each axis, and the shape of the image.
    """

    image_axes: int = 2
    per_pixel: bool = False
    for_model: bool = False
    in_plane: str | None = None
    step: tuple[int, ...] | None = None
    shape: tuple[int, ...] | None = None

    @property
    def axes(self) -> int:
        """The number of axes of the pixels that the measure itself is given."""
        return 2 if self.in_plane == "separate" else self.image_axes

    @property
    def neighbour_axes(self) -> int:
        """The number of axes, counted from the last, along which pixels are neighbours."""
        return 2 if self.in_plane else self.image_axes


def check_in_plane(in_plane: object, axes: int) -> str | None:
    """The argument `in_plane`, for images of so many axes."""
    if in_plane is not None and axes == 2:
        raise ValueError("in_plane is for volumes: give volume=True, or leave it out")
    return check_choice("in_plane", in_plane, IN_PLANE)


class Survey:
    """One band of each image of a call, from which features learn whole-image quantities.

    Attributes:
        bands: That band of each image.
        purpose: What the measures will be asked for.
        channel: The band's number, and how many bands the images have.
        regions: Each image's regions, in a table with `labels=`.
        places: In training, the (image, *position) of a sample that is fair to each class.
        workers: The number of threads to use.
    """

    __slots__ = ("_limits", "bands", "channel", "places", "purpose", "regions", "workers")

    def __init__(
        self,
        bands: Sequence[Band],
        purpose: Purpose,
        channel: tuple[int, int] = (0, 1),
        regions: Sequence[Regions] | None = None,
        places: Array | None = None,
        workers: int = 1,
    ):
        self.bands, self.purpose, self.channel = bands, purpose, channel
        self.regions, self.places, self.workers = regions, places, workers
        self._limits: Limits | None = None

    def measured(self) -> Iterator[Band]:
        """Each band, masked outside the pixels that will be measured."""
        if self.regions is None:
            yield from self.bands
            return
        yield from map(labelled_pixels, self.bands, self.regions)

    def pictures(self) -> list[Band]:
        """`measured`, with each plane of a volume as a band of its own."""
        return [
            Band(*band.sliced((*plane, *band.whole[-2:]))) if plane else band
            for band in self.measured()
            for plane in np.ndindex(band.shape[:-2])
        ]

    def default_limits(self) -> Limits:
        """The whole range of bytes and booleans; otherwise that of the values, less outliers."""
        if self._limits is None:
            types = {band.dtype.char for band in self.bands}
            if types <= {"B", "?"}:
                return (0, 255) if "B" in types else (0, 1)
            self._check_one_scale()
            ranges = (range_without_outliers(band, self.workers) for band in self.measured())
            self._limits = shared_limits(ranges)
        return self._limits

    def exact_range(self, *, whole_numbers: bool = False) -> Limits:
        """The least and greatest value. `whole_numbers` refuses fractions."""
        ranges = (
            exact_range(band, self.workers, whole_numbers=whole_numbers) for band in self.measured()
        )
        return union(ranges) or (0, 0)

    def extents(self) -> Array:
        """The sides of each image, or of each region's bounding box, along the neighbours' axes."""
        axes = self.purpose.neighbour_axes
        if self.regions is None:
            return np.array([band.shape[-axes:] for band in self.bands])
        return np.concatenate([regions.extents()[:, -axes:] for regions in self.regions])

    def levels_of_rows(self, levels: Levels | RowLevels) -> list[Levels]:
        """Every scale of grey levels that some row of the table will be measured on."""
        if isinstance(levels, Levels):
            return [levels]
        if self.regions is None:
            return [levels_of_band(levels, band, self.workers) for band in self.bands]
        return [
            each
            for band, regions in zip(self.bands, self.regions, strict=True)
            for part in parts_of(regions)
            for each in part.read(band).levels_by_region(levels)[1]
        ]

    def _check_one_scale(self) -> None:
        """Bytes, wider integers and floats seldom hold a picture on the same scale."""
        if len({(band.dtype.kind == "f", band.dtype.itemsize == 1) for band in self.bands}) > 1:
            types = " and ".join(sorted({band.dtype.name for band in self.bands}))
            raise ValueError(
                f"the images mix {types} pixels, but share one pair of limits: convert them to one "
                f"type and scale, or give limits"
            )
