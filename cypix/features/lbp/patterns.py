"""Local binary patterns, and the contrast and variance that go with them, as images."""

from collections.abc import Callable
from functools import partial

import numpy as np

from cypix._core.codes import with_mirror
from cypix._core.image import Image, Tile
from cypix._core.inputs import as_image
from cypix._core.results import Output
from cypix._core.tiles import Cost, map_bands
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress
from cypix.features.lbp.operators import Circular, Square, ring_cost
from cypix.features.lbp.ring import Ring, circle, square
from cypix.features.lbp.sources import code_source
from cypix_ext.lbp import circular as kernels


def lbp(
    image: ImageLike,
    *,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    workers: int = 1,
    out: ImageLike = None,
    progress: Progress = None,
) -> ImageLike:
    """The 3x3 local binary pattern of each pixel (Ojala, Pietikainen and Harwood 1996).

    A bit is 1 where the neighbour is at least the centre. The top left neighbour is the highest
    bit, and the others follow clockwise. The image is mirrored at its edge, and an invalid
    neighbour takes the centre's value.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: Where to write the result: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        uint8 codes of the image's shape; a masked array where the input is invalid.

    Example:
        >>> format(lbp([[5, 9, 1], [4, 4, 6], [7, 2, 3]])[1, 1], "08b")
        '11010011'
    """
    checked, operator = as_image(image, mask, channel_axis), Square()
    cost = operator.cost()
    if checked.bands[0].dtype.itemsize == 4:  # such integers are widened
        cost = cost._replace(bytes=9)
    return _map_tiles(
        checked, operator.fill, Output(np.uint8, results=range(256)), cost, out, workers, progress
    )


def circular_lbp(
    image: ImageLike,
    points: int = 8,
    radius: float = 1,
    *,
    mapping: str | None = None,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    workers: int = 1,
    out: ImageLike = None,
    progress: Progress = None,
) -> ImageLike:
    """The circular local binary pattern of each pixel (Ojala, Pietikainen and Maenpaa 2002).

    Bit p is 1 where the bilinear sample at (-R sin(2 pi p / P), R cos(2 pi p / P)) is at least
    the centre. The image is mirrored at its edge, and an invalid neighbour takes the centre's
    value.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        points: P, the number of samples on the ring, from 1 to 32.
        radius: R, the ring's radius in pixels: any number above 0 and up to 1,023.
        mapping: How patterns become codes. None keeps the pattern, and "ri" is its least rotation.
            "riu2" is its number of ones if it is uniform (has at most two transitions), and else
            P + 1. "u2" gives each uniform pattern a code, and the rest P (P - 1) + 2, as
            scikit-image's "nri_uniform" does.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: Where to write the result: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        Codes of the image's shape, in the narrowest unsigned type; a masked array where the input
        is invalid.

    Example:
        >>> circular_lbp([[0, 9, 0], [0, 5, 9], [0, 0, 0]], points=4)[1].tolist()
        [15, 3, 1]
    """
    operator = Circular.checked(points, radius, mapping)
    checked = as_image(image, mask, channel_axis)
    output = Output(operator.dtype, results=range(operator.largest + 1))
    return _map_tiles(checked, operator.fill, output, operator.cost(), out, workers, progress)


def lbp_contrast(
    image: ImageLike,
    *,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    workers: int = 1,
    out: ImageLike = None,
    progress: Progress = None,
) -> ImageLike:
    """The contrast C that goes with `lbp` (Ojala, Pietikainen and Harwood 1996).

    It is the mean of those of the eight neighbours that are at least the centre, less the mean of
    the others, or 0 if either set is empty. The image is mirrored at its edge, and an invalid
    neighbour takes the centre's value.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: Where to write the result: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        float32 of the image's shape; NaN where the input is invalid.

    Example:
        >>> float(lbp_contrast([[6, 6, 6], [2, 4, 8], [2, 2, 2]])[1, 1])
        4.5
    """
    checked, ring = as_image(image, mask, channel_axis), square()
    fill = partial(_contrasts, ring)
    return _map_tiles(checked, fill, Output(np.float32), ring_cost(ring), out, workers, progress)


def lbp_variance(
    image: ImageLike,
    points: int = 8,
    radius: float = 1,
    *,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    workers: int = 1,
    out: ImageLike = None,
    progress: Progress = None,
) -> ImageLike:
    """VAR, the variance of the samples of `circular_lbp` (Ojala, Pietikainen and Maenpaa 2002).

    It is `mean((sample - mean(sample))^2)` over the bilinear samples on a ring. The image is
    mirrored at its edge, and an invalid neighbour takes the centre's value.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        points: P, the number of samples on the ring, from 1 to 32.
        radius: R, the ring's radius in pixels: any number above 0 and up to 1,023.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: Where to write the result: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        float32 of the image's shape; NaN where the input is invalid.

    Example:
        >>> float(lbp_variance([[0, 2, 0], [6, 9, 6], [0, 2, 0]], points=4)[1, 1])
        4.0
    """
    checked, ring = as_image(image, mask, channel_axis), circle(points, radius)
    fill = partial(_variances, ring)
    return _map_tiles(checked, fill, Output(np.float32), ring_cost(ring), out, workers, progress)


def _contrasts(ring: Ring, tile: Tile, out: list[Array]) -> None:
    kernels.contrasts(code_source(tile), ring, out[0])


def _variances(ring: Ring, tile: Tile, out: list[Array]) -> None:
    kernels.variances(code_source(tile), ring, out[0])


def _map_tiles(
    image: Image,
    fill: Callable[[Tile, list[Array]], None],
    output: Output,
    cost: Cost,
    out: ImageLike,
    workers: int,
    progress: Progress,
) -> ImageLike:
    fills, cost = [fill] * len(image.bands), with_mirror(cost, image.shape)
    return map_bands(image, fills, [output], cost, out=[out], workers=workers, progress=progress)[0]
