# The horizontal half of a box filter: the sums of `width` adjacent items along a row.

from libc.stdint cimport uint16_t, uint32_t

from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport whole_vectors
from cypix_ext.window.vectors cimport BUNDLE, slide_16, slide_32, slide_bundles

# Integer lanes wrap around, so they serve for signed numbers too.
ctypedef fused lane_t:
    uint16_t
    uint32_t
    double

cdef enum:
    LANES = 32  # rows are rounded up to this


cdef inline Specialised add_taps(
    const lane_t* row, Py_ssize_t taps, Py_ssize_t windows, lane_t* out
) noexcept nogil:
    cdef Py_ssize_t x, tap
    cdef lane_t total
    for x in range(whole_vectors(windows, LANES)):
        total = row[x]
        for tap in range(1, taps):
            total += row[x + tap]
        out[x] = total


cdef inline void slide_across(
    const lane_t* row, Py_ssize_t width, Py_ssize_t windows, lane_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    cdef lane_t total = 0
    for x in range(width - 1):
        total += row[x]
    if lane_t is uint16_t:
        slide_16(row, row + width - 1, windows, total, out)
    elif lane_t is uint32_t:
        slide_32(row, row + width - 1, windows, total, out)
    else:
        for x in range(windows):
            out[x] = total + row[x + width - 1]
            total += row[x + width - 1] - row[x]


cdef inline void sum_across(
    const lane_t* row, Py_ssize_t width, Py_ssize_t windows, lane_t* out
) noexcept nogil:
    if width > 8:
        slide_across(row, width, windows, out)
    elif width == 8:
        add_taps(row, 8, windows, out)
    elif width == 7:
        add_taps(row, 7, windows, out)
    elif width == 6:
        add_taps(row, 6, windows, out)
    elif width == 5:
        add_taps(row, 5, windows, out)
    elif width == 4:
        add_taps(row, 4, windows, out)
    elif width == 3:
        add_taps(row, 3, windows, out)
    elif width == 2:
        add_taps(row, 2, windows, out)
    else:
        add_taps(row, 1, windows, out)


cdef inline void add_bundles_across(
    const double* row, Py_ssize_t width, Py_ssize_t windows, double** totals
) noexcept nogil:
    # The items are bundles of four terms, whose sums are added to four rows of totals.
    cdef double total[BUNDLE]
    cdef Py_ssize_t x, k
    for k in range(BUNDLE):
        total[k] = 0
        for x in range(width - 1):
            total[k] += row[x * BUNDLE + k]
    slide_bundles(row, row + (width - 1) * BUNDLE, windows, total, totals)
