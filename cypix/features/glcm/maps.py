"""Co-occurrence features of the window around each pixel."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cypix._core.checks import check_size, check_window
from cypix._core.image import as_image
from cypix._core.levels import band_levels
from cypix._core.pairs import check_out
from cypix._core.results import COLUMNS, ROWS, Output
from cypix._core.tiles import map_bands
from cypix._core.types import ImageLike, Progress, Size
from cypix.features.glcm.definitions import Settings, check_map_names
from cypix.features.glcm.windows import Windows


def glcm_map(
    image: ImageLike,
    window: Size,
    features: str | Sequence[str] | None = None,
    *,
    bins: int | None = 32,
    limits: Any = None,
    distances: Sequence[int] | None = None,
    offsets: Sequence[Sequence[int]] | None = None,
    symmetric: bool = True,
    combine: str | None = "mean",
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: int | None = None,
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
    checked = as_image(image, mask, channel_axis)
    window = check_window(window)
    down, across = map(min, check_size("step", step), checked.shape)
    settings = Settings.checked(check_map_names(features), distances, offsets, symmetric, combine)
    arrays = check_out(out, settings.names)
    bands = [
        Windows(settings, levels, window, (down, across), checked.shape)
        for levels in band_levels([checked], bins, limits, workers)
    ]
    leading = (len(settings.offsets),) if combine is None else ()
    maps = map_bands(
        checked,
        [band.fill for band in bands],
        [Output(np.float32, (*leading, ROWS, COLUMNS))] * len(settings.names),
        max(band.cost() for band in bands),
        step=(down, across),
        out=arrays,
        workers=workers,
        progress=progress,
    )
    return dict(zip(settings.names, maps, strict=True))
