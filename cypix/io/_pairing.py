"""Which label file belongs to each image."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from cypix.io._errors import FileError
from cypix.io._folders import find_images, image_stem

# Words that say what a file is, and not what it shows: "img_07.tif" pairs with "07_mask.png".
_ROLES = frozenset(
    """annotation annotations gt image images img label labelled labeled labels mask masks ome raw
    roi seg segmentation strokes truth bmp jpeg jpg png tif tiff""".split()  # noqa: SIM905
)


class LabelOptionError(ValueError):
    """The labels are sound, but an option about them is missing or wrong."""


def label_files(labels: Sequence[Path], images: Sequence[Path]) -> list[Path]:
    """The label file of each image, from one for all, one for each, or a folder of masks."""
    if len(labels) == 1 and labels[0].is_dir():
        return _paired_by_name(labels[0], images)
    if len(labels) not in (0, 1, len(images)):
        raise LabelOptionError(
            f"there are {len(labels)} --labels for {len(images)} image{'s' * (len(images) != 1)}: "
            f"give one for all, one for each, or a folder"
        )
    return list(labels) * (len(images) if len(labels) == 1 else 1)


def _paired_by_name(folder: Path, images: Sequence[Path]) -> list[Path]:
    own = {os.path.realpath(image) for image in images}
    masks = [path for path in find_images(folder) if os.path.realpath(path) not in own]
    keys = (_within_folder(image_stem), _within_folder(_subject), image_stem, _subject)
    indexes = [(key, _index(masks, key)) for key in keys]
    owners: dict[Path, Path] = {}
    paired = []
    for image in images:
        found = next((index[key(image)] for key, index in indexes if key(image) in index), [])
        closest = max((_shared_folders(image, mask) for mask in found), default=0)
        found = [mask for mask in found if _shared_folders(image, mask) == closest]
        if not found:
            raise FileError(image, f"{folder} has no mask of its name, such as {image.stem}.png")
        if len(found) > 1:
            raise FileError(image, f"both {found[0]} and {found[1]} match its name: remove one")
        if (owner := owners.setdefault(found[0], image)) != image:
            raise FileError(found[0], f"it matches both {owner} and {image}: rename one")
        paired.append(found[0])
    return paired


def _index(paths: Sequence[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    index = defaultdict(list)
    for path in paths:
        index[key(path)].append(path)
    return dict(index)


def _within_folder(key: Callable[[Path], str]) -> Callable[[Path], str]:
    """A key that tells apart files of one name, as in case1/mask.png and case2/mask.png."""
    return lambda path: f"{path.parent.name}/{key(path)}"


def _subject(path: Path) -> str:
    words = re.findall(r"\d+|[^\W\d_]+", image_stem(path).casefold())
    return " ".join(word for word in words if word not in _ROLES)


def _shared_folders(image: Path, mask: Path) -> int:
    """How many of the folders just above the two files have the same names."""
    above = zip(image.absolute().parent.parts[::-1], mask.parent.parts[::-1], strict=False)
    return [*(ours == theirs for ours, theirs in above), False].index(False)
