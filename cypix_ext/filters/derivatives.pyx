# Smoothing, finite differences, and binning of their values.
# Also built for AVX2.
#
# An image is a core with its halo. NaN marks an invalid pixel, which takes the centre's value.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int32_t, uint8_t

from cypix_ext.common cimport or_centre

cdef enum:
    ISOTROPIC = 3  # responses that come before the oriented ones
    CHUNK = 256


cdef inline void blur_row(
    const double* centres, Py_ssize_t step, Py_ssize_t n, double* out,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double centre
    for x in range(n):
        centre = centres[x]
        out[x] = 0.5 * centre + 0.25 * (
            or_centre(centres[x - step], centre) + or_centre(centres[x + step], centre)
        )


def blur(
    const double[:, ::1] image not None, Py_ssize_t spacing, double[::1] row not None,
    double[:, ::1] out not None,
):
    """Filter by (1 2 1) / 4 down and across, with taps `spacing` apart."""
    cdef Py_ssize_t y, width = image.shape[1]
    with nogil:
        for y in range(out.shape[0]):
            blur_row(&image[y + spacing, 0], spacing * width, width, &row[0])
            blur_row(&row[spacing], spacing, out.shape[1], &out[y, 0])


cdef inline void differences_row(
    const double* centres, Py_ssize_t step, Py_ssize_t n, double* slopes, double* curvatures,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double centre, before, after
    for x in range(n):
        centre = centres[x]
        before = or_centre(centres[x - step], centre) - centre
        after = or_centre(centres[x + step], centre) - centre
        slopes[x] = fabs(after - before)
        curvatures[x] = after + before


cdef inline void lengths_row(
    const double* a, const double* b, Py_ssize_t n, double* out,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = sqrt(a[x] * a[x] + b[x] * b[x])


cdef inline void eigenvalues_row(
    const double* across, const double* rising, const double* down, const double* falling,
    Py_ssize_t n, double* greater, double* lesser,
) noexcept nogil:
    # Of the Hessian, from the curvatures in the four directions.
    cdef Py_ssize_t x
    cdef double mean, stretch, shear, radius
    for x in range(n):
        mean = 0.5 * (across[x] + down[x])
        stretch = 0.5 * (across[x] - down[x])
        shear = 0.25 * (rising[x] - falling[x])
        radius = sqrt(stretch * stretch + shear * shear)
        greater[x] = mean + radius
        lesser[x] = mean - radius


cdef inline void bin_row(
    const double* values, Py_ssize_t n, const double* edges, Py_ssize_t count, uint8_t* codes,
) noexcept nogil:
    # Comparing in float32 doubles the lanes. Measured from an edge, an offset costs no accuracy.
    cdef float near[CHUNK]
    cdef int32_t passed[CHUNK]
    cdef Py_ssize_t x, i, size
    cdef float edge
    cdef double origin = edges[count // 2]
    while n > 0:
        size = min(n, CHUNK)
        for x in range(size):
            near[x] = <float>(values[x] - origin)
            passed[x] = 0
        for i in range(count):
            edge = <float>(edges[i] - origin)
            for x in range(size):
                passed[x] += near[x] > edge
        for x in range(size):
            codes[x] = <uint8_t>passed[x]
        values, codes, n = values + size, codes + size, n - size


def bin_values(
    const double[:, :] values not None, const double[::1] edges not None,
    uint8_t[:, ::1] codes not None,
):
    """codes = how many edges each value exceeds."""
    cdef Py_ssize_t y
    with nogil:
        for y in range(values.shape[0]):
            bin_row(&values[y, 0], values.shape[1], &edges[0], edges.shape[0], &codes[y, 0])


def respond(
    const double[:, ::1] image not None, Py_ssize_t spacing, Py_ssize_t rows,
    double[:, :, ::1] responses not None, const double[:, ::1] edges, uint8_t[:, :, ::1] codes,
):
    """Gradient, Hessian eigenvalues, four slopes and four curvatures, as (row, 11, column).

    With `codes`, the first few responses are binned row by row, and `responses` needs one row.
    """
    cdef Py_ssize_t y, at, i, n = responses.shape[2], width = image.shape[1]
    cdef Py_ssize_t halo = (width - n) // 2, binned = 0 if codes is None else codes.shape[0]
    cdef Py_ssize_t[4] steps = [1, 1 - width, -width, -1 - width]
    cdef double* slopes
    cdef double* curvatures
    with nogil:
        for y in range(rows):
            at = y % responses.shape[0]
            slopes, curvatures = &responses[at, ISOTROPIC, 0], &responses[at, ISOTROPIC + 4, 0]
            for i in range(4):
                differences_row(
                    &image[y + halo, halo], steps[i] * spacing, n, slopes + i * n,
                    curvatures + i * n,
                )
            lengths_row(slopes, slopes + 2 * n, n, &responses[at, 0, 0])
            eigenvalues_row(
                curvatures, curvatures + n, curvatures + 2 * n, curvatures + 3 * n, n,
                &responses[at, 1, 0], &responses[at, 2, 0],
            )
            for i in range(binned):
                bin_row(&responses[at, i, 0], n, &edges[i, 0], edges.shape[1], &codes[i, y, 0])
