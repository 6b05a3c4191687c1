"""Where an output lies: its input's georeferencing or voxel grid, thinned by a step."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from cypix._core.types import Array
from cypix.io._raster import Raster


class Placement(NamedTuple):
    """What an output inherits from its input.

    Attributes:
        georeference: Keywords for `rasterio.open`, or none.
        spacing: The distance between planes, rows and columns, or the last two, or none.
        unit: That of the spacing, or "".
        affine: The 4 x 4 matrix from (column, row, plane, 1) to RAS+ coordinates, or None.
        header: The input's NIfTI or NRRD header, or None.
        steps: How many of the input's columns, rows and planes lie between the output's.
        stack: The length of each axis, such as "T" or "Z", that the output's planes run over.
    """

    georeference: Mapping[str, Any] = {}
    spacing: Sequence[float] = ()
    unit: str = ""
    affine: Array | None = None
    header: Any = None
    steps: Sequence[int] = (1, 1, 1)
    stack: Mapping[str, int] = {}


def thinned_size(like: Raster, step: int) -> tuple[int, ...]:
    """The size of `like` with only every `step`-th pixel along each axis."""
    return tuple(math.ceil(side / step) for side in like.size)


def placement_of(like: Raster | None, step: int) -> Placement:
    """The placement of an output whose pixels are centred on every `step`-th pixel of `like`."""
    if like is None:
        return Placement()
    steps = (step, step, step if like.volume else 1)
    stack = {} if like.volume else like.stack
    place = Placement(_thinned(like.georeference, step), steps=steps, stack=stack)
    if (geometry := like.geometry) is None:
        return place
    spacing = [each * n for each, n in zip(geometry.spacing[::-1], steps, strict=False)][::-1]
    affine = None if geometry.affine is None else geometry.affine * (*steps, 1)
    return place._replace(
        spacing=spacing, unit=geometry.unit, affine=affine, header=geometry.header
    )


def _thinned(georeference: Mapping[str, Any], step: int) -> dict[str, Any]:
    thinned = dict(georeference)
    if step == 1:
        return thinned
    corner = (1 - step) / 2  # where the first wide pixel starts, in the input's pixels
    if transform := thinned.get("transform"):
        a, b, c, d, e, f = transform[:6]
        east, north = c + (a + b) * corner, f + (d + e) * corner
        thinned["transform"] = Affine(a * step, b * step, east, d * step, e * step, north)
    if points := thinned.get("gcps"):
        thinned["gcps"] = [
            GroundControlPoint((p.row - corner) / step, (p.col - corner) / step, p.x, p.y, p.z)
            for p in points
        ]
    if rpcs := thinned.get("rpcs"):  # these count from the centre of the first pixel
        terms = rpcs.to_dict()
        in_pixels = ("line_off", "line_scale", "samp_off", "samp_scale")
        thinned["rpcs"] = RPC(**terms | {name: terms[name] / step for name in in_pixels})
    return thinned
