# A neural network with one hidden layer: the pieces that train it, and its forward pass.
# Also built for AVX2.
# Also built for AVX-512.

from libc.float cimport FLT_MAX
from libc.math cimport copysignf, fabsf, sqrtf
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

# The hidden layer is run in fixed point, which fills twice the lanes. A product keeps its top half.
ctypedef fused number_t:
    int16_t
    float

cdef enum:
    PIXELS = 128  # go through the network together, so that its layers stay in the first cache
    INPUT_ONE = 4096  # an input of 1 in fixed point, so inputs are clipped to less than 8
    ONE = 0x3F800000  # the bits of 1.0
    MANTISSA = 1 << 23

# A variable, because gcc compiles a clip at a constant to many selections and not to min and max.
cdef float LARGEST_INPUT = 32767.0 / <double>INPUT_ONE

BLOCK, INPUT_UNIT = PIXELS, INPUT_ONE


cdef inline number_t term(number_t weight, number_t value) noexcept nogil:
    if number_t is float:
        return weight * value
    else:
        return <int16_t>((weight * value) >> 16)


cdef inline void multiply_two_rows(
    const number_t* upper, const number_t* lower, Py_ssize_t step, Py_ssize_t depth,
    const number_t* right, Py_ssize_t width, Py_ssize_t n, number_t* upper_out, number_t* lower_out,
) noexcept nogil:
    # Four rows of `right` at a time: their eight weights and the sums fill the vector registers.
    cdef number_t first[PIXELS]
    cdef number_t second[PIXELS]
    cdef number_t a, b, c, d, e, f, g, h
    cdef Py_ssize_t _, x
    for x in range(n):
        first[x] = second[x] = 0
    for _ in range(depth // 4):
        a, b, c, d = upper[0], upper[step], upper[2 * step], upper[3 * step]
        e, f, g, h = lower[0], lower[step], lower[2 * step], lower[3 * step]
        for x in range(n):
            first[x] += (term(a, right[x]) + term(b, right[width + x])) + (
                term(c, right[2 * width + x]) + term(d, right[3 * width + x])
            )
            second[x] += (term(e, right[x]) + term(f, right[width + x])) + (
                term(g, right[2 * width + x]) + term(h, right[3 * width + x])
            )
        upper, lower, right = upper + 4 * step, lower + 4 * step, right + 4 * width
    for _ in range(depth % 4):
        a, e = upper[0], lower[0]
        for x in range(n):
            first[x] += term(a, right[x])
            second[x] += term(e, right[x])
        upper, lower, right = upper + step, lower + step, right + width
    for x in range(n):
        upper_out[x] = first[x]
    for x in range(n):
        lower_out[x] = second[x]


cdef inline void multiply_block(
    const number_t[:, :] left, const number_t* right, Py_ssize_t width, Py_ssize_t n, number_t* out,
) noexcept nogil:
    cdef Py_ssize_t pair, i, j, step = left.strides[1] // <Py_ssize_t>sizeof(number_t)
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


cdef inline float compressed(
    float value, float centre, float gain, float mean, float weight, float limit,
) noexcept nogil:
    # A float's bits, read as an integer, are its logarithm to base 2, linear between powers of 2.
    cdef float unit = 1.0 / <double>MANTISSA, one = 1
    cdef int32_t bits
    cdef float size = one + fabsf((value - centre) * gain)
    memcpy(&bits, &size, 4)
    size = (copysignf(<float>(bits - <int32_t>ONE) * unit, value - centre) - mean) * weight
    size = size if size < limit else limit
    return size if size > -limit else -limit


cdef inline void compress_row(
    const float* values, const float* scaling, Py_ssize_t n, float* out,
) noexcept nogil:
    cdef float centre = scaling[0], gain = scaling[1], mean = scaling[2], weight = scaling[3]
    cdef float limit = LARGEST_INPUT
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = compressed(values[x], centre, gain, mean, weight, limit)


def compress(
    const float[:, ::1] values not None, const float[:, ::1] scaling not None,
    float[:, ::1] out not None,
):
    """out[i] = (signed log2(1 + |values[i] - centre| * gain) - mean) * weight, within 8 of 0.

    Row i of `scaling` is (centre, gain, mean, weight).
    """
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            compress_row(&values[i, 0], &scaling[i, 0], values.shape[1], &out[i, 0])


cdef inline void load_row(
    const float* values, const float* scaling, float precision, Py_ssize_t n, int16_t* inputs,
    float* squares,
) noexcept nogil:
    cdef float centre = scaling[0], gain = scaling[1], mean = scaling[2], weight = scaling[3]
    cdef float limit = LARGEST_INPUT
    cdef float value, one = INPUT_ONE
    cdef Py_ssize_t x
    for x in range(n):
        value = compressed(values[x], centre, gain, mean, weight, limit)
        inputs[x] = <int16_t><int32_t>(value * one)
        squares[x] += precision * (value * value)


cdef inline void add_row(const float* values, Py_ssize_t n, float* sums) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += values[x]


def forward(
    const float[:, ::1] values not None, const float[:, ::1] scaling not None,
    const int16_t[:, :] first not None, const float[:, ::1] rescaling not None,
    const float[:, :] second not None, const float[::1] precisions not None,
    int16_t[:, ::1] narrow not None, float[:, ::1] wide not None, float[:, ::1] scores not None,
    float[::1] distances not None,
):
    """Add the network's outputs to `scores`, for `values` of shape (inputs, pixels).

    `first` takes the compressed inputs, and a (factor, bias) in `rescaling` turns each of its sums
    into a float. Its rows are the hidden units, which `second` takes, and then one for each class.
    A pixel's `distances` is the least of those last rows, plus its squared inputs weighted by
    `precisions`. `narrow` and `wide` are scratch, `BLOCK` wide: zeros with a row for each row and
    column of `first`, and a row for each row and column of `second`.
    """
    cdef Py_ssize_t units = second.shape[1], classes = second.shape[0], block, start, n, i, x
    cdef int16_t* inputs = &narrow[0, 0]
    cdef int16_t* sums = &narrow[first.shape[1], 0]
    cdef float* hidden = &wide[0, 0]
    cdef float* outputs = &wide[units, 0]
    cdef float squares[PIXELS]
    cdef float nearest[PIXELS]
    cdef float value, factor, bias, zero = 0
    with nogil:
        for block in range((values.shape[1] + PIXELS - 1) // PIXELS):
            start = PIXELS * block
            n = min(values.shape[1] - start, PIXELS)
            for x in range(PIXELS):
                squares[x], nearest[x] = 0, FLT_MAX
            for i in range(values.shape[0]):
                load_row(
                    &values[i, start], &scaling[i, 0], precisions[i], n, inputs + PIXELS * i,
                    squares,
                )
            multiply_block(first, inputs, PIXELS, PIXELS, sums)
            for i in range(units):
                factor, bias = rescaling[i, 0], rescaling[i, 1]
                for x in range(PIXELS):
                    value = <float>sums[PIXELS * i + x] * factor + bias
                    hidden[PIXELS * i + x] = value if value > zero else zero
            for i in range(units, units + classes):
                factor, bias = rescaling[i, 0], rescaling[i, 1]
                for x in range(PIXELS):
                    value = <float>sums[PIXELS * i + x] * factor + bias
                    nearest[x] = value if value < nearest[x] else nearest[x]
            multiply_block(second, hidden, PIXELS, PIXELS, outputs)
            for i in range(classes):
                add_row(outputs + PIXELS * i, n, &scores[i, start])
            add_row(nearest, n, squares)
            memcpy(&distances[start], squares, n * sizeof(float))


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
