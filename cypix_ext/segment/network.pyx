# A neural network with one hidden layer: the pieces that train it, and its forward pass.
# Also built for AVX2.
# Also built for AVX-512.

from libc.float cimport FLT_MAX
from libc.math cimport fabsf, sqrtf
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy

from cypix_ext.filters.operations cimport greater
from cypix_ext.window.hints cimport Specialised

# The hidden layer is run in fixed point, which fills twice the lanes. A product keeps its top half.
ctypedef fused number_t:
    int16_t
    float

cdef enum:
    PIXELS = 128  # go through the network together, so that its layers stay in the first cache
    SUMS_BYTES = 128  # of each of two rows of a product, which together fill half the registers
    MOST_SUMS = 64  # in those bytes
    DROPPED_BITS = 13  # of the 23 in a float's mantissa, which leaves 1,024 steps to an octave

BLOCK = PIXELS


cdef inline number_t term(number_t weight, number_t value) noexcept nogil:
    if number_t is float:
        return weight * value
    else:
        return <int16_t>((weight * value) >> 16)


cdef inline Specialised multiply_two_rows(
    const number_t* upper, const number_t* lower, Py_ssize_t step, Py_ssize_t depth,
    const number_t* right, Py_ssize_t width, Py_ssize_t n, number_t* upper_out, number_t* lower_out,
) noexcept nogil:
    # With a constant `n`, the sums stay in registers.
    cdef number_t first[MOST_SUMS]
    cdef number_t second[MOST_SUMS]
    cdef number_t a = upper[0], b = lower[0]
    cdef Py_ssize_t x
    for x in range(n):
        first[x], second[x] = term(a, right[x]), term(b, right[x])
    while depth > 1:
        upper, lower, right, depth = upper + step, lower + step, right + width, depth - 1
        a, b = upper[0], lower[0]
        for x in range(n):
            first[x] += term(a, right[x])
            second[x] += term(b, right[x])
    for x in range(n):
        upper_out[x] = first[x]
    for x in range(n):
        lower_out[x] = second[x]


cdef inline Specialised multiply_columns(
    const number_t[:, :] left, const number_t* right, Py_ssize_t width, Py_ssize_t n, number_t* out,
) noexcept nogil:
    cdef Py_ssize_t pair, i, j, step = left.strides[1] // <Py_ssize_t>sizeof(number_t)
    for pair in range((left.shape[0] + 1) // 2):
        i, j = 2 * pair, min(2 * pair + 1, left.shape[0] - 1)
        multiply_two_rows(
            &left[i, 0], &left[j, 0], step, left.shape[1], right, width, n, out + i * width,
            out + j * width,
        )


cdef inline void multiply_block(
    const number_t[:, :] left, const number_t* right, Py_ssize_t width, number_t* out,
) noexcept nogil:
    cdef Py_ssize_t start = 0, n = SUMS_BYTES // sizeof(number_t)
    while start + n <= width:
        multiply_columns(left, right + start, width, n, out + start)
        start += n
    if start < width:
        multiply_columns(left, right + start, width, width - start, out + start)


def multiply(
    const float[:, :] left not None, const float[:, ::1] right not None,
    float[:, ::1] out not None,
):
    """out = left @ right."""
    with nogil:
        multiply_block(left, &right[0, 0], right.shape[1], &out[0, 0])


cdef inline void compress_row(
    const float* values, const float* scaling, Py_ssize_t n, int16_t* out,
) noexcept nogil:
    # A float's bits, read as an integer, are its logarithm to base 2, linear between powers of 2.
    cdef float centre = scaling[0], knee = scaling[1], gap, size
    cdef int16_t mean = <int16_t>scaling[2], gain = <int16_t>scaling[3]
    cdef int32_t limit = 32767 // gain, low = mean - limit, high = mean + limit
    cdef int32_t knee_bits, bits, sign
    cdef Py_ssize_t x
    memcpy(&knee_bits, &knee, 4)
    for x in range(n):
        gap = values[x] - centre
        size = fabsf(gap) + knee
        memcpy(&bits, &size, 4)
        memcpy(&sign, &gap, 4)
        bits = ((bits - knee_bits) >> DROPPED_BITS) ^ (sign >> 31)
        out[x] = <int16_t>(<int16_t>(min(max(bits, low), high) - mean) * gain)


def compress(
    const float[:, ::1] values not None, const float[:, ::1] scaling not None,
    int16_t[:, ::1] out not None,
):
    """out[i] = (1024 * signed log2(1 + |values[i] - centre| / knee) - mean) * gain, clipped.

    Row i of `scaling` is (centre, knee, mean, gain). The last two are whole, and gain is positive.
    """
    cdef Py_ssize_t i
    with nogil:
        for i in range(values.shape[0]):
            compress_row(&values[i, 0], &scaling[i, 0], values.shape[1], &out[i, 0])


cdef inline void add_squares(
    int16_t* inputs, const int16_t* weights, float* sums,
) noexcept nogil:
    # Of four rows, whose sum cannot overflow. They are overwritten.
    cdef int16_t a = weights[0], b = weights[1], c = weights[2], d = weights[3]
    cdef Py_ssize_t x
    for x in range(4 * PIXELS):
        inputs[x] = term(inputs[x], inputs[x])
    for x in range(PIXELS):
        inputs[x] = term(a, inputs[x]) + term(b, inputs[PIXELS + x]) + (
            term(c, inputs[2 * PIXELS + x]) + term(d, inputs[3 * PIXELS + x])
        )
    for x in range(PIXELS):
        sums[x] += <float>inputs[x]


cdef inline void add_row(const float* values, Py_ssize_t n, float* sums) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += values[x]


def forward(
    const float[:, :] values not None, const float[:, ::1] scaling not None,
    const int16_t[:, :] first not None, const float[:, ::1] rescaling not None,
    const float[:, :] second not None, const int16_t[::1] precisions not None,
    int16_t[:, ::1] narrow not None, float[:, ::1] wide not None, float[:, ::1] scores not None,
    float[::1] distances not None,
):
    """Add the network's outputs to `scores`, for `values` of (inputs, adjacent pixels).

    `first` takes the compressed inputs. Its rows are the hidden units, which `second` takes, and
    then one for each class. A pixel's `distances` is the least of those last rows, plus its squared
    inputs weighted by `precisions`, which zeros pad to a multiple of 4. `rescaling` has the factor
    and bias that turn each row's sum into a float, and then those of the squares. `narrow` and
    `wide` are scratch, `BLOCK` wide: zeros with a row for each precision and each row of `first`,
    and a row for each row and column of `second`.
    """
    cdef Py_ssize_t units = second.shape[1], classes = second.shape[0], block, start, n, i, x
    cdef int16_t* inputs = &narrow[0, 0]
    cdef int16_t* sums = &narrow[precisions.shape[0], 0]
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
                compress_row(&values[i, start], &scaling[i, 0], n, inputs + PIXELS * i)
            multiply_block(first, inputs, PIXELS, sums)
            for i in range(precisions.shape[0] // 4):
                add_squares(inputs + 4 * PIXELS * i, &precisions[4 * i], squares)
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
            multiply_block(second, hidden, PIXELS, outputs)
            for i in range(classes):
                add_row(outputs + PIXELS * i, n, &scores[i, start])
            factor = rescaling[units + classes, 0]
            bias = rescaling[units + classes, 1]
            for x in range(n):
                distances[start + x] = nearest[x] + (squares[x] * factor + bias)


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


def doubt(
    float[::1] distances not None, float familiar, float least, float[:, ::1] shares not None,
):
    """Move probabilities toward equal shares where `distances`, which it overwrites, are great.

    A pixel keeps (`familiar` / its distance)^2 of its confidence, but from `least` to 1.
    """
    cdef float* kept = &distances[0]
    cdef float* row
    cdef float ratio, one = 1, equal = one / shares.shape[0]
    cdef Py_ssize_t k, x, n = shares.shape[1]
    with nogil:
        for x in range(n):
            ratio = familiar / greater(kept[x], familiar)
            kept[x] = greater(ratio * ratio, least)
        for k in range(shares.shape[0]):
            row = &shares[k, 0]
            for x in range(n):
                row[x] = row[x] * kept[x] + (one - kept[x]) * equal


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
