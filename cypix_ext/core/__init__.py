"""Loops that every family uses. The `.pyx` files are independent of each other.

`pixels` helps to read a tile. `limits` gathers what the default limits of the grey levels are
chosen from, and `levels` then turns values into levels. `runs` lists labelled regions as runs of
pixels. `exact_sum` adds floats without rounding, and `combine` averages a region's values over its
offsets.

The `.pxd` files are parts of other folders' kernels: `regions` walks a group of regions, `rows` has
the small steps on rows of pixels, `values` names the types of pixels, and `scratch` reserves a
call's working memory.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
