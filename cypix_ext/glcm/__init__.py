"""Co-occurrence matrices and their features.

packing.pxd copies a small region out of its image, and counting.pxd counts its pairs into the list
of cells of cells.pxd, or has smooth.pxd do so. describe.pxd and mcc.pxd turn that into features;
regions.pyx is their entry point. stencils.pyx counts large images into dense matrices.

Maps never form a matrix. The window engine (cypix_ext/window) gives exact sums over each window,
from which sums.pxd finds moments and entropies, and windows.pyx the features.

formulas.pxd lists the features, and has the formulas that both ways share.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
