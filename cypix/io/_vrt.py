"""GDAL's virtual rasters, if they only arrange local image files.

A VRT can name URLs, open its sources with any driver, and run code. So GDAL never sees the file
itself. It gets a copy that holds only the elements listed here, in which each source is the
absolute name of a checked file, tied to the driver for its format.
"""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import tifffile

from cypix.io._contents import Contents
from cypix.io._datasets import check_envi_length, dataset_contents
from cypix.io._errors import CUT_SHORT, FileError, Refusal, blaming
from cypix.io._gdal import DRIVERS, Dataset, is_complete
from cypix.io._sources import Source, envi_header


def _names(text: str) -> set[str]:
    return set(text.lower().split())  # GDAL reads names in either case


_SOURCE_NAMES = _names("SourceFilename SourceDataset")
_ELEMENTS = _SOURCE_NAMES | _names(
    """VRTDataset SRS GeoTransform GCPList GCP VRTRasterBand MaskBand Metadata MDI Description
    ColorInterp ColorTable Entry NoDataValue HideNoDataValue Offset Scale UnitType SimpleSource
    ComplexSource AveragedSource NoDataFromMaskSource SourceBand SourceProperties SrcRect DstRect
    NODATA UseMaskBand ScaleOffset ScaleRatio ColorTableComponent LUT Exponent SrcMin SrcMax DstMin
    DstMax MaskValueThreshold RemappedValue BlockXSize BlockYSize GDALWarpOptions WarpMemoryLimit
    ResampleAlg WorkingDataType Option Transformer ApproxTransformer MaxError BaseTransformer
    GenImgProjTransformer SrcGeoTransform SrcInvGeoTransform DstGeoTransform DstInvGeoTransform
    ReprojectTransformer ReprojectionTransformer SourceSRS TargetSRS Options BandList BandMapping
    SrcNoDataReal SrcNoDataImag DstNoDataReal DstNoDataImag SrcAlphaBand DstAlphaBand Cutline"""
)
_ATTRIBUTES = _names(
    """rasterXSize rasterYSize subClass dataType band blockXSize blockYSize relativeToVRT shared
    resampling xOff yOff xSize ySize dataAxisToSRSAxisMapping coordinateEpoch Projection Id Info
    Pixel Line X Y Z GCPZ c1 c2 c3 c4 domain key name src dst clip"""
)
_SUBCLASSES = _names("VRTSourcedRasterBand VRTWarpedDataset VRTWarpedRasterBand")
# These have no bearing on the pixels at full size.
_LEFT_OUT = _names(
    "Overview OverviewList Histograms CategoryNames GDALRasterAttributeTable OpenOptions"
)
_METADATA_DOMAINS = ("", "RPC", "IMAGE_STRUCTURE")


def read_vrt(source: Source) -> Contents:
    """A VRT file."""
    copier = _Copier()
    with blaming(source.path):
        dataset = copier.copy(source)
    return dataset_contents(dataset)._replace(files=copier.files)


class _Copier:
    """Makes the copies of a VRT and of those within it, and checks each source once."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self.names: dict[Path, str] = {}
        self.nested: list[Dataset] = []
        self.begun: set[Path] = set()

    def copy(self, source: Source) -> Dataset:
        if source.file is None:
            raise Refusal("a VRT names other files, so it is read only from a path")
        if (real := source.file.resolve()) in self.begun:
            raise Refusal("it refers to itself in a circle")
        self.begun.add(real)
        root = ElementTree.fromstring(source.mapped())
        _check(root)
        for element in root.iter():
            if element.tag.lower() in _SOURCE_NAMES:
                attributes = {key.lower(): value for key, value in element.items()}
                is_relative = attributes.get("relativetovrt", "0") != "0"
                folder = real.parent if is_relative else Path.cwd()
                element.text = self._checked_name(folder, element.text or "")
                element.attrib = {"relativeToVRT": "0"}
        self.begun.remove(real)
        copy = Source(ElementTree.tostring(root, "unicode").encode())
        copy.path = source.path
        return Dataset(copy, DRIVERS["vrt"], parts=tuple(self.nested))

    def _checked_name(self, folder: Path, name: str) -> str:
        if _is_remote(name) or name.startswith(("//", "\\\\")):
            raise Refusal(f"its source {name!r} is not a local file, and nothing is fetched")
        if not os.path.isfile(path := folder / name):
            raise Refusal(f"its source {name!r} is missing, or is not a local file")
        if path not in self.names:
            self.files.append(path)
            try:
                with blaming(path):
                    self.names[path] = self._open(Source(path))
            except FileError as error:
                raise Refusal(f"in its source {error}") from error
        return self.names[path]

    def _open(self, source: Source) -> str:
        """The name by which GDAL opens a source with the right driver and no other."""
        if (kind := source.format()) == "vrt":
            self.nested.append(self.copy(source))
            return self.nested[-1].name
        if kind not in DRIVERS:
            raise Refusal(f"a VRT cannot read the format {kind}")
        if kind == "tiff":
            with source.open() as file, tifffile.TiffFile(file) as tiff:
                if not is_complete(tiff):
                    raise Refusal(CUT_SHORT)
        dataset = Dataset(source, DRIVERS[kind])
        if "?" in dataset.name:
            raise Refusal("a VRT cannot read a name with '?' in it: rename it")
        with dataset.opened():  # which checks its side-car files
            if kind == "envi":
                check_envi_length(dataset)
                self.files.append(envi_header(source.path) or source.path)
        dataset.close()
        return f"vrt://{dataset.name}?if={dataset.driver}"


def _check(element: ElementTree.Element) -> None:
    """Refuse all that is not known to be harmless, and drop what is not needed."""
    tag = element.tag.lower()
    attributes = {key.lower(): value for key, value in element.items()}
    unknown = [key for key in element.attrib if key.lower() not in _ATTRIBUTES]
    unknown += [
        value
        for key, value in element.items()
        if key.lower() == "subclass" and value.lower() not in _SUBCLASSES
    ]
    if tag not in _ELEMENTS or (tag in _SOURCE_NAMES and len(element)):
        unknown.append(element.tag)
    if unknown:
        raise Refusal(
            f"it uses {unknown[0]}, but a VRT may only arrange or warp local image files: "
            f"convert it with gdal_translate"
        )
    texts = [*attributes.values(), element.text or ""]
    if tag not in {*_SOURCE_NAMES, "mdi", "description"} and any(map(_is_remote, texts)):
        raise Refusal(f"its {element.tag} is not local, and nothing is fetched")
    element[:] = [child for child in element if not _is_left_out(child)]
    for child in element:
        child.tail = None
        _check(child)


def _is_left_out(element: ElementTree.Element) -> bool:
    if element.tag.lower() == "metadata":
        return any(value not in _METADATA_DOMAINS for value in element.attrib.values())
    return element.tag.lower() in _LEFT_OUT


def _is_remote(text: str) -> bool:
    """Whether `text` holds a URL or one of GDAL's virtual paths, even behind a prefix."""
    return bool(re.search(r"://|(?<![\w.-])/vsi", text))
