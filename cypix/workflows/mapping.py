"""Maps of the texture around each pixel of image files."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from cypix._core.checks import check_int
from cypix._core.maps import measure_map
from cypix._core.types import Progress, Size
from cypix.features import Feature
from cypix.io import create_image
from cypix.workflows import _paths as paths
from cypix.workflows._batch import Batch, OnError, Share
from cypix.workflows._comparable import Alike, Comparable, Opened
from cypix.workflows._errors import SettingsError
from cypix.workflows._inputs import Inputs
from cypix.workflows._selection import USUAL, GreyLevels, Selection
from cypix.workflows._sources import FileName, Images, Reading, Source


class MapFile(NamedTuple):
    """A file that `map_files` wrote.

    Attributes:
        path: The file.
        band_names: The name of each of its bands, such as "contrast" or "nir_contrast_window5".
        levels: The grey levels that were used, by the name of the image's channel.

    Example:
        >>> cypix.io.write_image("photo.png", np.eye(8, dtype=np.uint8))
        >>> written = cypix.workflows.map_files("photo.png", "maps.tif", "contrast")["photo.png"]
        >>> written.path.name, written.band_names
        ('maps.tif', ['contrast'])
    """

    path: Path
    band_names: list[str]
    levels: dict[str, GreyLevels]


def map_files(
    images: Images,
    output: FileName,
    features: str | Sequence[str] = USUAL,
    *,
    windows: list[Size] | None = None,
    step: int = 1,
    bins: int | Sequence[float] | None = None,
    bin_width: float | None = None,
    binning: str = "equal",
    limits: tuple[float, float] | str | None = None,
    distances: Sequence[int] | None = None,
    max_distance: int | None = None,
    in_plane: str | None = None,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> dict[str, MapFile]:
    """Map the texture around each pixel of image files, tile by tile: `cypix map`.

    Each output has a float32 band for each value, window and band of its image, and that image's
    georeferencing, or its spacing and orientation. The maps of a batch can be compared: files are
    converted to the scale and offset of the first, and each channel has one set of grey levels.

    Args:
        images: A file or folder, or a list of them. A list within it has one file for each band.
        output: The file to write, or a folder for one of each image.
        features: Names of values or families, as `cypix.features.named` takes them.
        windows: One or more windows, each an odd side or a tuple of them: `[5, 11]` or `[(5, 9)]`.
            By default each family has its own, which is 7 for all that measure grey levels.
        step: Measure only every `step`-th pixel along each axis.
        bins: The number of grey levels, 32 by default, or their edges.
        bin_width: The width of a grey level, in place of `bins`.
        binning: "equal" for levels of equal width, or "quantile" for equally full ones.
        limits: The (low, high) that the levels span, or "region" for each band's whole range. By
            default 0 and 255 for bytes, and else the range of the values, less outliers.
        distances: The distances of co-occurring pairs; 1 by default.
        max_distance: The longest run of run difference; by default half the window.
        in_plane: For volumes, "separate" or "pooled", as for `cypix.measure_map`.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            done. By default the first error is raised.
        **reading: `bands` ("grey" by default), `axes`, `nodata`, `mask` and `volume`, as for
            `measure_files`.

    Returns:
        A `MapFile` for each image that was done, by the image's name.

    Example:
        >>> import pathlib, tempfile, skimage.data
        >>> photo = pathlib.Path(skimage.data.__file__).with_name("brick.png")
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     (maps,) = map_files(photo, folder, "contrast", windows=[5, 11]).values()
        >>> maps.band_names, str(maps.levels["grey"])
        (['contrast_window5', 'contrast_window11'], '32 levels from 0 to 255')
    """
    settings = {"bins": bins, "bin_width": bin_width, "limits": limits, "distances": distances}
    selection = Selection.checked(
        features, binning, in_plane, settings | {"max_distance": max_distance}
    )
    by_suffix, step = _by_window(selection, windows), check_int("step", step, 1)
    batch = Batch(workers, progress, on_error)
    if not (sources := batch.find(images)):
        return {}
    names = paths.output_names(output, sources, paths.float_suffix)
    inputs = Inputs(sources, {"bands": "grey", **reading}, names.values())
    paths.check_names(output, names, "maps")
    headings = cache(partial(_headings, by_suffix))

    def write(source: Source, opened: Opened, alike: Alike, share: Share) -> MapFile:
        raster, (own, ordered) = opened.raster, headings(opened.raster.volume)
        prefixes = [""] if raster.channel_axis is None else [f"{name}_" for name in raster.names]
        band_names = [prefix + heading for prefix in prefixes for heading in ordered]
        listed = [f for each in by_suffix.values() for f in each.features_on(alike.levels)]
        measure = partial(
            measure_map,
            features=listed,
            channel_axis=raster.channel_axis,
            volume=raster.volume,
            in_plane=in_plane,
        )
        # The maps of one pixel have the names that `out=` must use.
        keys = measure(np.zeros((1,) * len(raster.size) + raster.shape[len(raster.size) :]))
        with create_image(
            paths.with_folder(names[source]),
            raster,
            band_names=band_names,
            step=step,
            tags=_tags(listed, len(raster.size), alike.levels),
            workers=share.workers,
        ) as out:
            maps = out.maps
            targets = (maps[prefix + heading] for prefix in prefixes for heading in own)
            measure(raster, step=step, out=dict(zip(keys, targets, strict=True)), **share._asdict())
        return MapFile(
            names[source], band_names, dict(zip(raster.channels, alike.levels, strict=True))
        )

    job = Comparable(inputs, selection, write)
    if inputs.first:  # bad settings are then one error, and not one for each file
        headings(inputs.first.volume)
    return {str(source): written for source, written in job.run(batch).items()}


def _by_window(selection: Selection, windows: list[Size] | None) -> dict[str, Selection]:
    """The selection with each window, by what the names of its maps end in."""
    if windows is None:
        by_suffix = {"": selection}
    elif not isinstance(windows, list) or not windows:
        raise TypeError(f"windows must be a list, such as [5, 11] or [(5, 9)], not {windows!r}")
    else:
        sizes = {f"_window{_window_name(size)}": size for size in windows}
        by_suffix = {
            k if len(sizes) > 1 else "": selection.with_window(v) for k, v in sizes.items()
        }
    for settings in (f.get_params() for each in by_suffix.values() for f in each.features()):
        reach = max(settings.get("distances") or [1])
        if "window" in settings and reach >= np.max(settings["window"]):
            raise SettingsError(f"no pair {reach} apart fits in the window: give a wider --window")
    return by_suffix


def _window_name(size: Size, axes: int = 1) -> str:
    return "x".join(map(str, size if isinstance(size, Sequence) else [size] * axes))


def _headings(by_suffix: Mapping[str, Selection], volume: bool) -> tuple[list[str], list[str]]:
    """What one band's maps are called, in the order that they are made and that they are stored."""
    made, stored = [], []
    for suffix, selection in by_suffix.items():
        headings = selection.headings(volume, per_pixel=True)
        made += [headings[name] + suffix for name in selection.columns(volume, per_pixel=True)]
        stored += [heading + suffix for heading in headings.values()]
    return made, stored


def _tags(
    features: Sequence[Feature], axes: int, levels: Sequence[GreyLevels]
) -> dict[str, object]:
    """What a file records of how its maps were made."""
    sizes = filter(None, (feature.get_params().get("window") for feature in features))
    first = levels[0]
    tags = {
        "window": ",".join(dict.fromkeys(_window_name(size, axes) for size in sizes)),
        "bins": first.bins,
        "bin_width": first.bin_width,
        "limits": first.low is not None and [(each.low, each.high) for each in levels],
        "edges": first.edges and [each.edges for each in levels],
    }
    return {name: value for name, value in tags.items() if value}
