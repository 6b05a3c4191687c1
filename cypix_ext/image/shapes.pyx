# Smoothing, and the responses and local shapes of a smoothed image.
# Also built for AVX2.

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

cpdef enum:
    RESPONSES = 11  # `respond_chunk` lists them
    SHAPES = 6  # slope, dark blob, bright blob, dark line, bright line and saddle
    STRENGTHS = 3  # weak, middling and strong
    ROOT_SCALE = 64  # a response's square root is summed in units of 1 / ROOT_SCALE

cdef enum:
    CHUNK = 128  # columns whose responses stay on the stack


cdef inline void smooth_row(
    const int16_t* above, const int16_t* row, const int16_t* below, Py_ssize_t n, int32_t* sums,
    int16_t* out,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x + 1] = above[x] + 2 * row[x] + below[x]
    sums[0], sums[n + 1] = sums[1], sums[n]
    for x in range(n):
        out[x] = <int16_t>((sums[x] + 2 * sums[x + 1] + sums[x + 2] + 8) >> 4)


def smooth(
    const int16_t[:, ::1] image not None, int32_t[::1] sums not None, int16_t[:, ::1] out not None,
):
    """Filter by (1 2 1) / 4 down and across. `sums` is scratch, 2 longer than a row."""
    cdef Py_ssize_t y, last = image.shape[0] - 1
    with nogil:
        for y in range(last + 1):
            smooth_row(
                &image[max(y - 1, 0), 0], &image[y, 0], &image[min(y + 1, last), 0],
                image.shape[1], &sums[0], &out[y, 0],
            )


cdef inline void add_moments(
    const float* response, const uint8_t* counted, Py_ssize_t n, int64_t* moments,
) noexcept nogil:
    # The sums of the square root, the value and the square of a response's positive part.
    cdef Py_ssize_t x
    cdef int32_t whole, roots = 0, values = 0
    cdef int64_t squares = 0
    cdef float value
    for x in range(n):
        value = (response[x] if response[x] > 0 else 0) * counted[x]
        whole = <int32_t>value
        roots += <int32_t>(sqrtf(value) * <float>ROOT_SCALE)
        values += whole
        squares += <int64_t>whole * whole
    moments[0] += roots
    moments[1] += values
    moments[2] += squares


cdef inline void respond_chunk(
    const int16_t* image, Py_ssize_t stride, const uint8_t* counted, Py_ssize_t n, float sigma,
    uint8_t* shapes, int32_t* strengths, int64_t* moments, int64_t* tensor,
) noexcept nogil:
    # Derivatives are 8 times their true size, which makes them whole numbers.
    cdef float responses[RESPONSES][CHUNK]
    cdef int32_t best_shapes[CHUNK]
    cdef int32_t best_strengths[CHUNK]
    cdef const int16_t* above = image - stride
    cdef const int16_t* below = image + stride
    cdef Py_ssize_t x, i
    cdef int32_t shape, across, down
    cdef int64_t xx = 0, yy = 0, xy = 0
    cdef float dx, dy, mean, stretch, shear, radius, slope, along, best, rival
    for x in range(n):
        dx, dy = 4 * (image[x + 1] - image[x - 1]), 4 * (below[x] - above[x])
        # The Hessian's eigenvalues are mean + radius and mean - radius.
        mean = 4 * (image[x - 1] + image[x + 1] + above[x] + below[x] - 4 * image[x])
        stretch = 4 * (image[x - 1] + image[x + 1] - above[x] - below[x])
        shear = 2 * (below[x + 1] + above[x - 1] - below[x - 1] - above[x + 1])
        radius = sqrtf(stretch * stretch + shear * shear)
        slope = dx * dx + dy * dy
        # The curvature is mean + along in the gradient's direction, and mean - along across it.
        along = ((dx * dx - dy * dy) * stretch + 2 * (dx * dy) * shear) / (slope + 1)
        slope = sqrtf(slope)
        responses[0][x], responses[1][x] = slope, radius
        responses[2][x], responses[3][x] = mean, -mean
        responses[4][x], responses[5][x] = radius + mean, radius - mean
        responses[6][x], responses[7][x] = mean - radius, -mean - radius
        responses[8][x] = fabsf(mean + along)
        responses[9][x], responses[10][x] = mean - along, along - mean
        # The shape is the greatest of the scores of Crosier and Griffin's basic image features.
        best, shape = slope / sigma, 0
        rival = fabsf(mean)
        shape = (1 if mean > 0 else 2) if rival > best else shape
        best = rival if rival > best else best
        rival = (radius + fabsf(mean)) * <float>0.70710678
        shape = (3 if mean > 0 else 4) if rival > best else shape
        best = rival if rival > best else best
        best_shapes[x] = 5 if radius > best else shape
        best_strengths[x] = <int32_t>(radius if radius > best else best)
    for x in range(n):
        shapes[x] = <uint8_t>best_shapes[x]
    for x in range(n):
        strengths[x] = best_strengths[x] * counted[x]
    for i in range(RESPONSES):
        add_moments(responses[i], counted, n, moments + 3 * i)
    for x in range(n):
        across = (image[x + 1] - image[x - 1]) * counted[x]
        down = (below[x] - above[x]) * counted[x]
        xx += <int64_t>across * across
        yy += <int64_t>down * down
        xy += <int64_t>across * down
    tensor[0] += xx
    tensor[1] += yy
    tensor[2] += xy


def respond(
    const int16_t[:, ::1] image not None, const uint8_t[:, ::1] counted not None, float sigma,
    uint8_t[:, ::1] shapes not None, int32_t[:, ::1] strengths not None,
    int64_t[:, ::1] moments not None, int64_t[::1] tensor not None,
):
    """Describe the interior of an image that has been smoothed to the scale `sigma`.

    `counted`, of zeros and ones, `shapes` and `strengths` have the interior's size. `moments`, of
    shape (RESPONSES, 3), and `tensor`, the sums of dx^2, dy^2 and dx dy, are added to.
    """
    cdef Py_ssize_t y, chunk, start, width = counted.shape[1]
    with nogil:
        for y in range(counted.shape[0]):
            for chunk in range((width + CHUNK - 1) // CHUNK):
                start = chunk * CHUNK
                respond_chunk(
                    &image[y + 1, start + 1], image.shape[1], &counted[y, start],
                    min(width - start, <Py_ssize_t>CHUNK), sigma, &shapes[y, start],
                    &strengths[y, start], &moments[0, 0], &tensor[0],
                )


def count_pairs(
    const uint8_t[::1] fine not None, const uint8_t[::1] coarse not None,
    const uint8_t[::1] counted not None, int64_t[:, ::1] counts not None,
):
    """Add each counted pixel to `counts[fine, coarse]`."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(counted.shape[0]):
            counts[fine[i], coarse[i]] += counted[i]
