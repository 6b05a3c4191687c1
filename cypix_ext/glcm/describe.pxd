# The features of a matrix, at a cost that follows the cells that are not zero.

from libc.math cimport sqrt

from cypix_ext.glcm cimport formulas as f
from cypix_ext.common cimport portable_log2
from cypix_ext.glcm.cells cimport Margin, Matrix, clear, margin_of
from cypix_ext.glcm.mcc cimport mcc


cdef struct Request:
    Py_ssize_t count
    const Py_ssize_t* features
    const double* fractions  # for each feature that is the mean of one, its value by |i - j|
    double origin
    void* checkpoint  # a Python function, which raises to stop long work


cdef inline double margin_entropy(const Matrix* m, f.Key key) noexcept nogil:
    cdef Margin margin = margin_of(m, key)
    cdef Py_ssize_t k
    cdef double p, bits = 0
    for k in range(margin.size):
        p = margin.weight[margin.values[k]] / margin.total
        bits -= p * portable_log2(p)
    clear(&margin)
    return bits


cdef inline double entropy(const Matrix* m, double total) noexcept nogil:
    cdef Py_ssize_t c
    cdef double p, bits = 0
    for c in range(m.cells):
        p = m.weight[c] / total
        bits += p * ((m.symmetric and m.first[c] != m.second[c]) - portable_log2(p))
    return bits


cdef inline double mean_of(const Matrix* m, const double* by_difference) noexcept nogil:
    cdef Py_ssize_t c
    cdef double total = 0
    for c in range(m.cells):
        total += m.weight[c] * by_difference[f.key_of(f.DIFFERENCE, m.first[c], m.second[c])]
    return total


cdef inline double moment(const Matrix* m, f.Key key, double about, int order) noexcept nogil:
    cdef Py_ssize_t c
    cdef double total = 0, x
    for c in range(m.cells):
        x = f.key_of(key, m.first[c], m.second[c]) - about
        total += m.weight[c] * (x if order % 2 else x * x) * (x * x if order > 2 else 1)
    return total


cdef inline double mean_key(const Matrix* m, f.Key key, double total) noexcept nogil:
    # Measured from the first cell, so that a key with one value has exactly that mean.
    cdef double start = f.key_of(key, m.first[0], m.second[0])
    return start + moment(m, key, start, 1) / total


cdef inline double central(const Matrix* m, f.Key key, int order, double total) noexcept nogil:
    return moment(m, key, mean_key(m, key, total), order) / total


cdef struct Spread:
    double mean_i, mean_j, variance_i, variance_j, covariance


cdef inline Spread spread_of(const Matrix* m, double total) noexcept nogil:
    cdef Py_ssize_t c
    cdef double i, j, ii = 0, jj = 0, ij = 0, mean_i, mean_j
    if m.symmetric:
        mean_i = mean_j = mean_key(m, f.SUM, total) / 2
    else:
        mean_i, mean_j = mean_key(m, f.FIRST, total), mean_key(m, f.SECOND, total)
    for c in range(m.cells):
        i, j = m.first[c] - mean_i, m.second[c] - mean_j
        ii += m.weight[c] * i * i
        jj += m.weight[c] * j * j
        ij += m.weight[c] * i * j
    if m.symmetric:
        ii = jj = (ii + jj) / 2
    return Spread(mean_i, mean_j, ii / total, jj / total, ij / total)


cdef inline int describe(const Matrix* m, const Request* request, double* values) except -1 nogil:
    # Add the requested features of a matrix that has cells to `values`.
    cdef Py_ssize_t c, k, feature
    cdef const double* fractions = request.fractions
    cdef double total = 0, squares = 0, peak = 0, entry, value, hx, hy, hxy = -1
    cdef Spread s = Spread(0, 0, 0, 0, 0)
    for c in range(m.cells):
        entry = m.weight[c] * (1 - 0.5 * (m.symmetric & (m.first[c] != m.second[c])))
        total += m.weight[c]
        squares += m.weight[c] * entry
        peak = entry if entry > peak else peak
    for k in range(request.count):
        feature = request.features[k]
        if feature in (f.CORRELATION, f.MEAN, f.VARIANCE, f.AUTOCORRELATION):
            s = spread_of(m, total)
        if feature in (f.ENTROPY, f.IMC1, f.IMC2) and hxy < 0:
            hxy = entropy(m, total)
        if feature in (f.IMC1, f.IMC2):
            hx, hy = margin_entropy(m, f.FIRST), margin_entropy(m, f.SECOND)
            value = f.imc1(hx, hy, hxy) if feature == f.IMC1 else f.imc2(hx, hy, hxy)
        elif feature == f.CONTRAST:
            value = moment(m, f.DIFFERENCE, 0, 2) / total
        elif feature == f.ENERGY:
            value = squares / total / total
        elif feature == f.CORRELATION:
            value = s.variance_i if m.symmetric else sqrt(s.variance_i * s.variance_j)
            value = f.within_one(f.correlation(s.covariance, value))
        elif feature == f.ENTROPY:
            value = hxy
        elif feature == f.MAX_PROBABILITY:
            value = peak / total
        elif feature == f.MEAN:
            value = s.mean_i + request.origin
        elif feature == f.VARIANCE:
            value = s.variance_i
        elif feature == f.AUTOCORRELATION:
            value = s.covariance + (s.mean_i + request.origin) * (s.mean_j + request.origin)
        elif feature == f.DISSIMILARITY:
            value = moment(m, f.DIFFERENCE, 0, 1) / total
        elif feature == f.DIFFERENCE_VARIANCE:
            value = central(m, f.DIFFERENCE, 2, total)
        elif feature == f.DIFFERENCE_ENTROPY:
            value = margin_entropy(m, f.DIFFERENCE)
        elif feature == f.SUM_AVERAGE:
            value = mean_key(m, f.SUM, total) + 2 * request.origin
        elif feature == f.SUM_VARIANCE:
            value = central(m, f.SUM, 2, total)
        elif feature == f.SUM_ENTROPY:
            value = margin_entropy(m, f.SUM)
        elif feature == f.CLUSTER_SHADE:
            value = central(m, f.SUM, 3, total)
        elif feature == f.CLUSTER_PROMINENCE:
            value = central(m, f.SUM, 4, total)
        elif feature == f.MCC:
            value = mcc(m, request.checkpoint)
        else:
            value = mean_of(m, fractions) / total
            fractions += m.bins
        values[k] += value
    return 0
