# The operations of a filter graph, each on one row of float32.
#
# An operation reads rows that are called its taps, of which the first is the centre, and writes one
# to three rows. A NaN at the centre gives NaN.

from libc.float cimport FLT_MIN
from libc.math cimport fabsf, sqrtf

cdef extern from * nogil:
    # A row that no other parameter reaches, so that a loop with several results is vectorised.
    ctypedef float* Result "float* __restrict"

ctypedef const float* Tap


cdef inline void fill_invalid(Tap centre, Tap tap, Py_ssize_t n, Result out) noexcept nogil:
    # The tap, or the centre where either is invalid.
    cdef Py_ssize_t x
    cdef float value, own
    for x in range(n):
        value, own = tap[x], centre[x]
        out[x] = own if (value != value) | (own != own) else value


cdef inline void add_terms(
    const Tap* taps, const float* weights, int count, bint is_first, Py_ssize_t n, Result out,
) noexcept nogil:
    cdef Tap a = taps[0], b = taps[min(1, count - 1)], c = taps[count - 1]
    cdef float u = weights[0], v = weights[min(1, count - 1)], w = weights[count - 1], total
    cdef Py_ssize_t x
    for x in range(n):
        total = u * a[x]
        if count == 2:
            total += v * b[x]
        elif count == 3:
            total += v * b[x] + w * c[x]
        out[x] = total if is_first else out[x] + total


cdef inline void weighted_sum(
    const Tap* taps, const float* weights, Py_ssize_t count, Py_ssize_t n, float* out,
) noexcept nogil:
    # Three taps at a time, after the one to three that are left over.
    cdef Py_ssize_t done = (count - 1) % 3 + 1
    if done == 1:
        add_terms(taps, weights, 1, True, n, out)
    elif done == 2:
        add_terms(taps, weights, 2, True, n, out)
    else:
        add_terms(taps, weights, 3, True, n, out)
    while done < count:
        add_terms(taps + done, weights + done, 3, False, n, out)
        done += 3


cdef inline float lesser(float a, float b) noexcept nogil:
    return a if a < b else b  # b if either is NaN


cdef inline float greater(float a, float b) noexcept nogil:
    return a if a > b else b


cdef inline void least(const Tap* taps, Py_ssize_t n, Result out) noexcept nogil:
    cdef Tap centre = taps[0], before = taps[1], after = taps[2]
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = lesser(after[x], lesser(before[x], centre[x]))


cdef inline void greatest(const Tap* taps, Py_ssize_t n, Result out) noexcept nogil:
    cdef Tap centre = taps[0], before = taps[1], after = taps[2]
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = greater(after[x], greater(before[x], centre[x]))


cdef inline float bend(const Tap* pair, float centre, Py_ssize_t x) noexcept nogil:
    return (pair[0][x] - centre) + (pair[1][x] - centre)


cdef inline void shapes(
    const Tap* taps, Py_ssize_t n, Result gradient, Result upper, Result lower,
) noexcept nogil:
    # The gradient's length and the Hessian's eigenvalues. After the centre come pairs of opposite
    # taps, at 0, 45, 90 and 135 degrees.
    cdef float across, down, shear, mean, radius, half = 0.5, quarter = 0.25
    cdef Py_ssize_t x
    for x in range(n):
        across, down = taps[1][x] - taps[2][x], taps[5][x] - taps[6][x]
        gradient[x] = sqrtf(across * across + down * down)
        across, down = bend(taps + 1, taps[0][x], x), bend(taps + 5, taps[0][x], x)
        shear = quarter * ((taps[3][x] + taps[4][x]) - (taps[7][x] + taps[8][x]))
        mean, radius = half * (across + down), half * (across - down)
        radius = sqrtf(radius * radius + shear * shear)
        upper[x], lower[x] = mean + radius, mean - radius


cdef inline void directed(
    const Tap* taps, Py_ssize_t n, Result slope, Result curvature,
) noexcept nogil:
    # The square roots of the sizes of the first and second differences of two opposite taps.
    cdef Py_ssize_t x
    for x in range(n):
        slope[x] = sqrtf(fabsf(taps[1][x] - taps[2][x]))
        curvature[x] = sqrtf(fabsf(bend(taps + 1, taps[0][x], x)))


cdef inline void roots(Tap values, Py_ssize_t n, Result positive, Result negative) noexcept nogil:
    # The square roots of the positive part and of the negative part.
    cdef float root, zero = 0
    cdef Py_ssize_t x
    for x in range(n):
        root = sqrtf(fabsf(values[x]))
        positive[x] = zero if values[x] < zero else root
        negative[x] = zero if values[x] > zero else root


cdef inline void place_in_range(
    const Tap* taps, Py_ssize_t n, Result above, Result below, Result place,
) noexcept nogil:
    # How far the centre is from a low tap and a high one, and the first over both; 0 if they meet.
    cdef float rise, fall
    cdef Py_ssize_t x
    for x in range(n):
        rise, fall = taps[0][x] - taps[1][x], taps[2][x] - taps[0][x]
        above[x], below[x], place[x] = rise, fall, rise / (rise + fall + FLT_MIN)


cdef inline float along_line(const Tap* taps, Py_ssize_t x) noexcept nogil:
    return (taps[0][x] + taps[1][x]) + (taps[2][x] + taps[3][x])


cdef inline void add_lines(
    const Tap* taps, bint is_first, Py_ssize_t n, Result darkest, Result brightest,
) noexcept nogil:
    cdef float a, b, low, high, quarter = 0.25
    cdef Py_ssize_t x
    for x in range(n):
        a, b = along_line(taps, x), along_line(taps + 4, x)
        low, high = quarter * lesser(a, b), quarter * greater(a, b)
        darkest[x] = low if is_first else lesser(low, darkest[x])
        brightest[x] = high if is_first else greater(high, brightest[x])


cdef inline void lines(
    const Tap* taps, Py_ssize_t count, Py_ssize_t n, float* darkest, float* brightest,
) noexcept nogil:
    # The least and greatest mean of a line. After the centre come an even number of lines, each of
    # four taps.
    cdef Py_ssize_t pair
    add_lines(taps + 1, True, n, darkest, brightest)
    for pair in range(1, count // 8):
        add_lines(taps + 1 + 8 * pair, False, n, darkest, brightest)
