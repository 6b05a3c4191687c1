"""What cypix notes in its own outputs, so that it knows them again and keeps their class names."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tifffile
from PIL import Image

from cypix.io._gdal import TIFF_SUFFIXES
from cypix.io._outputs import suffix_of

# In a file of `LABELS` every value is a class. In other integers, 0 may be the background.
LABELS, OTHER = "cypix labels", "cypix"


class Notes(NamedTuple):
    """The notes of one file. Its `software` is `LABELS` or `OTHER`."""

    software: str
    nodata: int | None = None
    class_names: Mapping[int, str] = {}
    band_names: Sequence[str] = ()

    def to_text(self) -> str:
        """All but the software, as one line of ASCII."""
        return json.dumps([self.nodata, list(self.class_names.items()), list(self.band_names)])


def read_notes(path: Path) -> Notes | None:
    """The notes in `path`, or None unless cypix wrote it."""
    try:
        software, text = _stored_notes(path)
        if software not in (LABELS, OTHER):
            return None
        nodata, class_names, band_names = json.loads(text) if text else (None, [], [])
        return Notes(software, nodata, dict(class_names), band_names)
    except Exception:  # each library has errors of its own for a file that is not in its format
        return None


def _stored_notes(path: Path) -> tuple[str | None, str | None]:
    suffix = suffix_of(path)
    if suffix in (".nii", ".nii.gz"):
        import nibabel

        nifti: Any = nibabel.load(path).header
        return nifti["descrip"].item().decode(), nifti.extensions[0].get_content()
    with path.open("rb") as file:
        if suffix == ".nrrd":
            import nrrd

            header = nrrd.read_header(file)
            return header.get("content"), header.get("cypix")
        if suffix in TIFF_SUFFIXES:
            page = tifffile.TiffFile(file).pages.first
            return page.software, page.tags.valueof("DocumentName")
        texts = Image.open(file, formats=["PNG"]).info
        return texts.get("Software"), texts.get("cypix")
