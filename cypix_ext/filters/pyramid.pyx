# An undecimated ("a trous") pyramid in float32: its filters, and the responses of each scale.
# Also built for AVX2.
#
# Taps are `step` pixels apart, and nothing is padded: an output is 2 * step smaller than its input.
# NaN marks an invalid pixel. It stays NaN, and as a neighbour it takes the centre's value.

from libc.math cimport copysignf, fabsf, sqrtf


cpdef enum Filter:
    BLUR  # (1 2 1) / 4
    MINIMUM
    MAXIMUM


# The responses. Those that have a direction come in fours: 0, 45, 90 and 135 degrees.
cpdef enum Response:
    SLOPE = 0
    CURVATURE = 4
    ABSOLUTE_CURVATURE = 8
    GRADIENT = 12
    GREATER_CURVATURE = 13
    LESSER_CURVATURE = 14
    LAPLACIAN = 15
    ABSOLUTE_LAPLACIAN = 16
    VALLEY = 17  # the greater curvature, where it is positive
    RIDGE = 18  # minus the lesser curvature, where it is negative


cdef inline float or_centre(float value, float centre) noexcept nogil:
    return value if value == value else centre


cdef inline void filter_row(
    Filter kind, const float* before, const float* centres, const float* after, Py_ssize_t n,
    float* out,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float value, half = 0.5, quarter = 0.25
    if kind == BLUR:
        for x in range(n):
            value = centres[x]
            out[x] = half * value + quarter * (
                or_centre(before[x], value) + or_centre(after[x], value)
            )
    elif kind == MINIMUM:
        for x in range(n):
            value = before[x] if before[x] < centres[x] else centres[x]
            out[x] = after[x] if after[x] < value else value
    else:
        for x in range(n):
            value = before[x] if before[x] > centres[x] else centres[x]
            out[x] = after[x] if after[x] > value else value


def apply_filter(
    Filter kind, const float[:, :] image not None, Py_ssize_t step, float[::1] row not None,
    float[:, :] out not None,
):
    """Filter down and across. `row` is scratch, and `out` may be the top left of `image`."""
    cdef Py_ssize_t y
    with nogil:
        for y in range(out.shape[0]):
            filter_row(
                kind, &image[y, 0], &image[y + step, 0], &image[y + 2 * step, 0], image.shape[1],
                &row[0],
            )
            filter_row(kind, &row[0], &row[step], &row[0] + 2 * step, out.shape[1], &out[y, 0])


cdef inline void differences_row(
    const float* centres, Py_ssize_t offset, Py_ssize_t n, float* slopes, float* curvatures,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float centre
    for x in range(n):
        centre = centres[x]
        slopes[x] = fabsf(
            or_centre(centres[x + offset], centre) - or_centre(centres[x - offset], centre)
        )
    for x in range(n):
        centre = centres[x]
        curvatures[x] = (
            (or_centre(centres[x + offset], centre) - centre)
            + (or_centre(centres[x - offset], centre) - centre)
        )


cdef inline void hessian_row(
    const float* curvatures, Py_ssize_t n, float* radii,
) noexcept nogil:
    # Half the difference of the Hessian's eigenvalues, from the curvatures in four directions.
    cdef Py_ssize_t x
    cdef float stretch, shear, half = 0.5, quarter = 0.25
    for x in range(n):
        stretch = half * (curvatures[x] - curvatures[2 * n + x])
        shear = quarter * (curvatures[n + x] - curvatures[3 * n + x])
        radii[x] = sqrtf(stretch * stretch + shear * shear)


cdef inline void response_row(
    Py_ssize_t response, const float* differences, const float* radii, Py_ssize_t n, float* out,
) noexcept nogil:
    # `differences` has a row for each of the slopes and curvatures.
    cdef Py_ssize_t x
    cdef const float* across = differences + <Py_ssize_t>CURVATURE * n
    cdef const float* down = across + 2 * n
    cdef float value, sign, half = 0.5, zero = 0
    if response < ABSOLUTE_CURVATURE:
        for x in range(n):
            out[x] = differences[response * n + x]
    elif response < GRADIENT:
        for x in range(n):
            out[x] = fabsf(across[(response - <Py_ssize_t>ABSOLUTE_CURVATURE) * n + x])
    elif response == GRADIENT:
        for x in range(n):
            value = differences[2 * n + x]
            out[x] = sqrtf(differences[x] * differences[x] + value * value)
    elif response == LAPLACIAN:
        for x in range(n):
            out[x] = half * (across[x] + down[x])
    elif response == ABSOLUTE_LAPLACIAN:
        for x in range(n):
            out[x] = fabsf(half * (across[x] + down[x]))
    elif response == GREATER_CURVATURE or response == LESSER_CURVATURE:
        sign = 1 if response == GREATER_CURVATURE else -1
        for x in range(n):
            out[x] = half * (across[x] + down[x]) + sign * radii[x]
    else:
        sign = half if response == VALLEY else -half
        for x in range(n):
            value = sign * (across[x] + down[x]) + radii[x]
            out[x] = zero if value < zero else value


cdef inline void root_row(float* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        values[x] = copysignf(sqrtf(fabsf(values[x])), values[x])


cdef inline void add_row(
    const float* values, float weight, Py_ssize_t n, float* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += weight * values[x]


def respond(
    const float[:, :] image not None, Py_ssize_t step, const Py_ssize_t[::1] responses not None,
    bint rooted, const float[:, ::1] weights, float[:, ::1] scratch not None,
    float[:, :, :] out not None,
):
    """out[i] = response `responses[i]`, or its signed square root if `rooted`.

    With `weights`, out[k] instead gains the sum over i of weights[k, i] times that.
    `scratch` has ten rows as long as those of `out`.
    """
    cdef Py_ssize_t y, i, k, n = out.shape[2]
    cdef Py_ssize_t pitch = image.strides[0] // <Py_ssize_t>sizeof(float)
    cdef Py_ssize_t[4] offsets = [1, 1 - pitch, -pitch, -1 - pitch]
    cdef float* values
    cdef bint weighted = weights is not None
    with nogil:
        for y in range(out.shape[1]):
            for i in range(4):
                differences_row(
                    &image[y + step, step], offsets[i] * step, n, &scratch[i, 0], &scratch[4 + i, 0]
                )
            hessian_row(&scratch[4, 0], n, &scratch[8, 0])
            for i in range(responses.shape[0]):
                values = &scratch[9, 0] if weighted else &out[i, y, 0]
                response_row(responses[i], &scratch[0, 0], &scratch[8, 0], n, values)
                if rooted:
                    root_row(values, n)
                for k in range(out.shape[0] if weighted else 0):
                    add_row(values, weights[k, i], n, &out[k, y, 0])
