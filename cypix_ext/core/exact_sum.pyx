# Sums of floats with no rounding, which are therefore the same in any order.
#
# Every float is a whole multiple of 2^-1074, so a sum is a long integer in those units.

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    DIGITS = 68  # of 32 bits: the 2,098 bits that floats span, and room for carries and a sign
    NOT_FINITE = 2047  # the exponent of NaN and infinities
    BETWEEN_CARRIES = 1 << 29  # additions, each of which adds less than 2^33 to a digit

SUM_BYTES = 4 * DIGITS


cdef inline void carry(int64_t* digits) noexcept nogil:
    cdef Py_ssize_t i
    cdef int64_t low
    for i in range(DIGITS - 1):
        low = <uint32_t>digits[i]
        digits[i + 1] += (digits[i] - low) // (<int64_t>1 << 32)
        digits[i] = low


cdef inline bint add(double value, int64_t* digits) noexcept nogil:
    # False if the value is not finite, and so is left out.
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    cdef uint64_t exponent = (bits >> 52) & NOT_FINITE, is_normal = exponent != 0
    if exponent == NOT_FINITE:
        return False
    cdef uint64_t significand = (bits & 0xFFFFFFFFFFFFFULL) | is_normal << 52
    cdef uint64_t place = (exponent - is_normal) // 32, shift = (exponent - is_normal) % 32
    cdef uint64_t low = (significand & 0xFFFFFFFFULL) << shift, high = (significand >> 32) << shift
    cdef int64_t sign = 1 - 2 * <int64_t>(bits >> 63)
    digits[place] += sign * <int64_t><uint32_t>low
    digits[place + 1] += sign * <int64_t>((low >> 32) + <uint32_t>high)
    digits[place + 2] += sign * <int64_t>(high >> 32)
    return True


def sum_groups(
    const double[::1] values not None, Py_ssize_t[::1] sizes not None,
    uint8_t[:, ::1] sums not None,
):
    """Sum consecutive groups of `sizes` values, each to a little-endian signed integer.

    Values that are not finite are left out, and are taken off their group's size.
    """
    cdef int64_t[DIGITS] digits
    cdef Py_ssize_t group, i, finite, start = 0
    with nogil:
        for group in range(sizes.shape[0]):
            memset(digits, 0, sizeof(digits))
            finite = 0
            for i in range(start, start + sizes[group]):
                finite += add(values[i], digits)
                if i & (BETWEEN_CARRIES - 1) == 0:
                    carry(digits)
            carry(digits)
            start += sizes[group]
            sizes[group] = finite
            for i in range(4 * DIGITS):
                sums[group, i] = <uint8_t>(<uint64_t>digits[i >> 2] >> 8 * (i & 3))
