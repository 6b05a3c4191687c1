# The maximal correlation coefficient: the root of the second eigenvalue of Haralick's matrix Q.
#
# Q averages a function of i over each column, and the result over each row. Weighted by px it is
# self-adjoint, with the constants as its first eigenvector. So the Lanczos iteration on functions
# of mean zero finds its second eigenvalue, from the cells alone and with the same bits everywhere.

from libc.math cimport sqrt
from libc.stdint cimport uint16_t, uint32_t

from cypix_ext.glcm cimport formulas as f
from cypix_ext.glcm.cells cimport Margin, Matrix, clear, margin_of


cdef enum:
    MOST_STEPS = 2048


cdef inline void average_across(
    const Matrix* m, const uint16_t* source, const uint16_t* target, const Margin* margin,
    const double* values, double* means,
) noexcept nogil:
    cdef Py_ssize_t c, k
    for k in range(margin.size):
        means[margin.values[k]] = 0
    for c in range(m.cells):
        means[target[c]] += m.weight[c] * values[source[c]]
        if m.symmetric:
            means[source[c]] += m.weight[c] * values[target[c]]
    for k in range(margin.size):
        means[margin.values[k]] /= margin.weight[margin.values[k]]


cdef inline double inner(const Margin* px, const double* a, const double* b) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(px.size):
        total += px.weight[px.values[k]] * a[px.values[k]] * b[px.values[k]]
    return total


cdef inline double centre_and_measure(const Margin* px, double* a) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(px.size):
        total += px.weight[px.values[k]] * a[px.values[k]]
    for k in range(px.size):
        a[px.values[k]] -= total / px.total
    return sqrt(inner(px, a, a))


cdef inline double top_eigenvalue(
    const double* diagonal, const double* beside, int size, double low
) noexcept nogil:
    # Of a tridiagonal matrix, by bisection: every pivot is positive only above the spectrum.
    cdef double high = 1, middle, pivot
    cdef int k
    for _ in range(56):
        middle, pivot = (low + high) / 2, 1
        for k in range(size):
            pivot = middle - diagonal[k] - (beside[k] * beside[k] / pivot if k else 0)
            if pivot <= 0:
                break
        low, high = (low, middle) if pivot > 0 else (middle, high)
    return low


cdef inline double second_eigenvalue(
    const Matrix* m, Margin* px, Margin* py, void* checkpoint
) except -1 nogil:
    cdef double diagonal[MOST_STEPS]
    cdef double beside[MOST_STEPS + 1]
    cdef double* before = m.scratch + 3 * m.bins
    cdef double* now = before + m.bins
    cdef double* after = now + m.bins
    cdef double* columns = after + m.bins
    cdef double best = 0, last
    cdef Py_ssize_t k
    cdef uint32_t i, noise
    cdef int step, check = 8
    for k in range(px.size):
        i = px.values[k]
        noise = (i + 1) * 0x9E3779B1U
        now[i], after[i] = 0, ((noise ^ noise >> 15) * 0x85EBCA6BU >> 8) / sqrt(px.weight[i])
    beside[0] = centre_and_measure(px, after)
    for step in range(MOST_STEPS):
        for k in range(px.size):
            i = px.values[k]
            before[i], now[i] = now[i], after[i] / beside[step]
        average_across(m, m.first, m.second, py, now, columns)
        average_across(m, m.second, m.first, px, columns, after)
        diagonal[step] = inner(px, now, after)
        for k in range(px.size):
            i = px.values[k]
            after[i] -= diagonal[step] * now[i] + beside[step] * before[i]
        beside[step + 1] = centre_and_measure(px, after)
        if beside[step + 1] < 1e-14 or step + 1 == check:
            last, best = best, top_eigenvalue(diagonal, beside, step + 1, best)
            if beside[step + 1] < 1e-14 or best - last <= 1e-13 * best:
                break
            check = min(check + max(8, check // 4), <int>MOST_STEPS)
        if m.cells * step > 1 << 22:  # long enough to want Ctrl-C
            with gil:
                (<object>checkpoint)()
    return best


cdef inline double mcc(const Matrix* m, void* checkpoint) except -1 nogil:
    cdef Margin px = margin_of(m, f.FIRST), py = margin_of(m, f.SECOND)
    cdef double value = 1
    if px.size > 1 and py.size > 1:
        value = sqrt(second_eigenvalue(m, &px, &py, checkpoint))
    clear(&px)
    clear(&py)
    return value
