# How kernels see labelled regions: as runs of pixels, in raster order.


# A row of `Regions.runs`.
cdef struct Run:
    Py_ssize_t plane, row, first, end
