"""Writing NIfTI and NRRD files on their input's voxel grid.

Both formats list the column axis first, so an array is transposed and its bands come last.
"""

import gzip
from contextlib import nullcontext
from typing import Any, BinaryIO

import numpy as np

from cypix._core.types import Array
from cypix.io._finished import Finished
from cypix.io._placement import Placement

_NIFTI_UNITS = {"m": "meter", "mm": "mm", "um": "micron"}
_RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


def write_nifti(file: BinaryIO, result: Finished, *, compressed: bool) -> None:
    """Write a .nii or .nii.gz file. A NIfTI input's qform and sform are both kept."""
    import nibabel

    place = result.placement
    image: Any = nibabel.Nifti1Image(_voxels(result).T, _affine(place), dtype=result.dtype)
    header = image.header
    header.set_xyzt_units(_NIFTI_UNITS.get(place.unit))
    if isinstance(place.header, nibabel.Nifti1Header):
        source: Any = place.header
        for form, store in (source.get_qform, image.set_qform), (source.get_sform, image.set_sform):
            affine, code = form(coded=True)
            store(None if affine is None else affine * (*place.steps, 1), int(code))
        header["pixdim"][1:4] = source["pixdim"][1:4] * place.steps
        image = nibabel.Nifti1Image(image.dataobj, None, header)
    else:
        image.set_qform(image.affine, "aligned")
    image.header["descrip"] = result.notes.software
    extension: Any = nibabel.nifti1.Nifti1Extension
    image.header.extensions.append(extension("comment", result.notes.to_text().encode()))
    with gzip.GzipFile("", "wb", 1, file, mtime=0) if compressed else nullcontext(file) as stream:
        image.to_stream(stream)


def write_nrrd(file: BinaryIO, result: Finished) -> None:
    """Write a compressed .nrrd file. An NRRD input's space is kept, and any other becomes LPS."""
    import nrrd

    voxels, place = _voxels(result), result.placement
    lists = int(result.bands > 1)
    axes = voxels.ndim - lists
    header: dict[str, Any] = {
        "content": result.notes.software,
        "cypix": result.notes.to_text(),
        "kinds": ["domain"] * axes + ["list"] * lists,
    }
    if space := _nrrd_space(place):
        directions = space["space directions"][:axes]
        no_direction = np.full((lists, directions.shape[1]), np.nan)
        header |= space | {"space directions": np.vstack([directions, no_direction])}
    elif place.spacing:
        header["spacings"] = [*np.diag(_affine(place))[:axes], *[np.nan] * lists]
        header |= {"units": [place.unit] * axes + [""] * lists} if place.unit else {}
    nrrd.write(file, voxels, header, compression_level=1, index_order="C")


def _voxels(result: Finished) -> Array:
    """The whole result. A picture with bands gets one plane, or they would be read as planes."""
    voxels = result.whole()
    return voxels[:, None] if result.bands > 1 and len(result.size) == 2 else voxels


def _affine(place: Placement) -> Array:
    if place.affine is not None:
        return place.affine
    return np.diag([*place.spacing[::-1], 1.0, 1.0, 1.0, 1.0][:4])


def _nrrd_space(place: Placement) -> dict[str, Any]:
    if isinstance(place.header, dict) and "space directions" in place.header:
        rows = [row for row in place.header["space directions"] if row is not None]
        directions = np.array([row for row in rows if not np.isnan(row).any()])
        kept = ("space", "space dimension", "space origin", "space units", "measurement frame")
        space = {name: place.header[name] for name in kept if name in place.header}
        steps = np.array(place.steps)[: len(directions), None]
        return space | {"space directions": directions * steps}
    if place.affine is None:
        return {}
    affine = _RAS_TO_LPS @ place.affine
    return {
        "space": "left-posterior-superior",
        "space directions": affine[:3, :3].T,
        "space origin": affine[:3, 3],
    } | ({"space units": [place.unit] * 3} if place.unit else {})
