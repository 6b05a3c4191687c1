"""The one input check, which wraps what a caller gives as images without copying it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cypix._core.checks import check_flag, check_int
from cypix._core.dataarrays import Labelling, is_data_array, values_of
from cypix._core.image import Band, Image, is_dask
from cypix._core.types import ChannelAxis, ImageLike


def as_array(name: str, value: Any, kinds: str = "biuf") -> Any:
    """`value` as an array of one of the dtype `kinds`. Lazy arrays stay lazy."""
    if type(value) is not np.ndarray and is_data_array(value):
        value = values_of(value)
    if not isinstance(value, np.ndarray) and not _is_lazy(value):
        if isinstance(value, str | bytes) or hasattr(value, "__fspath__"):
            raise TypeError(f"{name} must be an array, not {value!r}: read the file first")
        if name == "image" and getattr(value, "mode", None) == "P":
            raise TypeError("image holds a palette's indices: give its convert('L') or ('RGB')")
        try:
            value = np.asarray(value)
        except ValueError as error:
            raise ValueError(f"{name} must be a rectangular array: {error}") from None
    if value.dtype.kind not in kinds:
        raise TypeError(f"{name} must hold booleans, integers or floats, not {value.dtype}")
    if is_dask(value) and np.isnan(value.shape).any():
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes()")
    return value


def _is_lazy(value: Any) -> bool:
    return (
        isinstance(getattr(value, "dtype", None), np.dtype)
        and hasattr(value, "shape")
        and hasattr(value, "__getitem__")
        and not hasattr(value, "toarray")  # a sparse matrix does not convert to its values
    )


def as_image(
    image: ImageLike,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool | None = None,
) -> Image:
    """Check one image. `volume=None` is for callers that take no volumes."""
    is_plain = type(image) is np.ndarray and image.ndim == 2 and image.dtype.kind in "biuf"
    is_plain = is_plain and image.size and mask is None and channel_axis is None
    if is_plain and (volume is None or volume is False):
        return Image([Band(image)], None)  # the usual case, which spares a patch the rest
    if is_batch(image):
        raise TypeError("image must be one array here, not a list of them: make a call for each")
    array = as_array("image", image)
    shape = tuple(array.shape)
    axes = (3 if volume is not None and check_flag("volume", volume) else 2) + (
        channel_axis is not None
    )
    if len(shape) != axes:
        raise ValueError(_wrong_axes(shape, axes, channel_axis, volume))
    if 0 in shape:
        raise ValueError(f"image is empty, with shape {shape}: give at least one pixel")
    axis = None if channel_axis is None else _axis_number(image, channel_axis, axes)
    labelling = Labelling(image, axis) if array is not image and is_data_array(image) else None
    if mask is not None:
        mask = as_array("mask", labelling.aligned("mask", mask) if labelling else mask)
    if axis is None:
        bands = [Band(array, mask)]
    else:
        bands = [Band(array, mask, (axis, i)) for i in range(shape[axis])]
    if mask is not None and tuple(mask.shape) not in (shape, bands[0].shape, bands[0].shape[-2:]):
        raise ValueError(
            f"mask has shape {tuple(mask.shape)}: give it the image's shape {shape}"
            + (f", or one plane's, {bands[0].shape[-2:]}" if axes > 2 else "")
        )
    return Image(bands, axis, labelling)


def _axis_number(image: ImageLike, channel_axis: int | str, axes: int) -> int:
    if not (isinstance(channel_axis, str) and is_data_array(image)):
        return check_int("channel_axis", channel_axis, -axes, axes - 1) % axes
    if channel_axis not in image.dims:
        raise ValueError(f"channel_axis must be one of {image.dims}, not {channel_axis!r}")
    return int(image.dims.index(channel_axis))


def _wrong_axes(shape: tuple[int, ...], axes: int, channel_axis: Any, volume: bool | None) -> str:
    if len(shape) == 3 and axes == 2:
        other = "volume=True is not offered here" if volume is None else "volume=True for a volume"
        return (
            f"image has shape {shape}: give channel_axis= for colour or bands ({other}), or a list "
            f"where several images are taken"
        )
    given = ["channel_axis"] * (channel_axis is not None) + ["volume=True"] * bool(volume)
    because = f" with {' and '.join(given)}" if given else ""
    return f"image must be {axes}-D{because}, but has shape {shape}"


def is_batch(value: Any) -> bool:
    """Whether `value` is a list of images, as opposed to one image written as nested lists."""
    return (
        isinstance(value, list | tuple)
        and bool(value)
        and (
            len(getattr(value[0], "shape", ())) >= 2
            or (hasattr(value[0], "__array_interface__") and np.ndim(value[0]) >= 2)
        )
    )


def one_each(name: str, value: Any, count: int) -> list[Any]:
    """A list of `count` arrays from such a list, or from one array (or None) that all share."""
    if not is_batch(value) and not (
        isinstance(value, list | tuple) and any(v is None for v in value)
    ):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name} has {len(value)} items for {count} images: give one for each")
    return list(value)


def as_images(
    images: ImageLike,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool | None = None,
) -> list[Image]:
    """Check one image or a batch of any sizes, whose band counts must agree."""
    if type(images) is np.ndarray or not is_batch(images):
        return [as_image(images, mask, channel_axis, volume)]
    masks = one_each("mask", mask, len(images))
    checked = [as_image(*pair, channel_axis, volume) for pair in zip(images, masks, strict=True)]
    if len(counts := {len(image.bands) for image in checked}) > 1:
        raise ValueError(f"the images must have the same number of channels, not {sorted(counts)}")
    return checked


def unstacked(images: ImageLike, channel_axis: ChannelAxis, volume: bool = False) -> ImageLike:
    """For estimators: an array of images, as scikit-learn passes them, as a batch.

    An array whose last side is short is left alone, to be refused as one image of several bands.
    """
    shape: Sequence[int] = getattr(images, "shape", ())
    if len(shape) == 1 and images.dtype == object:
        return list(images)
    if len(shape) != 3 + bool(volume) + (channel_axis is not None):
        return images
    return images if channel_axis is None and shape[-1] <= max(4, shape[-2] // 2) else list(images)
