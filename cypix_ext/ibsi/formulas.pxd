# The features of a matrix that counts items by grey level i and size j.
#
# A caller starts from sums of zero. It adds each level's cells and closes the level, then adds the
# total of each size, and takes the features. Several matrices can lie side by side in lanes, which
# the compiler turns into vectors.

from libc.stdint cimport int32_t, int64_t

from cypix_ext.common cimport portable_log2

cdef struct OneLane:
    double[1] lane

cdef struct FourLanes:
    double[4] lane

cdef struct SixteenLanes:
    double[16] lane

ctypedef fused lanes_t:
    OneLane
    FourLanes
    SixteenLanes

ctypedef fused count_t:
    int32_t
    int64_t

# Sums over the items, but for those named after counts, which are over levels, sizes or cells.
cdef enum:
    ITEMS
    SMALL  # 1 / j^2
    LARGE  # j^2
    LOW  # 1 / i^2
    HIGH  # i^2
    SMALL_LOW
    SMALL_HIGH
    LARGE_LOW
    LARGE_HIGH
    LEVEL_SHIFTS  # i less some level that occurs, which keeps the variance from cancelling
    LEVEL_SHIFTS_SQUARED
    SIZE_SHIFTS
    SIZE_SHIFTS_SQUARED
    LEVEL_COUNTS_SQUARED
    SIZE_COUNTS_SQUARED
    CELL_COUNTS_SQUARED
    CELL_COUNTS_LOG  # n log2 n
    OPEN_ITEMS  # these three are of the level that is not yet closed
    OPEN_SMALL
    OPEN_LARGE
    SUMS

cdef enum:
    ITEM_FEATURES = 17

# n log2 n for each n under `size`.
cdef struct LogTable:
    const double* values
    int64_t size


cdef inline double n_log_n(LogTable table, int64_t n) noexcept nogil:
    return table.values[n] if n < table.size else n * portable_log2(<double>n)


cdef inline void add_cell(
    lanes_t* sums, double size, const count_t* counts, LogTable logs
) noexcept nogil:
    cdef size_t k
    cdef double large = size * size, small = 1 / large, count
    for k in range(sizeof(lanes_t) // sizeof(double)):
        sums[CELL_COUNTS_LOG].lane[k] += n_log_n(logs, counts[k])
    for k in range(sizeof(lanes_t) // sizeof(double)):
        count = <double>counts[k]
        sums[OPEN_ITEMS].lane[k] += count
        sums[OPEN_SMALL].lane[k] += count * small
        sums[OPEN_LARGE].lane[k] += count * large
        sums[CELL_COUNTS_SQUARED].lane[k] += count * count


cdef inline void close_level(lanes_t* sums, double level, double reference) noexcept nogil:
    cdef size_t k
    cdef double high = level * level, low = 1 / high, shift = level - reference
    cdef double items, small, large
    for k in range(sizeof(lanes_t) // sizeof(double)):
        items = sums[OPEN_ITEMS].lane[k]
        small = sums[OPEN_SMALL].lane[k]
        large = sums[OPEN_LARGE].lane[k]
        sums[OPEN_ITEMS].lane[k] = items - items  # a plain 0 becomes a slow call of memset
        sums[OPEN_SMALL].lane[k] = small - small
        sums[OPEN_LARGE].lane[k] = large - large
        sums[ITEMS].lane[k] += items
        sums[SMALL].lane[k] += small
        sums[LARGE].lane[k] += large
        sums[LOW].lane[k] += items * low
        sums[HIGH].lane[k] += items * high
        sums[SMALL_LOW].lane[k] += small * low
        sums[SMALL_HIGH].lane[k] += small * high
        sums[LARGE_LOW].lane[k] += large * low
        sums[LARGE_HIGH].lane[k] += large * high
        sums[LEVEL_SHIFTS].lane[k] += items * shift
        sums[LEVEL_SHIFTS_SQUARED].lane[k] += items * (shift * shift)
        sums[LEVEL_COUNTS_SQUARED].lane[k] += items * items


cdef inline void add_size(lanes_t* sums, double shift, const count_t* counts) noexcept nogil:
    # `shift` is the size less one reference for the whole matrix.
    cdef size_t k
    cdef double count
    for k in range(sizeof(lanes_t) // sizeof(double)):
        count = <double>counts[k]
        sums[SIZE_SHIFTS].lane[k] += count * shift
        sums[SIZE_SHIFTS_SQUARED].lane[k] += count * (shift * shift)
        sums[SIZE_COUNTS_SQUARED].lane[k] += count * count


cdef inline double variance(double n, double shifts, double shifts_squared) noexcept nogil:
    return (n * shifts_squared - shifts * shifts) / (n * n)


cdef inline void item_features(
    const lanes_t* sums, const lanes_t* pixels, LogTable logs, lanes_t* features
) noexcept nogil:
    # The 16 features in the order of the IBSI's tables, and then the energy of the cells.
    cdef size_t k
    cdef Py_ssize_t mean
    cdef double n
    for k in range(sizeof(lanes_t) // sizeof(double)):
        features[15].lane[k] = n_log_n(logs, <int64_t>sums[ITEMS].lane[k])
    for mean in range(8):
        for k in range(sizeof(lanes_t) // sizeof(double)):
            features[mean].lane[k] = sums[SMALL + mean].lane[k] / sums[ITEMS].lane[k]
    for k in range(sizeof(lanes_t) // sizeof(double)):
        n = sums[ITEMS].lane[k]
        features[8].lane[k] = sums[LEVEL_COUNTS_SQUARED].lane[k] / n
        features[9].lane[k] = sums[LEVEL_COUNTS_SQUARED].lane[k] / (n * n)
        features[10].lane[k] = sums[SIZE_COUNTS_SQUARED].lane[k] / n
        features[11].lane[k] = sums[SIZE_COUNTS_SQUARED].lane[k] / (n * n)
        features[12].lane[k] = n / pixels.lane[k]
        features[13].lane[k] = variance(
            n, sums[LEVEL_SHIFTS].lane[k], sums[LEVEL_SHIFTS_SQUARED].lane[k]
        )
        features[14].lane[k] = variance(
            n, sums[SIZE_SHIFTS].lane[k], sums[SIZE_SHIFTS_SQUARED].lane[k]
        )
        features[15].lane[k] = (features[15].lane[k] - sums[CELL_COUNTS_LOG].lane[k]) / n
        features[16].lane[k] = sums[CELL_COUNTS_SQUARED].lane[k] / (n * n)
