# Running counts: for each window, statistics of the histogram of its pairs' numbers.
#
# Six methods give the same whole numbers, each fastest somewhere; see the folder's note. A cell
# has a weight: 2 on the diagonal of a symmetric matrix, where a pair is its own mirror image, and
# otherwise 1. With n pairs in a cell, a method finds for each window
#
#   squares     the sum of weight * n^2
#   logs[0]     the sum of -(n log2 n + weight * n), each term rounded to LOG_BITS binary places
#   logs[1]     the sum of what that rounding left out, to RESIDUAL_BITS places
#   peaks       the greatest weight * n
#
# Methods sum the logs as whole numbers, of which 1 stands for `log_unit`.

from libc.math cimport floor
from libc.stdint cimport int16_t, int64_t, uint32_t

from cypix_ext.common cimport portable_log2
from cypix_ext.window.strip cimport Box, Key

cdef enum:
    # One more pair in a small window then adds under 2^24 to either sum: three bytes.
    LOG_BITS = 20
    RESIDUAL_BITS = 42
    TABLED_COUNTS = 1 << 14
    TALLY_CELLS = 32


cdef enum Method:
    MATCHES, LANES, MARKS, WALK, TALLIES, COLUMNS


# One 15-bit digit of a box sum that is read from the whole histogram, which only TALLIES keeps.
cdef struct CountedTerm:
    int16_t digits[TALLY_CELLS]  # by cell, from cell 1 on
    double place  # what 1 in this digit stands for; the least comes first
    double* totals  # by window


cdef struct Counts:
    Method method
    void* state  # the method's own
    Key key
    Py_ssize_t cells  # a number above those of all pairs
    uint32_t diagonal  # the cells from 1 to this have weight 2
    Py_ssize_t box_count
    Box* boxes
    Py_ssize_t pairs  # the most that a window holds
    const int64_t* tables[2]  # `rounded_log` of the counts below TABLED_COUNTS

    # The results by window, or NULL for those that are not wanted.
    double* squares
    double* logs[2]
    double* peaks
    Py_ssize_t term_count
    CountedTerm* terms


cdef inline int64_t rounded_log(int64_t n, Py_ssize_t part) noexcept nogil:
    # n log2 n in fixed point (part 0), or its residual (part 1).
    cdef double exact = n * portable_log2(max(n, 1)) * (1 << LOG_BITS), whole = floor(exact + 0.5)
    if part == 0:
        return <int64_t>whole
    return <int64_t>floor((exact - whole) * (1 << (RESIDUAL_BITS - LOG_BITS)) + 0.5)


cdef inline double log_unit(Py_ssize_t part) noexcept nogil:
    return -1.0 / (1LL << RESIDUAL_BITS if part else 1LL << LOG_BITS)


cdef inline int64_t n_log_n(const Counts* counts, int64_t n, Py_ssize_t part) noexcept nogil:
    return counts.tables[part][n] if n < TABLED_COUNTS else rounded_log(n, part)
