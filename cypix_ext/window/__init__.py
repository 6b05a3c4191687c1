"""The window engine: exact sums over every window of a picture or volume, for any family.

A family describes its sums to cypix/_core/windows.py, and writes only the formulas that turn them
into features. A picture is a volume one plane deep. A tile is scanned in strips a few hundred
windows wide, one row at a time, so that each row of sums is used while it is still in the cache.
All sums are whole numbers, so no result depends on tiles, methods or the instruction set.

    scan.pyx        the loop over planes, strips and rows; it owns all the scratch
    strip.pxd       the padded levels, and where the pairs of a window lie in them
    means.pxd       what a family's kernel sees: rows of sums in, float32 maps out
    boxes.pxd       box sums of a term of each pair, with across.pxd
    counters.pxd    statistics of each window's histogram (counts.pxd), by one of six methods:
      matches.pxd     small windows: pairs are compared with their neighbours (comparisons.pxd),
                      which also gives the peaks (match_peaks.pxd)
      columns.pxd     small windows and few cells: a histogram for each column of pairs
      lanes.pxd       middling windows: a counter for each cell and window (*_lanes.pxd)
      tallies.pxd     up to 32 cells and many offsets: whole histograms, each in a vector
      marks.pxd       few cells, or windows far apart: whole histograms
      walk.pxd        anything else: a single histogram that moves
    term_means.pyx  a shortcut for maps that are only the mean of one term

The first two methods keep their rows of pairs in pair_ring.pxd. vectors.h has the few vector
operations that compilers cannot make from plain loops.

Memory follows the strip's width and the number of sums; columns, lanes and marks also grow with the
number of cells, and the walk with the window. cypix/_core/window_layout.py narrows the strips for
the last three.

Two kernels give more than a few sums a window: histograms.pyx has the shares of all the codes in a
window, at any points, and linear_scores.pyx folds a linear classifier into the windows.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
