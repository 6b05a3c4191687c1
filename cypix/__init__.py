"""Fast, exact image texture measures and pixel classifiers.

Arguments that mean the same wherever they appear:

mask
    Non-zero where a pixel is valid; one plane or the image's shape. NaN and a masked array's
    masked cells are invalid too. There, float results are NaN, and codes and labels are masked.
labels
    Measure each non-zero label's region, in ascending order.
channel_axis, volume
    Whether a 3-D array is bands, each measured on its own, or a volume.
bins, limits
    How values become grey levels: see `quantize`.
workers
    The number of threads; -1 is every usable CPU. Results do not depend on it.
out
    Where to write the result: an array, a memory map, or anything that takes slice assignment.
progress
    A function to call with the share of the work that is done, from 0 to 1.
"""

from importlib import import_module

import cypix_ext  # noqa: F401 - fails now if the kernels are not compiled

__version__ = "0.1.0"

# A name's module is loaded on first use, so that a program pays only for what it calls.
# Type checkers read __init__.pyi.
_NAMES = {
    "_core.maps": ["measure_map"],
    "_core.quantize": ["bin_edges", "quantize"],
    "_core.tables": ["measure"],
    "classifiers.extended": ["ExtendedNeighbors"],
    "classifiers.linear": ["LinearDiscriminant"],
    "classifiers.neighbors": ["KNeighbors", "edit_neighbors"],
    "models.loading": ["load"],
    "models.cluster": ["cluster"],
    "models.pixel.classifier": ["PixelClassifier"],
    "models.image.classifier": ["TextureClassifier"],
    "features.lbp.distances": ["histogram_distance"],
    "features.glcm.functions": ["glcm", "glcm_features", "glcm_matrix_features"],
    "features.glcm.maps": ["glcm_map"],
    "features.lbp.patterns": ["circular_lbp", "lbp", "lbp_contrast", "lbp_variance"],
    "features.lbp.histograms": ["lbp_histogram", "lbp_map"],
    "features.rdm.functions": ["rdm", "rdm_features", "rdm_vectors"],
    "features.rdm.maps": ["rdm_map"],
    "models.superslice.objects": ["superslice"],
}

__all__ = sorted(["features", *(name for names in _NAMES.values() for name in names)])


def __getattr__(name: str) -> object:
    if name in ("features", "io", "workflows"):
        return import_module(f"cypix.{name}")
    for module, names in _NAMES.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f"cypix.{module}"), name))
    raise AttributeError(f"module 'cypix' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
