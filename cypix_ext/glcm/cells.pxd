# A co-occurrence matrix as a list of the cells that are not zero, and its marginal distributions.

from libc.stdint cimport int32_t, uint16_t

from cypix_ext.glcm cimport formulas as f


cdef struct Matrix:
    Py_ssize_t cells
    uint16_t* first  # each cell's row, counted from `lowest`
    uint16_t* second  # its column
    double* weight  # its count or probability
    bint symmetric  # whether a cell stands for itself and its mirror image, and holds their sum
    Py_ssize_t lowest, span  # the levels that can occur are `span` from `lowest` on


# The distribution of a key, such as |i - j|: the values that occur, and their weights.
cdef struct Margin:
    Py_ssize_t size
    int32_t* value
    double* weight
    double total


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    # Four sums in a fixed order, which vectors of any width can follow. A NULL `b` is all ones.
    cdef Py_ssize_t k, lane
    cdef double sums[4]
    cdef double rest = 0
    for lane in range(4):
        sums[lane] = 0
    for k in range(size >> 2):
        for lane in range(4):
            sums[lane] += a[4 * k + lane] * (b[4 * k + lane] if b else 1)
    for k in range(size & -4, size):
        rest += a[k] * (b[k] if b else 1)
    return (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest


cdef inline double total_of(const double* weights, Py_ssize_t size) noexcept nogil:
    return dot(weights, NULL, size)


cdef inline void add_weights(
    const Matrix* matrix, f.Key key, const uint16_t* first, const uint16_t* second, double* sums
) noexcept nogil:
    # Four cells far apart at a time, as neighbours in the list often wait for the same sum.
    cdef Py_ssize_t c, part, quarter = matrix.cells // 4
    cdef const double* weight = matrix.weight
    for c in range(quarter):
        for part in range(4):
            sums[f.key_of(key, first[part * quarter + c], second[part * quarter + c])] += (
                weight[part * quarter + c]
            )
    for c in range(4 * quarter, matrix.cells):
        sums[f.key_of(key, first[c], second[c])] += weight[c]


cdef inline Py_ssize_t move_sum(
    double* sums, int32_t value, Margin* margin, Py_ssize_t size
) noexcept nogil:
    # Append a value unless its sum is zero, without a branch. Returns the margin's new size.
    cdef double weight = sums[value]
    margin.value[size], margin.weight[size], sums[value] = value, weight, 0
    return size + (weight > 0)


cdef inline void find_margin(
    const Matrix* matrix, f.Key key, double* sums, Margin* margin
) noexcept nogil:
    # `sums` has a zero for each value of the key, before and after.
    cdef Py_ssize_t k, size = 0, values = 2 * matrix.span - 1 if key == f.SUM else matrix.span
    cdef bint mirrored = matrix.symmetric and key == f.FIRST
    add_weights(matrix, key, matrix.first, matrix.second, sums)
    if mirrored:
        add_weights(matrix, key, matrix.second, matrix.first, sums)
    if values <= 2 * matrix.cells:
        for k in range(values):
            size = move_sum(sums, <int32_t>k, margin, size)
    else:
        for k in range(matrix.cells):
            size = move_sum(sums, f.key_of(key, matrix.first[k], matrix.second[k]), margin, size)
            if mirrored:
                size = move_sum(sums, matrix.second[k], margin, size)
    margin.size, margin.total = size, total_of(margin.weight, size)
