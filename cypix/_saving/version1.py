"""The upgrade of format version 1, and the only place that knows its names.

Version 1 stored each object's Python class and every attribute that ended in an underscore.
"""

import math
from typing import Any

import numpy as np

from cypix._saving.record import Record

_KINDS = {
    "PixelClassifier": "pixel_classifier",
    "TextureClassifier": "texture_classifier",
    "Bank": "feature_bank",
    "LinearDiscriminant": "linear_discriminant",
    "KNeighbors": "k_neighbors",
    "ExtendedNeighbors": "extended_neighbors",
    "KernelDiscriminant": "kernel_ridge",
    "Space": "feature_space",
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
    fields = {key.strip("_"): value for key, value in attributes.items()}
    if name == "NeighborIndex":
        return Record(name, settings, fields)  # its classifier takes it apart
    if name not in _KINDS:
        raise ValueError(f"it holds an unknown class, {name[:80]!r}")
    if name == "Bank":
        settings = _bank(**settings)
    elif name == "GLCM":
        fields.pop("names", None)  # they follow from the settings
    elif name == "RDM" and "limits" in fields:
        fields["distance"] = None  # it followed the size of each image
    elif name == "PixelClassifier" and fields:
        fields["bank"].settings["per_pixel"] = True
        fields |= _notes(fields) | {"edge_aware": False}
        fields |= dict.fromkeys(("blend", "recipe", "plane_gap", "spans", "blanks"))
    elif name == "TextureClassifier" and fields:
        fields = _texture_classifier(settings, fields | _notes(fields))
    elif name in ("KNeighbors", "ExtendedNeighbors") and fields:
        fields = _neighbors(fields)
    elif name == "Space":
        settings = {"blocks": [(kind, width, 1.0) for kind, width in settings["blocks"]]}
    elif name == "KernelDiscriminant":
        settings = fields["space"].settings
        fields["familiar_distance"] = math.inf  # its confidence did not fall with distance
    return Record(_KINDS[name], settings, fields)


def _texture_classifier(settings: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 measured images as they were. Its default features had `means`, and colour."""
    by_default, bands = fields["means"] is not None, len(fields["bank"].settings["learned"])
    gallery = {"space": fields.pop("space"), "points": fields.pop("points"), "radii": None}
    return fields | {
        "cues": ["colour"] if by_default and bands > 1 else [],
        "even_light": False,
        "augmented": by_default and settings["classifier"] is None,
        "image_shape": None,
        "gallery": Record("gallery", {}, gallery),
    }


def _neighbors(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 stored the search tree, in whose order equal rows were one point."""
    index = fields.pop("index")
    metric, tree = index.settings["metric"], index.fields
    members, weights = tree["members"], tree["weights"]
    if not 0 < weights.min() <= weights.max() <= len(members) == weights.sum():
        raise ValueError("its search tree is inconsistent")
    point_of_row = np.repeat(np.arange(len(weights)), weights)[np.argsort(members)]
    rows = tree["points"][point_of_row]
    if "radii" in fields:
        fields["squared_radii"] = fields.pop("radii")[point_of_row]
        fields["own_shares"] = fields.pop("losses")[point_of_row] / 2**32
    return fields | {
        "metric": metric,
        "rows": rows * rows if metric == "hellinger" else rows,  # it stored their square roots
        "labels": tree["labels"][point_of_row],
    }


def _notes(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields that both image models share. The command kept two of them in `metadata_`."""
    classes, metadata = fields["classes"].tolist(), fields["metadata"]
    bands, colours = metadata.get("bands"), metadata.get("colours")
    is_choice = bands in ("all", "grey") if isinstance(bands, str) else _are_numbers(bands)
    has_colours = _are_numbers(colours) and len(colours) == len(classes)
    return {
        "class_names": {},
        "class_colors": dict(zip(classes, colours, strict=True)) if has_colours else {},
        "input": {"bands": bands} if is_choice else {},
        "held_out": None,
    }


def _are_numbers(value: Any) -> bool:
    """Whether this could be the command's list of bands or colours, and not a user's own value."""
    return isinstance(value, list | tuple) and all(
        type(item) is int and 0 <= item <= 0xFFFFFF for item in value
    )


def _bank(by_band: list[list[Record]], channel_axis: int | None, pixel_type: str) -> dict[str, Any]:
    """Version 1 kept a fitted copy of each feature for each band."""
    return {
        "features": [feature._replace(fields={}) for feature in by_band[0]],
        "learned": [[feature.fields for feature in band] for band in by_band],
        "channel_axis": channel_axis,
        "pixel_type": pixel_type,
        "per_pixel": False,
    }
