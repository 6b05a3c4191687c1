"""Fast, exact image texture measures and pixel classifiers.

- `measure` makes a table of the features of images or regions, and `measure_map` makes maps of the
  window around each pixel. The features to choose from are in `cypix.features`.
- `glcm_features`, `rdm_features`, `lbp` and their relatives each serve one family of measures.
- `PixelClassifier` learns to label pixels, and `TextureClassifier` whole images. `load` reads a
  saved model. `cluster` and `superslice` label pixels without training.
- `cypix.io` reads and writes files, and `cypix.workflows` does the jobs of the command line.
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
