"""Where a job writes, and that it never writes over what it reads."""

import itertools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from cypix.io._errors import FileError, blaming
from cypix.io._folders import image_stem, is_image
from cypix.io._notes import read_notes
from cypix.io._outputs import Kind, check_output, suffix_of
from cypix.workflows._sources import Source

_STREAMS = (Path("/dev/stdout"), Path("/dev/stderr"))  # which may be redirected to a log
_VOLUME_SUFFIXES = {".nii": ".nii", ".nii.gz": ".nii.gz", ".nrrd": ".nrrd", ".nhdr": ".nrrd"}
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp")
_STACK_SUFFIXES = (".gif", ".npy")  # these often hold several planes, so they are opened to see


class Outputs:
    """The files that a job will write. They are neither each other nor a redirected stream."""

    def __init__(self, paths: Iterable[Path | None]):
        self._paths: dict[object, Path] = {}
        for path in filter(None, paths):
            if (identity := _identity(path)) in self._paths:
                raise _taken(path, "another output")
            self._paths[identity] = path
        self.spare(_STREAMS, "where messages go")

    def spare(self, inputs: Iterable[Path], use: str = "an input") -> None:
        """Refuse if one of the outputs is one of `inputs`, under any name."""
        for path in inputs if self._paths else ():
            if output := self._paths.get(_identity(path)):
                raise _taken(output, use)


def check_optional(path: Path | None, kind: Kind, others: Iterable[Path] = ()) -> None:
    """Refuse an output before the work is done. It may lie in the new folder of `others`."""
    if path and not path.parent.exists() and any(path.parent in each.parents for each in others):
        with_folder(path)
    if path:
        check_output(path, kind)


def output_names(
    output: str | os.PathLike[str], sources: Sequence[Source], suffix: Callable[[Source], str]
) -> dict[Source, Path]:
    """Each image's output: `output` itself if it names a file, and else a file in that folder."""
    output = Path(output)
    has_extension = len(sources) == 1 and output.suffix[1:].isalpha()
    if output.is_dir() or not (has_extension or is_image(output) or output.suffix == ".csv"):
        names = _names_within(output, [each.path for each in sources], list(map(suffix, sources)))
        return dict(zip(sources, names, strict=True))
    if len(sources) > 1:
        raise FileError(output, f"{len(sources)} images need a folder, such as {output.stem}/")
    return dict.fromkeys(sources, output)


def check_names(output: str | os.PathLike[str], names: Mapping[Source, Path], kind: Kind) -> None:
    """Refuse what `output_names` gave, if that could not or must not be written."""
    for name in names.values():
        if name == Path(output):
            check_output(name, kind)
        elif name.exists() and not read_notes(name):  # it may be the user's strokes
            raise FileError(name, "it is not cypix's to replace: choose another folder")
    if Path(output).is_file() and Path(output) not in names.values():
        raise FileError(Path(output), "it is a file: name a folder, or an image such as out.tif")


def with_folder(path: Path) -> Path:
    """`path`, once the folders above it exist."""
    with blaming(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    return path


def float_suffix(image: Source) -> str:
    """The extension of an image's maps or probabilities: a volume's own, and else TIFF's."""
    return _VOLUME_SUFFIXES.get(suffix_of(image.path), ".tif")


def label_suffix(image: Source, has_planes: Callable[[Source], bool]) -> str:
    """The extension of an image's labels. PNG is for the one plane of a picture or an array."""
    suffix = suffix_of(image.path)
    is_flat = not has_planes(image) if suffix in _STACK_SUFFIXES else suffix in _PICTURE_SUFFIXES
    return ".png" if is_flat else float_suffix(image)


def _names_within(folder: Path, paths: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    """A name for each image's output, in sub-folders like theirs."""
    absolute = [Path(os.path.abspath(path)) for path in paths]
    parents = [folder.joinpath(*parts) for parts in distinct_folders(absolute)]
    parts = list(zip(parents, paths, suffixes, strict=True))
    short = [parent / (image_stem(path) + suffix) for parent, path, suffix in parts]
    uses = Counter(str(name).casefold() for name in short)
    return [
        name if uses[str(name).casefold()] == 1 else parent / (path.name + suffix)
        for name, (parent, path, suffix) in zip(short, parts, strict=True)
    ]


def distinct_folders(paths: Sequence[PurePath]) -> list[tuple[str, ...]]:
    """The folders of absolute paths, less those that all share. A drive counts as a folder."""
    folders = [("".join(filter(str.isalnum, path.drive)), *path.parent.parts[1:]) for path in paths]
    levels = zip(*folders, strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    return [parts[shared:] for parts in folders]


def _identity(path: Path) -> object:
    """What two names of one file share. Some network drives give every file the same inode."""
    real = os.path.normcase(os.path.realpath(path))
    try:
        status = path.stat()
    except OSError:
        return real
    return status.st_dev, status.st_ino or real.casefold(), status.st_size, status.st_mtime_ns


def _taken(path: Path, use: str) -> FileError:
    return FileError(path, f"it is also {use}, and would be overwritten: choose another name")
