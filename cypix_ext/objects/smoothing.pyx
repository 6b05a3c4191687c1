# Preparing an image for thresholds: specks are clipped, and the rest is smoothed.
# Also built for AVX2.

import numpy as np

from libc.stdint cimport int32_t, uint8_t, uint32_t


cdef inline void clip_row(
    const int32_t* above, const int32_t* row, const int32_t* below, Py_ssize_t n, int32_t* clipped
) noexcept nogil:
    # No pixel may exceed the second brightest of its eight neighbours.
    cdef Py_ssize_t x, i
    cdef int32_t first, second
    cdef int32_t[7] others
    for x in range(n):
        others = [
            above[x], above[x + 1], row[x - 1], row[x + 1], below[x - 1], below[x], below[x + 1]
        ]
        first, second = above[x - 1], 0
        for i in range(7):
            first, second = max(first, others[i]), max(second, min(first, others[i]))
        clipped[x] = min(row[x], second)


def clip_specks(const int32_t[:, ::1] padded not None):
    """Levels without specks of one or two pixels. They come with a margin of one pixel of zeros."""
    result = np.empty((padded.shape[0] - 2, padded.shape[1] - 2), np.int32)
    cdef int32_t[:, ::1] clipped = result
    cdef Py_ssize_t y, n = clipped.shape[1]
    with nogil:
        for y in range(clipped.shape[0]):
            clip_row(&padded[y, 1], &padded[y + 1, 1], &padded[y + 2, 1], n, &clipped[y, 0])
    return result


def binomial_sums(const int32_t[:, ::1] levels not None):
    """Sums over 3 x 3 with weights that add up to 16. The edge's pixels repeat beyond it."""
    cdef Py_ssize_t y, x, rows = levels.shape[0], n = levels.shape[1]
    result = np.empty((rows, n), np.int32)
    cdef int32_t[:, ::1] sums = result
    cdef int32_t[::1] scratch = np.empty(n + 2, np.int32)
    cdef int32_t* columns = &scratch[1]
    cdef int32_t* out
    cdef const int32_t* above
    cdef const int32_t* row
    cdef const int32_t* below
    with nogil:
        for y in range(rows):
            above, below = &levels[max(y - 1, 0), 0], &levels[min(y + 1, rows - 1), 0]
            row, out = &levels[y, 0], &sums[y, 0]
            for x in range(n):
                columns[x] = above[x] + 2 * row[x] + below[x]
            scratch[0], scratch[n + 1] = columns[0], columns[n - 1]
            for x in range(n):
                out[x] = columns[x - 1] + 2 * columns[x] + columns[x + 1]
    return result


cdef inline uint32_t least_step(
    const int32_t* one, const int32_t* other, const uint8_t* valid, const uint8_t* other_valid,
    Py_ssize_t n, uint32_t least,
) noexcept nogil:
    # Steps are kept less one, so that a step of zero wraps round to the greatest number.
    cdef Py_ssize_t x
    cdef int32_t step
    for x in range(n):
        step = (max(one[x], other[x]) - min(one[x], other[x])) * (valid[x] & other_valid[x])
        least = min(least, <uint32_t>step - 1U)
    return least


def smallest_step(const int32_t[:, ::1] levels not None, const uint8_t[:, ::1] valid not None):
    """The least difference, other than 0, between adjacent valid pixels; 0 if there is none."""
    cdef Py_ssize_t y, n = levels.shape[1]
    cdef uint32_t least = 0xFFFFFFFFU
    cdef const int32_t* row
    cdef const uint8_t* flags
    with nogil:
        for y in range(levels.shape[0]):
            row, flags = &levels[y, 0], &valid[y, 0]
            least = least_step(row, row + 1, flags, flags + 1, n - 1, least)
            if y:
                least = least_step(row, row - n, flags, flags - n, n, least)
    return <uint32_t>(least + 1U)
