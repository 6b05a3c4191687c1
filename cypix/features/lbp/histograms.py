"""Histograms of local binary patterns: of an image, its cells, its regions and its windows."""

from typing import Any

from cypix._core.checks import check_flag
from cypix._core.codes import check_grid
from cypix._core.maps import Centres
from cypix._core.measure import Measure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.tables import Rows
from cypix._core.types import ChannelAxis, ImageLike, Progress, Size
from cypix.features._family import Family
from cypix.features.lbp.feature import pattern_histograms
from cypix.features.lbp.operators import Circular, Square


def lbp_histogram(
    image: ImageLike,
    *,
    grid: Size = (1, 1),
    points: int | None = None,
    radius: float | None = None,
    mapping: str | None = None,
    normalize: bool = True,
    labels: ImageLike = None,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    workers: int = 1,
    progress: Progress = None,
) -> Any:
    """The histogram of an image's local binary patterns, or of each cell's or region's.

    Only pixels whose whole ring is valid and inside the image, cell or region are counted.

    Args:
        image: An array of any real dtype, or a list of them.
        grid: The rows and columns of cells, whose histograms follow each other in raster order.
        points, radius, mapping: With none of these the codes are `lbp`'s. With any they are
            `circular_lbp`'s. Unmapped and "ri" histograms take at most 16 points, and "ri" has a
            bin for each code that can occur, in ascending order.
        normalize: Whether each histogram sums to 1 (or is NaN, if nothing was counted), as
            opposed to holding int64 counts.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        An array with an axis of images for a list, one of bands for `channel_axis`, and then the
        bins of all cells. With `labels`, a dict of columns: "label", and "lbp_<code>" for each bin.

    Example:
        >>> lbp_histogram(np.eye(5), points=4, mapping="riu2", normalize=False).tolist()
        [3, 0, 0, 0, 6, 0]
    """
    feature = _Patterns(
        _operator(points, radius, mapping), 1, grid, check_flag("normalize", normalize)
    )
    codes = feature.operator.labels()
    if labels is not None and check_grid(grid, len(codes)) != (1, 1):
        raise ValueError("give grid or labels, not both")
    table = Rows.checked(image, labels, mask, channel_axis, None).measure(
        feature, workers, progress
    )
    return table.values if labels is None else table.by_name([f"lbp_{c}" for c in codes.tolist()])


def lbp_map(
    image: ImageLike,
    window: Size,
    *,
    points: int | None = None,
    radius: float | None = None,
    mapping: str | None = None,
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: ChannelAxis = None,
    workers: int = 1,
    out: Any = None,
    progress: Progress = None,
) -> Any:
    """`lbp_histogram` of the window around each pixel, at a cost that does not grow with it.

    Args:
        image: An array of any real dtype.
        window: Odd sides that hold a whole ring. It is clipped at the image's edge.
        points, radius, mapping: As for `lbp_histogram`, for at most 4,096 bins.
        step: Describe only every `step`-th row and column, from the first.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        float32 of shape (rows, columns, bins), or (rows, columns, bands, bins); NaN where the pixel
        is invalid or its window counts nothing.

    Example:
        >>> lbp_map(np.eye(5), 3, points=4, mapping="riu2")[2, 2].tolist()
        [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    feature = _Patterns(_operator(points, radius, mapping), window)
    centres = Centres.checked(image, step, mask, channel_axis, None)
    return centres.stacked(feature, workers, out, progress)


def _operator(points: Any, radius: Any, mapping: Any) -> Square | Circular:
    if points is None and radius is None and mapping is None:
        return Square()
    return Circular.checked(
        8 if points is None else points, 1 if radius is None else radius, mapping
    )


class _Patterns(Family):
    """`LBP` as these functions offer it: also with the 3x3 operator, and as counts."""

    def __init__(
        self, operator: Square | Circular, window: Size, grid: Size = 1, normalize: bool = True
    ):
        self.operator = operator
        self.window = window
        self.grid = grid
        self.normalize = normalize

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        return pattern_histograms(
            self.operator, "lbp", self.window, self.grid, purpose, normalize=self.normalize
        )
