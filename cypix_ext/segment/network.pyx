# A neural network with one hidden layer: the pieces that train it, and its forward pass.
# Also built for AVX2.
# Also built for AVX-512.

from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int32_t
from libc.string cimport memcpy

cdef enum:
    PIXELS = 128  # go through the network together, so that its layers stay in the first cache
    ONE = 0x3F800000  # the bits of 1.0
    MANTISSA = 1 << 23

BLOCK = PIXELS


cdef inline void multiply_two_rows(
    const float* upper, const float* lower, Py_ssize_t step, Py_ssize_t depth, const float* right,
    Py_ssize_t width, Py_ssize_t n, float* upper_out, float* lower_out,
) noexcept nogil:
    # Four rows of `right` at a time: their eight weights and the sums fill the vector registers.
    cdef float first[PIXELS]
    cdef float second[PIXELS]
    cdef float a, b, c, d, e, f, g, h
    cdef Py_ssize_t _, x
    for x in range(n):
        first[x] = second[x] = 0
    for _ in range(depth // 4):
        a, b, c, d = upper[0], upper[step], upper[2 * step], upper[3 * step]
        e, f, g, h = lower[0], lower[step], lower[2 * step], lower[3 * step]
        for x in range(n):
            first[x] += (a * right[x] + b * right[width + x]) + (
                c * right[2 * width + x] + d * right[3 * width + x]
            )
            second[x] += (e * right[x] + f * right[width + x]) + (
                g * right[2 * width + x] + h * right[3 * width + x]
            )
        upper, lower, right = upper + 4 * step, lower + 4 * step, right + 4 * width
    for _ in range(depth % 4):
        a, e = upper[0], lower[0]
        for x in range(n):
            first[x] += a * right[x]
            second[x] += e * right[x]
        upper, lower, right = upper + step, lower + step, right + width
    for x in range(n):
        upper_out[x] = first[x]
    for x in range(n):
        lower_out[x] = second[x]


cdef inline void multiply_block(
    const float[:, :] left, const float* right, Py_ssize_t width, Py_ssize_t n, float* out,
) noexcept nogil:
    cdef Py_ssize_t pair, i, j, step = left.strides[1] // <Py_ssize_t>sizeof(float)
    for pair in range((left.shape[0] + 1) // 2):
        i, j = 2 * pair, min(2 * pair + 1, left.shape[0] - 1)
        multiply_two_rows(
            &left[i, 0], &left[j, 0], step, left.shape[1], right, width, n, out + i * width,
            out + j * width,
        )


def multiply(
    const float[:, :] left not None, const float[:, ::1] right not None,
    float[:, ::1] out not None,
):
    """out = left @ right."""
    cdef Py_ssize_t block, start, width = right.shape[1]
    with nogil:
        for block in range((width + PIXELS - 1) // PIXELS):
            start = block * PIXELS
            multiply_block(
                left, &right[0, start], width, min(width - start, PIXELS), &out[0, start]
            )


cdef inline void compress_row(
    const float* values, const float* scaling, Py_ssize_t n, float* out,
) noexcept nogil:
    # A float's bits, read as an integer, are its logarithm to base 2, linear between powers of 2.
    cdef float centre = scaling[0], gain = scaling[1], mean = scaling[2], weight = scaling[3]
    cdef float value, size, one = 1, zero = 0, unit = 1.0 / <double>MANTISSA
    cdef int32_t bits
    cdef Py_ssize_t x
    for x in range(n):
        value = (values[x] - centre) * gain
        size = one + fabsf(value)
        memcpy(&bits, &size, 4)
        size = (copysignf(<float>(bits - <int32_t>ONE) * unit, value) - mean) * weight
        out[x] = size if value == value else zero


def compress(
    const float[:, ::1] values not None, const float[:, ::1] scaling not None,
    float[:, ::1] out not None,
):
    """out[i] = (signed log2(1 + |values[i] - centre| * gain) - mean) * weight, or 0 for NaN.

    Row i of `scaling` is (centre, gain, mean, weight).
    """
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            compress_row(&values[i, 0], &scaling[i, 0], values.shape[1], &out[i, 0])


cdef inline void distances_row(
    const float* inputs, const float* weights, Py_ssize_t depth, float* out,
) noexcept nogil:
    cdef float sums[PIXELS]
    cdef Py_ssize_t i, x
    for x in range(PIXELS):
        sums[x] = 0
    for i in range(depth):
        for x in range(PIXELS):
            sums[x] += weights[i] * (inputs[PIXELS * i + x] * inputs[PIXELS * i + x])
    memcpy(out, sums, sizeof(sums))


def forward(
    const float[:, ::1] values not None, const float[:, ::1] scaling not None,
    const float[:, :] first not None, const float[:, :] second not None,
    const float[::1] precisions not None, float[:, ::1] scratch not None,
    float[:, ::1] scores not None, float[::1] distances not None,
):
    """Add the network's outputs to `scores`, for `values` of shape (inputs, pixels).

    `first` takes the compressed inputs and a constant 1. Its rows are the hidden units, which
    `second` takes, and then one for each class. A pixel's `distances` is the least of those
    last rows, plus its squared inputs weighted by `precisions`. `scratch` is `BLOCK` wide,
    with a row for each column of `first` and each row of `first` and `second`, and one more.
    """
    cdef Py_ssize_t inputs = values.shape[0], units = second.shape[1], block, start, n, i, x
    cdef Py_ssize_t classes = second.shape[0]
    cdef float* compressed = &scratch[0, 0]
    cdef float* hidden = &scratch[inputs + 1, 0]
    cdef float* outputs = hidden + PIXELS * first.shape[0]
    cdef float* squares = outputs + PIXELS * second.shape[0]
    cdef float* nearest = hidden + PIXELS * units
    cdef float* row
    cdef float zero = 0
    with nogil:
        for x in range(PIXELS * (inputs + 1)):
            compressed[x] = 1
        for block in range((values.shape[1] + PIXELS - 1) // PIXELS):
            start = PIXELS * block
            n = min(values.shape[1] - start, PIXELS)
            for i in range(inputs):
                compress_row(&values[i, start], &scaling[i, 0], n, compressed + PIXELS * i)
            multiply_block(first, compressed, PIXELS, PIXELS, hidden)
            for x in range(PIXELS * units):
                hidden[x] = hidden[x] if hidden[x] > zero else zero
            multiply_block(second, hidden, PIXELS, PIXELS, outputs)
            for i in range(classes):
                row = &scores[i, start]
                for x in range(n):
                    row[x] += outputs[PIXELS * i + x]
            for i in range(1, classes):
                row = nearest + PIXELS * i
                for x in range(PIXELS):
                    nearest[x] = row[x] if row[x] < nearest[x] else nearest[x]
            distances_row(compressed, &precisions[0], inputs, squares)
            row = &distances[start]
            for x in range(n):
                row[x] = squares[x] + nearest[x]


cdef inline float portable_exp(float x) noexcept nogil:
    # exp(x) = 2^n 2^r for x <= 0, from + and * alone, to 3 parts in a million.
    cdef float least = -40, rounder = 12582912  # adding 1.5 * 2^23 rounds to an integer
    cdef float exponent = (x if x > least else least) * <float>1.442695
    cdef float rounded = exponent + rounder, power
    cdef float r = (exponent - (rounded - rounder)) * <float>0.6931472
    cdef float series = <float>(1.0 / 24) + r * <float>(1.0 / 120)
    cdef int32_t bits
    series = <float>1 + r * (<float>1 + r * (<float>0.5 + r * (<float>(1.0 / 6) + r * series)))
    memcpy(&bits, &rounded, 4)
    bits = ((bits & 0xFF) + 127 & 0xFF) << 23
    memcpy(&power, &bits, 4)
    return series * power


def softmax(float[:, ::1] scores not None):
    """Turn scores of shape (classes, pixels) into probabilities, in place."""
    cdef float tops[256]
    cdef float totals[256]
    cdef Py_ssize_t block, start, n, k, x
    cdef float* row
    with nogil:
        for block in range((scores.shape[1] + 255) // 256):
            start = 256 * block
            n = min(scores.shape[1] - start, 256)
            for x in range(n):
                tops[x], totals[x] = scores[0, start + x], 0
            for k in range(1, scores.shape[0]):
                row = &scores[k, start]
                for x in range(n):
                    tops[x] = row[x] if row[x] > tops[x] else tops[x]
            for k in range(scores.shape[0]):
                row = &scores[k, start]
                for x in range(n):
                    row[x] = portable_exp(row[x] - tops[x])
                    totals[x] += row[x]
            for k in range(scores.shape[0]):
                row = &scores[k, start]
                for x in range(n):
                    row[x] /= totals[x]


def adam_step(
    const float[::1] gradients not None, float rate, float decay, float[:, ::1] state not None,
):
    """One step of Adam (Kingma and Ba 2015), with an L2 penalty of `decay`.

    The rows of `state` are the weights, and the running means of their gradients and squares.
    """
    cdef float* weights = &state[0, 0]
    cdef float* means = &state[1, 0]
    cdef float* squares = &state[2, 0]
    cdef float gradient, tiny = 1e-8
    cdef Py_ssize_t i
    with nogil:
        for i in range(gradients.shape[0]):
            # `tiny` keeps the weights of unused units from decaying to slow, subnormal numbers.
            gradient = gradients[i] + decay * (weights[i] - tiny)
            means[i] += <float>0.1 * (gradient - means[i])
            squares[i] += <float>0.01 * (gradient * gradient + tiny * tiny - squares[i])
            weights[i] -= rate * means[i] / (sqrtf(squares[i]) + tiny)
