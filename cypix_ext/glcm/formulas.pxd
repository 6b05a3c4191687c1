# The co-occurrence features, and the formulas that images, regions and windows share.

from libc.math cimport sqrt


# In the order of NAMES in cypix/features/glcm/definitions.py.
cdef enum Feature:
    CONTRAST, HOMOGENEITY, ENERGY, CORRELATION, IDM, ENTROPY, MAX_PROBABILITY, MEAN, VARIANCE
    DISSIMILARITY, DIFFERENCE_VARIANCE, DIFFERENCE_ENTROPY
    SUM_AVERAGE, SUM_VARIANCE, SUM_ENTROPY, CLUSTER_SHADE, CLUSTER_PROMINENCE
    AUTOCORRELATION, INVERSE_VARIANCE, HOMOGENEITY_NORM, IDM_NORM, IMC1, IMC2, MCC
    FEATURES


# What is read from a pair of levels (i, j).
cdef enum Key:
    DIFFERENCE, SUM, FIRST, SECOND


cdef inline int key_of(Key key, int i, int j) noexcept nogil:
    if key == DIFFERENCE:
        return i - j if i > j else j - i
    return i + j if key == SUM else i if key == FIRST else j


cdef inline double correlation(double covariance, double sigma_i_sigma_j) noexcept nogil:
    return covariance / sigma_i_sigma_j if sigma_i_sigma_j > 0 else 1


cdef inline double within_one(double x) noexcept nogil:
    # Rounding can take a correlation just past 1.
    return 1 if x > 1 else -1 if x < -1 else x


cdef inline double information(double hx, double hy, double hxy) noexcept nogil:
    # Independent levels leave rounding noise, which the root in imc2 would magnify.
    cdef double bits = hx + hy - hxy
    return bits if bits > 1e-13 else 0


cdef inline double imc1_of(double bits, double greater_entropy) noexcept nogil:
    return -bits / greater_entropy if bits > 0 else 0


cdef inline double imc1(double hx, double hy, double hxy) noexcept nogil:
    return imc1_of(information(hx, hy, hxy), max(hx, hy))


cdef inline double imc2_by_series(double bits, int terms, int doublings) noexcept nogil:
    # sqrt(1 - exp(-2 I)) without libm: a series at a fraction of the exponent, which then doubles.
    cdef double x = bits / (1 << (doublings - 1)), rise = 1
    cdef int term
    for term in range(terms, 1, -1):
        rise = 1 - rise * x * (1.0 / term)
    rise *= x
    for _ in range(doublings):
        rise *= 2 - rise
    return sqrt(rise)


cdef inline double imc2(double hx, double hy, double hxy) noexcept nogil:
    return imc2_by_series(information(hx, hy, hxy), 8, 10)


cdef inline double short_imc2(double bits) noexcept nogil:
    # Within 4e-9 of `imc2`, relatively, which is enough for a float32 result.
    return imc2_by_series(bits, 5, 5)
