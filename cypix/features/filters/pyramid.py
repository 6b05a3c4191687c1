"""An undecimated pyramid in float32, on which `Multiscale` and `TextureEnergy` are built.

Scale 0 is the image. Scale s + 1 is scale s filtered by (1 2 1) / 4 down and across, with taps 2^s
apart. Nothing is subsampled, so a pixel's values do not depend on where a tile or a crop starts.
Each filter uses up some of the margin around the core, and leaves a smaller array about one centre.
"""

from collections.abc import Sequence

import numpy as np

from cypix._core.image import Tile
from cypix._core.types import Array
from cypix_ext.filters import pyramid as kernels

_LARGEST = 1e17  # values are clipped to this, so that float32 holds their squared differences


def reach(scale: int) -> int:
    """How far the filters up to a scale look."""
    return (1 << scale) - 1


def padded(tile: Tile, *halo: int) -> Array:
    """The core and `halo` as float32, mirrored at the image's edge, with NaN where invalid."""
    pixels, valid, *_ = tile.mirrored(*halo)
    values: Array = np.empty(pixels.shape, np.float32)
    if pixels.dtype.kind == "f":
        np.clip(pixels, -_LARGEST, _LARGEST, out=values, casting="same_kind")
    else:
        values[...] = pixels
    if valid is not None:
        np.copyto(values, np.nan, where=~valid)
    return values


def middle(image: Array, shape: Sequence[int], margin: int = 0) -> Array:
    """The central rows and columns of `image` that cover `shape` and a margin around it."""
    rows, columns = (side + 2 * margin for side in shape)
    top, left = (image.shape[-2] - rows) // 2, (image.shape[-1] - columns) // 2
    return image[..., top : top + rows, left : left + columns]


def filtered(
    image: Array, scale: int, kind: "kernels.Filter | None" = None, out: Array | None = None
) -> Array:
    """The next scale after `scale`; or, as `kind` says, the least or greatest of the same taps."""
    step = 1 << scale
    if out is None:
        out = np.empty([side - 2 * step for side in image.shape], np.float32)
    row = np.empty(image.shape[1], np.float32)
    kernels.apply_filter(kernels.Filter.BLUR if kind is None else kind, image, step, row, out)
    return out


def pyramid(image: Array, scales: int) -> list[Array]:
    """The scales from 0 to `scales`."""
    levels = [image]
    for scale in range(scales):
        levels.append(filtered(levels[-1], scale))
    return levels


def pool(image: Array, scales: range, out: Array) -> None:
    """Write `image` blurred by each of `scales` in turn. `image` is overwritten on the way."""
    for scale in scales[:-1]:
        image = filtered(image, scale, out=image[: -2 << scale, : -2 << scale])
    filtered(image, scales[-1], out=out)


def respond(
    level: Array,
    scale: int,
    responses: Sequence[int],
    out: Array,
    *,
    rooted: bool = False,
    weights: Array | None = None,
) -> None:
    """Write slopes and curvatures, or their signed square roots, about the centre of `level`.

    `out` has a plane for each of `responses`. With `weights`, its planes instead gain the sums
    `weights @ responses`.
    """
    step = 1 << scale
    image = middle(level, out.shape[1:], step)
    scratch = np.empty((9 + len(responses), out.shape[2]), np.float32)
    if weights is not None:
        weights = np.ascontiguousarray(weights, np.float32)
    kernels.respond(image, step, np.array(responses, np.intp), rooted, weights, scratch, out)
