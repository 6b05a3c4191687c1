# Linear scores and their softmax, in an order that is fixed for each row.
# Also built for AVX2.

from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from cypix_ext.common cimport real_t

cdef enum:
    BLOCK = 256


def linear(
    const real_t[:, ::1] rows not None, const double[:, ::1] weights not None,
    const double[::1] intercepts not None, double[:, ::1] scores not None,
):
    # Each sum is a chain from the first column to the last, so four rows run side by side.
    cdef Py_ssize_t group, k, column, lane, last = rows.shape[0] - 1
    cdef const real_t* row[4]
    cdef double total[4]
    with nogil:
        for group in range((last + 4) // 4):
            for lane in range(4):
                row[lane] = &rows[min(4 * group + lane, last), 0]
            for k in range(weights.shape[0]):
                for lane in range(4):
                    total[lane] = 0
                for column in range(rows.shape[1]):
                    for lane in range(4):
                        total[lane] += weights[k, column] * row[lane][column]
                for lane in range(4):
                    scores[min(4 * group + lane, last), k] = total[lane] + intercepts[k]


cdef inline double portable_exp(double x) noexcept nogil:
    # exp(x) = 2^n exp(r) for x <= 0, from + and * alone: the last bit of libm's differs by
    # platform. Adding 1.5 * 2^52 rounds to an integer and leaves it in the low bits.
    cdef double rounder = 6755399441055744.0, power
    cdef double rounded = x * 1.4426950408889634 + rounder
    cdef double n = rounded - rounder
    cdef double r = (x - n * 0.6931471803691238) - n * 1.9082149292705877e-10  # ln 2, in two parts
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    # Taylor's series past 1 + r, over r^2, grouped so that its parts run side by side.
    cdef double low = (1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120))
    cdef double middle = (1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880))
    cdef double high = (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600)
    cdef double series = 1 + (r + r2 * (low + r4 * (middle + r4 * high)))
    cdef uint64_t bits
    memcpy(&bits, &rounded, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    return 0 if x < -708 else series * power


cdef inline void softmax_block(
    const double* scores, Py_ssize_t n, Py_ssize_t classes, double* shares,
) noexcept nogil:
    # Classes are few, so the exponentials run as one flat loop over many rows.
    cdef Py_ssize_t row, k
    cdef double top, total
    for row in range(n):
        top = scores[row * classes]
        for k in range(1, classes):
            top = scores[row * classes + k] if scores[row * classes + k] > top else top
        for k in range(classes):
            shares[row * classes + k] = top
    for k in range(n * classes):  # an infinite top must give 0 too
        shares[k] = portable_exp(0 if scores[k] == shares[k] else scores[k] - shares[k])
    for row in range(n):
        total = shares[row * classes]
        for k in range(1, classes):
            total += shares[row * classes + k]
        total = 1 / total
        for k in range(classes):
            shares[row * classes + k] *= total


cdef void softmax_rows(
    const double* scores, Py_ssize_t n, Py_ssize_t classes, double* shares,
) noexcept nogil:
    # The usual numbers of classes get unrolled copies of the loops.
    if classes == 2:
        softmax_block(scores, n, 2, shares)
    elif classes == 3:
        softmax_block(scores, n, 3, shares)
    elif classes == 4:
        softmax_block(scores, n, 4, shares)
    elif classes == 5:
        softmax_block(scores, n, 5, shares)
    else:
        softmax_block(scores, n, classes, shares)


def softmax(const double[:, ::1] scores not None, double[:, ::1] shares not None):
    cdef Py_ssize_t block, start, n = scores.shape[0]
    with nogil:
        for block in range((n + BLOCK - 1) // BLOCK):
            start = block * BLOCK
            softmax_rows(
                &scores[start, 0], min(n - start, <Py_ssize_t>BLOCK), scores.shape[1],
                &shares[start, 0],
            )
