# How noisy an image is near each pixel, from the steps between neighbouring pixels.
# Also built for AVX2.

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memcpy

from cypix_ext.core.scratch cimport reserve

cdef enum:
    BLOCK_SIDE = 32  # the least; blocks share out the whole image, and so may be larger
    STEPS_A_BLOCK = 256  # the fewest that a full block's median is taken from


# The steps of a block along one axis: from each of `rows` x `columns` pixels to the one `onward`.
cdef struct Steps:
    Py_ssize_t rows, columns
    Py_ssize_t down, across, onward  # distances in the flat image


cdef inline int32_t step_between(int32_t one, int32_t other) noexcept nogil:
    return max(one, other) - min(one, other)


cdef inline int32_t at_rank(const int32_t* values, Py_ssize_t n, int32_t rank) noexcept nogil:
    # The value of that rank, found a bit at a time. Counting is vectorised, unlike partitioning.
    cdef int32_t found = 0, bit = 1 << 30, bits = 0, below
    cdef Py_ssize_t i
    for i in range(n):
        bits |= values[i] if values[i] < INT32_MAX else 0
    while bit > bits:
        bit >>= 1
    while bit:
        below = 0
        for i in range(n):
            below += values[i] < found + bit
        found += bit if below <= rank else 0
        bit >>= 1
    return found


cdef int32_t median_step(
    const int32_t* levels, const uint8_t* valid, Steps steps, int32_t* sizes
) noexcept nogil:
    # Of the steps between two valid pixels, or 0 if there are none. `sizes` is scratch.
    cdef Py_ssize_t y, x, i, n = 0
    cdef int32_t known = 0, is_known, size
    for y in range(steps.rows):
        for x in range(steps.columns):
            i = y * steps.down + x * steps.across
            is_known = valid[i] & valid[i + steps.onward]
            size = step_between(levels[i], levels[i + steps.onward])
            sizes[n] = size if is_known else INT32_MAX
            n, known = n + 1, known + is_known
    return at_rank(sizes, n, known // 2) if known else 0


def local_noise(
    const int32_t[:, :] levels not None, const uint8_t[:, :] valid not None, int32_t least,
    int32_t[:, :] noise not None,
):
    """Write the standard deviation of the steps between neighbours near each pixel, objects aside.

    For a block it is 1.5 times the median step along its rows or its columns, whichever is
    greater. A pixel takes the greatest of 3 x 3 blocks, and at least `least`.
    The arrays lie in frames of one size, and so have the same distance between their rows.
    """
    cdef Py_ssize_t rows = levels.shape[0], columns = levels.shape[1]
    cdef Py_ssize_t blocks_down = max(rows // BLOCK_SIDE, 1), height = rows // blocks_down
    cdef Py_ssize_t blocks_across = max(columns // BLOCK_SIDE, 1), width = columns // blocks_across
    cdef Py_ssize_t every = (height * width - 1) // (2 * STEPS_A_BLOCK) + 1  # row or column
    cdef Py_ssize_t down = valid.strides[0]
    cdef Steps along_rows = Steps((height - 1) // every + 1, width - 1, every * down, 1, 1)
    cdef Steps along_columns = Steps(height - 1, (width - 1) // every + 1, down, every, down)
    cdef Py_ssize_t i, j, y, x
    cdef int32_t nearby
    cdef list owner = []
    cdef int32_t* sizes = <int32_t*>reserve(owner, height * width * sizeof(int32_t))
    cdef int32_t[:, ::1] medians = np.zeros((blocks_down + 2, blocks_across + 2), np.int32)
    with nogil:
        for i in range(blocks_down):
            for j in range(blocks_across):
                y, x = i * height, j * width
                medians[i + 1, j + 1] = max(
                    median_step(&levels[y, x], &valid[y, x], along_rows, sizes),
                    median_step(&levels[y, x], &valid[y, x], along_columns, sizes),
                )
        for i in range(blocks_down):
            for j in range(blocks_across):
                nearby = 0
                for y in range(i, i + 3):
                    nearby = max(nearby, medians[y, j], medians[y, j + 1], medians[y, j + 2])
                for x in range(j * width, (j + 1) * width if j + 1 < blocks_across else columns):
                    noise[i * height, x] = max(nearby * 3 // 2, least)
            for y in range(i * height + 1, (i + 1) * height if i + 1 < blocks_down else rows):
                memcpy(&noise[y, 0], &noise[i * height, 0], columns * sizeof(int32_t))


cdef inline uint32_t least_step(
    const int32_t* one, const int32_t* other, const uint8_t* valid, const uint8_t* other_valid,
    Py_ssize_t n, uint32_t least,
) noexcept nogil:
    # Steps are kept less one, so that a step of zero wraps round to the greatest number.
    cdef Py_ssize_t x
    cdef int32_t step
    for x in range(n):
        step = step_between(one[x], other[x]) * (valid[x] & other_valid[x])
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
