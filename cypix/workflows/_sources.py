"""The images of a job: how they are named, and how they are opened."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypedDict

from cypix.io._bands import Bands

FileName: TypeAlias = str | os.PathLike[str]
FileNames: TypeAlias = FileName | Sequence[FileName]
Images: TypeAlias = FileName | Sequence[FileNames]


class Reading(TypedDict, total=False):
    """How a job's images are read. All but `mask` go to `cypix.io.open_image` as they are."""

    bands: Bands
    axes: str | None
    nodata: float | Sequence[float] | None
    mask: FileNames | None
    volume: bool | None


class Source(NamedTuple):
    """One image: a file, or a file for each band."""

    files: tuple[Path, ...]

    @property
    def path(self) -> Path:
        """The file that stands for the image in messages and in the names of outputs."""
        return self.files[0]

    def __str__(self) -> str:
        return ",".join(map(str, self.files))


def as_paths(names: FileNames | None) -> list[Path]:
    """No file, one or several, as a list."""
    if names is None:
        return []
    return [Path(names)] if isinstance(names, str | os.PathLike) else list(map(Path, names))


def as_sources(images: Images) -> list[Source]:
    """One name or several. A list within the list has the files of one image's bands."""
    listed = [images] if isinstance(images, str | os.PathLike) else list(images)
    sources = [Source(tuple(as_paths(names))) for names in listed]
    if not sources or not all(source.files for source in sources):
        raise ValueError("there are no images: name at least one file or folder")
    return sources


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
