# Distances between given pairs of histograms, and from a few points to many.
# Also built for AVX2.

from libc.math cimport fabs
from libc.stdint cimport int16_t, int32_t, uint32_t, uint64_t

from cypix_ext.common cimport real_t
from cypix_ext.window.hints cimport Specialised

ctypedef fused other_t:
    float
    double

cdef enum:
    LANES = 8
    LONGEST_RUN = 128  # of terms that are summed in lanes; a longer sum is split in two

cdef enum Term:
    DIFFERENCE, MAGNITUDE, SQUARE, CHI_SQUARE

TERMS = {
    "difference": DIFFERENCE, "magnitude": MAGNITUDE, "square": SQUARE, "chi_square": CHI_SQUARE
}


cdef inline double term_of(Term term, double a, double b) noexcept nogil:
    if term == CHI_SQUARE:
        return (a - b) * ((a - b) / (a + b if a + b != 0 else 1))
    return a - b if term == DIFFERENCE else fabs(a - b) if term == MAGNITUDE else (a - b) * (a - b)


cdef inline Specialised sum_run(
    Term term, const real_t* a, const other_t* b, Py_ssize_t n, double* total
) noexcept nogil:
    cdef double[LANES] s
    cdef Py_ssize_t block, k
    for k in range(LANES):
        s[k] = 0
    for block in range(n // LANES):
        for k in range(LANES):
            s[k] += term_of(term, a[block * LANES + k], b[block * LANES + k])
    total[0] = ((s[0] + s[1]) + (s[2] + s[3])) + ((s[4] + s[5]) + (s[6] + s[7]))
    for k in range(n - n % LANES, n):
        total[0] += term_of(term, a[k], b[k])


cdef double pairwise_sum(Term term, const real_t* a, const other_t* b, Py_ssize_t n) noexcept nogil:
    # The terms are added in the order of `numpy.sum`.
    cdef Py_ssize_t half = n // 2 // LANES * LANES
    cdef double total
    if n > LONGEST_RUN:
        return pairwise_sum(term, a, b, half) + pairwise_sum(term, a + half, b + half, n - half)
    if term == DIFFERENCE:  # each case gets a loop of its own
        sum_run(DIFFERENCE, a, b, n, &total)
    elif term == MAGNITUDE:
        sum_run(MAGNITUDE, a, b, n, &total)
    elif term == SQUARE:
        sum_run(SQUARE, a, b, n, &total)
    else:
        sum_run(CHI_SQUARE, a, b, n, &total)
    return total


def sum_terms(
    const real_t[:, ::1] a not None, const other_t[:, ::1] b not None,
    const Py_ssize_t[::1] rows_of_a not None, const Py_ssize_t[::1] rows_of_b not None,
    str term not None, double[::1] sums not None,
):
    """For each pair of a row of `a` and one of `b`, sum one of the `TERMS` over their columns."""
    cdef Term chosen = TERMS[term]
    cdef Py_ssize_t i
    with nogil:
        for i in range(sums.shape[0]):
            sums[i] = pairwise_sum(chosen, &a[rows_of_a[i], 0], &b[rows_of_b[i], 0], a.shape[1])


def squared_distances(
    const int16_t[:, ::1] queries not None, const int16_t[:, ::1] points not None,
    double[:, ::1] squares not None,
):
    """Write the exact squared distance from each query to each point."""
    cdef Py_ssize_t i, j, k
    cdef const int16_t* query
    cdef const int16_t* point
    cdef uint32_t step
    cdef uint64_t total
    with nogil:
        for j in range(points.shape[0]):
            for i in range(queries.shape[0]):
                query, point, total = &queries[i, 0], &points[j, 0], 0
                for k in range(points.shape[1]):
                    step = <uint32_t>(<int32_t>query[k] - point[k])  # its square is right unsigned
                    total += step * step
                squares[i, j] = <double>total
