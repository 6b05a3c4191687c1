"""An image file as an array that is read piece by piece."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from cypix._core.tiles import Cost, plan
from cypix._core.types import Array, Box
from cypix.io._bands import Bands, NamedBand, chosen_bands, parse_bands
from cypix.io._contents import Contents
from cypix.io._errors import DAMAGED, FileError, blaming
from cypix.io._formats import read_contents
from cypix.io._masks import with_mask
from cypix.io._matching import Layout, layout_of, matched
from cypix.io._pages import Plane, as_colour, planes, stacked
from cypix.io._sources import Source

_CLOSED = "it has been closed"
_BYTES_A_PIXEL = 32  # of a scan over one band, with its mask and a conversion


class Request(NamedTuple):
    """All that it takes to open a `Raster` again, which is how one is pickled.

    The first six fields are the arguments of `open_image`. The others record calls of `frames`,
    `stored` and `matching`.
    """

    sources: Sequence[Source]
    bands: str | Sequence[int | str]
    axes: str | None
    nodata: Sequence[float]
    mask: Source | Array | None
    volume: bool | None
    frame: int | None = None
    stored: bool = False
    layout: Layout | None = None
    strict: bool = False


class Raster:
    """An open image file, which every cypix function takes in place of an array.

    `open_image` makes one. Slicing it reads pixels, as a masked array if some are transparent or
    have no data. `numpy.asarray` reads all of them, without the mask. Threads and forked processes
    may share a raster, and it pickles as the names of its files. Any number may be open, since
    they share a few file descriptors; `close`, or a `with` block, gives a raster's back at once.

    Attributes:
        path: The file, or the first of several.
        files: Every file that it reads, such as a VRT's sources and a mask.
        format: "png", "jpeg", "bmp", "gif", "tiff", "jp2", "envi", "vrt", "nifti", "nrrd" or "npy".
        size: (rows, columns), or (planes, rows, columns) for a volume.
        shape: `size` for one band, and else `size` followed by the number of bands.
        ndim: The length of `shape`.
        dtype: The type of its values.
        channel_axis: None for one band, and else -1: what to pass on as `channel_axis=`.
        volume: Whether it is a volume: what to pass on as `volume=`.
        names: A distinct name for each band, such as "red", "DAPI" or "frame2_DAPI".
        channels: The name of each band's channel. Frames and slices of one channel have the same.
        stack: The length of each axis that `frames` runs over, outermost first: "T" for frames,
            "Z" for slices, "P" for series, and "I" or "Q" where the file does not say.
        layout: The band names, scales, offsets and type that the file states, for `matching`.
        is_colour: Whether the file stores colour, whichever bands were chosen.
        palette: The red, green, blue and alpha of each index that `stored` gives, or None.
        lossy: Whether its values are only near those that were saved, as a JPEG's are.
        georeference: Where it lies on the map, as keywords for `rasterio.open`; else empty.
        geometry: The `spacing`, `unit`, `affine` and `header` of a scan or micrograph, or None.
        spacing: The distance between pixels along each axis of `size`, if `geometry` gives it.

    Example:
        >>> import io, numpy as np
        >>> from cypix.io import open_image
        >>> np.save(file := io.BytesIO(), np.zeros((5, 60, 80), np.uint16))
        >>> with open_image(file, axes="TYX") as raster:
        ...     raster.shape, raster.names[1], raster.frames()[1][:10, :20].shape
        ((60, 80, 5), 'frame2', (10, 20))
    """

    def __init__(self, request: Request, contents: Contents | None = None):
        source = request.sources[0]
        self.path = source.path
        self.format = source.format()
        self._request = request
        self._is_closed = False
        with blaming(self.path):
            self._contents = contents = contents or _read_request(request)
            self._depth = _depth_axis(request, contents)
            lengths = dict(contents.axes)
            self.volume = bool(self._depth)
            self.size = (lengths[self._depth], *contents.size) if self.volume else contents.size
            bands = self._bands(request.bands)
            if request.layout:
                every = bands if isinstance(request.bands, str) else self._bands("all")
                bands = matched(bands, every, request.layout, self._tiles(), strict=request.strict)

        self.planes = [band.plane for band in bands]
        self.names = [band.name for band in bands]
        self.channels = [band.channel for band in bands]
        self.dtype = np.result_type(*{plane.dtype for plane in self.planes})
        self.layout = layout_of(bands, self.dtype)
        self.channel_axis = None if len(bands) == 1 else -1
        self.shape = self.size if self.channel_axis is None else (*self.size, len(bands))
        self.ndim = len(self.shape)
        self.stack = {
            axis: length
            for axis, length in lengths.items()
            if axis not in ("C", self._depth) and length > 1
        }

        self.pages = contents.pages
        self.is_colour = any(as_colour(planes(page)) for page in self.pages)
        self.palette = self.pages[0].palette
        self.lossy = any(page.lossy for page in self.pages)
        self.georeference = contents.georeference
        self.geometry = contents.geometry
        spacing = self.geometry.spacing if self.geometry else ()
        self.spacing = spacing[-len(self.size) :] if len(spacing) >= len(self.size) else None
        sources = [each for each in (*request.sources, request.mask) if isinstance(each, Source)]
        self.files = [*(each.path for each in sources if each.file), *contents.files]

    def _bands(self, bands: str | Sequence[int | str]) -> list[NamedBand]:
        nodata, stored = self._request.nodata, self._request.stored
        return chosen_bands(self._contents, bands, depth=self._depth, nodata=nodata, stored=stored)

    def _tiles(self) -> Iterable[Box]:
        whole = tuple(slice(0, side) for side in self.size)
        return plan(whole, Cost((0,) * len(whole), _BYTES_A_PIXEL))

    def with_bands(self, bands: Bands) -> "Raster":
        """The same file with another choice of bands.

        Args:
            bands: "all", "grey", or names and numbers from 1, as `open_image` takes them.
        """
        return Raster(self._request._replace(bands=parse_bands(bands), layout=None), self._contents)

    def stored(self) -> "Raster":
        """The same file with its stored values: palette indices, and white as zero if it is so."""
        return Raster(self._request._replace(stored=True, layout=None), self._contents)

    def frames(self) -> list["Raster"]:
        """A raster for each frame, slice or page along `stack`, whose bands are the channels.

        The frames of a volume are volumes. Band numbers count within a frame.
        """
        if not self.stack:
            return [self]
        return [
            Raster(self._request._replace(frame=number, layout=None), part)
            for number, part in enumerate(self._contents.split(f"C{self._depth}"))
        ]

    def matching(self, layout: Layout, *, strict: bool = False) -> "Raster":
        """The same file with its bands in the order, and on the scale, of another's.

        Bands are paired by name where both files name them, and else by position. Where scale and
        offset differ, values are converted to those that the other file would store.

        Args:
            layout: The other raster's `layout`.
            strict: Whether the result is for a model that was trained on the other file. Then the
                named bands are picked from all that this file has, and converted values are
                rounded into the other's type. Otherwise bands without a partner come last, and
                the type is widened where values would be lost.

        Raises:
            ValueError: If `strict` and a named band is missing, or if only one of the files
                states a scale and the other's whole numbers cannot be physical values.
        """
        return Raster(self._request._replace(layout=layout, strict=strict), self._contents)

    def _in_layout(self, fields: Mapping[str, Any], *, strict: bool) -> "Raster":
        """`matching`, as models and batches call it. The caller's own choice of bands stands."""
        layout, request = Layout.from_dict(fields), self._request
        if layout == self.layout or (request.layout and request.strict):
            return self
        if self._is_closed:
            raise FileError(self.path, _CLOSED)
        if strict and not isinstance(request.bands, str):
            own, theirs = (sorted(map(str.casefold, each.names)) for each in (self.layout, layout))
            layout = layout if all(own) and own == theirs else layout.unnamed()
        return self.matching(layout, strict=strict)

    def count_valid(self, band: int = 0) -> int:
        """How many pixels of a band are valid and finite.

        Args:
            band: The band, counted from 0.
        """
        pieces = (self._read(self.planes[band], box) for box in self._tiles())
        return sum(int(np.isfinite(np.ma.compressed(piece)).sum()) for piece in pieces)

    def close(self) -> None:
        """Close its files. It cannot be read afterwards, but rasters made from it still can."""
        self._is_closed = True
        for close in self._contents.closers:
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type["Raster"], tuple[Request]]:
        return Raster, (self._request,)

    def __repr__(self) -> str:
        return f"<Raster {str(self.path)!r}, {self.shape}, {self.dtype}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a raster is read from its file, so its array is always a copy")
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Array:
        key = list(key) if isinstance(key, tuple) else [key]
        gaps = [i for i, each in enumerate(key) if each is Ellipsis] or [len(key)]
        before, after = key[: gaps[0]], key[gaps[0] + 1 :]
        if len(before) + len(after) > self.ndim:
            raise IndexError(f"a raster of shape {self.shape} cannot take the index {tuple(key)}")
        key = [*before, *[slice(None)] * (self.ndim - len(before) - len(after)), *after]
        sides, kept = [], []
        for side, length in zip(key, self.size, strict=False):
            is_one = isinstance(side, int | np.integer)
            sides.append(slice(start := range(length)[side], start + 1) if is_one else side)
            kept.append(0 if is_one else slice(None))
        band = 0 if self.channel_axis is None else key[-1]
        return self._read_bands(as_box(sides, self.size), band)[tuple(kept)]

    def _read_bands(self, box: Box, band: int | slice) -> Array:
        if not isinstance(band, slice):
            return self._read(self.planes[band], box)
        if not (chosen := self.planes[band]):
            return np.empty((*_shape(box), 0), self.dtype)
        return stacked([self._read(plane, box) for plane in chosen], -1)

    def _read(self, plane: Plane, box: Box) -> Array:
        if self._is_closed:
            raise FileError(self.path, _CLOSED)
        if 0 in _shape(box):
            return np.empty(_shape(box), self.dtype)
        with blaming(self.path, DAMAGED):
            return plane.read(box).astype(self.dtype, copy=False)


def _read_request(request: Request) -> Contents:
    contents = read_contents(request.sources, request.axes, bool(request.volume))
    if request.mask is not None:
        contents = with_mask(contents, request.mask)
    if request.frame is not None:
        contents = contents.split(f"C{_depth_axis(request, contents)}")[request.frame]
    return contents


def _depth_axis(request: Request, contents: Contents) -> str:
    is_volume = contents.is_volume if request.volume is None else request.volume
    return contents.depth_axis() if is_volume else ""


def _shape(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def as_box(key: Sequence[Any], size: Sequence[int]) -> Box:
    """Slices of planes, rows and columns, with their ends filled in."""
    if not all(isinstance(side, slice) and side.step in (None, 1) for side in key):
        raise IndexError(f"index rows and columns by slices without a step, not by {key}")
    spans = [range(length)[side] for side, length in zip(key, size, strict=True)]
    return tuple(slice(span.start, span.start + len(span)) for span in spans)
