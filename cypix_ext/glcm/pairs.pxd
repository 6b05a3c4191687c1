# The pairs of one offset, as the kernels of maps see them.
#
# Levels are padded so that every window is whole, and are -1 where invalid. A pair sits at the top
# left of its two pixels, so the pairs of a window fill a box. Each is numbered by a key: from 1,
# or 0 if it is invalid. A symmetric matrix has cells for its diagonal, then for one triangle.

from libc.stdint cimport int32_t, uint32_t

from cypix_ext.glcm.formulas cimport CELL, DIFFERENCE, FIRST, SUM, Key, key_of


cdef inline void number_by(
    const int32_t* i, const int32_t* j, Py_ssize_t width, Key key, uint32_t* numbers
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(width):
        numbers[x] = (1 + key_of(key, i[x], j[x])) & -((i[x] | j[x]) >= 0)


cdef inline void number_pairs(
    const int32_t* i, const int32_t* j, Py_ssize_t width, Key key, int32_t bins, bint symmetric,
    uint32_t* numbers,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int32_t low, high
    if key == DIFFERENCE:
        number_by(i, j, width, DIFFERENCE, numbers)
    elif key == SUM:
        number_by(i, j, width, SUM, numbers)
    elif key != CELL:
        number_by(i if key == FIRST else j, j if key == FIRST else i, width, FIRST, numbers)
    elif symmetric:
        for x in range(width):
            low, high = min(i[x], j[x]), max(i[x], j[x])
            numbers[x] = (
                1 + low + ((bins + (high * (high - 1) >> 1)) & -(low != high))
            ) & -(low >= 0)
    else:
        for x in range(width):
            numbers[x] = (1 + i[x] * bins + j[x]) & -((i[x] | j[x]) >= 0)
