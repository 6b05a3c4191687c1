# The features of a matrix, at a cost that follows the cells that are not zero.
#
# Features that share sums are computed together, and only if one of them is wanted. Each has one
# formula, so its bits do not depend on what else was asked for.

from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, uint16_t, uint32_t

from cypix_ext.common cimport portable_log2
from cypix_ext.core.scratch cimport reserve, reserve_zeros
from cypix_ext.glcm cimport formulas as f
from cypix_ext.glcm.cells cimport (
    CELL_BLOCK,
    Lanes,
    Margin,
    Matrix,
    find_margin,
    no_sums,
    padded_cells,
    sum_of,
)
from cypix_ext.glcm.mcc cimport Lanczos, mcc, prepare_lanczos


cdef enum:
    TABLED_COUNTS = 2048  # logarithms of smaller counts are looked up

# Sets of features, a bit each, by what they need.
cdef enum:
    NEED_MOMENTS = 1 << f.CORRELATION | 1 << f.MEAN | 1 << f.VARIANCE | 1 << f.AUTOCORRELATION
    NEED_INFORMATION = 1 << f.IMC1 | 1 << f.IMC2
    NEED_SUM_MOMENTS = (
        1 << f.SUM_AVERAGE | 1 << f.SUM_VARIANCE | 1 << f.CLUSTER_SHADE | 1 << f.CLUSTER_PROMINENCE
    )
    NEED_DIFFERENCE_MARGIN = (
        1 << f.DIFFERENCE_ENTROPY | 1 << f.INVERSE_VARIANCE | 1 << f.HOMOGENEITY_NORM
        | 1 << f.IDM_NORM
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
    Margin rows, columns  # `rows` also serves for sums and differences, before it is needed
    Lanczos lanczos
    double values[<int>f.FEATURES]


cdef inline int prepare_describer(
    Describer* describer, list owner, request, const double* logarithms
) except -1:
    cdef Py_ssize_t k, bins = request.bins
    describer.feature_count, describer.wanted = len(request.features), 0
    for k in range(describer.feature_count):
        describer.features[k] = request.features[k]
        describer.wanted |= 1U << describer.features[k]
    describer.bins, describer.origin, describer.logarithms = bins, request.origin, logarithms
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
    # The weights are followed by a zero.
    cdef Py_ssize_t k
    cdef const double* logarithms = describer.logarithms
    cdef double bits = 0, more_bits = 0, log_total, tabled = TABLED_COUNTS if logarithms else 0
    if total < tabled:
        log_total = logarithms[<int32_t>total]
        for k in range((size + 1) >> 1):
            bits += weight[2 * k] * (log_total - logarithms[<int32_t>weight[2 * k]])
            more_bits += weight[2 * k + 1] * (log_total - logarithms[<int32_t>weight[2 * k + 1]])
        return (bits + more_bits) / total
    log_total = portable_log2(total)
    for k in range(size):
        if weight[k] < tabled:
            bits += weight[k] * (log_total - logarithms[<int32_t>weight[k]])
        else:
            bits -= weight[k] * portable_log2(weight[k] / total)
    return bits / total


cdef inline double margin_entropy(const Describer* describer, const Margin* margin) noexcept nogil:
    return entropy(describer, margin.weight, margin.size, margin.total)


cdef inline double moment(const Matrix* matrix, f.Key key, double about, int order) noexcept nogil:
    cdef Py_ssize_t block, lane, c
    cdef const uint16_t* first = matrix.first
    cdef const uint16_t* second = matrix.second
    cdef const double* weight = matrix.weight
    cdef Lanes sums = no_sums()
    cdef double x
    for block in range(padded_cells(matrix) // CELL_BLOCK):
        for lane in range(CELL_BLOCK):
            c = block * CELL_BLOCK + lane
            x = f.key_of(key, first[c], second[c]) - about
            x = (x if order % 2 else x * x) * (x * x if order > 2 else 1)
            sums.lanes[lane] += weight[c] * x
    return sum_of(&sums) / matrix.total


cdef inline double mean_of(const Matrix* matrix, f.Key key) noexcept nogil:
    # Measured from the first cell, so that a key with one value has exactly that mean.
    cdef double start = f.key_of(key, matrix.first[0], matrix.second[0])
    return start + moment(matrix, key, start, 1)


cdef inline void describe_weights(Describer* describer, Matrix* matrix) noexcept nogil:
    # The usual features, which need no more than each cell's weight and |i - j|. A cell off the
    # diagonal of a symmetric matrix is two entries, each of half its weight.
    cdef Py_ssize_t block, lane, c
    cdef const uint16_t* first = matrix.first
    cdef const uint16_t* second = matrix.second
    cdef const double* weight = matrix.weight
    cdef double* values = describer.values
    cdef double split = 0.5 * matrix.symmetric, peak = 0, d, halved, total
    cdef Lanes totals = no_sums(), halves = no_sums(), squares = no_sums()
    cdef Lanes contrasts = no_sums(), fractions = no_sums()
    for block in range(padded_cells(matrix) // CELL_BLOCK):
        for lane in range(CELL_BLOCK):
            c = block * CELL_BLOCK + lane
            d = f.key_of(f.DIFFERENCE, first[c], second[c])
            halved = weight[c] * (split if d > 0 else 0)
            totals.lanes[lane] += weight[c]
            halves.lanes[lane] += halved
            squares.lanes[lane] += weight[c] * (weight[c] - halved)
            contrasts.lanes[lane] += weight[c] * (d * d)
            fractions.lanes[lane] += weight[c] / (1 + d)
    total = matrix.total = sum_of(&totals)
    values[<int>f.ENERGY] = sum_of(&squares) / total / total
    values[<int>f.CONTRAST] = sum_of(&contrasts) / total
    values[<int>f.HOMOGENEITY] = sum_of(&fractions) / total
    if describer.wanted & (1 << f.ENTROPY | NEED_INFORMATION):
        values[<int>f.ENTROPY] = (
            entropy(describer, weight, matrix.cells, total) + 2 * sum_of(&halves) / total
        )
    if describer.wanted & 1 << f.IDM:
        fractions = no_sums()
        for block in range(padded_cells(matrix) // CELL_BLOCK):
            for lane in range(CELL_BLOCK):
                c = block * CELL_BLOCK + lane
                d = first[c] - second[c]
                fractions.lanes[lane] += weight[c] / (1 + d * d)
        values[<int>f.IDM] = sum_of(&fractions) / total
    if describer.wanted & 1 << f.MAX_PROBABILITY:
        for c in range(matrix.cells):
            peak = max(peak, weight[c] * (1 - split * <int>(first[c] != second[c])))
        values[<int>f.MAX_PROBABILITY] = peak / total


cdef inline void describe_differences(Describer* describer, const Matrix* matrix) noexcept nogil:
    cdef Margin* margin = &describer.rows
    cdef double* values = describer.values
    cdef Py_ssize_t k
    cdef double d, weight, n = describer.bins
    cdef double inverse_variance = 0, homogeneity_norm = 0, idm_norm = 0
    find_margin(matrix, f.DIFFERENCE, describer.sums, margin)
    for k in range(margin.size):
        d, weight = margin.value[k], margin.weight[k]
        inverse_variance += weight / (d * d) if d else 0
        homogeneity_norm += weight * n / (n + d)
        idm_norm += weight * (n * n) / (n * n + d * d)
    values[<int>f.INVERSE_VARIANCE] = inverse_variance / margin.total
    values[<int>f.HOMOGENEITY_NORM] = homogeneity_norm / margin.total
    values[<int>f.IDM_NORM] = idm_norm / margin.total
    values[<int>f.DIFFERENCE_ENTROPY] = margin_entropy(describer, margin)


cdef inline void describe_sums(Describer* describer, const Matrix* matrix) noexcept nogil:
    cdef double* values = describer.values
    cdef double mean = mean_of(matrix, f.SUM)
    values[<int>f.SUM_AVERAGE] = mean + 2 * (matrix.lowest + describer.origin)
    values[<int>f.SUM_VARIANCE] = moment(matrix, f.SUM, mean, 2)
    if describer.wanted & (1 << f.CLUSTER_SHADE | 1 << f.CLUSTER_PROMINENCE):
        values[<int>f.CLUSTER_SHADE] = moment(matrix, f.SUM, mean, 3)
        values[<int>f.CLUSTER_PROMINENCE] = moment(matrix, f.SUM, mean, 4)


cdef inline void describe_symmetric_moments(double* values) noexcept nogil:
    # i and j are alike, so their moments follow from those of i + j and i - j.
    cdef double mean = values[<int>f.SUM_AVERAGE] / 2
    cdef double variance = (values[<int>f.SUM_VARIANCE] + values[<int>f.CONTRAST]) / 4
    cdef double covariance = (values[<int>f.SUM_VARIANCE] - values[<int>f.CONTRAST]) / 4
    values[<int>f.MEAN], values[<int>f.VARIANCE] = mean, variance
    values[<int>f.CORRELATION] = f.correlation(covariance, variance)
    values[<int>f.AUTOCORRELATION] = covariance + mean * mean


cdef inline void describe_moments(Describer* describer, const Matrix* matrix) noexcept nogil:
    cdef double mean_i = mean_of(matrix, f.FIRST), variance_i = moment(matrix, f.FIRST, mean_i, 2)
    cdef double mean_j = mean_of(matrix, f.SECOND), variance_j = moment(matrix, f.SECOND, mean_j, 2)
    cdef double covariance = 0, origin = matrix.lowest + describer.origin
    cdef double* values = describer.values
    cdef Py_ssize_t c
    for c in range(matrix.cells):
        covariance += matrix.weight[c] * (matrix.first[c] - mean_i) * (matrix.second[c] - mean_j)
    covariance /= matrix.total
    values[<int>f.MEAN], values[<int>f.VARIANCE] = mean_i + origin, variance_i
    values[<int>f.CORRELATION] = f.within_one(
        f.correlation(covariance, sqrt(variance_i * variance_j))
    )
    values[<int>f.AUTOCORRELATION] = covariance + (mean_i + origin) * (mean_j + origin)


cdef inline int describe(Describer* describer, Matrix* matrix, double* out) except -1 nogil:
    # Write the wanted features, or NaN for an empty matrix. `mcc` uses up the cells, so it is last.
    cdef uint32_t wanted = describer.wanted
    cdef double* values = describer.values
    cdef Margin* rows = &describer.rows
    cdef Margin* columns = rows if matrix.symmetric else &describer.columns
    cdef double mean, hx, hy
    cdef Py_ssize_t k
    if not matrix.cells:
        for k in range(describer.feature_count):
            out[k] = NAN
        return 0
    for k in range(CELL_BLOCK):
        matrix.weight[matrix.cells + k] = 0
        matrix.first[matrix.cells + k] = matrix.second[matrix.cells + k] = 0
    describe_weights(describer, matrix)
    if wanted & NEED_SUM_MOMENTS or (wanted & NEED_MOMENTS and matrix.symmetric):
        describe_sums(describer, matrix)
    if wanted & NEED_MOMENTS and matrix.symmetric:
        describe_symmetric_moments(values)
    elif wanted & NEED_MOMENTS:
        describe_moments(describer, matrix)
    if wanted & (1 << f.DISSIMILARITY | 1 << f.DIFFERENCE_VARIANCE):
        mean = values[<int>f.DISSIMILARITY] = mean_of(matrix, f.DIFFERENCE)
        values[<int>f.DIFFERENCE_VARIANCE] = moment(matrix, f.DIFFERENCE, mean, 2)
    if wanted & NEED_DIFFERENCE_MARGIN:
        describe_differences(describer, matrix)
    if wanted & 1 << f.SUM_ENTROPY:
        find_margin(matrix, f.SUM, describer.sums, rows)
        values[<int>f.SUM_ENTROPY] = margin_entropy(describer, rows)
    if wanted & (NEED_INFORMATION | 1 << f.MCC):
        find_margin(matrix, f.FIRST, describer.sums, rows)
        if not matrix.symmetric:
            find_margin(matrix, f.SECOND, describer.sums, columns)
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
