"""NIfTI and NRRD volumes, through nibabel and pynrrd, which are imported only for such files.

Both formats list the fastest axis first. So their (i, j, k) are read as (planes, rows, columns) =
(k, j, i), as SimpleITK reads them, and nothing is reoriented.
"""

import gzip
import math
import os
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from cypix._core.types import Array, Box
from cypix.io._arrays import array_contents, raw_array
from cypix.io._contents import Contents, Geometry
from cypix.io._errors import CUT_SHORT, Refusal
from cypix.io._pages import Page
from cypix.io._scratch import stash
from cypix.io._sources import Source

_PIECE_BYTES = 1 << 22
_NIFTI_UNITS = {"meter": "m", "mm": "mm", "micron": "um"}

# The signs that turn each of NRRD's anatomical spaces into right, anterior and superior.
_TO_RAS = {
    "left-posterior-superior": (-1, -1, 1),
    "lps": (-1, -1, 1),
    "left-anterior-superior": (-1, 1, 1),
    "las": (-1, 1, 1),
}
_NRRD_AXES = {"domain": "", "space": "", "time": "T", "rgb-color": "S"}  # all others are channels


def read_nifti(source: Source, axes: str | None) -> Contents:
    """A NIfTI-1 or NIfTI-2 file, with its slope and intercept applied, as the standard asks."""
    import nibabel

    is_gzip = source.mapped()[:2] == b"\x1f\x8b"
    with source.open() as raw, gzip.GzipFile(fileobj=raw) if is_gzip else raw as file:
        head = file.read(nibabel.Nifti2Header.sizeof_hdr)
    kinds = [nibabel.Nifti1Header, nibabel.Nifti2Header]
    if not (kinds := [kind for kind in kinds if kind.may_contain_header(head)]):
        raise Refusal("it is compressed with gzip, but is no NIfTI volume: unpack it")
    header = kinds[0](head[: kinds[0].sizeof_hdr])
    shape, dtype = header.get_data_shape(), header.get_data_dtype()
    while len(shape) > 3 and shape[-1] == 1:
        shape = shape[:-1]
    if dtype.names:  # red, green and blue bytes
        shape, dtype = (len(dtype.names), *shape), np.dtype(np.uint8)
    stored_axes = ("S" * bool(header.get_data_dtype().names) + "XYZTC")[: len(shape)]
    _check_image(dtype, shape, stored_axes)
    offset = max(header.get_data_offset(), header.single_vox_offset)
    mapped = (_unzipped if is_gzip else raw_array)(source, offset, dtype, shape[::-1])
    contents = array_contents(mapped, axes or stored_axes[::-1])

    slope, intercept = header.get_slope_inter()
    if slope is not None and (slope, intercept) != (1, 0):
        pages = [_rescaled(page, slope, intercept) for page in contents.pages]
        contents = contents._replace(pages=pages)
    spacing = tuple(map(float, header.get_zooms()[:3][::-1]))
    unit = _NIFTI_UNITS.get(header.get_xyzt_units()[0], "")
    geometry = Geometry(spacing, unit, header.get_best_affine(), header)
    return contents._replace(geometry=geometry, is_volume="Z" in dict(contents.axes))


def _check_image(dtype: np.dtype[Any], shape: tuple[int, ...], axes: str) -> None:
    if dtype.kind not in "iuf" or "Y" not in axes or len(axes) != len(shape) or min(shape) < 1:
        raise Refusal(f"it holds {dtype} of shape {shape}, which is no image of real numbers")


def _unzipped(
    source: Source, offset: int, dtype: np.dtype[Any], shape: tuple[int, ...]
) -> Callable[[], Array]:
    """A function that maps an array in a gzip file, which cannot be read out of order."""

    def pieces(file: gzip.GzipFile, length: int) -> Iterator[bytes]:
        while length:
            if not (piece := file.read(min(length, _PIECE_BYTES))):
                raise EOFError
            length -= len(piece)
            yield piece
        file.read(1)  # reaching the end verifies the checksum

    with source.open() as raw, gzip.GzipFile(fileobj=raw) as file:
        try:
            file.seek(offset)
            length = math.prod(shape) * dtype.itemsize
            stashed = stash(pieces(file, length), length)
        except EOFError:
            raise Refusal(CUT_SHORT) from None
    return lambda: np.ndarray(shape, dtype, stashed.mapped())


def _rescaled(page: Page, slope: float, intercept: float) -> Page:
    # Whole numbers stay whole, as Hounsfield units are.
    is_whole = page.dtype.kind != "f" and page.dtype.itemsize <= 2 and slope == 1
    is_whole = is_whole and intercept.is_integer() and abs(intercept) < 2**30
    dtype = np.dtype(np.int32 if is_whole else np.float64)

    def read(box: Box, channel: int) -> Array:
        return (page.read(box, channel).astype(np.float64) * slope + intercept).astype(dtype)

    return page._replace(dtype=dtype, read=read)


def read_nrrd(source: Source, axes: str | None) -> Contents:
    """A NRRD file, or a header with its data in a file of its own. It is decoded whole."""
    import nrrd

    files = []
    with source.open() as file:
        header = nrrd.read_header(file)
        if name := header.get("data file", header.get("datafile")):
            if source.file is None:
                raise Refusal("its data are in another file, so it is read only from a path")
            files.append(source.file.parent / name)
            if name.startswith(("//", "\\\\")) or not os.path.isfile(files[0]):
                raise Refusal(f"its data file {name!r} is missing, or is not a local file")
        voxels = nrrd.read_data(header, file, os.fspath(source.file or ""), index_order="C")
    stored_axes = _nrrd_axes(header)
    axes = axes or stored_axes[::-1]
    if len(set(axes)) != voxels.ndim:
        raise Refusal(
            f"its header does not tell the axes of its shape {voxels.shape} apart: name them with "
            f"--axes (axes= in Python), as in TZYX"
        )
    _check_image(voxels.dtype, voxels.shape, axes)
    contents = array_contents(lambda: voxels, axes)
    if "S" not in axes:  # three components of a vector are no colour
        channels = [channel._replace(role="") for channel in contents.pages[0].channels]
        contents = contents._replace(pages=[p._replace(channels=channels) for p in contents.pages])
    geometry = _nrrd_geometry(header, [i for i, each in enumerate(stored_axes) if each in "XYZ"])
    return contents._replace(geometry=geometry, is_volume="Z" in axes, files=files)


def _nrrd_axes(header: Mapping[str, Any]) -> str:
    """A letter for each axis, fastest first. Those beyond three in space are left out."""
    kinds = header.get("kinds", ["domain"] * header["dimension"])
    letters = [_NRRD_AXES.get(kind.lower(), "C") for kind in kinds]
    for i, direction in enumerate(header.get("space directions", ())):
        is_spatial = direction is not None and not np.isnan(direction).any()
        letters[i] = "" if is_spatial else letters[i] or "C"
    spatial = iter("XYZ")
    return "".join(letter or next(spatial, "") for letter in letters)


def _nrrd_geometry(header: Mapping[str, Any], spatial: list[int]) -> Geometry:
    unit = (header.get("space units") or [""])[0]
    if "space directions" not in header:
        spacings = np.nan_to_num(header.get("spacings", np.ones(header["dimension"])), nan=1)
        return Geometry(tuple(np.abs(spacings)[spatial][::-1].tolist()), unit, None, header)
    directions = np.array([header["space directions"][i] for i in spatial], float).T
    origin = np.asarray(header.get("space origin", np.zeros(len(directions))))[:3]
    affine = np.eye(4)
    affine[: len(origin), : len(spatial)], affine[: len(origin), 3] = directions[:3], origin
    affine[:3] *= np.array(_TO_RAS.get(header.get("space", "").lower(), (1, 1, 1)))[:, None]
    return Geometry(tuple(np.linalg.norm(directions, axis=0)[::-1].tolist()), unit, affine, header)
