"""Run difference features of the window around each pixel."""

from collections.abc import Mapping, Sequence
from typing import Any

from cypix._core.maps import Centres
from cypix._core.types import Bins, ChannelAxis, ImageLike, LimitsLike, Progress, Size
from cypix.features.rdm.definitions import check_names
from cypix.features.rdm.feature import RDM


def rdm_map(
    image: ImageLike,
    window: Size,
    features: str | Sequence[str] | None = None,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    max_distance: int | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    combine: str | None = "mean",
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    out: Mapping[str, Any] | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """Run difference features, as `rdm_features` defines them, of the window around each pixel.

    A window is clipped at the image's edge.

    Args:
        image: An array of any real type. A Dask array gives lazy results.
        window: An odd side, or one for each axis: (rows, columns) or (planes, rows, columns).
        features: Any of "lde", "sharpness", "smg", "smo" and "ldel". The default is all five.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the measured values without
            far outliers. All windows share the levels of the whole image.
        max_distance: The greatest number of steps between the pixels of a pair. The default is half
            the shorter side of the unclipped window, rounded down, and at least 1.
        offsets: The steps, each as (row, column), or (plane, row, column) in a volume. The default
            is 0, 45, 90 and 135 degrees, or a volume's 13 directions.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None keeps them apart.
        step: Measure only every `step`-th pixel along each axis, or give a step for each. In a
            picture the result is `full[::step, ::step]`.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        volume: Whether the image is a volume, with axes (planes, rows, columns) and 3-D windows.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: A dict with a float32 array for each feature: a memory map, or anything else that takes
            slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        A dict with a float32 array of the image's shape for each feature, after an axis of offsets
        if `combine` is None. It is NaN where the pixel is invalid or its window has no pair.

    Example:
        >>> rdm_map([[0, 1, 3, 3]], 3, "sharpness", bins=None)["sharpness"].tolist()
        [[1.0, 4.5, 4.0, 0.0]]

    Reference:
        Priya and Nawaz, "MATLAB based feature extraction and clustering images using K-nearest
        neighbour algorithm".
    """
    centres, names = Centres.checked(image, step, mask, channel_axis, volume), check_names(features)
    feature = RDM(
        window,
        features,
        bins=bins,
        bin_width=bin_width,
        limits=limits,
        max_distance=max_distance,
        offsets=offsets,
        combine=combine,
    )
    return centres.by_name(feature, names, combine is None, workers, out, progress)
