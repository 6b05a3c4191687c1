# An image pyramid, and the responses and local shapes of its smoothed levels.
# Also built for AVX2.

from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

cpdef enum:
    RESPONSES = 11  # `respond_chunk` lists them
    SHAPES = 6  # slope, dark blob, bright blob, dark line, bright line and saddle
    ROOT_SCALE = 64  # a response's square root is summed in units of 1 / ROOT_SCALE

cdef enum:
    CHUNK = 256  # pixels whose responses stay on the stack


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
    int16_t[:, ::1] image not None, Py_ssize_t passes, int16_t[:, ::1] rows not None,
    int32_t[::1] sums not None,
):
    """Filter in place by (1 2 1) / 4 down and across, `passes` times.

    `rows`, two of the image's width, and `sums`, 2 longer than a row, are scratch.
    """
    cdef Py_ssize_t _, x, y, last = image.shape[0] - 1, width = image.shape[1]
    cdef int16_t* row
    with nogil:
        for _ in range(passes):
            for y in range(last + 1):
                row = &rows[y % 2, 0]
                for x in range(width):
                    row[x] = image[y, x]
                smooth_row(
                    &rows[(y - 1) % 2, 0] if y else row, row,
                    &image[y + 1, 0] if y < last else row, width, &sums[0], &image[y, 0],
                )


cdef inline void set_taps(Py_ssize_t size, int32_t* taps) noexcept nogil:
    # Sample i of the half lies at 2 i if the size is odd, and at 2 i + 1/2 if it is even, so the
    # samples are symmetric. Both filters start at 2 i - 2, sum to 32 and have a variance of 3/4.
    if size % 2:
        taps[0], taps[1], taps[2], taps[3], taps[4] = 1, 8, 14, 8, 1
    else:
        taps[0], taps[1], taps[2], taps[3], taps[4] = 0, 4, 12, 12, 4


cdef inline void add_row(
    const int16_t* row, int32_t weight, Py_ssize_t n, int32_t* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += weight * row[x]


cdef inline void halve_row(
    const int32_t* sums, const int32_t* taps, Py_ssize_t n, int16_t* out,
) noexcept nogil:
    cdef Py_ssize_t x, tap
    cdef int32_t total
    for x in range(n):
        total = 512
        for tap in range(5):
            total += taps[tap] * sums[2 * x + tap]
        out[x] = <int16_t>(total >> 10)


def halve(
    const int16_t[:, ::1] image not None, int32_t[::1] sums not None, int16_t[:, ::1] out not None,
):
    """Write the pyramid's next level, of half the size rounded up. `sums` is a row and 4 more."""
    cdef Py_ssize_t y, tap, source, height = image.shape[0], width = image.shape[1]
    cdef int32_t down[5]
    cdef int32_t across[5]
    set_taps(height, down)
    set_taps(width, across)
    with nogil:
        for y in range(out.shape[0]):
            sums[:] = 0
            for tap in range(5):
                source = min(max(2 * y + tap - 2, 0), height - 1)
                add_row(&image[source, 0], down[tap], width, &sums[2])
            sums[0] = sums[1] = sums[2]
            sums[width + 2] = sums[width + 3] = sums[width + 1]
            halve_row(&sums[0], across, out.shape[1], &out[y, 0])


cdef inline void add_moments(const float* response, Py_ssize_t n, int64_t* moments) noexcept nogil:
    # The sums of the square root, the value and the square of a response's positive part.
    cdef Py_ssize_t x
    cdef int32_t whole, roots = 0, values = 0
    cdef int64_t squares = 0
    cdef float value
    for x in range(n):
        value = response[x] if response[x] > 0 else 0
        whole = <int32_t>value
        roots += <int32_t>(sqrtf(value) * <float>ROOT_SCALE)
        values += whole
        squares += <int64_t>whole * whole
    moments[0] += roots
    moments[1] += values
    moments[2] += squares


cdef inline void respond_chunk(
    const int16_t* image, Py_ssize_t stride, const uint8_t* counted, Py_ssize_t n, float sigma,
    int32_t* codes, int64_t* moments, int64_t* tensor,
) noexcept nogil:
    # Derivatives are 8 times their true size, which makes them whole numbers. Those of a pixel
    # that is not counted are 0.
    cdef int32_t derivatives[5][CHUNK]
    cdef float responses[RESPONSES][CHUNK]
    cdef const int16_t* above = image - stride
    cdef const int16_t* below = image + stride
    cdef Py_ssize_t x, i
    cdef int32_t shape, two, across, down
    cdef int64_t xx = 0, yy = 0, xy = 0
    cdef float dx, dy, mean, stretch, shear, radius, slope, along, best, rival
    for x in range(n):
        two = 2 * counted[x]
        across, down = image[x - 1] + image[x + 1], above[x] + below[x]
        derivatives[0][x] = 2 * two * (image[x + 1] - image[x - 1])
        derivatives[1][x] = 2 * two * (below[x] - above[x])
        derivatives[2][x] = 2 * two * (across + down - 4 * image[x])
        derivatives[3][x] = 2 * two * (across - down)
        derivatives[4][x] = two * (below[x + 1] + above[x - 1] - below[x - 1] - above[x + 1])
    for x in range(n):
        xx += <int64_t>derivatives[0][x] * derivatives[0][x]
        yy += <int64_t>derivatives[1][x] * derivatives[1][x]
        xy += <int64_t>derivatives[0][x] * derivatives[1][x]
    tensor[0] += xx
    tensor[1] += yy
    tensor[2] += xy
    for x in range(n):
        dx, dy = derivatives[0][x], derivatives[1][x]
        # The Hessian's eigenvalues are mean + radius and mean - radius.
        mean, stretch, shear = derivatives[2][x], derivatives[3][x], derivatives[4][x]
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
        shape = 5 if radius > best else shape
        codes[x] = 8 * <int32_t>(radius if radius > best else best) + shape
    for i in range(RESPONSES):
        add_moments(responses[i], n, moments + 3 * i)


def respond(
    const int16_t[:, ::1] image not None, const uint8_t[:, ::1] counted not None, float sigma,
    int32_t[:, ::1] codes not None, int64_t[:, ::1] moments not None, int64_t[::1] tensor not None,
):
    """Describe an image that has been smoothed to the scale `sigma`, and return the total strength.

    `counted` is 1 for the pixels to describe, which must not lie on the image's edge, and else 0.
    A pixel's code is 8 times the strength of its shape, plus the shape. `moments`, of shape
    (RESPONSES, 3), and `tensor`, the sums of dx^2, dy^2 and dx dy, are added to.
    """
    # The interior is one run of pixels, row ends included, so that short rows fill whole vectors.
    cdef Py_ssize_t width = image.shape[1], n = (image.shape[0] - 2) * width - 2
    cdef Py_ssize_t chunk, start, i
    cdef int32_t* first_code = &codes[1, 1]
    cdef int64_t strength = 0
    with nogil:
        for chunk in range((n + CHUNK - 1) // CHUNK):
            start = chunk * CHUNK
            respond_chunk(
                &image[1, 1] + start, width, &counted[1, 1] + start,
                min(n - start, <Py_ssize_t>CHUNK), sigma, first_code + start, &moments[0, 0],
                &tensor[0],
            )
        for i in range(n):
            strength += first_code[i] >> 3
    return strength


cdef inline int32_t bin_of(int32_t code, int32_t middling, int32_t strong) noexcept nogil:
    return (code & 7) + SHAPES * (((code >> 3) > middling) + ((code >> 3) > strong))


def count_pairs(
    const int32_t[:, ::1] codes not None, const int32_t[:, ::1] edges not None,
    const uint8_t[::1] counted not None, int64_t[::1] counts not None,
):
    """Add the counted pixels to the joint histogram of two rows of codes.

    A code's bin is its shape, plus SHAPES for each of the row's two `edges` that its strength
    exceeds. The codes of other pixels may hold anything.
    """
    cdef int32_t cells[CHUNK]
    cdef Py_ssize_t chunk, start, x, n, size = counted.shape[0]
    cdef int32_t a = edges[0, 0], b = edges[0, 1], c = edges[1, 0], d = edges[1, 1]
    cdef const int32_t* fine
    cdef const int32_t* coarse
    cdef const uint8_t* ones
    with nogil:
        for chunk in range((size + CHUNK - 1) // CHUNK):
            start = chunk * CHUNK
            n = min(size - start, <Py_ssize_t>CHUNK)
            fine, coarse, ones = &codes[0, start], &codes[1, start], &counted[start]
            for x in range(n):
                cells[x] = (3 * SHAPES * bin_of(fine[x], a, b) + bin_of(coarse[x], c, d)) * ones[x]
            for x in range(n):
                counts[cells[x]] += ones[x]
