"""Grey levels as a result of their own: the level of each pixel, and the edges between levels."""

import math
from functools import partial
from typing import Any

import numpy as np

from cypix._core.binning import Binning
from cypix._core.checks import MAX_BINS, check_choice, check_int
from cypix._core.image import Tile
from cypix._core.levels import Levels, from_zero
from cypix._core.limits import sample_values
from cypix._core.maps import Centres
from cypix._core.results import Output
from cypix._core.survey import Survey
from cypix._core.tables import Rows
from cypix._core.tiles import Cost, map_bands
from cypix._core.types import Array, Bins, ChannelAxis, ImageLike, Limits, LimitsLike, Progress

_QUANTILE_SAMPLE = 2**20  # places each edge to within a thousandth of the pixels


def quantize(
    image: ImageLike,
    bins: Bins = 32,
    *,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    out: Any = None,
    progress: Progress = None,
) -> Any:
    """Map grey values to levels: `clip(floor(bins * (x - low) / (high - low)), 0, bins - 1)`.

    This is the rule of MATLAB's `graycomatrix`, counted from 0.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        bins: The number of levels, or their ascending edges as `bin_edges` gives them. None takes
            integers from 0 to 65,535 as they are.
        bin_width: In place of `bins`, a fixed width w. The level is then
            `floor(x / w) - floor(least / w) + 1`, as in pyradiomics. With `limits`, the first bin
            starts at the lower limit.
        limits: (low, high), or a pair for each band. By default they are (0, 255) for uint8 and
            (0, 1) for booleans. For other types they span each band's values, less any far
            outliers and fill values. "region" is the exact least and greatest value.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each has limits of its own.
        volume: Whether the image is a volume, with axes (planes, rows, columns).
        workers: The number of threads; -1 is every usable CPU.
        out: Where to write the levels: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        Levels of the image's shape, as uint8 if they fit and otherwise as uint16. They are a
        masked array if the image has invalid pixels.

    Example:
        >>> cypix.quantize([[0.2, 0.5, 0.8]], bins=4).tolist()
        [[0, 1, 3]]
        >>> cypix.quantize([[-30, 0, 60]], bin_width=25).tolist()
        [[1, 3, 5]]
    """
    centres = Centres.checked(image, 1, mask, channel_axis, volume)
    by_band = []
    for survey in centres.surveys(workers):
        binning = Binning.checked(bins, bin_width, limits, survey.channel)
        levels = binning.levels(binning.learn_limits(survey))
        assert isinstance(levels, Levels)  # only the rows of a table can have levels of their own
        by_band.append(from_zero(levels) if bins is None and bin_width is None else levels)
    results = range(max(levels.bins + levels.origin for levels in by_band))
    output = Output(np.min_scalar_type(results[-1]), results=results)
    computes = [partial(_quantize_tile, levels) for levels in by_band]
    cost = Cost((0,) * len(centres.step), 10)
    options: dict[str, Any] = {"out": [out], "workers": workers, "progress": progress}
    return map_bands(centres.image, computes, [output], cost, **options)[0]


def _quantize_tile(levels: Levels, tile: Tile, out: list[Array]) -> None:
    np.add(levels.of(tile.pixels), levels.origin, out=out[0], dtype=out[0].dtype)


def bin_edges(
    images: ImageLike,
    bins: int = 32,
    *,
    method: str = "equal",
    limits: LimitsLike = None,
    labels: ImageLike = None,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
) -> Array:
    """The edges of the grey levels that a call on these images would use.

    Pass them as `bins=` to measure other images on the same levels. Level i holds the values from
    `edges[i]` up to, but not including, `edges[i + 1]`. Values outside the edges clip.

    Args:
        images: An array of any real type, or a list of them.
        bins: The number of levels.
        method: "equal" gives bins of equal width. "quantile" gives bins with about equal numbers
            of pixels, which suits skewed data such as radar; beyond a million pixels it uses an
            even sample. A value that is very common leaves some bins empty.
        limits: The first and last edge, as (low, high) or a pair for each band. By default they
            are chosen as `quantize` chooses them.
        labels: A label image, or one for each image. Only the labelled pixels are then used.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image.
        channel_axis: The axis of colours or bands, if there is one. Each has edges of its own.
        volume: Whether each image is a volume, with axes (planes, rows, columns).
        workers: The number of threads; -1 is every usable CPU.

    Returns:
        float64 of shape (bins + 1,), or (bands, bins + 1) with `channel_axis`.

    Example:
        >>> cypix.bin_edges([[10.0, 11.0, 12.0, 50.0]], 2).tolist()
        [10.0, 30.0, 50.0]
        >>> cypix.bin_edges([[10.0, 11.0, 12.0, 50.0]], 2, method="quantile").tolist()
        [10.0, 11.5, 50.0]
    """
    count = check_int("bins", bins, 1, MAX_BINS)
    check_choice("method", method, ("equal", "quantile"))
    edges = []
    for survey in Rows.checked(images, labels, mask, channel_axis, volume).surveys(workers):
        ends = Binning.checked(count, None, limits, survey.channel).learn_limits(survey)
        ends = ends or survey.exact_range()
        edges.append(_equal(ends, count) if method == "equal" else _quantiles(survey, ends, count))
    return edges[0] if channel_axis is None else np.stack(edges)


def _equal(limits: Limits, bins: int) -> Array:
    """Edges at the least float of each level, so that they give the formula's levels exactly."""
    low, high = map(float, limits)
    shares, wanted = np.arange(1, bins) / bins, np.arange(1, bins)
    guesses = low * (1 - shares) + high * shares
    levels = Levels(bins, low, high)
    if low == high or bins == 1:
        return np.linspace(low, high, bins + 1)
    # Rounding moves an edge by a few units in the last place of the limits, which bisection finds.
    doubt = 8 * math.ulp(max(-low, high))
    below, above = np.maximum(guesses - doubt, low), np.minimum(guesses + doubt, high)
    for _ in range(64):
        middle = below / 2 + above / 2
        reached = levels.of(middle[None])[0] >= wanted
        below, above = np.where(reached, below, middle), np.where(reached, middle, above)
    # A round number is kept where no float32 or integer pixel could tell the two apart.
    is_round = (levels.of(guesses[None])[0] == wanted) & (
        guesses == guesses.clip(-1e30, 1e30).astype(np.float32)
    )
    return np.concatenate([[low], np.where(is_round, guesses, above), [high]])


def _quantiles(survey: Survey, limits: Limits, bins: int) -> Array:
    """Edges between which the values within the limits fall equally."""

    def sample(stride: int) -> Array:
        parts = [sample_values(band, stride, survey.workers) for band in survey.measured()]
        return np.concatenate(parts, dtype=np.float64)

    stride = sum(math.prod(band.shape) for band in survey.bands) // _QUANTILE_SAMPLE
    values = sample(stride)
    if stride > 1 and len(values) < _QUANTILE_SAMPLE / 4:  # most pixels are masked
        values = sample(len(values) * stride // _QUANTILE_SAMPLE)
    low, high = map(float, limits)
    values = values[(values >= low) & (values <= high)]
    if not values.size:
        return _equal(limits, bins)
    inner = 2 * np.quantile(values / 2, np.arange(1, bins) / bins)  # halves cannot overflow
    return np.concatenate([[low], np.maximum.accumulate(inner).clip(low, high), [high]])
