"""Label images: numbers, palette indices or painted colours, and their place on an image's grid."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.labels import count_labels
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Box
from cypix.io._errors import FileError, blaming
from cypix.io._grids import grid_difference
from cypix.io._label_image import BYTES_A_PIXEL, LabelFile, LabelImage, converted
from cypix.io._notes import LABELS, Notes, read_notes
from cypix.io._pages import RGB, masked
from cypix.io._raster import Raster
from cypix.io._reading import open_image

_SAME_SIZE_SHIFT = 0.75  # pixels; more than the half each way by which programs' conventions differ
_PART_SHIFT = 0.1  # pixels; a part that lies further from the grid could belong on either side
_FEWEST_OBJECTS = 32  # fewer consecutive numbers may be the blends of a few classes
_FEWEST_BLENDS = 3  # a class or two may really be a thin border between others


def raster_file(path: Path, volume: bool | None, workers: int) -> LabelFile:
    """Open a label image and find its values. With `volume=None`, a stack is a volume."""
    raster = open_image(path, volume=volume)
    if volume is None and raster.stack:
        raster = open_image(path, volume=True)
    if raster.lossy:
        raise FileError(path, "JPEG blurs labels into other values: save them as PNG")
    stored, notes = raster.stored(), read_notes(path) or Notes("")
    image = _values(stored, notes)
    pixels, between = Counter[int](), Counter[int]()
    cost = Cost((0, 1, 1)[-image.ndim :], BYTES_A_PIXEL, 20)
    with blaming(path):
        for counts, transitions in scan_tiles([Band(image)], _census, cost, workers=workers):
            pixels.update(counts)
            between.update(transitions)
    is_exact = notes.software == LABELS or _numbers_objects(stored, pixels)
    if not is_exact and _has_soft_edges(pixels, between, image.shape):
        raise FileError(
            path,
            f"its edges are soft, and blend its labels into {len(pixels):,} values: paint with a "
            f"hard-edged pencil, and resize labels only by nearest neighbour",
        )
    values, colours, keyed_by = sorted(pixels), {}, "number"
    if raster.palette is not None:
        colours = {index: rgb_number(raster.palette[index]) for index in values}
    elif stored.channel_axis is not None:
        levels = 256**stored.dtype.itemsize
        rgb = np.stack(np.unravel_index(np.array(values, np.int64), (levels,) * 3), 1)
        if (rgb == rgb[:, :1]).all():  # greys are numbers
            image = converted(image, lambda packed: packed % levels, stored.dtype)
            values = rgb[:, 0].tolist()
        else:
            colours = dict(zip(values, map(rgb_number, rgb.astype(stored.dtype)), strict=True))
            keyed_by = "colour"
            if len(set(colours.values())) < len(colours):
                raise FileError(
                    path, "some of its colours are alike in 8 bits: save one band of numbers"
                )
    on_transparency = bool(colours) and pixels.total() < np.prod(image.shape)
    return LabelFile(
        partial(_placed, image, raster),
        values,
        names=notes.class_names,
        colours=colours,
        keyed_by=keyed_by,
        blanks_masked=bool(on_transparency) or notes.software == LABELS,
    )


def rgb_number(rgb: Array) -> int:
    """0xRRGGBB from 8- or 16-bit red, green and blue."""
    return int.from_bytes(bytes((rgb[:3] >> 8 * (rgb.itemsize - 1)).tolist()))


def _values(stored: Raster, notes: Notes) -> LabelImage:
    """One band as it is, or colour packed into one number: 0xRRGGBB, or twice as long if 16-bit."""

    def read_numbers(box: Box) -> Array:
        values = stored[box]
        if stored.dtype.kind == "f":
            return masked(values, ~np.isfinite(np.asarray(values)))
        # NIfTI and NRRD have no nodata of their own.
        return masked(values, np.asarray(values) == notes.nodata) if notes.nodata else values

    def read_colours(box: Box) -> Array:
        rgb = stored[box]
        weights = 1 << 8 * rgb.itemsize * np.array([2, 1, 0])
        return masked(np.asarray(rgb, np.int64) @ weights, np.ma.getmaskarray(rgb).all(-1))

    if stored.channel_axis is None:
        return LabelImage(read_numbers, stored.size, stored.dtype)
    if tuple(stored.names) == RGB and stored.dtype in (np.uint8, np.uint16):
        return LabelImage(read_colours, stored.size, np.int64)
    raise FileError(
        stored.path,
        f"it has {len(stored.names)} bands of {stored.dtype}, but labels are one band of whole "
        f"numbers or a picture in 8- or 16-bit colour"
        + (": give --volume (volume=True) for a stack of slices" if stored.stack else ""),
    )


def _census(tile: Tile) -> tuple[Mapping[int, int], Mapping[int, int]]:
    """How many pixels have each label, and how many of them lie between two other labels."""
    pixels, between = tile.pixels, np.zeros(tile.pixels.shape, bool)
    for values, found in (pixels, between), (pixels.swapaxes(-1, -2), between.swapaxes(-1, -2)):
        changes = values[..., 1:] != values[..., :-1]
        if (thin := changes[..., 1:] & changes[..., :-1]).any():
            trio = np.stack([values[..., i : i + thin.shape[-1]][thin] for i in range(3)])
            # Rings or stripes that are numbered in order are no blends.
            apart = np.ptp(trio.astype(np.float64), axis=0) > 2
            found[..., 1:-1][thin] |= (trio[0] != trio[2]) & apart
    core, between = pixels[tile.core], between[tile.core]
    if tile.valid is not None:
        core, between = core[tile.valid[tile.core]], between[tile.valid[tile.core]]
    counts, transitions = count_labels(core), count_labels(core[between])
    return {int(k): n for k, n in counts.items()}, {int(k): n for k, n in transitions.items()}


def _numbers_objects(stored: Raster, pixels: Counter[int]) -> bool:
    """Whether the values are a program's count of objects, however thin: wide, many and no gaps."""
    is_wide = stored.channel_axis is None and stored.dtype.itemsize > 1
    return is_wide and _FEWEST_OBJECTS <= len(pixels) == max(pixels) - min(pixels) + 1


def _has_soft_edges(pixels: Counter[int], between: Counter[int], shape: tuple[int, ...]) -> bool:
    """Whether most values are rare, and occur mostly in the passage from one label to another."""
    blends = {value: count for value, count in pixels.items() if between[value] > count / 2}
    if len(blends) < max(_FEWEST_BLENDS, len(pixels) / 2):
        return False
    blank = int(np.prod(shape)) - pixels.total()
    solid = [blank, *(count for value, count in pixels.items() if value not in blends)]
    return max(solid) > 2 * max(blends.values())


def _placed(labels: LabelImage, raster: Raster, image: Raster | None) -> LabelImage | None:
    """The labels on the grid of `image`, of which a georeferenced file may cover any part."""
    if image is None:
        return labels
    corner = None if image.volume or raster.volume else _corner(raster, image)
    georeference = dict(raster.georeference)
    if corner:
        del georeference["transform"]
    grid = SimpleNamespace(
        size=image.size if corner else raster.size,
        georeference=georeference,
        geometry=raster.geometry if image.volume else None,  # paint programs reset the resolution
    )
    if difference := grid_difference(image, grid):
        raise FileError(image.path, f"{raster.path} {difference}: put the labels on this grid")
    if not corner or (corner == (0, 0) and raster.size == image.size):
        return labels
    sides = zip(corner, raster.size, image.size, strict=True)
    if not all(-length < start < limit for start, length, limit in sides):
        return None
    return LabelImage(_moved(labels, corner), image.size, labels.dtype)


def _corner(labels: Raster, image: Raster) -> tuple[int, int] | None:
    """The row and column of `image` where `labels` start, if their pixels line up on the map."""
    ours, theirs = (each.georeference.get("transform") for each in (image, labels))
    if not (ours and theirs):
        return None
    corners = np.transpose([(x, y, 1) for x in (0, labels.size[1]) for y in (0, labels.size[0])])
    to_map, to_image = (np.reshape(tuple(each), (3, 3)) for each in (theirs, ~ours))
    shifts = (to_image @ to_map @ corners - corners)[:2]
    if labels.size == image.size and np.linalg.norm(shifts, axis=0).max() <= _SAME_SIZE_SHIFT:
        return 0, 0
    column, row = nearest = shifts[:, :1].round()
    aligned = np.linalg.norm(shifts - nearest, axis=0).max() <= _PART_SHIFT
    return (int(row[0]), int(column[0])) if aligned else None


def _moved(labels: LabelImage, corner: tuple[int, int]) -> Callable[[Box], Array]:
    def read(box: Box) -> Array:
        shape = [side.stop - side.start for side in box]
        piece = np.ma.MaskedArray(np.zeros(shape, labels.dtype), True)
        source, target = [], []
        for side, start, length in zip(box, corner, labels.shape, strict=True):
            first, end = max(side.start, start), min(side.stop, start + length)
            if first >= end:
                return piece
            source.append(slice(first - start, end - start))
            target.append(slice(first - side.start, end - side.start))
        piece[tuple(target)] = labels[tuple(source)]
        return piece

    return read
