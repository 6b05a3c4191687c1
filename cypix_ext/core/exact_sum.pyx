# A sum of floats with no rounding, and so the same in any order.

from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy


def add(const double[::1] values not None, int64_t[:, ::1] sums not None):
    """Add the high 27 and low 26 bits of each significand to the row of its sign and exponent."""
    cdef Py_ssize_t i
    cdef uint64_t bits, row, significand
    with nogil:
        for i in range(values.shape[0]):
            memcpy(&bits, &values[i], 8)
            row = bits >> 52
            significand = (bits & 0xFFFFFFFFFFFFFULL) | <uint64_t>(row & 2047 != 0) << 52
            sums[row, 0] += <int64_t>(significand >> 26)
            sums[row, 1] += <int64_t>(significand & 0x3FFFFFFULL)
