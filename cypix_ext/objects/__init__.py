"""Superslice: the best connected components over all thresholds.

`smoothing` removes specks and noise, and `noise` measures what remains. `component_tree` then lists
the connected components of every threshold as one tree, and `candidates` scores the border of each
and labels the best. `outlines` adds the objects that were found in a reduced copy to those labels.

`component_tree` and `candidates` take flat images with a margin of two pixels, so that no neighbour
needs a bounds check. Each function allocates its own scratch. The largest is 56 bytes for each node
of the tree, of which there is at most one a pixel.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
