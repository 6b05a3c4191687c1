"""Linear filters and derivatives.

`graph` runs the float32 filters of the default pixel features a row at a time, with the row loops
of `operations.pxd`. `derivatives` has the float64 responses that histograms count. `taps` reads a
pixel's neighbours, `lags` sums their products for a linear fit, and `signs` labels two classes by a
convolution.
"""

from cypix_ext import fastest_builds

__getattr__ = fastest_builds(__name__)
