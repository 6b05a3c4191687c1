"""Local binary patterns.

`square.pyx` is the 3x3 operator, which compares pixels in their own type (`pixels.pxd`), as the
median filter of `median.pyx` does. `circular.pyx` has every operator that samples a ring. It works
on a run of one row at a time, in three steps: `rows.pxd` converts the few rows that the ring
reaches into a rolling buffer, `ring.pxd` interpolates four points at a time and keeps only what
the operator needs of them, and `mappings.pxd` turns the patterns into codes. So the working memory
is some rows, whatever the tile's height. `regions.pyx` finds and counts the pixels of labelled
regions whose whole ring lies in the region.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
