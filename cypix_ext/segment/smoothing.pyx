# Edge-avoiding "a trous" smoothing (Dammertz, Sewtz, Hanika and Lensch 2010).
# Also built for AVX2.
# Also built for AVX-512.
#
# Each pass filters by (1 2 1) along one axis. A neighbour counts for 1 / (1 + d^2), at a distance d
# from the centre in one or three guides, where NaN marks an invalid pixel. The shares must be
# finite there. A neighbour beyond the edge is replaced by the centre. The planes and pixels of each
# class or guide are contiguous.

from cypix_ext.filters.operations cimport Result, Tap, greater, lesser

cdef enum:
    CHUNK = 512

# A neighbour whose squared gap is `FAR`, or NaN, gets a weight under 1 / FAR, which is cut to
# nothing. They are variables, because gcc compiles a clip at a constant to many selections.
cdef float FAR = 1e9, NOTHING = 0

# The same row of several classes or guides, which lie `gap` apart.
cdef struct Rows:
    float* first
    Py_ssize_t count, gap


cdef inline float squared(float value) noexcept nogil:
    return value * value


cdef inline void weigh(
    Tap guide, Py_ssize_t gap, bint has_three, Py_ssize_t back, Py_ssize_t ahead, Py_ssize_t n,
    Result before, Result after,
) noexcept nogil:
    # From b and a, each 1 + a squared gap, to the shares of 1 / b and 1 / a beside 2.
    cdef Py_ssize_t x, k
    cdef float b, a, factor, far = FAR, least = 1 / FAR, zero = NOTHING, one = 1, two = 2
    for x in range(n):
        b, a = one + squared(guide[x - back] - guide[x]), one + squared(guide[x + ahead] - guide[x])
        if has_three:
            for k in range(1, 3):
                b += squared(guide[k * gap + x - back] - guide[k * gap + x])
                a += squared(guide[k * gap + x + ahead] - guide[k * gap + x])
        b, a = lesser(b, far), lesser(a, far)
        factor = one / (two * (a * b) + (a + b))
        before[x], after[x] = greater(a * factor - least, zero), greater(b * factor - least, zero)


cdef inline void blend(
    Tap shares, Py_ssize_t back, Py_ssize_t ahead, Tap before, Tap after, Py_ssize_t n, Result out,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = shares[x] + (
            before[x] * (shares[x - back] - shares[x]) + after[x] * (shares[x + ahead] - shares[x])
        )


cdef void smooth_span(
    Rows shares, Rows guides, Py_ssize_t back, Py_ssize_t ahead, Py_ssize_t start, Py_ssize_t stop,
    Rows out,
) noexcept nogil:
    # For pixels whose neighbours lie `back` before them and `ahead` after them.
    cdef float before[CHUNK]
    cdef float after[CHUNK]
    cdef Py_ssize_t n, k
    while start < stop:
        n = min(stop - start, <Py_ssize_t>CHUNK)
        if guides.count == 3:  # a constant gives each case a loop of its own
            weigh(guides.first + start, guides.gap, True, back, ahead, n, before, after)
        else:
            weigh(guides.first + start, 0, False, back, ahead, n, before, after)
        for k in range(shares.count):
            blend(
                shares.first + k * shares.gap + start, back, ahead, before, after, n,
                out.first + k * out.gap + start,
            )
        start += n


cdef inline Rows rows_of(
    const float[:, :, :] array, Py_ssize_t plane, Py_ssize_t at,
) noexcept nogil:
    cdef Py_ssize_t gap = array.strides[0] // <Py_ssize_t>sizeof(float)
    return Rows(<float*>&array[0, plane, at], array.shape[0], gap)


cdef void smooth_line(
    Rows shares, Rows guides, Py_ssize_t offset, Py_ssize_t length, Rows out,
) noexcept nogil:
    # The line is cut where its pixels gain or lose a neighbour.
    cdef Py_ssize_t first = min(offset, length), last = max(length - offset, 0)
    smooth_span(shares, guides, 0, offset, 0, min(first, last), out)
    if first <= last:
        smooth_span(shares, guides, offset, offset, first, last, out)
    else:
        smooth_span(shares, guides, 0, 0, last, first, out)
    smooth_span(shares, guides, offset, 0, max(first, last), length, out)


def across_planes(
    const float[:, :, :] shares not None, const float[:, :, :] guides not None,
    Py_ssize_t step, float[:, :, :] out not None,
):
    """One pass over arrays of shape (classes or guides, planes, pixels), with taps `step` apart."""
    cdef Py_ssize_t pixels = shares.shape[2]
    with nogil:
        smooth_line(
            rows_of(shares, 0, 0), rows_of(guides, 0, 0), step * pixels, shares.shape[1] * pixels,
            rows_of(out, 0, 0),
        )


def within_planes(
    const float[:, :, :] shares not None, const float[:, :, :] guides not None,
    Py_ssize_t step, float[:, :, :] row not None, float[:, :, :] out not None,
):
    """A pass down and a pass across. `row` is scratch of shape (classes, 1, columns)."""
    cdef Py_ssize_t plane, y, width = row.shape[2], height = shares.shape[2] // width
    cdef Rows guide, between = rows_of(row, 0, 0)
    with nogil:
        for plane in range(shares.shape[1]):
            for y in range(height):
                guide = rows_of(guides, plane, y * width)
                smooth_span(
                    rows_of(shares, plane, y * width), guide, step * width * (y >= step),
                    step * width * (y + step < height), 0, width, between,
                )
                smooth_line(between, guide, step, width, rows_of(out, plane, y * width))
