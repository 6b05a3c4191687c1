"""Co-occurrence features of the window around each pixel."""

from collections.abc import Mapping, Sequence
from typing import Any

from cypix._core.maps import Centres
from cypix._core.types import Bins, ImageLike, LimitsLike, Progress, Size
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
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    out: Mapping[str, Any] | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """`glcm_features` of the window around each pixel, under the whole image's limits.

    A window is clipped at the image's edge. The result is NaN at an invalid pixel, and where a
    window holds no pair.

    Args:
        image: A 2-D array of any real dtype, or bands of them.
        window: An odd side, or (rows, columns).
        features: As for `glcm_features`, but without `mcc`.
        step: Measure every `step`-th row and column: the result is `full[::step, ::step]`.
        out: A dict with a float32 array for each feature.

    The other arguments are those of `glcm_features`.

    Returns:
        A float32 array of the image's shape for each feature, after an axis of offsets if
        `combine` is None.

    Example:
        >>> glcm_map([[0, 0, 2, 2]], (1, 3), "contrast", bins=None)["contrast"].tolist()
        [[0.0, 2.0, 2.0, 0.0]]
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
