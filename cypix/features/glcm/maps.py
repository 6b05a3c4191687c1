"""Co-occurrence features of the window around each pixel."""

from collections.abc import Mapping, Sequence
from typing import Any

from cypix._core.maps import Centres
from cypix._core.types import Bins, ChannelAxis, ImageLike, LimitsLike, Progress, Size
from cypix.features.glcm.definitions import check_map_names
from cypix.features.glcm.feature import GLCM


def glcm_map(
    image: ImageLike,
    window: Size,
    features: str | Sequence[str] | None = None,
    *,
    bins: Bins = 32,
    bin_width: float | None = None,
    limits: LimitsLike = None,
    distances: Sequence[int] | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    symmetric: bool = True,
    combine: str | None = "mean",
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    volume: bool = False,
    workers: int = 1,
    out: Mapping[str, Any] | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """Haralick's co-occurrence features of the window around each pixel or voxel.

    Each value is what `glcm_features` gives for that window cut out, on the grey levels of the
    whole image, to within float32 rounding. A window is clipped at the image's edge.

    Args:
        image: An array of any real type. A Dask array gives lazy results.
        window: The odd side of the window, or a side for each axis.
        features: A name, several names, "all", or None for `contrast`, `homogeneity`, `energy`,
            `correlation` and `entropy`. They are those of `glcm_features`, but for `mcc`.
        bins: The number of equal grey-level bins; their edges; or None to take each whole number
            as a level.
        bin_width: Instead of `bins`, a fixed width of the bins, in the image's units.
        limits: (low, high) of the grey levels, or a pair for each band; values outside clip. The
            default is (0, 255) for uint8, and otherwise the range of the valid values without far
            outliers.
        distances: Each d stands for the offsets (0, d), (-d, d), (-d, 0) and (-d, -d), or for a
            volume's 13 directions. The default is 1.
        offsets: Instead of `distances`: each as (row, column), or (plane, row, column) in a volume.
        symmetric: Whether to count each pair both ways.
        combine: "mean" averages over the offsets that have pairs, "merge" adds their counts first,
            and None keeps them apart.
        step: Measure only every `step`-th pixel along each axis, or give a step for each. For a
            picture the result is exactly `full[::step, ::step]`.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each band is measured on its
            own, with its own grey levels.
        volume: Whether the image is a volume, with axes (planes, rows, columns) and 3-D windows.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: A dict with a float32 array for each feature: a memory map, or anything else that
            takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        A dict with a float32 array for each feature. It has the image's shape, divided by `step`
        and rounded up, after an axis of offsets if `combine` is None. It is NaN at an invalid
        pixel, and where a window holds no pair.

    Example:
        >>> glcm_map([[0, 0, 2, 2]], (1, 3), "contrast", bins=None)["contrast"].tolist()
        [[0.0, 2.0, 2.0, 0.0]]

    Reference:
        Haralick, Shanmugam and Dinstein, "Textural features for image classification", 1973.
    """
    centres = Centres.checked(image, step, mask, channel_axis, volume)
    feature = GLCM(
        window,
        features,
        bins=bins,
        bin_width=bin_width,
        limits=limits,
        distances=distances,
        offsets=offsets,
        symmetric=symmetric,
        combine=combine,
    )
    return centres.by_name(
        feature, check_map_names(features), combine is None, workers, out, progress
    )
