# First-order statistics. The values of each set are gathered in a row, which NumPy sorts.
# Also built for AVX2.
#
# Infinity stands for a pixel that is invalid or absent, so those end up last.

from libc.math cimport INFINITY, NAN, fabs, frexp, ldexp, sqrt
from libc.stdint cimport int64_t, uint8_t

from cypix_ext.common cimport real_t
from cypix_ext.core.values cimport value_t

cdef enum:
    LANES = 4  # partial sums: they vectorise, and are added in one order on every CPU

# Sums over values of their deviation d from some centre.
cdef struct Moments:
    double count, first, absolute, second, third, fourth

STATISTICS = (
    "mean", "variance", "skewness", "kurtosis", "median", "minimum", "10_percentile",
    "90_percentile", "maximum", "interquartile_range", "range", "mean_absolute_deviation",
    "robust_mean_absolute_deviation", "median_absolute_deviation", "coefficient_of_variation",
    "quartile_coefficient_of_dispersion", "energy", "root_mean_squared",
)


def gather_windows(
    const real_t[::1] values not None, const Py_ssize_t[::1] corners not None,
    const Py_ssize_t[::1] offsets not None, real_t[:, ::1] rows not None,
):
    """Fill a row for each corner with the values at `offsets` from it."""
    cdef Py_ssize_t k, i
    with nogil:
        for k in range(corners.shape[0]):
            for i in range(offsets.shape[0]):
                rows[k, i] = values[corners[k] + offsets[i]]


def sum_deviations(
    const double[::1] values not None, const Py_ssize_t[::1] starts not None, Py_ssize_t step,
    const Py_ssize_t[::1] offsets not None, double[:, :, ::1] sums not None,
):
    """Sum 1, d and d^2 over windows, where d is a value less that of the window's centre.

    `sums` is zeros by (row, sum, window). A row's windows are `step` apart from its entry in
    `starts`, and have their values at `offsets` from there.
    """
    cdef Py_ssize_t row, i, x, n = sums.shape[2]
    cdef const double* centres
    cdef const double* others
    cdef double* counts
    cdef double d
    cdef bint is_valid
    with nogil:
        for row in range(starts.shape[0]):
            centres = &values[starts[row] + offsets[offsets.shape[0] // 2]]
            counts = &sums[row, 0, 0]
            for i in range(offsets.shape[0]):
                others = &values[starts[row] + offsets[i]]
                for x in range(n):
                    d, is_valid = others[x * step] - centres[x * step], others[x * step] < INFINITY
                    d = d if is_valid else 0
                    counts[x] += 1.0 if is_valid else 0.0
                    counts[n + x] += d
                    counts[2 * n + x] += d * d


def gather_regions(
    const value_t[:, :, :] values not None, const uint8_t[:, :, ::1] valid,
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    const Py_ssize_t[::1] regions not None, real_t[:, ::1] rows not None,
):
    """Fill a row for each of `regions`. The columns of `values` must be adjacent."""
    cdef Py_ssize_t k, run, x, n, filled
    cdef const value_t* source
    cdef const uint8_t* flags
    cdef real_t* target
    cdef bint masked = valid is not None
    with nogil:
        for k in range(regions.shape[0]):
            filled = 0
            for run in range(first_run[regions[k]], first_run[regions[k] + 1]):
                source = &values[runs[run, 0], runs[run, 1], runs[run, 2]]
                target, n = &rows[k, filled], runs[run, 3] - runs[run, 2]
                for x in range(n):
                    target[x] = <real_t>source[x]
                if masked:
                    flags = &valid[runs[run, 0], runs[run, 1], runs[run, 2]]
                    for x in range(n):
                        target[x] = target[x] if flags[x] else <real_t>INFINITY
                filled += n
            for x in range(filled, rows.shape[1]):
                rows[k, x] = <real_t>INFINITY


cdef inline Py_ssize_t count_under(
    const real_t* values, Py_ssize_t n, double limit, bint or_equal
) noexcept nogil:
    # A binary search without branches that depend on the values.
    cdef Py_ssize_t low = 0, half
    cdef double value
    n += 1
    while n > 1:
        half = n // 2
        value = values[low + half - 1]
        low += half * (value <= limit if or_equal else value < limit)
        n -= half
    return low


cdef inline double at_rank(
    const real_t* values, const int64_t* counts, int64_t rank
) noexcept nogil:
    cdef Py_ssize_t at = 0
    if counts == NULL:
        at = rank
    else:
        while rank >= counts[at]:
            rank -= counts[at]
            at += 1
    return values[at] + 0.0  # -0 and 0 sort in any order, so both give 0


cdef inline double percentile(
    const real_t* values, const int64_t* counts, int64_t total, int64_t percent, double scale
) noexcept nogil:
    # NumPy's default: linear between the two nearest ranks. The result is times `scale`.
    cdef int64_t rank = (total - 1) * percent // 100, rest = (total - 1) * percent % 100
    cdef double below = at_rank(values, counts, rank) * scale
    return below + (at_rank(values, counts, rank + (rest > 0)) * scale - below) * (rest / 100.0)


cdef inline Moments moments(
    const real_t* values, const int64_t* counts, Py_ssize_t start, Py_ssize_t end, double scale,
    double centre,
) noexcept nogil:
    cdef double[LANES] first, absolute, second, third, fourth
    cdef double d, weighted
    cdef Py_ssize_t k, at = start
    cdef Moments sums = Moments(0, 0, 0, 0, 0, 0)
    if counts == NULL:
        for k in range(LANES):
            first[k] = absolute[k] = second[k] = third[k] = fourth[k] = 0
        while at + LANES <= end:
            for k in range(LANES):
                d = values[at + k] * scale - centre
                first[k] += d
                absolute[k] += fabs(d)
                second[k] += d * d
                third[k] += d * d * d
                fourth[k] += (d * d) * (d * d)
            at += LANES
        sums = Moments(
            at - start, of_lanes(first), of_lanes(absolute), of_lanes(second), of_lanes(third),
            of_lanes(fourth),
        )
    for k in range(at, end):
        d = values[k] * scale - centre
        weighted = d if counts == NULL else d * counts[k]
        sums.count += 1 if counts == NULL else counts[k]
        sums.first += weighted
        sums.absolute += fabs(weighted)
        sums.second += weighted * d
        sums.third += weighted * d * d
        sums.fourth += weighted * d * d * d
    return sums


cdef inline double of_lanes(const double* lanes) noexcept nogil:
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


cdef inline double ratio(double above, double below) noexcept nogil:
    return above / below if above and below else 0


cdef inline void describe(
    const real_t* values, const int64_t* counts, Py_ssize_t n, int64_t total, double* statistics
) noexcept nogil:
    # `n` ascending values, which stand for `total` pixels. `counts` is NULL if each is one pixel.
    cdef double least = values[0] + 0.0, greatest = values[n - 1] + 0.0
    # A power of two that keeps fourth powers in range, and changes no rounding.
    cdef double scale = 1, size = max(-least, greatest)
    cdef int exponent
    if size > 1e50 or 0 < size < 1e-50:
        frexp(size, &exponent)
        scale = ldexp(1, min(-exponent + 2, 1000))
    cdef double unit = 1 / scale
    cdef double p10 = percentile(values, counts, total, 10, scale)
    cdef double p25 = percentile(values, counts, total, 25, scale)
    cdef double median = percentile(values, counts, total, 50, scale)
    cdef double p75 = percentile(values, counts, total, 75, scale)
    cdef double p90 = percentile(values, counts, total, 90, scale)

    # Means are found from the median, so that a flat set has exactly no deviation.
    cdef Moments about_median = moments(values, counts, 0, n, scale, median)
    cdef double mean = median + about_median.first / total
    cdef Moments central = moments(values, counts, 0, n, scale, mean)
    cdef double variance = central.second / total, deviation = sqrt(variance)
    cdef double energy = moments(values, counts, 0, n, scale, 0).second

    cdef Py_ssize_t start = count_under(values, n, p10 * unit, False)
    cdef Py_ssize_t end = count_under(values, n, p90 * unit, True)
    cdef Moments inner = moments(values, counts, start, end, scale, median)
    cdef double inner_mean = median + ratio(inner.first, inner.count)
    cdef double inner_deviations = moments(values, counts, start, end, scale, inner_mean).absolute

    statistics[0] = mean * unit
    statistics[1] = variance * unit * unit
    statistics[2] = ratio(central.third / total, variance * deviation)
    statistics[3] = central.fourth / total / (variance * variance) - 3 if variance else 0
    statistics[4] = median * unit
    statistics[5] = least
    statistics[6] = p10 * unit
    statistics[7] = p90 * unit
    statistics[8] = greatest
    statistics[9] = (p75 - p25) * unit
    statistics[10] = greatest - least
    statistics[11] = central.absolute / total * unit
    statistics[12] = ratio(inner_deviations, inner.count) * unit
    statistics[13] = about_median.absolute / total * unit
    statistics[14] = ratio(deviation, mean)
    statistics[15] = ratio(p75 - p25, p75 + p25)
    statistics[16] = energy * unit * unit
    statistics[17] = sqrt(energy / total) * unit


def describe_rows(const real_t[:, ::1] rows not None, double[:, ::1] statistics not None):
    """Write the `STATISTICS` of each sorted row, or NaN if it has no value."""
    cdef Py_ssize_t k, n, column
    with nogil:
        for k in range(rows.shape[0]):
            n = rows.shape[1]
            if rows[k, n - 1] == INFINITY:
                n = count_under(&rows[k, 0], n, INFINITY, False)
            if n:
                describe(&rows[k, 0], NULL, n, n, &statistics[k, 0])
            else:
                for column in range(statistics.shape[1]):
                    statistics[k, column] = NAN


def describe_counts(
    const double[::1] values not None, const int64_t[::1] counts not None, int64_t total,
    double[::1] statistics not None,
):
    """Write the `STATISTICS` of ascending values with positive counts, which add up to `total`."""
    with nogil:
        describe(&values[0], &counts[0], values.shape[0], total, &statistics[0])
