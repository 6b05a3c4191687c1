# The horizontal half of a box filter: the sums of `width` adjacent items along a row.

from libc.stdint cimport uint16_t, uint32_t

from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport whole_vectors

# Integer lanes wrap around, so they serve for signed numbers too.
ctypedef fused lane_t:
    uint16_t
    uint32_t
    double

cdef enum:
    LANES = 32  # rows are rounded up to this
    MOST_TAPS = 8  # items that one loop adds


cdef inline Specialised add_taps_by(
    const lane_t* row, Py_ssize_t gap, Py_ssize_t taps, Py_ssize_t count, const lane_t* plus,
    lane_t* out,
) noexcept nogil:
    cdef Py_ssize_t x, tap
    cdef lane_t total
    for x in range(whole_vectors(count, LANES)):
        total = row[x]
        for tap in range(1, taps):
            total += row[x + tap * gap]
        out[x] = total + plus[x] if plus else total


cdef inline void add_taps(
    const lane_t* row, Py_ssize_t gap, Py_ssize_t taps, Py_ssize_t count, const lane_t* plus,
    lane_t* out,
) noexcept nogil:
    # out[x] is the sum of `taps` items of `row` from x on, `gap` apart, and of plus[x] if given.
    if taps == 1:
        add_taps_by(row, gap, 1, count, plus, out)
    elif taps == 2:
        add_taps_by(row, gap, 2, count, plus, out)
    elif taps == 3:
        add_taps_by(row, gap, 3, count, plus, out)
    elif taps == 4:
        add_taps_by(row, gap, 4, count, plus, out)
    elif taps == 5:
        add_taps_by(row, gap, 5, count, plus, out)
    elif taps == 6:
        add_taps_by(row, gap, 6, count, plus, out)
    elif taps == 7:
        add_taps_by(row, gap, 7, count, plus, out)
    else:
        add_taps_by(row, gap, 8, count, plus, out)


cdef inline void slide_across(
    const lane_t* row, Py_ssize_t width, Py_ssize_t windows, lane_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    cdef lane_t total = 0
    for x in range(width - 1):
        total += row[x]
    for x in range(windows):
        out[x] = total + row[x + width - 1]
        total += row[x + width - 1] - row[x]


# A wide box is summed as several runs and a few more items: 31 are six runs of five, and one.
cdef struct Runs:
    Py_ssize_t width, length, count, spare


cdef inline Runs runs_of(Py_ssize_t width) noexcept nogil:
    # The runs that take the fewest loads, or none for a box too wide for two loops.
    cdef Runs best = Runs(width, 0, 0, 0)
    cdef Py_ssize_t length, count, spare, loads, fewest = 4 * MOST_TAPS
    for length in range(1, MOST_TAPS + 1):
        count, spare = width // length, width % length
        loads = (length + 1 if length > 1 else 0) + count + (spare + 2 if spare > 1 else spare)
        if 0 < count <= MOST_TAPS and loads < fewest:
            best, fewest = Runs(width, length, count, spare), loads
    return best


cdef inline void sum_across(
    const lane_t* row, Runs runs, Py_ssize_t windows, lane_t* scratch, lane_t* out
) noexcept nogil:
    cdef const lane_t* none = NULL
    cdef const lane_t* rest = row + runs.width - runs.spare if runs.spare else none
    if runs.count == 0:
        slide_across(row, runs.width, windows, out)
        return
    if runs.spare > 1:
        add_taps(rest, 1, runs.spare, windows, none, out)
        rest = out
    if runs.length > 1:
        add_taps(row, 1, runs.length, windows + runs.width - runs.length, none, scratch)
        row = scratch
    add_taps(row, runs.length, runs.count, windows, rest, out)
