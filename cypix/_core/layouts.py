"""Images that state their band names, scale and offset: open files, and DataArrays with names.

A model records what its first training image stated, and later images are brought to that. So are
the images of a batch to the first of them. Plain arrays state nothing, and are taken as they are.
`cypix.io` lies above this layer, so its `Raster` is known here only by its methods.
"""

from collections.abc import Mapping
from typing import Any

from cypix._core.dataarrays import is_data_array
from cypix._core.inputs import is_batch
from cypix._core.types import ChannelAxis, ImageLike


def stated_layout(images: ImageLike, channel_axis: ChannelAxis) -> dict[str, Any]:
    """The `"names"`, `"scalings"` and `"dtype"` of the first image that states any, or nothing."""
    for image in images if is_batch(images) else [images]:
        if _is_raster(image):
            return dict(image.layout.to_dict())
        if names := _band_names(image, channel_axis):
            return {"names": names, "scalings": [None] * len(names), "dtype": image.dtype.name}
    return {}


def in_layout(
    images: ImageLike, layout: Mapping[str, Any], channel_axis: ChannelAxis, *, strict: bool
) -> ImageLike:
    """One image or a batch, with the order of bands and the scale that `stated_layout` gave.

    `strict` is for a model, as in `Raster.matching`: it picks the named bands, or refuses.
    """
    if "scalings" not in layout:
        return images
    if is_batch(images):
        return [in_layout(image, layout, channel_axis, strict=strict) for image in images]
    if _is_raster(images):
        return images._in_layout(layout, strict=strict)
    own, wanted = _band_names(images, channel_axis), layout["names"]
    if not (own and all(wanted)) or own == wanted:
        return images
    places = {name.casefold(): place for place, name in enumerate(own)}
    missing = [name for name in wanted if name.casefold() not in places]
    if missing and strict:
        raise ValueError(
            f"the image has no band named {missing[0]!r}: its bands are {', '.join(own)}; to take "
            f"them by position, drop their coordinate with drop_vars"
        )
    if missing or (len(own) > len(wanted) and not strict):
        return images
    order = [places[name.casefold()] for name in wanted]
    return images.isel({_band_dimension(images, channel_axis): order})


def like_the_first(images: ImageLike, channel_axis: ChannelAxis) -> ImageLike:
    """A batch in the layout of the first of its images that states one."""
    if not is_batch(images):
        return images
    return in_layout(images, stated_layout(images, channel_axis), channel_axis, strict=False)


def _is_raster(image: ImageLike) -> bool:
    return hasattr(type(image), "_in_layout")


def _band_dimension(array: Any, channel_axis: ChannelAxis) -> Any:
    """The name of a DataArray's dimension of bands, or None if `channel_axis` gives none."""
    if isinstance(channel_axis, int) and -array.ndim <= channel_axis < array.ndim:
        return array.dims[channel_axis]
    return channel_axis if channel_axis in array.dims else None


def _band_names(image: ImageLike, channel_axis: ChannelAxis) -> list[str]:
    """The coordinates of a DataArray's bands, if they are distinct texts."""
    if not is_data_array(image) or (dimension := _band_dimension(image, channel_axis)) is None:
        return []
    names: list[Any] = image[dimension].values.tolist()
    distinct = {name.casefold() for name in names if isinstance(name, str) and name}
    return names if len(distinct) == len(names) else []
