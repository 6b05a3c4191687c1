"""The loops of the classifiers on tables.

`nearest` searches the k-d tree that `cypix/classifiers/_tree.py` lays out: it screens candidates in
float32, and decides among them in float64. `scores` gives linear scores and their softmax, summed
in a fixed order. `distances` compares given pairs of histograms, or a few points with many. The
callers allocate every array, a batch of rows at a time.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
