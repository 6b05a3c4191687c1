"""Whether two images lie on one grid, so that their pixels can be paired."""

import itertools
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from cypix._core.types import Array
from cypix.io._contents import Geometry

_MAX_SHIFT = 0.1  # pixels; coordinates are often rounded when a file is saved


class Gridded(Protocol):
    """An image's size and place."""

    @property
    def size(self) -> tuple[int, ...]: ...
    @property
    def georeference(self) -> Mapping[str, Any]: ...
    @property
    def geometry(self) -> Geometry | None: ...


def grid_difference(image: Gridded, other: Gridded) -> str | None:
    """How the grid of `other` differs from that of `image`, as in "has another CRS", or None.

    Only what both of them state is compared.
    """
    if image.size != other.size:
        found, wanted = (" x ".join(map(str, each.size[::-1])) for each in (other, image))
        return f"is {found} pixels, not {wanted}"
    systems = [each.georeference.get("crs") for each in (image, other)]
    if all(systems) and systems[0] != systems[1]:
        codes = {crs.to_epsg() for crs in systems if crs} - {None}
        if len(codes) > 1:
            return "has another CRS"
    ours, theirs = (each.georeference.get("transform") for each in (image, other))
    if ours and theirs:
        matrices = (np.reshape(tuple(each), (3, 3)) for each in (ours, theirs))
        if _shift(*matrices, size=image.size[-2:]) > _MAX_SHIFT:
            return "lies elsewhere on the map"
    geometries = [each.geometry for each in (image, other) if each.geometry]
    affines = [each.affine for each in geometries if each.affine is not None]
    if len(affines) == 2 and _shift(*affines, size=(1, *image.size)[-3:]) > _MAX_SHIFT:
        return "has another spacing, orientation or origin"
    if len(geometries) == 2 and len(affines) < 2 and geometries[0].unit == geometries[1].unit:
        sides = zip(image.size[::-1], *(each.spacing[::-1] for each in geometries), strict=False)
        if any(length * abs(one - two) > _MAX_SHIFT * one for length, one, two in sides):
            return "has another spacing"
    return None


def _shift(ours: Array, theirs: Array, *, size: tuple[int, ...]) -> float:
    """The greatest distance, in pixels, between the corners of two grids."""
    corners = np.transpose([(*at, 1) for at in itertools.product(*((0, n) for n in size[::-1]))])
    moved = np.linalg.pinv(ours[:-1, :-1]) @ ((theirs - ours) @ corners)[:-1]
    return float(np.linalg.norm(moved, axis=0).max())
