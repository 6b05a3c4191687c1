# Preparing an image for thresholds: stretching, clipping specks, smoothing and reducing.
# Also built for AVX2.

import numpy as np

from libc.math cimport isinf
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from cypix_ext.core.scratch cimport reserve, reserve_zeros
from cypix_ext.core.values cimport value_t

cdef enum:  # from one copy of an image to the next
    SIDE_BITS = 2
    SIDE = 1 << SIDE_BITS

HALVINGS = SIDE_BITS

cdef double TOP_LEVEL = 1 << 23  # ten times a smoothed step then fits 31 bits
cdef double ROUNDER = 1LL << 52  # a sum with this has no fraction


def stretched(
    const value_t[:, :] values not None, const uint8_t[:, :] valid not None, double start,
    double end,
):
    """int32 levels that run from 0 at `start` to 2^23 at `end`, and are 0 where not valid."""
    cdef Py_ssize_t y, x, n = values.shape[1]
    result = np.empty((values.shape[0], n), np.int32)
    cdef int32_t[:, ::1] levels = result
    cdef double shrink = 0.5 if isinf(end - start) else 1, span = end * shrink - start * shrink
    cdef double value
    cdef const value_t* row
    cdef const uint8_t* flags
    cdef int32_t* out
    with nogil:
        for y in range(values.shape[0]):
            row, flags, out = &values[y, 0], &valid[y, 0], &levels[y, 0]
            for x in range(n):
                value = (row[x] * shrink - start * shrink) / span * TOP_LEVEL + ROUNDER - ROUNDER
                out[x] = <int32_t>(value if flags[x] else 0)
    return result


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


def clip_specks(const int32_t[:, ::1] levels not None):
    """Levels without specks of one or two pixels. Beyond the edge, all levels are 0."""
    cdef Py_ssize_t y, rows = levels.shape[0], n = levels.shape[1]
    result = np.empty((rows, n), np.int32)
    cdef int32_t[:, ::1] clipped = result
    cdef list owner = []
    cdef int32_t* scratch = <int32_t*>reserve_zeros(owner, 3 * (n + 2) * sizeof(int32_t))
    cdef int32_t* above = scratch + 1  # three rows, each between two zeros
    cdef int32_t* row = above + n + 2
    cdef int32_t* below = row + n + 2
    with nogil:
        memcpy(below, &levels[0, 0], n * sizeof(int32_t))
        for y in range(rows):
            above, row, below = row, below, above
            if y + 1 < rows:
                memcpy(below, &levels[y + 1, 0], n * sizeof(int32_t))
            else:
                memset(below, 0, n * sizeof(int32_t))
            clip_row(above, row, below, n, &clipped[y, 0])
    return result


def binomial_sums(const int32_t[:, ::1] levels not None, Py_ssize_t margin=0):
    """Sums over 3 x 3 with weights that add up to 16. The edge's pixels repeat beyond it.

    The result has a `margin`, in which its own edge repeats.
    """
    cdef Py_ssize_t i, y, x, rows = levels.shape[0], n = levels.shape[1]
    result = np.empty((rows + 2 * margin, n + 2 * margin), np.int32)
    cdef int32_t[:, ::1] sums = result
    cdef int32_t[::1] scratch = np.empty(n + 2, np.int32)
    cdef int32_t* columns = &scratch[1]
    cdef int32_t* out
    cdef const int32_t* above
    cdef const int32_t* row
    cdef const int32_t* below
    with nogil:
        for i in range(rows + 2 * margin):
            y = min(max(i - margin, 0), rows - 1)
            above, below = &levels[max(y - 1, 0), 0], &levels[min(y + 1, rows - 1), 0]
            row, out = &levels[y, 0], &sums[i, margin]
            for x in range(n):
                columns[x] = above[x] + 2 * row[x] + below[x]
            scratch[0], scratch[n + 1] = columns[0], columns[n - 1]
            for x in range(n):
                out[x] = columns[x - 1] + 2 * columns[x] + columns[x + 1]
            for x in range(margin):
                sums[i, x], out[n + x] = out[0], out[n - 1]
    return result


def reduced_copy(const int32_t[:, :] levels not None, const uint8_t[:, :] valid not None, int bits):
    """The mean of `levels >> bits` over the valid pixels of each block, and which blocks have any.

    The blocks have a side of `2**HALVINGS`, but those at the far edges may be smaller.
    """
    cdef Py_ssize_t rows = levels.shape[0], n = levels.shape[1], i, j, y, x
    shape = (rows - 1) // SIDE + 1, (n - 1) // SIDE + 1
    result, has_pixels = np.empty(shape, np.int32), np.empty(shape, bool)
    cdef int32_t[:, ::1] means = result
    cdef uint8_t[:, ::1] known = has_pixels
    cdef Py_ssize_t width = SIDE * means.shape[1]
    cdef list owner = []
    cdef int32_t* sums = <int32_t*>reserve(owner, 2 * width * sizeof(int32_t))  # of each column
    cdef int32_t* counts = sums + width
    cdef const int32_t* row
    cdef const uint8_t* flags
    cdef int32_t total, count
    with nogil:
        for i in range(means.shape[0]):
            memset(sums, 0, 2 * width * sizeof(int32_t))
            for y in range(SIDE * i, min(SIDE * (i + 1), rows)):
                row, flags = &levels[y, 0], &valid[y, 0]
                for x in range(n):
                    sums[x] += (row[x] >> bits) * flags[x]
                    counts[x] += flags[x]
            for j in range(means.shape[1]):
                total = count = 0
                for x in range(SIDE * j, SIDE * (j + 1)):
                    total, count = total + sums[x], count + counts[x]
                means[i, j], known[i, j] = total // max(count, 1), count > 0
    return result, has_pixels
