"""Run difference features of each pixel's window."""

from collections.abc import Mapping, Sequence
from typing import Any

from cypix._core.maps import Centres
from cypix._core.pairs import check_features
from cypix._core.types import Bins, ImageLike, LimitsLike, Progress, Size
from cypix.features.rdm.definitions import FEATURES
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
    channel_axis: int | None = None,
    volume: bool = False,
    workers: int = 1,
    out: Mapping[str, Any] | None = None,
    progress: Progress = None,
) -> dict[str, Any]:
    """`rdm_features` of the window around each pixel, clipped at the image's edge.

    Args:
        image: An array of any real dtype.
        window: An odd side, or (rows, columns).
        max_distance: By default half the shorter side of the unclipped window, and at least 1.
        step: Measure every `step`-th row and column: the result is `full[::step, ::step]`.
        out: A dict with a float32 array for each feature.

    The other arguments are those of `rdm_features`.

    Returns:
        A float32 array of the image's shape for each name, after an axis of offsets if `combine`
        is None. It is NaN where the centre is invalid or the window has no pairs.

    Example:
        >>> rdm_map([[0, 1, 3, 3]], 3, "sharpness", bins=None)["sharpness"].tolist()
        [[1.0, 4.5, 4.0, 0.0]]
    """
    centres = Centres.checked(image, step, mask, channel_axis, volume)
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
    names = check_features(features, FEATURES, FEATURES)
    return centres.by_name(feature, names, combine is None, workers, out, progress)
