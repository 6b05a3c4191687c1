# An undecimated ("a trous") pyramid in float32: its filters, and the responses of each scale.
# Also built for AVX2.
# Also built for AVX-512.
#
# Taps are `step` pixels apart, and nothing is padded: an output is 2 * step smaller than its input.
# NaN marks an invalid pixel. It stays NaN, and as a neighbour it takes the centre's value.

from libc.float cimport FLT_MIN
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


cdef inline float neighbor(float value, float centre, bint masked) noexcept nogil:
    return centre if masked and value != value else value


cdef bint has_invalid(const float[:, :] image) noexcept nogil:
    cdef Py_ssize_t y, x
    cdef int found = 0
    cdef const float* row
    for y in range(image.shape[0]):
        row = &image[y, 0]
        for x in range(image.shape[1]):
            found |= row[x] != row[x]
    return found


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
                neighbor(before[x], value, True) + neighbor(after[x], value, True)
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
    const float* centres, Py_ssize_t offset, bint masked, Py_ssize_t n, float* slopes,
    float* curvatures,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float before, after
    for x in range(n):
        before = neighbor(centres[x - offset], centres[x], masked) - centres[x]
        after = neighbor(centres[x + offset], centres[x], masked) - centres[x]
        slopes[x] = fabsf(after - before)
        curvatures[x] = after + before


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


cdef inline void subtract_row(
    const float* a, const float* b, Py_ssize_t n, float* out,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = a[x] - b[x]


cdef inline void share_row(const float* a, const float* b, Py_ssize_t n, float* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = a[x] / (a[x] + b[x] + FLT_MIN)


cdef inline void root_row(const float* values, Py_ssize_t n, float* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = copysignf(sqrtf(fabsf(values[x])), values[x])


cdef inline void add_rows(
    const float* values, const float* weights, Py_ssize_t count, Py_ssize_t n, float* sums,
) noexcept nogil:
    # Four rows at a time, so that the sums are stored less often.
    cdef Py_ssize_t _, x
    cdef float a, b, c, d
    for _ in range(count // 4):
        a, b, c, d = weights[0], weights[1], weights[2], weights[3]
        for x in range(n):
            sums[x] += (a * values[x] + b * values[n + x]) + (
                c * values[2 * n + x] + d * values[3 * n + x]
            )
        values, weights = values + 4 * n, weights + 4
    for _ in range(count % 4):
        a = weights[0]
        for x in range(n):
            sums[x] += a * values[x]
        values, weights = values + n, weights + 1


def place_in_range(
    const float[:, :] image not None, const float[:, :] darkest not None,
    const float[:, :] brightest not None, float[:, :] above not None, float[:, :] below not None,
    float[:, :] place not None,
):
    """How far each pixel is from the two extremes, and the first over both; 0 if they are equal."""
    cdef Py_ssize_t y, n = image.shape[1]
    with nogil:
        for y in range(image.shape[0]):
            subtract_row(&image[y, 0], &darkest[y, 0], n, &above[y, 0])
            subtract_row(&brightest[y, 0], &image[y, 0], n, &below[y, 0])
            share_row(&above[y, 0], &below[y, 0], n, &place[y, 0])


def respond(
    const float[:, :] image not None, Py_ssize_t step, const Py_ssize_t[::1] responses not None,
    bint rooted, const float[:, ::1] weights, float[:, ::1] scratch not None,
    float[:, :, :] out not None,
):
    """out[i] = response `responses[i]`, or its signed square root if `rooted`.

    With `weights`, out[k] instead gains the sum over i of weights[k, i] times that. `scratch` has
    rows as long as those of `out`: nine, and one for each response.
    """
    cdef Py_ssize_t y, i, n = out.shape[2], count = responses.shape[0]
    cdef Py_ssize_t pitch = image.strides[0] // <Py_ssize_t>sizeof(float)
    cdef Py_ssize_t[4] offsets = [step, (1 - pitch) * step, -pitch * step, (-1 - pitch) * step]
    cdef float* differences = &scratch[0, 0]
    cdef float* target
    cdef const float* centres
    cdef const float* values
    cdef bint weighted = weights is not None, masked
    with nogil:
        masked = has_invalid(image)
        for y in range(out.shape[1]):
            centres = &image[y + step, step]
            for i in range(4):
                target = differences + i * n
                if masked:  # a constant gives each case a loop of its own
                    differences_row(centres, offsets[i], True, n, target, target + 4 * n)
                else:
                    differences_row(centres, offsets[i], False, n, target, target + 4 * n)
            hessian_row(&scratch[4, 0], n, &scratch[8, 0])
            for i in range(count):
                values = target = &scratch[9 + i, 0] if weighted else &out[i, y, 0]
                if rooted and responses[i] < ABSOLUTE_CURVATURE:
                    values = differences + responses[i] * n
                else:
                    response_row(responses[i], differences, &scratch[8, 0], n, target)
                if rooted:
                    root_row(values, n, target)
            for i in range(out.shape[0] if weighted else 0):
                add_rows(&scratch[9, 0], &weights[i, 0], count, n, &out[i, y, 0])
