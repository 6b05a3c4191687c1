# From the integer sums of every window to its features, a stretch of a row at a time.

from libc.math cimport floor, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcmp, memcpy

from cypix_ext.glcm cimport formulas as f


# In the order of SUMS in cypix/features/glcm/sums.py. D2 is the sum of |i - j|^2, and so on.
cdef enum Sum:
    PAIRS, OFF_DIAGONAL
    D1, D2, S1, S2, S3, S4, I1, I2, J1, J2
    HOMOGENEITY, IDM, INVERSE_VARIANCE, HOMOGENEITY_NORM, IDM_NORM
    SQUARES, PEAK, CELL_LOGS, DIFFERENCE_LOGS, SUM_LOGS, FIRST_LOGS, SECOND_LOGS
    SUMS

cdef enum:
    STRETCH = 128

ctypedef double[STRETCH] Row


cdef struct Stretch:
    Row sums[<int>SUMS]
    uint64_t wrapped[<int>SUMS][STRETCH]  # the same modulo 2^64, if any is wide
    Row present  # 1 where there are pairs, and else 0
    Row share  # 1 / pairs, or 0
    bint symmetric
    bint small  # doubles hold even pairs * S2 exactly
    double origin
    const uint64_t* n_log_n
    double log_unit
    uint64_t wide  # a bit for each sum that doubles may not hold exactly


cdef inline double exactly(uint64_t number) noexcept nogil:
    # A number under 2^52 as a double, in a way that has vector instructions.
    cdef double shifted
    number |= 0x4330000000000000ULL
    memcpy(&shifted, &number, sizeof(double))
    return shifted - 4503599627370496.0


cdef inline void unpack(
    Stretch* s, const uint64_t* words, const Py_ssize_t* field, double unit, bint first
) noexcept nogil:
    cdef Py_ssize_t x, name = field[0], shift = field[2], exponent = field[4]
    cdef uint64_t mask = (<uint64_t>1 << field[3]) - 1
    cdef double* sums = s.sums[name]
    if first and exponent == 0:
        for x in range(STRETCH):
            sums[x] = exactly(words[x] >> shift & mask)
    else:
        for x in range(STRETCH):
            sums[x] = exactly(words[x] >> shift & mask) * unit + (0 if first else sums[x])
    if s.wide and 0 <= exponent < 64:
        for x in range(STRETCH):
            s.wrapped[name][x] = (
                ((words[x] >> shift & mask) << exponent) + (0 if first else s.wrapped[name][x])
            )


cdef inline void mend_wide(
    Stretch* s, Sum first, int order, const double* centre, Row* moments
) noexcept nogil:
    # Past 2^53 the doubles were rounded. The same sums modulo 2^64 have their low bits.
    cdef Py_ssize_t x
    cdef int k, done
    cdef uint64_t w[5]
    cdef double low
    for x in range(STRETCH):
        w[0] = s.wrapped[<int>PAIRS][x]
        for k in range(order):
            w[k + 1] = s.wrapped[first + k][x]
        for done in range(order):
            for k in range(order, done, -1):
                w[k] -= <uint64_t><int32_t>centre[x] * w[k - 1]
        for k in range(2, order + 1):
            low = <double><int64_t>w[k]
            moments[k][x] = low + 2.0**64 * floor((moments[k][x] - low) * 2.0**-64 + 0.5)


cdef inline void central_moment(Stretch* s, Sum first, int order, double* out) noexcept nogil:
    # Raw moments would cancel, so they first move, in exact integers, to the whole number nearest
    # the mean.
    cdef Py_ssize_t x
    cdef int k, done
    cdef Row m[5]
    cdef Row centre
    cdef double mean
    memcpy(m[0], s.sums[<int>PAIRS], sizeof(Row))
    memcpy(m[1], s.sums[<int>first], order * sizeof(Row))
    for x in range(STRETCH):
        centre[x] = <int32_t>(m[1][x] * s.share[x] + 0.5)
    for done in range(order):
        for k in range(order, done, -1):
            for x in range(STRETCH):
                m[k][x] -= centre[x] * m[k - 1][x]
    if s.wide >> (first + order - 1) & 1:
        mend_wide(s, first, order, centre, m)
    for x in range(STRETCH):
        mean = m[1][x] * s.share[x]
        out[x] = s.share[x] * (
            m[2][x] - mean * m[1][x] if order == 2
            else m[3][x] - mean * (3 * m[2][x] - 2 * mean * m[1][x]) if order == 3
            else m[4][x] - mean * (4 * m[3][x] - mean * (6 * m[2][x] - 3 * mean * m[1][x]))
        )


cdef inline void variance(Stretch* s, Sum first, double* out) noexcept nogil:
    central_moment(s, first, 2, out)


cdef inline void add_mean(
    Stretch* s, Sum name, double scale, double plus, double* total
) noexcept nogil:
    cdef Py_ssize_t x
    if scale == 1 and plus == 0:
        for x in range(STRETCH):
            total[x] += s.sums[<int>name][x] * s.share[x]
    else:
        for x in range(STRETCH):
            total[x] += s.sums[<int>name][x] * s.share[x] * scale + plus * s.present[x]


cdef inline void add_level_mean(Stretch* s, Sum first, double* total) noexcept nogil:
    add_mean(s, S1 if s.symmetric else first, 0.5 if s.symmetric else 1, s.origin, total)


cdef inline void spreads(
    Stretch* s, double* variance_i, double* sigmas, double* cross
) noexcept nogil:
    # The variance of i, sigma_i sigma_j and the covariance.
    cdef Py_ssize_t x
    cdef double contrast
    variance(s, S1, cross)
    if s.symmetric:
        for x in range(STRETCH):
            contrast = s.sums[<int>D2][x] * s.share[x]
            variance_i[x] = sigmas[x] = (cross[x] + contrast) / 4
            cross[x] = (cross[x] - contrast) / 4
    else:
        variance(s, I1, variance_i)
        variance(s, J1, sigmas)
        for x in range(STRETCH):
            cross[x] = (cross[x] - variance_i[x] - sigmas[x]) / 2
            sigmas[x] = sqrt(variance_i[x] * sigmas[x])


cdef inline void entropy(Stretch* s, Sum logs, double* out) noexcept nogil:
    # (N log N - sum of n log n) / N. A symmetric matrix's margin counts both ends of a pair, and
    # it splits each cell off its diagonal in two, which adds a bit.
    cdef Py_ssize_t x
    cdef int32_t ends = 2 if s.symmetric and logs == FIRST_LOGS else 1
    cdef double unit = s.log_unit / ends
    cdef const double* pairs = s.sums[<int>PAIRS]
    cdef double whole = exactly(s.n_log_n[ends * <int32_t>pairs[0]]), bits
    cdef Row wholes
    if memcmp(pairs, pairs + 1, sizeof(Row) - sizeof(double)):
        for x in range(STRETCH):
            wholes[x] = <int64_t>s.n_log_n[ends * <int32_t>pairs[x]]
    else:
        for x in range(STRETCH):
            wholes[x] = whole
    for x in range(STRETCH):
        bits = (wholes[x] - s.sums[<int>logs][x]) * unit
        if s.symmetric and logs == CELL_LOGS:
            bits += s.sums[<int>OFF_DIAGONAL][x]
        out[x] = bits * s.share[x]


cdef inline void evaluate(Stretch* s, Py_ssize_t feature, double* out) noexcept nogil:
    cdef Py_ssize_t x
    cdef Row a, b, c
    if feature == f.DIFFERENCE_VARIANCE:
        variance(s, D1, out)
    elif feature == f.SUM_VARIANCE:
        variance(s, S1, out)
    elif feature == f.CLUSTER_SHADE:
        central_moment(s, S1, 3, out)
    elif feature == f.CLUSTER_PROMINENCE:
        central_moment(s, S1, 4, out)
    elif feature == f.VARIANCE and not s.symmetric:
        variance(s, I1, out)
    elif feature == f.VARIANCE:
        spreads(s, out, a, b)
    elif feature == f.AUTOCORRELATION:
        spreads(s, a, b, c)
        for x in range(STRETCH):
            a[x] = b[x] = 0
        add_level_mean(s, I1, a)
        add_level_mean(s, J1, b)
        for x in range(STRETCH):
            out[x] = c[x] + a[x] * b[x]
    elif feature == f.ENTROPY:
        entropy(s, CELL_LOGS, out)
    elif feature == f.DIFFERENCE_ENTROPY:
        entropy(s, DIFFERENCE_LOGS, out)
    elif feature == f.SUM_ENTROPY:
        entropy(s, SUM_LOGS, out)
    else:
        entropy(s, FIRST_LOGS, a)
        entropy(s, FIRST_LOGS if s.symmetric else SECOND_LOGS, b)
        entropy(s, CELL_LOGS, c)
        if feature == f.IMC1:
            for x in range(STRETCH):
                out[x] = f.imc1(a[x], b[x], c[x])
        else:
            for x in range(STRETCH):
                out[x] = f.imc2(a[x], b[x], c[x])


cdef inline void add_feature(Stretch* s, Py_ssize_t feature, double* total) noexcept nogil:
    # A window without pairs adds 0.
    cdef Py_ssize_t x
    cdef Row a, b, c
    cdef const double* pairs = s.sums[<int>PAIRS]
    cdef double sums, differences, half = 0.5 if s.symmetric else 1
    if feature == f.CONTRAST:
        add_mean(s, D2, 1, 0, total)
    elif feature == f.DISSIMILARITY:
        add_mean(s, D1, 1, 0, total)
    elif feature == f.HOMOGENEITY:
        add_mean(s, HOMOGENEITY, 1, 0, total)
    elif feature == f.IDM:
        add_mean(s, IDM, 1, 0, total)
    elif feature == f.INVERSE_VARIANCE:
        add_mean(s, INVERSE_VARIANCE, 1, 0, total)
    elif feature == f.HOMOGENEITY_NORM:
        add_mean(s, HOMOGENEITY_NORM, 1, 0, total)
    elif feature == f.IDM_NORM:
        add_mean(s, IDM_NORM, 1, 0, total)
    elif feature == f.MAX_PROBABILITY:
        add_mean(s, PEAK, half, 0, total)
    elif feature == f.SUM_AVERAGE:
        add_mean(s, S1, 1, 2 * s.origin, total)
    elif feature == f.MEAN:
        add_level_mean(s, I1, total)
    elif feature == f.ENERGY:
        for x in range(STRETCH):
            total[x] += s.sums[<int>SQUARES][x] * s.share[x] * s.share[x] * half
    elif feature == f.CORRELATION and s.symmetric and s.small:
        for x in range(STRETCH):  # as `spreads`, all times 4 N^2
            sums = pairs[x] * s.sums[<int>S2][x] - s.sums[<int>S1][x] * s.sums[<int>S1][x]
            differences = pairs[x] * s.sums[<int>D2][x]
            total[x] += f.correlation(sums - differences, sums + differences) * s.present[x]
    elif feature == f.CORRELATION:
        spreads(s, a, b, c)
        for x in range(STRETCH):
            total[x] += f.within_one(f.correlation(c[x], b[x])) * s.present[x]
    else:
        evaluate(s, feature, a)
        for x in range(STRETCH):
            total[x] += a[x]
