# The features of a matrix, at a cost that follows the cells that are not zero.
#
# Features that read the same marginal distribution are computed together, and only if one of them
# is wanted. Each has one formula, so its bits do not depend on what else was asked for.

from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, uint32_t

from cypix_ext.common cimport portable_log2
from cypix_ext.core.scratch cimport reserve, reserve_zeros
from cypix_ext.glcm cimport formulas as f
from cypix_ext.glcm.cells cimport Margin, Matrix, dot, find_margin, total_of
from cypix_ext.glcm.mcc cimport Lanczos, mcc, prepare_lanczos


cdef enum:
    TABLED_COUNTS = 2048  # logarithms of smaller counts are looked up

# Sets of features, a bit each, by what they need.
cdef enum:
    NEED_MOMENTS = 1 << f.CORRELATION | 1 << f.MEAN | 1 << f.VARIANCE | 1 << f.AUTOCORRELATION
    NEED_INFORMATION = 1 << f.IMC1 | 1 << f.IMC2
    NEED_LEVELS = NEED_INFORMATION | 1 << f.MCC
    NEED_RARE_FRACTIONS = 1 << f.INVERSE_VARIANCE | 1 << f.HOMOGENEITY_NORM | 1 << f.IDM_NORM
    NEED_DIFFERENCES = (
        1 << f.CONTRAST | 1 << f.HOMOGENEITY | 1 << f.IDM | 1 << f.DISSIMILARITY
        | 1 << f.DIFFERENCE_VARIANCE | 1 << f.DIFFERENCE_ENTROPY | NEED_RARE_FRACTIONS
    )
    NEED_SUMS = (
        1 << f.SUM_AVERAGE | 1 << f.SUM_VARIANCE | 1 << f.SUM_ENTROPY | 1 << f.CLUSTER_SHADE
        | 1 << f.CLUSTER_PROMINENCE
    )


# What to compute, and the memory to do it in.
cdef struct Describer:
    int features[<int>f.FEATURES]  # the wanted ones, in the order of the result
    Py_ssize_t feature_count
    uint32_t wanted  # the same, as a set
    double origin  # the number that level 0 stands for
    double bins  # N, of the normalised features
    const double* logarithms  # log2 of each count below TABLED_COUNTS; NULL for probabilities
    double* sums  # zeros, for `find_margin`
    double* entries  # room for a number a cell
    Margin rows, columns  # `rows` also serves for sums and differences, before it is needed
    Lanczos lanczos
    double values[<int>f.FEATURES]


cdef struct Moments:
    double mean, variance, third, fourth


cdef inline int prepare_describer(
    Describer* describer, list owner, request, Py_ssize_t cells, const double* logarithms
) except -1:
    # Make room for matrices of up to `cells` cells.
    cdef Py_ssize_t k, bins = request.bins
    describer.feature_count, describer.wanted = len(request.features), 0
    for k in range(describer.feature_count):
        describer.features[k] = request.features[k]
        describer.wanted |= 1U << describer.features[k]
    describer.bins, describer.origin, describer.logarithms = bins, request.origin, logarithms
    describer.entries = <double*>reserve(owner, cells * sizeof(double))
    describer.sums = <double*>reserve_zeros(owner, 2 * bins * sizeof(double))
    describer.rows.weight = <double*>reserve(owner, (3 * bins + 2) * sizeof(double))
    describer.rows.value = <int32_t*>reserve(owner, (3 * bins + 2) * sizeof(int32_t))
    describer.columns.weight = describer.rows.weight + 2 * bins + 1
    describer.columns.value = describer.rows.value + 2 * bins + 1
    if describer.wanted & 1 << f.MCC:
        prepare_lanczos(&describer.lanczos, owner, bins, request.checkpoint)
    return 0


cdef inline double entropy(
    const Describer* describer, const double* weight, Py_ssize_t size, double total
) noexcept nogil:
    cdef Py_ssize_t k
    cdef const double* logarithms = describer.logarithms
    cdef double bits = 0, log_total, tabled = TABLED_COUNTS if logarithms else 0
    log_total = logarithms[<int32_t>total] if total < tabled else portable_log2(total)
    for k in range(size):
        if weight[k] < tabled:
            bits += weight[k] * (log_total - logarithms[<int32_t>weight[k]])
        else:
            bits -= weight[k] * portable_log2(weight[k] / total)
    return bits / total


cdef inline double margin_entropy(const Describer* describer, const Margin* margin) noexcept nogil:
    return entropy(describer, margin.weight, margin.size, margin.total)


cdef inline Moments moments_of(const Margin* margin) noexcept nogil:
    # The mean is measured from the first value, so that a key with one value has exactly that mean.
    cdef Py_ssize_t k
    cdef double x, term, mean = 0, second = 0, third = 0, fourth = 0
    for k in range(margin.size):
        mean += margin.weight[k] * (margin.value[k] - margin.value[0])
    mean = margin.value[0] + mean / margin.total
    for k in range(margin.size):
        x = margin.value[k] - mean
        term = margin.weight[k] * (x * x)
        second += term
        third += term * x
        fourth += term * (x * x)
    return Moments(mean, second / margin.total, third / margin.total, fourth / margin.total)


cdef inline void describe_joint(Describer* describer, const Matrix* matrix) noexcept nogil:
    # A cell off the diagonal of a symmetric matrix is two entries, each of half its weight.
    cdef Py_ssize_t c, cells = matrix.cells
    cdef const double* weight = matrix.weight
    cdef double* entry = describer.entries
    cdef double* values = describer.values
    cdef double split = 0.5 * matrix.symmetric, total = total_of(weight, cells), peak = 0
    for c in range(cells):
        entry[c] = weight[c] * (1 - split * <int32_t>(matrix.first[c] != matrix.second[c]))
    values[<int>f.ENERGY] = dot(weight, entry, cells) / total / total
    if describer.wanted & 1 << f.MAX_PROBABILITY:
        for c in range(cells):
            peak = max(peak, entry[c])
        values[<int>f.MAX_PROBABILITY] = peak / total
    if describer.wanted & (1 << f.ENTROPY | NEED_INFORMATION):
        values[<int>f.ENTROPY] = (
            entropy(describer, weight, cells, total) + 2 * (total - total_of(entry, cells)) / total
        )


cdef inline void describe_differences(Describer* describer, const Matrix* matrix) noexcept nogil:
    cdef Margin* margin = &describer.rows
    cdef double* values = describer.values
    cdef Py_ssize_t k
    cdef double d, weight, n = describer.bins, contrast = 0, homogeneity = 0, idm = 0
    cdef double inverse_variance = 0, homogeneity_norm = 0, idm_norm = 0
    find_margin(matrix, f.DIFFERENCE, describer.sums, margin)
    for k in range(margin.size):
        d, weight = margin.value[k], margin.weight[k]
        contrast += weight * (d * d)
        homogeneity += weight / (1 + d)
        idm += weight / (1 + d * d)
        if describer.wanted & NEED_RARE_FRACTIONS:
            inverse_variance += weight / (d * d) if d else 0
            homogeneity_norm += weight * n / (n + d)
            idm_norm += weight * (n * n) / (n * n + d * d)
    values[<int>f.CONTRAST] = contrast / margin.total
    values[<int>f.HOMOGENEITY] = homogeneity / margin.total
    values[<int>f.IDM] = idm / margin.total
    values[<int>f.INVERSE_VARIANCE] = inverse_variance / margin.total
    values[<int>f.HOMOGENEITY_NORM] = homogeneity_norm / margin.total
    values[<int>f.IDM_NORM] = idm_norm / margin.total
    cdef Moments moments
    if describer.wanted & (1 << f.DISSIMILARITY | 1 << f.DIFFERENCE_VARIANCE):
        moments = moments_of(margin)
        values[<int>f.DISSIMILARITY] = moments.mean
        values[<int>f.DIFFERENCE_VARIANCE] = moments.variance
    if describer.wanted & 1 << f.DIFFERENCE_ENTROPY:
        values[<int>f.DIFFERENCE_ENTROPY] = margin_entropy(describer, margin)


cdef inline void describe_sums(Describer* describer, const Matrix* matrix) noexcept nogil:
    cdef double* values = describer.values
    find_margin(matrix, f.SUM, describer.sums, &describer.rows)
    cdef Moments moments = moments_of(&describer.rows)
    values[<int>f.SUM_AVERAGE] = moments.mean + 2 * (matrix.lowest + describer.origin)
    values[<int>f.SUM_VARIANCE] = moments.variance
    values[<int>f.CLUSTER_SHADE] = moments.third
    values[<int>f.CLUSTER_PROMINENCE] = moments.fourth
    if describer.wanted & 1 << f.SUM_ENTROPY:
        values[<int>f.SUM_ENTROPY] = margin_entropy(describer, &describer.rows)


cdef inline void describe_symmetric_moments(double* values) noexcept nogil:
    # i and j are alike, so their moments follow from those of i + j and i - j.
    cdef double mean = values[<int>f.SUM_AVERAGE] / 2
    cdef double variance = (values[<int>f.SUM_VARIANCE] + values[<int>f.CONTRAST]) / 4
    cdef double covariance = (values[<int>f.SUM_VARIANCE] - values[<int>f.CONTRAST]) / 4
    values[<int>f.MEAN], values[<int>f.VARIANCE] = mean, variance
    values[<int>f.CORRELATION] = f.correlation(covariance, variance)
    values[<int>f.AUTOCORRELATION] = covariance + mean * mean


cdef inline void describe_moments(Describer* describer, const Matrix* matrix) noexcept nogil:
    cdef Moments i = moments_of(&describer.rows), j = moments_of(&describer.columns)
    cdef double covariance = 0, origin = matrix.lowest + describer.origin
    cdef double* values = describer.values
    cdef Py_ssize_t c
    for c in range(matrix.cells):
        covariance += matrix.weight[c] * (matrix.first[c] - i.mean) * (matrix.second[c] - j.mean)
    covariance /= describer.rows.total
    values[<int>f.MEAN], values[<int>f.VARIANCE] = i.mean + origin, i.variance
    values[<int>f.CORRELATION] = f.within_one(
        f.correlation(covariance, sqrt(i.variance * j.variance))
    )
    values[<int>f.AUTOCORRELATION] = covariance + (i.mean + origin) * (j.mean + origin)


cdef inline int describe(Describer* describer, Matrix* matrix, double* out) except -1 nogil:
    # Write the wanted features of a matrix, or NaN if it is empty. `mcc` uses up the cells,
    # so it comes last.
    cdef uint32_t wanted = describer.wanted, symmetric_moments = 0
    cdef double* values = describer.values
    cdef Margin* rows = &describer.rows
    cdef Margin* columns = rows if matrix.symmetric else &describer.columns
    cdef double hx, hy
    cdef Py_ssize_t k
    if not matrix.cells:
        for k in range(describer.feature_count):
            out[k] = NAN
        return 0
    if matrix.symmetric:
        symmetric_moments = wanted & NEED_MOMENTS
    if wanted & (1 << f.ENERGY | 1 << f.MAX_PROBABILITY | 1 << f.ENTROPY | NEED_INFORMATION):
        describe_joint(describer, matrix)
    if wanted & NEED_DIFFERENCES or symmetric_moments:
        describe_differences(describer, matrix)
    if wanted & NEED_SUMS or symmetric_moments:
        describe_sums(describer, matrix)
    if wanted & NEED_LEVELS or (wanted & NEED_MOMENTS and not matrix.symmetric):
        find_margin(matrix, f.FIRST, describer.sums, rows)
        if not matrix.symmetric:
            find_margin(matrix, f.SECOND, describer.sums, columns)
    if symmetric_moments:
        describe_symmetric_moments(values)
    elif wanted & NEED_MOMENTS:
        describe_moments(describer, matrix)
    if wanted & NEED_INFORMATION:
        hx = margin_entropy(describer, rows)
        hy = hx if matrix.symmetric else margin_entropy(describer, columns)
        values[<int>f.IMC1] = f.imc1(hx, hy, values[<int>f.ENTROPY])
        values[<int>f.IMC2] = f.imc2(hx, hy, values[<int>f.ENTROPY])
    if wanted & 1 << f.MCC:
        values[<int>f.MCC] = mcc(&describer.lanczos, matrix, rows, columns)
    for k in range(describer.feature_count):
        out[k] = values[describer.features[k]]
    return 0
