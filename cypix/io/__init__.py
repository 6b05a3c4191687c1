"""Images, labels and results as files, just as the commands read and write them.

It needs the packages of the `cli` extra.
"""

try:
    from cypix.io._label_image import LabelImage, Labels
    from cypix.io._label_reading import open_labels, read_labels
    from cypix.io._overlay import overlay
    from cypix.io._raster import Raster
    from cypix.io._reading import open_image, read_image
    from cypix.io._spool import ImageWriter
    from cypix.io._table import write_table
    from cypix.io._writing import create_image, write_image
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f'reading image files needs {error.name}: in a clone of cypix, pip install ".[cli]"',
        name=error.name,
    ) from error
except ImportError as error:
    cause = " ".join(str(error).split())
    remedy = "on Debian or Ubuntu, apt-get install libexpat1" if "libexpat" in cause else ""
    raise ImportError(
        f"reading image files needs a library that does not load ({cause}): "
        f"{remedy or 'install it again'}",
        name=error.name,
    ) from error

__all__ = [
    "ImageWriter",
    "LabelImage",
    "Labels",
    "Raster",
    "create_image",
    "open_image",
    "open_labels",
    "overlay",
    "read_image",
    "read_labels",
    "write_image",
    "write_table",
]
