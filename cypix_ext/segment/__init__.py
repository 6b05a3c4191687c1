"""The loops of `PixelClassifier`'s default rule, with a plane for each column or class.

`network` has the matrix product and the compression of inputs, with which the neural network is
both trained and run, and turns scores into probabilities. `smoothing` averages those probabilities
between similar pixels. Every sum has a fixed order, so no result depends on the tile or the CPU.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
