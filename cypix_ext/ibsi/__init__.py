"""The IBSI's families: runs, zones, dependence, tone difference and first order.

A set of pixels (a region, a window, or a slab of a large image) is painted on a *canvas*: a flat
int32 array of grey levels from 1, with zeros outside the set and in a border around it. A neighbour
is then a fixed offset, and no loop tests for edges.

- `patch.pxd` describes a set on its canvas.
- `items.pxd` finds runs and dependences, and `zones.pxd` zones. Each has a level and a size.
- `tally.pxd` counts items by level and size, in memory that follows the cells that occur.
- `formulas.pxd` has the features that those three families share.
- `tones.pxd` has the neighbourhood grey tone differences and their features.
- `sets.pyx` owns the memory, and paints and measures regions, windows and slabs.
- `run_windows.pyx` is a faster way to the runs of windows: it updates the counts as they slide.
- `window_batches.pyx` is one to their zones and dependences: a vector holds many windows.
- `first_order.pyx` needs no levels: it gathers the values, and describes them once sorted.

Features that are plain sums over a window come from the window engine, in `cypix_ext/window`.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
