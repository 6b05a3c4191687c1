# Sums over the grey levels at fixed offsets ("taps") from each pixel.
# Also built for AVX2.
#
# An image here is a core with its halo, and NaN marks an invalid pixel. Every sum is taken in an
# order that is the same for each pixel, so no result depends on where a tile starts.

from cypix_ext.common cimport or_centre


def gather(
    const double[::1] image not None, const Py_ssize_t[::1] points not None,
    const Py_ssize_t[::1] offsets not None, double[:, ::1] out not None,
):
    """out[i, tap] = image[points[i] + offsets[tap]], in a flattened image."""
    cdef Py_ssize_t i, tap, at
    cdef double centre
    with nogil:
        for i in range(points.shape[0]):
            at = points[i]
            centre = image[at]
            for tap in range(offsets.shape[0]):
                out[i, tap] = or_centre(image[at + offsets[tap]], centre)


cdef inline void add_row(const double* values, Py_ssize_t n, double* sums) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += values[x]


def box_sums(
    const double[:, ::1] image not None, Py_ssize_t side, double[::1] column_sums not None,
    double[:, ::1] out not None,
):
    """Sums of side x side windows. A running sum would round differently in each tile."""
    cdef Py_ssize_t y, i
    with nogil:
        for y in range(out.shape[0]):
            column_sums[:] = 0
            out[y, :] = 0
            for i in range(side):
                add_row(&image[y + i, 0], image.shape[1], &column_sums[0])
            for i in range(side):
                add_row(&column_sums[i], out.shape[1], &out[y, 0])


cdef inline void add_tap(
    const double* values, const double* centres, double weight, Py_ssize_t n, double* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += weight * or_centre(values[x], centres[x])


def add_scores(
    const double[:, ::1] image not None, const Py_ssize_t[:, ::1] offsets not None,
    const double[:, ::1] weights not None, double[::1] sums not None,
    double[:, :, :] scores not None,
):
    """scores[y, x, k] += the sum over taps of weights[k, tap] times the grey level."""
    cdef Py_ssize_t y, x, k, tap, n = scores.shape[1], half = (image.shape[1] - n) // 2
    with nogil:
        for y in range(scores.shape[0]):
            for k in range(scores.shape[2]):
                sums[:] = 0
                for tap in range(offsets.shape[0]):
                    add_tap(
                        &image[y + half + offsets[tap, 0], half + offsets[tap, 1]],
                        &image[y + half, half], weights[k, tap], n, &sums[0],
                    )
                for x in range(n):
                    scores[y, x, k] += sums[x]
