"""The one tiler. It serves threads, images larger than memory, and Dask.

An operation states its `Cost` and works on one `Tile` at a time. `scan_tiles` yields what it
returns for each tile; `map_bands` and `map_pixels` have it fill images. Operations travel to
Dask workers, so they are module-level functions, partials or methods, not closures.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cypix._core.dataarrays import Labelling
from cypix._core.image import Band, Image, Tile, all_of, is_dask
from cypix._core.results import BANDS, COLUMNS, PLANES, ROWS, Output, Sink, check_apart, new_maps
from cypix._core.threads import check_workers, checkpoint, run
from cypix._core.types import Array, Box, Progress

TILE_BYTES = 16_000_000  # working memory of one worker
FULL_TILES = 4  # more workers share the memory of this many, down to a quarter of a tile each
TILE_NANOSECONDS = 100_000_000  # short enough for Ctrl-C and a progress bar
HALOS_A_SIDE = 8  # in a narrower tile, the work on the halo would rival that on the core
SHARED_NANOSECONDS = 500_000  # a shorter task does not repay a thread

Result = TypeVar("Result")


class Cost(NamedTuple):
    """What an operation needs: its halo an axis, and rough memory and time a result pixel."""

    halo: tuple[int, ...]
    bytes: float = 4
    nanoseconds: float = 1


class Layer(NamedTuple):
    """Bands that are read together, and the `compute(*tiles, out=arrays)` that they go to."""

    bands: Sequence[Band]
    compute: Callable[..., None]
    writes: range | None = None  # which of the outputs it fills, if not all


class Grid:
    """Each combination of one item an axis. Unlike a list, it does not grow with the image."""

    def __init__(self, *axes: Sequence[Any]):
        self.axes = axes

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return itertools.product(*self.axes)


def plan(region: Box, cost: Cost, workers: int = 1) -> Grid:
    """Cut `region` into cores. Its slices may have steps, which the cores keep."""
    spanned = math.prod([side.stop - side.start for side in region])
    is_quick = spanned * cost.nanoseconds <= (
        TILE_NANOSECONDS if workers == 1 else SHARED_NANOSECONDS
    )
    if is_quick and spanned * cost.bytes <= TILE_BYTES / 4:
        return Grid(*zip(region))
    axes = [range(side.start, side.stop, side.step or 1) for side in region]
    sides = [len(axis) for axis in axes]
    pixels = math.prod(sides)
    spread = math.prod(min(axis.step, axis.stop - axis.start) for axis in axes)
    room = TILE_BYTES * min(max(FULL_TILES / workers, 0.25), 1)
    # Memory is a firm bound, but a tile may take longer rather than be mostly halo.
    halo = cost.halo[-2:]
    efficient = math.prod(
        max(HALOS_A_SIDE * h / a.step, 1) for h, a in zip(halo, axes[-2:], strict=True)
    )
    most = min(room / (cost.bytes * spread), max(TILE_NANOSECONDS / cost.nanoseconds, efficient))
    if workers > 1:
        most = min(most, max(pixels / (4 * workers), SHARED_NANOSECONDS / cost.nanoseconds))
    if pixels <= most:
        return Grid(*zip(region))
    while math.prod(sides) > max(most, 1):
        # Wide tiles suit vector loops, and powers of two line up with the blocks of files.
        longest = max(
            range(len(sides)), key=lambda i: (sides[i] - 1) / (2 if i == len(sides) - 1 else 1)
        )
        sides[longest] = 1 << ((sides[longest] - 1).bit_length() - 1)
    pieces = [
        [
            slice(axis[i], axis[i : i + length][-1] + 1, side.step)
            for i in range(0, len(axis), length)
        ]
        for axis, length, side in zip(axes, sides, region, strict=True)
    ]
    return Grid(*pieces)


def scan_tiles(
    bands: Sequence[Band],
    compute: Callable[..., Result],
    cost: Cost,
    *,
    workers: int = 1,
    progress: Progress = None,
    region: Box | None = None,
    merge: Callable[[Result, Result], Result] | None = None,
) -> Iterator[Result]:
    """Yield `compute(*tiles)`, with a tile of each band, for cores that cover the bands once.

    A caller that will reduce the results passes its `merge`, so that Dask's workers can do it.
    """
    workers = check_workers(workers)
    if any(is_dask(band.array) for band in bands):
        from cypix._core.chunks import scan_chunks

        job = partial(_scan_chunk, compute, cost)
        return scan_chunks(job, bands, cost.halo, merge, progress)
    cores = plan(region or bands[0].whole, _with_reading(cost, bands), workers)
    if region is None and progress is None and len(cores) == 1:  # which spares a patch the rest
        checkpoint()
        return iter([compute(*[band.read() for band in bands])])
    return run(
        lambda core: compute(*[band.read(core, cost.halo) for band in bands]),
        cores,
        workers,
        progress,
    )


def axes_of(image: Image) -> list[int]:
    """An image's own axes, as an `Output` names them."""
    axes = [PLANES, ROWS, COLUMNS][-len(image.shape) :]
    if image.channel_axis is not None:
        axes.insert(image.channel_axis, BANDS)
    return axes


def map_bands(
    image: Image,
    computes: Sequence[Callable[..., None]],
    outputs: Sequence[Output],
    cost: Cost,
    **options: Any,
) -> list[Any]:
    """Fill images band by band, calling `computes[band](tile, out=arrays)`.

    Each output's axes end in `(ROWS, COLUMNS)`, which become all the axes that the image has.
    The options are those of `fill`.
    """
    outputs = [output._replace(axes=(*output.axes[:-2], *axes_of(image))) for output in outputs]
    layers = [Layer([band], compute) for band, compute in zip(image.bands, computes, strict=True)]
    return fill(layers, outputs, cost, labelling=image.labelling, **options)


def map_pixels(
    image: Image,
    compute: Callable[..., None],
    output: Output,
    cost: Cost,
    out: Any = None,
    **options: Any,
) -> Any:
    """Fill one image from all bands at once, calling `compute(*tiles, out=[array])`.

    A pixel that is invalid in one band is invalid in all.
    """
    layers = [Layer(image.bands, compute)]
    return fill(layers, [output], cost, out=[out], labelling=image.labelling, **options)[0]


def fill(
    layers: Sequence[Layer],
    outputs: Sequence[Output],
    cost: Cost,
    *,
    step: tuple[int, ...] | None = None,
    out: Sequence[Any] | None = None,
    workers: int = 1,
    progress: Progress = None,
    labelling: Labelling | None = None,
) -> list[Any]:
    """Compute `outputs` at every `step`-th pixel, into `out` where it holds arrays.

    A layer's function gets, for each output, a writable array over the tile's core, whose last
    axis is contiguous. Whatever it writes at invalid pixels is replaced: floats become NaN, and
    other outputs become masked arrays. Dask input gives lazy outputs. Every image that cypix
    returns leaves here, as a DataArray if there is a `labelling` and no `out`.
    """
    workers = check_workers(workers)
    bands = [band for layer in layers for band in layer.bands]
    step = step or (1,) * len(bands[0].shape)
    given = out or [None] * len(outputs)
    are_new = all(array is None for array in given)
    if any(is_dask(band.array) for band in bands):
        from cypix._core.chunks import fill_chunks

        if not are_new:
            raise ValueError("out= does not go with a Dask image: store the lazy result instead")
        job = partial(_fill_chunk, [layer._replace(bands=()) for layer in layers], outputs, cost)
        arrays = fill_chunks(job, bands, outputs, len(layers), cost.halo, step)
    else:
        region = tuple(map(slice, (0, 0, 0), bands[0].shape, step))
        is_simple = are_new and progress is None and len(layers) == 1
        patch = _fill_patch(layers[0], outputs, cost, region, workers) if is_simple else None
        arrays = patch or _fill_region(layers, outputs, cost, region, given, workers, progress)
    if labelling is None or not are_new:
        return arrays
    return [labelling.result(*pair, step) for pair in zip(arrays, outputs, strict=True)]


def _fill_patch(
    layer: Layer, outputs: Sequence[Output], cost: Cost, region: Box, workers: int
) -> list[Array] | None:
    """The outputs of an image that is one valid tile in memory, or None of any other image.

    It needs no sinks and no tasks, which would take most of a small image's time.
    """
    band = layer.bands[0]
    if len(layer.bands) > 1 or band.channel or band.mask is not None:
        return None
    if type(band.array) is not np.ndarray:
        return None
    if len(plan(region, _with_reading(cost, layer.bands), workers)) > 1:
        return None
    pixels, valid, _, origin = band.read()
    if valid is not None:
        return None
    arrays = new_maps(outputs, region, 1) or [
        np.empty(output.shape(region, 1), output.dtype) for output in outputs
    ]
    checkpoint()
    layer.compute(Tile(pixels, None, region, origin), out=arrays)
    return arrays


def _fill_region(
    layers: Sequence[Layer],
    outputs: Sequence[Output],
    cost: Cost,
    region: Box,
    given: Sequence[Any],
    workers: int = 1,
    progress: Progress = None,
) -> list[Any]:
    bands = [band for layer in layers for band in layer.bands]
    masked = any(band.declares_mask for band in bands)
    are_new = all(array is None for array in given)
    targets = (are_new and new_maps(outputs, region, len(layers))) or given
    sinks = [
        Sink(output, region, len(layers), array, masked)
        for output, array in zip(outputs, targets, strict=True)
    ]
    written = [[sinks[i] for i in layer.writes] if layer.writes else sinks for layer in layers]
    check_apart(given, [array for band in bands for array in (band.array, band.mask)])

    # Tiles that lie side by side share the pages of a new result, which each thread would clear. So
    # threads go down an image in memory first. Files are best read and written across.
    down_first = workers > 1 and are_new and all(type(band.array) is np.ndarray for band in bands)
    order = slice(None, None, -1 if down_first else 1)

    def work(task: tuple[Any, ...]) -> None:
        core, number = task[:-1][order], task[-1]
        tiles = sharing_validity([band.read(core, cost.halo) for band in layers[number].bands])
        arrays = [sink.open(core, number) for sink in written[number]]
        layers[number].compute(*tiles, out=arrays)
        invalid = None if tiles[0].valid is None else ~tiles[0].valid[tiles[0].core]
        for sink, array in zip(written[number], arrays, strict=True):
            sink.close(core, number, array, invalid)

    cores = plan(region, _with_reading(cost, layers[0].bands, written[0]), workers)
    for _ in run(work, Grid(*cores.axes[order], range(len(layers))), workers, progress):
        pass
    return [sink.result() for sink in sinks]


def _scan_chunk(
    compute: Callable[..., Result], cost: Cost, bands: list[Band], core: Box
) -> Iterator[Result]:
    return scan_tiles(bands, compute, cost, region=core)


def _fill_chunk(
    layers: Sequence[Layer], outputs: Sequence[Output], cost: Cost, bands: list[Band], core: Box
) -> list[Any]:
    each = len(bands) // len(layers)
    layers = [
        layer._replace(bands=bands[i * each : (i + 1) * each]) for i, layer in enumerate(layers)
    ]
    return _fill_region(layers, outputs, cost, core, [None] * len(outputs))


def sharing_validity(tiles: Sequence[Tile]) -> list[Tile]:
    """Tiles of several bands, each invalid wherever one is."""
    if len(tiles) == 1:
        return list(tiles)
    valid = all_of([tile.valid for tile in tiles if tile.valid is not None], tiles[0].pixels.shape)
    return [tile._replace(valid=valid) for tile in tiles]


def _with_reading(cost: Cost, bands: Sequence[Band], sinks: Sequence[Sink] = ()) -> Cost:
    extra = sum([band.dtype.itemsize + 1 for band in bands] + [s.scratch_bytes for s in sinks])
    return Cost(cost.halo, cost.bytes + extra, cost.nanoseconds)
