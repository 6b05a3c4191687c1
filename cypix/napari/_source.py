"""Image layers as cypix takes them, and results as napari takes them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from numpy.typing import NDArray

Box = tuple[slice, ...]

MOST_PIXELS = 2**30  # strokes and results are held in memory, several bytes for each pixel


def full_resolution(layer: Layer) -> Any:
    """A layer's array, or the largest of its pyramid."""
    return layer.data[0] if layer.multiscale else layer.data


def layer_shape(layer: Layer) -> tuple[int, ...]:
    """A layer's shape at full resolution, without its axis of colours."""
    return tuple(map(int, full_resolution(layer).shape[: layer.ndim]))


class Source:
    """What some image layers hold at one moment: an image or a volume, with its channels.

    Args:
        layers: The image layer, and any others whose channels follow its own.
        channel_axis: The axis of the layers that holds channels, if there is one besides colour.

    Attributes:
        shape: The shape of one channel.
        shown_shape: The shape of a layer that covers the image. napari lines layers up by their
            last axes, so this keeps a channel axis unless that is the first.
        placement: The arguments that put such a layer on the image.
        spacing: The size of a voxel, if this is a volume.
        channel_axis: The axis of channels in what `read` returns: -1, or None for one channel.
    """

    def __init__(self, layers: Sequence[Image], channel_axis: int | None):
        self.layer = first = layers[0]
        self._arrays = [(full_resolution(layer), layer.rgb) for layer in layers]
        self._layer_shape = layer_shape(first)
        self._axis = channel_axis
        self._axes = [axis for axis in range(first.ndim) if axis != channel_axis]
        self.shape = tuple(self._layer_shape[axis] for axis in self._axes)
        if len(self.shape) not in (2, 3):
            raise ValueError(
                f"“{first.name}” has shape {self.shape}, but cypix takes images and volumes: "
                f"choose its channel axis, or split the stack"
            )
        if math.prod(self.shape) > MOST_PIXELS:
            raise ValueError(
                f"“{first.name}” has over {MOST_PIXELS:,} pixels: train on a part of it, and run "
                f"cypix predict on the whole"
            )
        for layer in layers[1:]:
            self._check_covers(layer, [self._layer_shape])
        skipped = int(channel_axis == 0)
        self.shown_shape, self.placement = self._layer_shape[skipped:], placement(first, skipped)
        self.volume = len(self.shape) == 3
        self.spacing = [abs(float(first.scale[a])) for a in self._axes] if self.volume else None
        has_channels = len(layers) > 1 or first.rgb or channel_axis is not None
        self.channel_axis = -1 if has_channels else None

    def read(self, box: Box | None = None) -> NDArray[Any]:
        """The pixels of a box, or all. Transparent pixels are masked. It needs no layer."""
        key = list(box or [slice(None)] * len(self.shape))
        if self._axis is not None:
            key.insert(self._axis, slice(None))
        parts = []
        for array, is_colour in self._arrays:
            part = np.asanyarray(array[tuple(key)])
            if is_colour and part.shape[-1] == 4:
                part = np.ma.array(part[..., :3], mask=np.repeat(part[..., 3:] == 0, 3, axis=-1))
            if self._axis is not None:
                part = np.moveaxis(part, self._axis, -1)
            parts.append(part.reshape(*part.shape[: len(self.shape)], -1))
        if self.channel_axis is None:
            return parts[0][..., 0]
        join = np.ma.concatenate if any(map(np.ma.isMA, parts)) else np.concatenate
        return parts[0] if len(parts) == 1 else join(parts, axis=-1)

    def strokes(self, layer: Labels) -> NDArray[Any]:
        """A copy of a labels layer, with the strokes on all channels put together."""
        self._check_covers(layer, [self.shown_shape, self._layer_shape])
        strokes = np.array(full_resolution(layer))
        if strokes.ndim == len(self.shape):
            return strokes
        first_painted = (strokes != 0).argmax(axis=self._axis, keepdims=True)
        merged = np.take_along_axis(strokes, first_painted, self._axis)
        if np.any((strokes != 0) & (strokes != merged)):
            raise ValueError(f"“{layer.name}” gives a pixel different classes in two channels")
        return merged.squeeze(self._axis)

    def shown(self, result: NDArray[Any]) -> NDArray[Any]:
        """A result of `shape` as a view of `shown_shape`."""
        if not self._axis:
            return result
        return np.broadcast_to(np.expand_dims(result, self._axis), self.shown_shape)

    def visible(self, viewer: Viewer) -> Box:
        """The bounding box of the part of the image that is on the screen."""
        if viewer.dims.ndisplay == 3:
            return tuple(slice(0, side) for side in self.shape)
        camera = viewer.scene.camera
        reach = np.divide(viewer.canvas.size, 2 * camera.zoom)
        corners = np.array([viewer.dims.point] * 4, float)
        signs = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
        corners[:, viewer.dims.displayed] = camera.center[-2:] + signs * reach
        pixels = np.rint([self.layer.world_to_data(corner) for corner in corners])[:, self._axes]
        pixels = np.clip(pixels, 0, np.subtract(self.shape, 1))
        return tuple(slice(int(along.min()), int(along.max()) + 1) for along in pixels.T)

    def _check_covers(self, other: Layer, shapes: list[tuple[int, ...]]) -> None:
        """Refuse a layer whose pixels are not drawn on the image's own."""
        image, shape = self.layer, layer_shape(other)
        if shape not in shapes:
            raise ValueError(
                f"“{other.name}” has shape {shape}, but “{image.name}” needs {shapes[0]}"
            )
        compared = [axis - image.ndim for axis in self._axes]  # counted from the last
        tolerance = np.abs(image.scale[compared]).min() / 2
        for corner in (np.zeros(image.ndim), *np.diag(self._layer_shape)[self._axes]):
            ours, theirs = image.data_to_world(corner), other.data_to_world(corner[-other.ndim :])
            if any(abs(ours[axis] - theirs[axis]) > tolerance for axis in compared):
                raise ValueError(
                    f"“{other.name}” does not lie on “{image.name}”: give both the same scale, "
                    f"translation and rotation"
                )


def placement(layer: Layer, skipped: int = 0) -> dict[str, Any]:
    """A layer's transforms, without its first `skipped` axes."""
    shear = np.array(layer.shear)
    if shear.ndim == 1:  # the upper triangle of the matrix
        triangle, shear = shear, np.eye(layer.ndim)
        shear[np.triu_indices(layer.ndim, 1)] = triangle
    matrices = {"rotate": layer.rotate, "shear": shear, "affine": layer.affine.affine_matrix}
    vectors = {"scale": layer.scale, "translate": layer.translate, "units": layer.units}
    return {name: tuple(vector[skipped:]) for name, vector in vectors.items()} | {
        name: np.array(matrix)[skipped:, skipped:] for name, matrix in matrices.items()
    }
