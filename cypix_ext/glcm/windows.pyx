# Co-occurrence features of every window, from the sums of the window engine.
# Also built for AVX2.
# Also built for AVX-512.

from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve_zeros
from cypix_ext.glcm cimport formulas as f
from cypix_ext.glcm.sums cimport (
    CELL_ENTROPY, CELL_PEAK, CELL_SQUARES, D1, D2, DIFFERENCE_ENTROPY, EITHER_ENTROPY,
    FIRST_ENTROPY, HOMOGENEITY, HOMOGENEITY_NORM, I1, IDM, IDM_NORM, INVERSE_VARIANCE, J1, S1, S2,
    SECOND_ENTROPY, SUM_ENTROPY, Source, Sum, Sums, Values, add_mean, add_values,
    central_moments, precise_entropy, spreads, sum_of, variance,
)
from cypix_ext.window.hints cimport Unshared
from cypix_ext.window.means cimport Row, write_means

SUM_NAMES = (
    "d1", "d2", "s1", "s2", "s3", "s4", "i1", "i2", "j1", "j2",
    "homogeneity", "idm", "inverse_variance", "homogeneity_norm", "idm_norm",
    "cell_squares", "cell_peak", "difference_entropy", "sum_entropy",
    "cell_entropy", "cell_entropy_residual", "first_entropy", "first_entropy_residual",
    "second_entropy", "second_entropy_residual", "either_entropy", "either_entropy_residual",
)


# What several features are made from, for the windows of one `Row`.
cdef struct Shared:
    Values sum_variance
    Values variance, sigmas, covariance  # see `spreads`
    Values information, greater_entropy  # of i and j
    Values unused  # in place of the totals of a feature that is not wanted


cdef struct Request:
    Shared* shared
    int sum_order  # of the highest central moment of i + j that is needed, or 0
    bint needs_spreads, needs_information
    Sums sums
    bint small  # doubles hold even the number of pairs times S2 exactly
    Py_ssize_t count
    Py_ssize_t features[<int>f.FEATURES]
    Py_ssize_t places[<int>f.FEATURES]  # of each feature in `features`, or -1
    bint usual  # `add_usual` serves


cdef inline const double* row_of(const Sums* s, Py_ssize_t name) noexcept nogil:
    return s.row.sums[s.sources[name].row]


cdef void add_energy(const Sums* s, double* total) noexcept nogil:
    cdef const double* squares = row_of(s, CELL_SQUARES)
    cdef const double* share = s.row.share
    cdef double scale = 0.5 if s.symmetric else 1
    cdef Py_ssize_t x
    for x in range(s.row.count):
        total[x] += squares[x] * share[x] * share[x] * scale


cdef inline double symmetric_correlation(
    double pairs, double s1, double s2, double d2
) noexcept nogil:
    # As `spreads`, but all times 4 N^2, which keeps them whole numbers.
    cdef double sums = pairs * s2 - s1 * s1, differences = pairs * d2
    return f.correlation(sums - differences, sums + differences)


cdef void add_symmetric_correlation(const Sums* s, double* total) noexcept nogil:
    cdef const double* pairs = s.row.sums[0]
    cdef const double* s1 = row_of(s, S1)
    cdef const double* s2 = row_of(s, S2)
    cdef const double* d2 = row_of(s, D2)
    cdef const double* present = s.row.present
    cdef Py_ssize_t x
    for x in range(s.row.count):
        total[x] += symmetric_correlation(pairs[x], s1[x], s2[x], d2[x]) * present[x]


cdef void add_usual(
    const Sums* s, Unshared contrast, Unshared energy, Unshared correlation, Unshared entropy
) noexcept nogil:
    # Four of the default features in one loop, where the others fill the wait for the division.
    cdef const double* pairs = s.row.sums[0]
    cdef const double* s1 = row_of(s, S1)
    cdef const double* s2 = row_of(s, S2)
    cdef const double* d2 = row_of(s, D2)
    cdef const double* squares = row_of(s, CELL_SQUARES)
    cdef const double* bits = row_of(s, CELL_ENTROPY)
    cdef const double* share = s.row.share
    cdef Py_ssize_t x
    cdef double value
    for x in range(s.row.count):
        value = symmetric_correlation(pairs[x], s1[x], s2[x], d2[x])
        correlation[x] += value if pairs[x] > 0 else 0
        contrast[x] += d2[x] * share[x]
        energy[x] += squares[x] * share[x] * share[x] * 0.5
        entropy[x] += bits[x] * share[x]


cdef inline bint is_usual(Py_ssize_t feature) noexcept nogil:
    return feature in (f.CONTRAST, f.ENERGY, f.CORRELATION, f.ENTROPY)


cdef void find_information(const Sums* s, Unshared information, Unshared greater) noexcept nogil:
    cdef Py_ssize_t x
    cdef double hx, hy
    if s.symmetric:
        for x in range(s.row.count):
            hx = greater[x] = precise_entropy(s, EITHER_ENTROPY, x)
            information[x] = f.information(hx, hx, precise_entropy(s, CELL_ENTROPY, x))
    else:
        for x in range(s.row.count):
            hx, hy = precise_entropy(s, FIRST_ENTROPY, x), precise_entropy(s, SECOND_ENTROPY, x)
            greater[x] = max(hx, hy)
            information[x] = f.information(hx, hy, precise_entropy(s, CELL_ENTROPY, x))


cdef inline double* total_of(const Request* request, double** totals, int feature) noexcept nogil:
    cdef Py_ssize_t place = request.places[feature]
    return totals[place] if place >= 0 else &request.shared.unused[0]


cdef void find_shared(const Request* request, double** totals) noexcept nogil:
    # This also adds the cluster shade and prominence, which are central moments of i + j.
    cdef const Sums* s = &request.sums
    cdef Shared* shared = request.shared
    if request.sum_order:
        central_moments(
            s, S1, request.sum_order, shared.sum_variance,
            total_of(request, totals, f.CLUSTER_SHADE),
            total_of(request, totals, f.CLUSTER_PROMINENCE),
        )
    if request.needs_spreads:
        spreads(s, shared.sum_variance, shared.variance, shared.sigmas, shared.covariance)
    if request.needs_information:
        find_information(s, shared.information, shared.greater_entropy)


cdef void add_variance(const Sums* s, Sum first, double* total) noexcept nogil:
    cdef Values values
    variance(s, first, values)
    add_values(s, values, total)


cdef void add_correlation(const Sums* s, const Shared* shared, double* total) noexcept nogil:
    cdef const double* present = s.row.present
    cdef Py_ssize_t x
    for x in range(s.row.count):
        total[x] += f.within_one(f.correlation(shared.covariance[x], shared.sigmas[x])) * present[x]


cdef void add_autocorrelation(const Sums* s, const Shared* shared, double* total) noexcept nogil:
    cdef Values spare[2]
    cdef const double* first = sum_of(s, S1 if s.symmetric else I1, spare[0])
    cdef const double* second = sum_of(s, S1 if s.symmetric else J1, spare[1])
    cdef const double* share = s.row.share
    cdef const double* present = s.row.present
    cdef double scale = 0.5 if s.symmetric else 1, origin = s.origin, mean_i, mean_j
    cdef Py_ssize_t x
    for x in range(s.row.count):
        mean_i = first[x] * share[x] * scale + origin * present[x]
        mean_j = second[x] * share[x] * scale + origin * present[x]
        total[x] += shared.covariance[x] + mean_i * mean_j


cdef void add_information_measure(
    const Sums* s, const Shared* shared, Py_ssize_t feature, double* total
) noexcept nogil:
    cdef Py_ssize_t x
    if feature == f.IMC1:
        for x in range(s.row.count):
            total[x] += f.imc1_of(shared.information[x], shared.greater_entropy[x])
    else:
        for x in range(s.row.count):
            total[x] += f.short_imc2(shared.information[x])


cdef void add_feature(const Request* request, Py_ssize_t feature, double* total) noexcept nogil:
    cdef const Sums* s = &request.sums
    cdef const Shared* shared = request.shared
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
    elif feature == f.ENTROPY:
        add_mean(s, CELL_ENTROPY, 1, 0, total)
    elif feature == f.DIFFERENCE_ENTROPY:
        add_mean(s, DIFFERENCE_ENTROPY, 1, 0, total)
    elif feature == f.SUM_ENTROPY:
        add_mean(s, SUM_ENTROPY, 1, 0, total)
    elif feature == f.MAX_PROBABILITY:
        add_mean(s, CELL_PEAK, 0.5 if s.symmetric else 1, 0, total)
    elif feature == f.SUM_AVERAGE:
        add_mean(s, S1, 1, 2 * s.origin, total)
    elif feature == f.MEAN:
        add_mean(s, S1 if s.symmetric else I1, 0.5 if s.symmetric else 1, s.origin, total)
    elif feature == f.ENERGY:
        add_energy(s, total)
    elif feature == f.CORRELATION and s.symmetric and request.small:
        add_symmetric_correlation(s, total)
    elif feature == f.CORRELATION:
        add_correlation(s, shared, total)
    elif feature == f.AUTOCORRELATION:
        add_autocorrelation(s, shared, total)
    elif feature == f.DIFFERENCE_VARIANCE:
        add_variance(s, D1, total)
    elif feature == f.VARIANCE and not s.symmetric:
        add_variance(s, I1, total)
    elif feature == f.VARIANCE:
        add_values(s, shared.variance, total)
    elif feature == f.SUM_VARIANCE:
        add_values(s, shared.sum_variance, total)
    elif feature == f.IMC1 or feature == f.IMC2:
        add_information_measure(s, shared, feature, total)


cdef void add_features(const Row* row, void* settings, double** totals) noexcept nogil:
    cdef Request* request = <Request*>settings
    cdef Py_ssize_t k
    cdef const Py_ssize_t* at = request.places
    request.sums.row = row
    find_shared(request, totals)
    if request.usual:
        add_usual(
            &request.sums, totals[at[<int>f.CONTRAST]], totals[at[<int>f.ENERGY]],
            totals[at[<int>f.CORRELATION]], totals[at[<int>f.ENTROPY]],
        )
    for k in range(request.count):
        if not (request.usual and is_usual(request.features[k])):
            add_feature(request, request.features[k], totals[k])


cdef int choose_shared(Request* request, features) except -1:
    cdef bint symmetric = request.sums.symmetric
    request.needs_information = f.IMC1 in features or f.IMC2 in features
    request.needs_spreads = (
        f.AUTOCORRELATION in features
        or (f.VARIANCE in features and symmetric)
        or (f.CORRELATION in features and not (symmetric and request.small))
    )
    if f.CLUSTER_PROMINENCE in features:
        request.sum_order = 4
    elif f.CLUSTER_SHADE in features:
        request.sum_order = 3
    elif f.SUM_VARIANCE in features or request.needs_spreads:
        request.sum_order = 2
    return 0


def fill(scan, plan, planes):
    """Run a scan, and fill the planes of the features of a `_Scan`, as `write_means` describes."""
    cdef Request request
    cdef Py_ssize_t k, usual = 0
    cdef list owner = []
    memset(&request, 0, sizeof(request))
    request.sums.symmetric, request.sums.origin = plan.symmetric, plan.origin
    memset(request.places, -1, sizeof(request.places))
    request.small, request.count = plan.small, len(plan.features)
    for k, feature in enumerate(plan.features):
        request.features[k], request.places[feature] = feature, k
        usual += is_usual(feature)
    request.usual = usual == 4 and plan.symmetric and plan.small
    request.shared = <Shared*>reserve_zeros(owner, sizeof(Shared))
    choose_shared(&request, plan.features)
    for name, row, limbs, limb_bits, unit in plan.sources:
        k = SUM_NAMES.index(name)
        request.sums.sources[k] = Source(row, limbs, limb_bits, unit)
    write_means(scan, add_features, &request, request.count, planes)
