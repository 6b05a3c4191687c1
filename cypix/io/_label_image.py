"""Label images with the names and colours of their classes: in memory, and read piece by piece."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from cypix._core.threads import run
from cypix._core.tiles import Cost, Grid, plan
from cypix._core.types import Array, Box
from cypix.io._pages import masked
from cypix.io._raster import Raster, as_box

BYTES_A_PIXEL = 40  # of a scan over labels, which may be packed colours with a mask


class Labels(np.ma.MaskedArray):
    """A masked array of labels that knows its classes. `read_labels` gives one.

    Models and `overlay` take the names and colours from it. Slices, copies and pickles keep them.
    Arithmetic does not, since the numbers then mean something else.

    Attributes:
        class_names: Each label's name, if the file has names. Painted colours are named "#rrggbb".
        class_colours: Each label's colour as 0xRRGGBB, if the file has colours.
        blanks_masked: Whether every unmasked value is a class or region, even 0.

    Example:
        >>> names = {1: "water", 2: "forest"}
        >>> cypix.io.write_image("cover.tif", np.uint8([[1, 2, 2]]), class_names=names)
        >>> labels = cypix.io.read_labels("cover.tif")
        >>> labels.tolist(), labels.class_names
        ([[1, 2, 2]], {1: 'water', 2: 'forest'})
    """

    class_names: Mapping[int, str] = {}
    class_colours: Mapping[int, int] = {}
    blanks_masked = False

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        return described(part, attributes_of(self)) if isinstance(part, Labels) else part

    def copy(self, *args: Any, **options: Any) -> "Labels":
        """A copy with the same classes.

        Args:
            args: Passed on to NumPy's `copy`.
            options: Passed on likewise.
        """
        return described(super().copy(*args, **options), attributes_of(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return described, (self.view(np.ma.MaskedArray), attributes_of(self))


def attributes_of(labels: "Labels | LabelImage") -> dict[str, Any]:
    """What `labels` knows about its classes."""
    names = ("class_names", "class_colours", "blanks_masked")
    return {name: getattr(labels, name) for name in names}


def described(values: Array, attributes: Mapping[str, Any]) -> Labels:
    """`values` with the given attributes of `Labels`."""
    labels = values.view(Labels)
    vars(labels).update(attributes)
    return labels


class LabelImage:
    """A label file as an array of integers that is read piece by piece. `open_labels` gives one.

    Slicing it reads labels, as a masked array where some pixels are blank.

    Attributes:
        shape: (rows, columns) or (planes, rows, columns).
        dtype: The type of its labels.
        class_names: Each label's name, if the file has names. Painted colours are named "#rrggbb".
        class_colours: Each label's colour as 0xRRGGBB, if the file has colours.
        blanks_masked: Whether every unmasked value is a class or region, even 0.

    Example:
        >>> cypix.io.write_image("cover.tif", np.uint8([[1, 2, 2], [3, 3, 2]]))
        >>> cypix.io.open_labels("cover.tif")[1:, :2].tolist()
        [[3, 3]]
    """

    def __init__(self, read: Callable[[Box], Array], shape: tuple[int, ...], dtype: DTypeLike):
        self._read = read
        self.shape, self.ndim, self.dtype = shape, len(shape), np.dtype(dtype)
        self.class_names: Mapping[int, str] = {}
        self.class_colours: Mapping[int, int] = {}
        self.blanks_masked = False

    def __getitem__(self, key: Any) -> Array:
        sides = key if isinstance(key, tuple) else () if key is ... else (key,)
        values = self._read(as_box((*sides, *[slice(None)] * (self.ndim - len(sides))), self.shape))
        return masked(np.asarray(np.ma.filled(values, 0), self.dtype), np.ma.getmask(values))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.asarray(self[...], dtype)


class LabelFile(NamedTuple):
    """One label file, with its own values.

    Attributes:
        placed: Gives the labels on an image's grid, or None if they lie off it.
        values: Those that occur: numbers, palette indices or packed colours.
        names: The name of each value, if they have names.
        colours: The colour of each value, if they have colours.
        keyed_by: What tells classes apart: "number", "colour" or "name".
        blanks_masked: Whether the file marks its blank pixels, so that every value is a class.
    """

    placed: Callable[[Raster | None], LabelImage | None]
    values: list[int]
    names: Mapping[int, str]
    colours: Mapping[int, int]
    keyed_by: str
    blanks_masked: bool


def converted(image: LabelImage, convert: Callable[[Array], Array], dtype: DTypeLike) -> LabelImage:
    """`image` with `convert` applied to its values, which may mask more of them."""

    def read(box: Box) -> Array:
        values = image[box]
        if np.ma.getmask(values).all():  # most tiles of a large scene have no labels
            return values
        return masked(convert(np.asarray(values)), np.ma.getmask(values))

    return LabelImage(read, image.shape, dtype)


def tiles_of(shape: tuple[int, ...]) -> Grid:
    """Boxes that cover a label image, each small enough to read."""
    return plan(tuple(slice(0, side) for side in shape), Cost((0,) * len(shape), BYTES_A_PIXEL))


def whole(image: LabelImage, blank: int, workers: int) -> Array:
    """All of `image` as a masked array that holds `blank` under its mask."""
    values, mask = np.empty(image.shape, image.dtype), np.empty(image.shape, bool)

    def read(box: Box) -> None:
        piece = image[box]
        values[box], mask[box] = np.ma.filled(piece, blank), np.ma.getmask(piece)

    for _ in run(read, tiles_of(image.shape), workers):
        pass
    return np.ma.MaskedArray(values, mask, fill_value=blank)
