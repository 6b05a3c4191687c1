# From the exact sums of neighbouring windows to the means, moments and entropies of their matrices.
# These are the formulas of describe.pxd, on vectors of sums rather than on a list of cells.

from libc.math cimport floor, ldexp, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from cypix_ext.window.hints cimport Specialised, Unshared
from cypix_ext.window.means cimport RUN, STRETCH, Row


# In the order of SUM_NAMES in windows.pyx. D2 is the sum of |i - j|^2, and so on, with s = i + j.
cdef enum Sum:
    D1, D2, S1, S2, S3, S4, I1, I2, J1, J2
    HOMOGENEITY, IDM, INVERSE_VARIANCE, HOMOGENEITY_NORM, IDM_NORM
    CELL_SQUARES, CELL_PEAK, DIFFERENCE_ENTROPY, SUM_ENTROPY
    CELL_ENTROPY, CELL_RESIDUAL, FIRST_ENTROPY, FIRST_RESIDUAL, SECOND_ENTROPY, SECOND_RESIDUAL
    EITHER_ENTROPY, EITHER_RESIDUAL
    SUMS


ctypedef double[STRETCH] Values

ctypedef fused moment_t:
    double
    uint64_t


# See `Source` in cypix/features/glcm/sums.py. A sum that is not taken has no limbs.
cdef struct Source:
    Py_ssize_t row, limbs
    int limb_bits
    double unit


cdef struct Sums:
    const Row* row
    Source sources[<int>SUMS]
    bint symmetric
    double origin  # what level 0 stands for


cdef inline const double* sum_of(const Sums* s, Py_ssize_t name, double* spare) noexcept nogil:
    # A sum of several limbs is joined in `spare`, and rounded.
    cdef const Source* source = &s.sources[name]
    cdef Py_ssize_t limb, x
    cdef const double* part = s.row.sums[source.row]
    cdef double weight
    if source.limbs == 1:
        return part
    memcpy(spare, part, s.row.count * sizeof(double))
    for limb in range(1, source.limbs):
        part, weight = s.row.sums[source.row + limb], ldexp(1, <int>limb * source.limb_bits)
        for x in range(s.row.count):
            spare[x] += part[x] * weight
    return spare


cdef inline uint64_t low_bits(const Sums* s, Py_ssize_t name, Py_ssize_t x) noexcept nogil:
    # One window's sum, modulo 2^64.
    cdef const Source* source = &s.sources[name]
    cdef uint64_t total = 0
    cdef Py_ssize_t limb
    for limb in range(source.limbs - 1, -1, -1):
        total = (total << source.limb_bits) + <int64_t>s.row.sums[source.row + limb][x]
    return total


cdef inline double restored(double moment, uint64_t wrapped) noexcept nogil:
    # A whole number that was rounded, given its exact value modulo 2^64.
    cdef double low = <double><int64_t>wrapped
    return low + 2.0**64 * floor((moment - low) * 2.0**-64 + 0.5)


cdef inline moment_t shifted(
    moment_t c, moment_t m0, moment_t m1, moment_t m2, moment_t m3, moment_t m4, int order
) noexcept nogil:
    # The sum of (key - c)^order from the sums of powers of the key.
    m4, m3, m2, m1 = m4 - c * m3, m3 - c * m2, m2 - c * m1, m1 - c * m0
    m4, m3, m2 = m4 - c * m3, m3 - c * m2, m2 - c * m1
    m4, m3 = m4 - c * m3, m3 - c * m2
    return m1 if order == 1 else m2 if order == 2 else m3 if order == 3 else m4 - c * m3


cdef inline Specialised central_moments_by(
    const Sums* s, Sum first, int order, bint rounded, Unshared second, Unshared third,
    Unshared fourth,
) noexcept nogil:
    # Raw moments would cancel, so they first move, in whole numbers, to the one nearest the mean.
    cdef Values spare[4]
    cdef const double* share = s.row.share
    cdef const double* s0 = s.row.sums[0]
    cdef const double* s1 = sum_of(s, first, spare[0])
    cdef const double* s2 = sum_of(s, first + 1, spare[1])
    cdef const double* s3 = sum_of(s, first + 2, spare[2]) if order > 2 else s0
    cdef const double* s4 = sum_of(s, first + 3, spare[3]) if order > 3 else s0
    cdef double centre, mean, m1, m2, m3, m4
    cdef uint64_t c, w0, w1, w2, w3, w4
    cdef Py_ssize_t x
    for x in range(s.row.count):
        centre = <int32_t>(s1[x] * share[x] + 0.5)
        m1 = shifted(centre, s0[x], s1[x], s2[x], s3[x], s4[x], 1)
        m2 = shifted(centre, s0[x], s1[x], s2[x], s3[x], s4[x], 2)
        m3 = shifted(centre, s0[x], s1[x], s2[x], s3[x], s4[x], 3)
        m4 = shifted(centre, s0[x], s1[x], s2[x], s3[x], s4[x], 4)
        if rounded:
            c, w0, w1 = <int64_t>centre, <int64_t>s0[x], <int64_t>s1[x]
            w2 = low_bits(s, first + 1, x)
            w3 = low_bits(s, first + 2, x) if order > 2 else 0
            w4 = low_bits(s, first + 3, x) if order > 3 else 0
            m2 = restored(m2, shifted(c, w0, w1, w2, w3, w4, 2))
            m3 = restored(m3, shifted(c, w0, w1, w2, w3, w4, 3))
            m4 = restored(m4, shifted(c, w0, w1, w2, w3, w4, 4))
        mean = m1 * share[x]
        second[x] = share[x] * (m2 - mean * m1)
        if order > 2:
            third[x] += share[x] * (m3 - mean * (3 * m2 - 2 * mean * m1))
        if order > 3:
            fourth[x] += share[x] * (m4 - mean * (4 * m3 - mean * (6 * m2 - 3 * mean * m1)))


cdef inline void central_moments(
    const Sums* s, Sum first, int order, Unshared second, Unshared third, Unshared fourth
) noexcept nogil:
    # Those up to `order`, from the sums of powers that start at `first`. The second is stored,
    # since other formulas need it, and the others are added to totals.
    if s.sources[first + order - 1].limbs > 1:
        central_moments_by(s, first, order, True, second, third, fourth)
    elif order == 2:
        central_moments_by(s, first, 2, False, second, third, fourth)
    elif order == 3:
        central_moments_by(s, first, 3, False, second, third, fourth)
    else:
        central_moments_by(s, first, 4, False, second, third, fourth)


cdef inline void variance(const Sums* s, Sum first, double* out) noexcept nogil:
    central_moments(s, first, 2, out, NULL, NULL)


cdef inline Specialised add_products(
    const double* sums, const double* share, double scale, Py_ssize_t count, Unshared total
) noexcept nogil:
    # So little is done for each window that the loop's own steps matter, and runs unroll it.
    cdef Py_ssize_t x, start = 0
    while start < count:
        for x in range(RUN):
            total[start + x] += sums[start + x] * share[start + x] * scale
        start += RUN


cdef inline void add_values(const Sums* s, const double* values, Unshared total) noexcept nogil:
    cdef Py_ssize_t x, start = 0, count = s.row.count
    while start < count:
        for x in range(RUN):
            total[start + x] += values[start + x]
        start += RUN


cdef inline void add_mean(
    const Sums* s, Sum name, double scale, double plus, double* total
) noexcept nogil:
    # Add `scale` times the mean of a sum's terms, and `plus`.
    cdef Values spare
    cdef const double* sums = sum_of(s, name, spare)
    cdef const double* share = s.row.share
    cdef const double* present = s.row.present
    cdef Py_ssize_t x
    scale *= s.sources[<int>name].unit
    if scale == 1 and plus == 0:
        add_products(sums, share, 1, s.row.count, total)
    elif plus == 0:
        add_products(sums, share, scale, s.row.count, total)
    else:
        for x in range(s.row.count):
            total[x] += sums[x] * share[x] * scale + plus * present[x]


cdef inline void spreads(
    const Sums* s, const double* sum_variance, Unshared variance_i, Unshared sigmas,
    Unshared covariance,
) noexcept nogil:
    # The variance of i, sigma_i sigma_j and the covariance, from the variance of i + j.
    cdef Py_ssize_t x
    cdef Values spare
    cdef const double* squares
    cdef const double* share = s.row.share
    cdef double contrast
    if s.symmetric:
        squares = sum_of(s, D2, spare)
        for x in range(s.row.count):
            contrast = squares[x] * share[x]
            variance_i[x] = sigmas[x] = (sum_variance[x] + contrast) / 4
            covariance[x] = (sum_variance[x] - contrast) / 4
    else:
        variance(s, I1, variance_i)
        variance(s, J1, sigmas)
        for x in range(s.row.count):
            covariance[x] = (sum_variance[x] - variance_i[x] - sigmas[x]) / 2
            sigmas[x] = sqrt(variance_i[x] * sigmas[x])


cdef inline double precise_entropy(const Sums* s, Sum name, Py_ssize_t x) noexcept nogil:
    # Mutual information is a small difference of entropies, so it needs their residuals too.
    cdef const double* rounded = s.row.sums[s.sources[<int>name].row]
    cdef const double* residual = s.row.sums[s.sources[name + 1].row]
    return (rounded[x] + residual[x]) * (0.5 if name == EITHER_ENTROPY else 1.0) * s.row.share[x]
