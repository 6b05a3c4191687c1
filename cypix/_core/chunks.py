"""The tiler's Dask side: each chunk, with its halo, is a small image that is tiled as usual."""

import functools
import itertools
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np
from dask.array.dispatch import concatenate_lookup

from cypix._core.image import Band, is_dask
from cypix._core.results import BANDS, MaskedChunk, Output
from cypix._core.types import Box, Progress

_FAN_IN = 8


Job = Callable[[list[Band], Box], Any]  # works on the core of a chunk of each band


def fill_chunks(
    job: Job,
    bands: Sequence[Band],
    outputs: Sequence[Output],
    layers: int,
    halo: Sequence[int],
    step: Sequence[int],
) -> list[Any]:
    """Lazy `outputs`, from a `job` that returns an array of each. `layers` is their band count."""
    results = _each_chunk(job, bands, halo, step)
    chunk_axes = tuple(range(-results.ndim, 0))
    # Merged chunks are split again, since Zarr stores only even ones.
    wanted = [
        tuple(filter(None, sizes)) if every == 1 else -(-max(sizes) // every)
        for sizes, every in zip(_chunks_of(bands), step, strict=True)
    ]
    lazy = []
    for i, output in enumerate(outputs):
        # Dask names axes; the input's keep their negative numbers.
        names = [axis if axis < 0 else place for place, axis in enumerate(output.axes)]
        sizes = [layers if axis == BANDS else axis for axis in output.axes]
        meta = np.empty((0,) * len(names), output.dtype)
        masked = not output.marks_with_nan and any(band.declares_mask for band in bands)
        lazy.append(
            da.blockwise(
                functools.partial(_output, i),
                names,
                results,
                chunk_axes,
                new_axes={name: size for name, size in zip(names, sizes, strict=True) if size > 0},
                meta=np.ma.MaskedArray(meta, fill_value=output.blank(meta.dtype))
                if masked
                else meta,
                token="cypix-output",
            ).rechunk(output.arranged(wanted, -1, int))
        )
    return lazy


def _output(number: int, outputs: Sequence[Any]) -> Any:
    return MaskedChunk(outputs[number]) if np.ma.isMA(outputs[number]) else outputs[number]


def _joined(pieces: Sequence[Any], axis: int = 0) -> Any:
    plain = [each.view(np.ma.MaskedArray) if np.ma.isMA(each) else each for each in pieces]
    return concatenate_lookup.dispatch(np.ma.MaskedArray)(plain, axis)


concatenate_lookup.register(MaskedChunk, _joined)


def scan_chunks(
    job: Job,
    bands: Sequence[Band],
    halo: Sequence[int],
    merge: Callable[[Any, Any], Any] | None,
    progress: Progress,
) -> Iterator[Any]:
    """What `job` yields for each chunk, computed now. With `merge`, workers reduce it to one."""
    listing = functools.partial(_listed, job, merge)
    lists = list(_each_chunk(listing, bands, halo, (1,) * len(halo)).to_delayed().ravel())
    while merge and len(lists) > 1:
        groups = [lists[i : i + _FAN_IN] for i in range(0, len(lists), _FAN_IN)]
        lists = [dask.delayed(_merged)(merge, *group) for group in groups]
    results = dask.compute(*lists)
    if progress:
        progress(1.0)
    return itertools.chain.from_iterable(results)


def _listed(
    job: Job, merge: Callable[[Any, Any], Any] | None, bands: list[Band], core: Box
) -> list[Any]:
    results = job(bands, core)
    return _merged(merge, results) if merge else list(results)


def _merged(merge: Callable[[Any, Any], Any], *lists: Any) -> list[Any]:
    return [functools.reduce(merge, itertools.chain(*lists))]


def _each_chunk(
    job: Job,
    bands: Sequence[Band],
    halo: Sequence[int],
    step: Sequence[int],
) -> Any:
    """A Dask array whose blocks are `job(bands, core)`, chunked as the cores' results are."""
    pairs = [band.sliced(band.whole) for band in bands]
    edges = [_edges(*axis) for axis in zip(_chunks_of(bands), halo, step, strict=True)]
    chunks = tuple(tuple(np.diff(axis).tolist()) for axis in edges)
    depth = tuple(reach if len(axis) > 1 else 0 for reach, axis in zip(halo, chunks, strict=True))
    overlapped = []
    for array in (array for pair in pairs for array in pair if array is not None):
        if not is_dask(array):
            array = da.from_array(array, chunks[-len(array.shape) :], name=False, asarray=False)
        if array.ndim < len(chunks):  # one plane's mask, for a volume
            array = da.broadcast_to(da.ma.filled(array, 0), bands[0].shape)
        array = array.rechunk(chunks)
        overlapped.append(da.overlap.overlap(array, depth, "none", allow_rechunk=False))
    has_mask = [mask is not None for _, mask in pairs]
    return da.map_blocks(
        _run_chunk,
        dask.delayed(_PickledJob(_on_blocks, job, has_mask, edges, depth, step), pure=False),
        *overlapped,
        chunks=tuple(
            tuple(-(-size // every) for size in axis)
            for axis, every in zip(chunks, step, strict=True)
        ),
        meta=np.empty((0,) * len(chunks), object),
    )


class _PickledJob(functools.partial[Any]):
    """A job that travels as one pickle. Sent on their own, its arrays could arrive unaligned."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (cloudpickle.dumps((self.func, *self.args), 4),)


def _unpickled(message: bytes) -> _PickledJob:
    """The same kind of job again, since the scheduler opens it and sends it on."""
    return _PickledJob(*pickle.loads(message))


def _chunks_of(bands: Sequence[Band]) -> tuple[tuple[int, ...], ...]:
    """The chunks of the last lazy band: an image's, since its labels come before it."""
    band = [band for band in bands if is_dask(band.array)][-1]
    return band.sliced(band.whole)[0].chunks


def _edges(sizes: Sequence[int], halo: int, step: int) -> list[int]:
    """Chunk edges like those given, but on multiples of `step` and at least `halo` apart."""
    edges, end, least = [0], sum(sizes), max(halo, 1)
    for edge in itertools.accumulate(sizes):
        edge += -edge % step
        if edges[-1] + least <= edge <= end - least:
            edges.append(edge)
    return [*edges, end]


def _run_chunk(on_blocks: Callable[..., Any], *blocks: Any, block_id: Any = None) -> Any:
    return on_blocks(iter(blocks), block_id)


def _on_blocks(
    job: Job,
    has_mask: Sequence[bool],
    edges: Sequence[list[int]],
    depth: Sequence[int],
    step: Sequence[int],
    blocks: Iterator[Any],
    position: Sequence[int],
) -> Any:
    origin, core = [], []
    for axis, reach, every, i in zip(edges, depth, step, position, strict=True):
        origin.append(max(axis[i] - reach, 0))
        core.append(slice(axis[i] - origin[-1], axis[i + 1] - origin[-1], every))
    bands = [
        Band(next(blocks), next(blocks) if masked else None, origin=origin) for masked in has_mask
    ]
    return job(bands, tuple(core))
