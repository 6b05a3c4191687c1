# Histograms of a code image in the cells of a grid and in sliding windows.
# Also built for AVX2.
#
# `counted` is 1 for the codes that count, and else 0.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from cypix_ext.common cimport level_t, real_t
from cypix_ext.core.scratch cimport reserve, reserve_zeros
from cypix_ext.window.hints cimport Specialised

cdef enum:
    SPLIT_PIXELS = 256  # whose histograms stay in the cache while each plane gets its share
    STACKED_PIXELS = 32  # whose rows stay in the nearest cache while each plane adds its value
    LANES = 16  # strips are padded to whole vectors: with few bins, a scalar tail would cost most

ctypedef fused stacked_t:
    float
    double

# For each column of codes, the histogram of the window's rows.
cdef struct Strips:
    uint16_t* counts  # `cells` for each column
    uint16_t* totals
    Py_ssize_t width, cells

# The histogram of the strips from `left` up to `right`.
cdef struct Window:
    int32_t* counts
    int32_t total
    Py_ssize_t left, right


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
    const level_t* codes, const uint8_t* counted, int sign, Strips strips
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(strips.width):
        strips.counts[x * strips.cells + codes[x]] += <uint16_t>(sign * counted[x])
    for x in range(strips.width):
        strips.totals[x] += <uint16_t>(sign * counted[x])


cdef inline void add_strips(
    const Strips* strips, Py_ssize_t start, Py_ssize_t stop, int32_t sign, Window* window
) noexcept nogil:
    cdef Py_ssize_t x, i, cells = strips.cells // LANES * LANES
    cdef int32_t* counts = window.counts
    for x in range(start, stop):
        window.total += sign * strips.totals[x]
        for i in range(cells):
            counts[i] += sign * strips.counts[x * cells + i]


cdef inline void move_window(
    const Strips* strips, Py_ssize_t left, Py_ssize_t right, Window* window
) noexcept nogil:
    # Unless it starts afresh, a window moves only to the right.
    if left >= window.right:
        window.left, window.right, window.total = left, left, 0
        memset(window.counts, 0, strips.cells * sizeof(int32_t))
    add_strips(strips, window.right, right, 1, window)
    add_strips(strips, window.left, left, -1, window)
    window.left, window.right = left, right


cdef inline void normalize(
    const int32_t* counts, int32_t total, Py_ssize_t bins, real_t* shares
) noexcept nogil:
    cdef Py_ssize_t i
    cdef real_t divisor = <real_t>total if total else <real_t>NAN
    for i in range(bins):
        shares[i] = <real_t>counts[i] / divisor


cdef inline Specialised step_along(
    const Strips* strips, Py_ssize_t cells, Py_ssize_t steps, Window* window, real_t* shares,
    Py_ssize_t stride, Py_ssize_t written,
) noexcept nogil:
    # Move the window one column at a time, and write so many of its shares after each step.
    cdef const uint16_t* leaving = strips.counts + window.left * cells
    cdef const uint16_t* entering = strips.counts + window.right * cells
    cdef int32_t* counts = window.counts
    cdef int32_t total = window.total
    cdef Py_ssize_t x, i
    for x in range(steps):
        total += strips.totals[window.right + x] - strips.totals[window.left + x]
        for i in range(cells):
            counts[i] += entering[x * cells + i] - leaving[x * cells + i]
        normalize(counts, total, written, shares + x * stride)
    window.left, window.right, window.total = window.left + steps, window.right + steps, total


def slide(
    const level_t[:, ::1] codes not None, const uint8_t[:, :] counted not None,
    Py_ssize_t half_height, Py_ssize_t half_width, const Py_ssize_t[:] rows not None,
    const Py_ssize_t[:, :] columns not None, real_t[:, :, :] shares not None,
):
    """The histogram around each (rows[i], columns[i, j]), which come in raster order.

    Each column of codes keeps a histogram of the window's rows, its strip, and the window gains
    and loses whole strips (Perreault and Hebert 2007), so that its size costs nothing.
    """
    cdef Py_ssize_t height = codes.shape[0], width = codes.shape[1], bins = shares.shape[2]
    cdef Py_ssize_t n = columns.shape[1], cells = (bins + LANES - 1) // LANES * LANES
    cdef Py_ssize_t stride = shares.strides[1] // <Py_ssize_t>sizeof(real_t)
    cdef Py_ssize_t top = 0, bottom = 0, i, j, x, right, steps
    cdef list owner = []
    cdef uint16_t* zeros = <uint16_t*>reserve_zeros(owner, width * (cells + 1) * sizeof(uint16_t))
    cdef Strips strips = Strips(zeros, zeros + width * cells, width, cells)
    cdef Window window = Window(<int32_t*>reserve(owner, cells * sizeof(int32_t)), 0, 0, 0)
    # Whole vectors are written where the excess falls on the shares of the next few pixels.
    cdef bint by_vectors = cells == LANES and stride == bins
    cdef Py_ssize_t spared = LANES // bins if by_vectors else 0
    with nogil:
        for i in range(rows.shape[0]):
            if i == 0:
                top = bottom = max(rows[0] - half_height, 0)
            while bottom < min(rows[i] + half_height + 1, height):
                count_row(&codes[bottom, 0], &counted[bottom, 0], 1, strips)
                bottom += 1
            while top < rows[i] - half_height:
                count_row(&codes[top, 0], &counted[top, 0], -1, strips)
                top += 1
            if i and rows[i] != rows[i - 1]:
                window.right = 0
            j = 0
            while j < n:
                x = columns[i, j]
                right = min(x + half_width + 1, width)
                move_window(&strips, max(x - half_width, 0), right, &window)
                normalize(window.counts, window.total, bins, &shares[i, j, 0])
                j += 1
                steps = min(n - j - spared, width - window.right)
                if steps <= 0 or x < half_width or columns[i, j + steps - 1] != x + steps:
                    continue
                if by_vectors:
                    step_along(&strips, LANES, steps, &window, &shares[i, j, 0], stride, LANES)
                else:
                    step_along(&strips, cells, steps, &window, &shares[i, j, 0], stride, bins)
                j += steps


def stack_planes(const real_t[:, :, :] planes not None, stacked_t[:, :, :] stacked not None):
    """Copy `planes[k]` to `stacked[:, :, k]`."""
    cdef Py_ssize_t y, x, k, start, stop, width = planes.shape[2]
    with nogil:
        for y in range(planes.shape[1]):
            start = 0
            while start < width:
                stop = min(start + STACKED_PIXELS, width)
                for k in range(planes.shape[0]):
                    for x in range(start, stop):
                        stacked[y, x, k] = <stacked_t>planes[k, y, x]
                start = stop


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
