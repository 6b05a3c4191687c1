"""The loops behind the default features of `TextureClassifier`.

`lighting` repairs hot pixels, and gives the box sums with which uneven light is levelled.
`shapes` makes an image pyramid and sums its derivatives. Both take integer images and sum
in integers, so no result depends on the CPU, or on flips and quarter turns of the image. The
callers, `cypix/models/image/lighting.py` and `shapes.py`, allocate every array.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
