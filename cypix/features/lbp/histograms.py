"""Histograms of local binary patterns: of an image, its cells, its regions and its windows."""

from cypix._core.checks import check_flag
from cypix._core.codes import check_grid
from cypix._core.maps import Centres
from cypix._core.measure import Measure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.tables import Rows
from cypix._core.types import Array, ChannelAxis, ImageLike, Progress, Size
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
) -> Array | dict[str, Array]:
    """The histogram of an image's local binary patterns, or of each cell's or region's.

    Only pixels whose whole ring is valid and inside the image, cell or region are counted. The
    patterns are those of Ojala, Pietikainen and Harwood (1996), or on a ring those of Ojala,
    Pietikainen and Maenpaa (2002).

    Args:
        image: An array of any real type, or a list of arrays of any sizes.
        grid: The rows and columns of cells, whose histograms follow each other in raster order.
        points: The number of samples on a ring, from 1 to 32. With none of `points`, `radius` and
            `mapping` the codes are the 3x3 patterns of `lbp`. With any of them they are those of
            `circular_lbp`, by default with 8 points.
        radius: The ring's radius in pixels, above 0 and up to 1,023. The default is 1.
        mapping: None keeps the patterns, "ri" ignores their rotation, "u2" merges those with more
            than two transitions, and "riu2" does both. The first two take at most 16 points, and
            "ri" has a bin for each code that can occur, in ascending order.
        normalize: Whether each histogram sums to 1 (or is NaN, if nothing was counted), as
            opposed to holding int64 counts.
        labels: Whole numbers of the shape of one band, or a list with such an array for each
            image. Each label other than 0 is a region, and gets a row.
        mask: Non-zero where a pixel is valid, or a list with a mask for each image. NaN,
            infinities and the masked cells of a masked array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        An array with an axis of images for a list, one of bands for `channel_axis`, and then the
        bins of all cells. With `labels`, a dict of columns: "label", and "lbp_<code>" for each bin.

    Example:
        >>> lbp_histogram(np.eye(5), points=4, mapping="riu2", normalize=False).tolist()
        [3, 0, 0, 0, 6, 0]
    """
    feature = _OperatorHistogram(
        _operator(points, radius, mapping), grid=grid, normalize=check_flag("normalize", normalize)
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
    out: ImageLike = None,
    progress: Progress = None,
) -> ImageLike:
    """The histogram of the local binary patterns in the window around each pixel.

    Each is what `lbp_histogram` gives for that window cut out, and has at most 4,096 bins. A window
    is clipped at the image's edge. Histograms slide as in Perreault and Hebert (2007), so the time
    does not grow with the window.

    Args:
        image: An array of any real type. A Dask array gives a lazy result.
        window: The odd side of the window, or (rows, columns). It must hold a whole ring.
        points: The number of samples on a ring, from 1 to 32. With none of `points`, `radius` and
            `mapping` the codes are the 3x3 patterns of `lbp`. With any of them they are those of
            `circular_lbp`, by default with 8 points.
        radius: The ring's radius in pixels, above 0 and up to 1,023. The default is 1.
        mapping: None keeps the patterns, "ri" ignores their rotation, "u2" merges those with more
            than two transitions, and "riu2" does both. The first two take at most 16 points, and
            "ri" has a bin for each code that can occur, in ascending order.
        step: Measure only every `step`-th row and column, starting with the first.
        mask: Non-zero where a pixel is valid. NaN, infinities and the masked cells of a masked
            array are invalid too.
        channel_axis: The axis of colours or bands, if there is one. Each is measured on its own.
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        out: Where to write the result: an array, or anything else that takes slice assignment.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        float32 of shape (rows, columns, bins), or (rows, columns, bands, bins); NaN where the pixel
        is invalid or its window counts nothing.

    Example:
        >>> lbp_map(np.eye(5), 3, points=4, mapping="riu2")[2, 2].tolist()
        [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]

    Reference:
        Ojala, Pietikainen and Maenpaa 2002.
    """
    feature = _OperatorHistogram(_operator(points, radius, mapping), window)
    centres = Centres.checked(image, step, mask, channel_axis, None)
    return centres.stacked(feature, workers, out, progress)


def _operator(points: int | None, radius: float | None, mapping: str | None) -> Square | Circular:
    if points is None and radius is None and mapping is None:
        return Square()
    return Circular.checked(
        8 if points is None else points, 1 if radius is None else radius, mapping
    )


class _OperatorHistogram(Family):
    """`LBP` as these functions offer it: also with the 3x3 operator, and as counts."""

    def __init__(
        self, operator: Square | Circular, window: Size = 1, grid: Size = 1, normalize: bool = True
    ):
        self.operator = operator
        self.window = window
        self.grid = grid
        self.normalize = normalize

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        return pattern_histograms(
            self.operator, "lbp", self.window, self.grid, purpose, normalize=self.normalize
        )
