# Repair of hot and dead pixels, and box sums.
# Also built for AVX2.

from libc.stdint cimport int16_t, int32_t

cdef enum:
    CHUNK = 256  # columns whose running extremes stay on the stack


cdef inline void repair_chunk(
    const int16_t* centres, Py_ssize_t stride, Py_ssize_t n, int16_t margin, int16_t* out,
) noexcept nogil:
    cdef int16_t highest[CHUNK]
    cdef int16_t second_highest[CHUNK]
    cdef int16_t lowest[CHUNK]
    cdef int16_t second_lowest[CHUNK]
    cdef Py_ssize_t[8] offsets = [
        -stride - 1, -stride, 1 - stride, -1, 1, stride - 1, stride, stride + 1
    ]
    cdef Py_ssize_t x, neighbor
    cdef int16_t value, high, low
    for x in range(n):
        highest[x] = second_highest[x] = -32768
        lowest[x] = second_lowest[x] = 32767
    for neighbor in range(8):
        for x in range(n):
            value = centres[x + offsets[neighbor]]
            second_highest[x] = max(second_highest[x], min(highest[x], value))
            highest[x] = max(highest[x], value)
            second_lowest[x] = min(second_lowest[x], max(lowest[x], value))
            lowest[x] = min(lowest[x], value)
    for x in range(n):
        value, high, low = centres[x], second_highest[x], second_lowest[x]
        value = high if value - high > margin else value
        out[x] = low if low - value > margin else value


def repair(const int16_t[:, ::1] padded not None, int16_t margin, int16_t[:, ::1] out not None):
    """Clip each pixel that is over `margin` beyond all its 8 neighbours, or all but one.

    `padded` is the image with a border of one pixel.
    """
    cdef Py_ssize_t y, chunk, start, width = out.shape[1]
    with nogil:
        for y in range(out.shape[0]):
            for chunk in range((width + CHUNK - 1) // CHUNK):
                start = chunk * CHUNK
                repair_chunk(
                    &padded[y + 1, start + 1], padded.shape[1],
                    min(width - start, <Py_ssize_t>CHUNK), margin, &out[y, start],
                )


cdef inline void add_row(
    const int16_t* values, int32_t sign, Py_ssize_t n, int32_t* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += sign * values[x]


cdef inline void slide_across(
    const int32_t* padded, Py_ssize_t side, Py_ssize_t n, float* out,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int32_t total = 0
    for x in range(side - 1):
        total += padded[x]
    for x in range(n):
        total += padded[x + side - 1]
        out[x] = <float>total
        total -= padded[x]


def box_sums(
    const int16_t[:, ::1] image not None, Py_ssize_t radius, int32_t[::1] column_sums not None,
    float[:, ::1] out not None,
):
    """Sum the square around each pixel, clipped at the image's edge.

    `column_sums` is scratch: zeros, `2 * radius` more than the image has columns.
    """
    cdef Py_ssize_t y, height = image.shape[0], width = image.shape[1]
    with nogil:
        for y in range(min(radius, height)):
            add_row(&image[y, 0], 1, width, &column_sums[radius])
        for y in range(height):
            if y + radius < height:
                add_row(&image[y + radius, 0], 1, width, &column_sums[radius])
            slide_across(&column_sums[0], 2 * radius + 1, width, &out[y, 0])
            if y >= radius:
                add_row(&image[y - radius, 0], -1, width, &column_sums[radius])
