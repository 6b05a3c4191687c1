"""Choosing the reader for a file, and joining files that hold a band each."""

from collections.abc import Sequence

from cypix.io._arrays import read_npy
from cypix.io._contents import Contents, with_axes
from cypix.io._datasets import read_envi, read_jp2
from cypix.io._errors import DAMAGED, FileError, blaming
from cypix.io._folders import image_stem
from cypix.io._grids import grid_difference
from cypix.io._pictures import read_picture
from cypix.io._scans import read_nifti, read_nrrd
from cypix.io._sources import Source
from cypix.io._tiff import read_tiff
from cypix.io._vrt import read_vrt


def read_contents(sources: Sequence[Source], axes: str | None, volume: bool) -> Contents:
    """What some files hold. Several files are the channels of one image."""
    parts = [_read(source, axes, volume) for source in sources]
    if len(parts) == 1:
        return parts[0]
    first = parts[0]
    for source, part in zip(sources, parts, strict=True):
        if difference := grid_difference(first, part):
            raise FileError(
                source.path, f"it {difference}, so it is not on the grid of {sources[0].path}"
            )
        if part.axes != first.axes or "C" in dict(part.axes):
            raise FileError(
                source.path, "files that hold a band each must have the same slices and frames"
            )
    return first._replace(
        pages=[page for part in parts for page in part.pages],
        axes=(("C", len(parts)), *first.axes),
        georeference=next((part.georeference for part in parts if part.georeference), {}),
        labels=[image_stem(source.path) for source in sources],
        files=[file for part in parts for file in part.files],
        closers=[close for part in parts for close in part.closers],
    )


def _read(source: Source, axes: str | None, volume: bool) -> Contents:
    kind = source.format()
    with blaming(source.path, DAMAGED):
        match kind:
            case "tiff":
                return read_tiff(source, axes, volume)
            case "npy":
                return read_npy(source, axes, volume)
            case "nifti":
                return read_nifti(source, axes)
            case "nrrd":
                return read_nrrd(source, axes)
        read = {"jp2": read_jp2, "envi": read_envi, "vrt": read_vrt}.get(kind, read_picture)
        contents = read(source)
        return with_axes(contents, axes) if axes else contents
