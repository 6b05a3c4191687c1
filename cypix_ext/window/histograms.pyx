# Histograms of a code image in the cells of a grid and in sliding windows.
# Also built for AVX2.
#
# `counted` is 1 for the codes that count, and else 0.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

from cypix_ext.common cimport level_t, real_t
from cypix_ext.core.scratch cimport reserve

cdef enum:
    SPLIT_PIXELS = 256  # whose histograms stay in the cache while each plane gets its share
    LANES = 16  # strips are padded to whole vectors: with few bins, a scalar tail would cost most


def count_cells(
    const level_t[:, ::1] codes not None, const uint8_t[:, :] counted not None,
    const Py_ssize_t[:, ::1] rows not None, const Py_ssize_t[:, ::1] columns not None,
    int64_t[:, :, ::1] counts not None,
):
    """Add to `counts[i, j]` the codes within the (start, stop) of `rows[i]` and `columns[j]`."""
    cdef Py_ssize_t i, j, y, x
    cdef const level_t* code
    cdef const uint8_t* weight
    cdef int64_t* histogram
    with nogil:
        for i in range(rows.shape[0]):
            for y in range(rows[i, 0], rows[i, 1]):
                code, weight = &codes[y, 0], &counted[y, 0]
                for j in range(columns.shape[0]):
                    histogram = &counts[i, j, 0]
                    for x in range(columns[j, 0], columns[j, 1]):
                        histogram[code[x]] += weight[x]


cdef inline void count_row(
    const level_t* codes, const uint8_t* counted, Py_ssize_t n, int sign, Py_ssize_t bins,
    Py_ssize_t cells, uint16_t* strips,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        strips[x * cells + codes[x]] += <uint16_t>(sign * counted[x])
        strips[x * cells + bins] += <uint16_t>(sign * counted[x])


cdef inline void add_strip(
    const uint16_t* strip, Py_ssize_t cells, int32_t sign, int32_t* window
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(cells // LANES * LANES):
        window[i] += sign * strip[i]


cdef inline void swap_strip(
    const uint16_t* leaving, const uint16_t* entering, Py_ssize_t cells, int32_t* window
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(cells // LANES * LANES):
        window[i] += entering[i] - leaving[i]


cdef inline void normalize(const int32_t* window, Py_ssize_t bins, real_t* shares) noexcept nogil:
    cdef Py_ssize_t i
    cdef real_t total = <real_t>window[bins] if window[bins] else <real_t>NAN
    for i in range(bins):
        shares[i] = <real_t>window[i] / total


def slide(
    const level_t[:, ::1] codes not None, const uint8_t[:, :] counted not None,
    Py_ssize_t half_height, Py_ssize_t half_width, const Py_ssize_t[:] rows not None,
    const Py_ssize_t[:, :] columns not None, uint16_t[:, ::1] strips not None,
    int32_t[::1] window not None, real_t[:, :, :] shares not None,
):
    """The histogram around each (rows[i], columns[i, j]), which come in raster order.

    Each column of codes keeps a histogram of the window's rows, its strip, and the window gains
    and loses whole strips (Perreault and Hebert 2007), so that its size costs nothing. `strips`
    starts as zeros. It and `window` hold the total after their bins, and fill whole `LANES`.
    """
    cdef Py_ssize_t height = codes.shape[0], width = codes.shape[1], bins = shares.shape[2]
    cdef Py_ssize_t top = 0, bottom = 0, left = 0, right = 0, i, j, k, start, stop
    cdef Py_ssize_t cells = window.shape[0]
    cdef uint16_t* first = &strips[0, 0]
    cdef int32_t* counts = &window[0]
    with nogil:
        for i in range(rows.shape[0]):
            if i == 0:
                top = bottom = max(rows[0] - half_height, 0)
            while bottom < min(rows[i] + half_height + 1, height):
                count_row(&codes[bottom, 0], &counted[bottom, 0], width, 1, bins, cells, first)
                bottom += 1
            while top < rows[i] - half_height:
                count_row(&codes[top, 0], &counted[top, 0], width, -1, bins, cells, first)
                top += 1
            if i and rows[i] != rows[i - 1]:
                right = 0
            for j in range(columns.shape[1]):
                start = max(columns[i, j] - half_width, 0)
                stop = min(columns[i, j] + half_width + 1, width)
                if start >= right:
                    left = right = start
                    for k in range(cells):
                        counts[k] = 0
                if left + 1 == start and right + 1 == stop:
                    swap_strip(first + left * cells, first + right * cells, cells, counts)
                else:
                    for k in range(right, stop):
                        add_strip(first + k * cells, cells, 1, counts)
                    for k in range(left, start):
                        add_strip(first + k * cells, cells, -1, counts)
                left, right = start, stop
                normalize(counts, bins, &shares[i, j, 0])


def split_into_planes(const real_t[:, :, ::1] shares not None, planes, Py_ssize_t top):
    """Copy `shares[:, :, k]` to `planes[k]`, from its row `top` on."""
    cdef Py_ssize_t y, x, k, start, stop, width = shares.shape[1], bins = shares.shape[2]
    cdef list owner = []
    cdef char** firsts = <char**>reserve(owner, bins * sizeof(char*))
    cdef Py_ssize_t* strides = <Py_ssize_t*>reserve(owner, bins * sizeof(Py_ssize_t))
    cdef real_t[:, :] plane
    cdef const real_t* row
    cdef real_t* out
    for k, plane in enumerate(planes):
        firsts[k], strides[k] = <char*>&plane[top, 0], plane.strides[0]
    with nogil:
        for y in range(shares.shape[0]):
            row, start = &shares[y, 0, 0], 0
            while start < width:
                stop = min(start + SPLIT_PIXELS, width)
                for k in range(bins):
                    out = <real_t*>(firsts[k] + y * strides[k])
                    for x in range(start, stop):
                        out[x] = row[x * bins + k]
                start = stop
