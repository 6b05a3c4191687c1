"""The upgrade of format version 1, and the only place that knows its names.

Version 1 stored each object's Python class and every attribute that ended in an underscore.
"""

from typing import Any

from cypix._saving.record import Record

_KINDS = {
    "PixelClassifier": "pixel_classifier",
    "TextureClassifier": "texture_classifier",
    "Bank": "feature_bank",
    "LinearDiscriminant": "linear_discriminant",
    "KNeighbors": "k_neighbors",
    "ExtendedNeighbors": "extended_neighbors",
    "KernelDiscriminant": "kernel_discriminant",
    "NeighborIndex": "neighbor_index",
    "Space": "space",
    "Neighbors": "neighbors",
    "BoxMeans": "box_means",
    "LocalDifferences": "local_differences",
    "GrayLevels": "gray_levels",
    "Derivatives": "derivatives",
    "GLCM": "glcm",
    "RDM": "rdm",
    "LBP": "lbp",
    "CLBP": "clbp",
    "LTP": "ltp",
    "MRELBP": "mrelbp",
}


def upgraded(name: str, settings: dict[str, Any], attributes: dict[str, Any]) -> Record:
    """The current record of one object, whose own parts have been upgraded already."""
    if name not in _KINDS:
        raise ValueError(f"it holds an unknown class, {name[:80]!r}")
    fields = {key.strip("_"): value for key, value in attributes.items()}
    if name == "Bank":
        settings = _bank(**settings)
    elif name == "GLCM":
        fields.pop("names", None)  # they follow from the settings
    elif name == "RDM" and "limits" in fields:
        fields["distance"] = None  # it followed the size of each image
    elif name == "PixelClassifier" and fields:
        fields["bank"].settings["per_pixel"] = True
    return Record(_KINDS[name], settings, fields)


def _bank(by_band: list[list[Record]], channel_axis: int | None, pixel_type: str) -> dict[str, Any]:
    """Version 1 kept a fitted copy of each feature for each band."""
    return {
        "features": [feature._replace(fields={}) for feature in by_band[0]],
        "learned": [[feature.fields for feature in band] for band in by_band],
        "channel_axis": channel_axis,
        "pixel_type": pixel_type,
        "per_pixel": False,
    }
