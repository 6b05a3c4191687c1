"""The run difference method: pairs of pixels at every distance along some directions.

- `lines.pxd` copies a region out one line at a time, for any direction and mask.
- `counting.pxd` counts the pairs of one line, directly or with a sliding histogram.
- `regions.pyx` chooses between those for each region, and turns counts into features. It also
  counts one slice of an image that is too large for a single call.
- `windows.pyx` turns the window engine's sums into maps of the features.

Each call reserves its own scratch, which follows the longest line and the number of levels.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
