# Box sums of four tables at once. Each key's four terms lie side by side, so that one look-up and
# one vector addition serve them all.

from cypix_ext.window.hints cimport Unshared
from cypix_ext.window.vectors cimport BUNDLE, slide_bundles


cdef inline void add_unbundled(
    const double* bundles, Py_ssize_t windows, Unshared a, Unshared b, Unshared c, Unshared d
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(windows):
        a[x] += bundles[x * BUNDLE]
        b[x] += bundles[x * BUNDLE + 1]
        c[x] += bundles[x * BUNDLE + 2]
        d[x] += bundles[x * BUNDLE + 3]


cdef inline void add_bundles(
    const double* columns, Py_ssize_t width, Py_ssize_t windows, double* across, double** totals
) noexcept nogil:
    # Add the sums of each window's columns to its four totals.
    cdef double total[BUNDLE]
    cdef Py_ssize_t x, k
    for k in range(BUNDLE):
        total[k] = 0
        for x in range(width - 1):
            total[k] += columns[x * BUNDLE + k]
    slide_bundles(columns, columns + (width - 1) * BUNDLE, windows, total, across)
    add_unbundled(across, windows, totals[0], totals[1], totals[2], totals[3])
