# A co-occurrence matrix as a list of the cells that are not zero, and its marginal distributions.

from libc.stdint cimport int32_t, uint16_t

from cypix_ext.core.scratch cimport reserve
from cypix_ext.glcm cimport formulas as f


cdef enum:
    CELL_BLOCK = 16  # the lists have room for a multiple of this, so that vector loops need no tail


cdef struct Matrix:
    Py_ssize_t cells
    uint16_t* first  # each cell's row, counted from `lowest`
    uint16_t* second  # its column
    double* weight  # its count or probability
    double total  # of the weights; set by `describe`
    bint symmetric  # whether a cell stands for itself and its mirror image, and holds their sum
    Py_ssize_t lowest, span  # the levels that can occur are `span` from `lowest` on


# The distribution of a key, such as |i - j|: the values that occur, and their weights.
cdef struct Margin:
    Py_ssize_t size
    int32_t* value
    double* weight
    double total


# A sum over cells, kept as one for each place in a block: an order that any vectors can follow.
cdef struct Lanes:
    double lanes[CELL_BLOCK]


cdef inline int reserve_cells(Matrix* matrix, list owner, Py_ssize_t most_cells) except -1:
    cdef Py_ssize_t room = (most_cells + 2 * CELL_BLOCK) & -CELL_BLOCK
    matrix.weight = <double*>reserve(owner, room * (sizeof(double) + 2 * sizeof(uint16_t)))
    matrix.first = <uint16_t*>(matrix.weight + room)
    matrix.second = matrix.first + room
    return 0


cdef inline Py_ssize_t padded_cells(const Matrix* matrix) noexcept nogil:
    return (matrix.cells + CELL_BLOCK - 1) & -CELL_BLOCK


cdef inline Lanes no_sums() noexcept nogil:
    cdef Lanes sums
    cdef Py_ssize_t k
    for k in range(CELL_BLOCK):
        sums.lanes[k] = -0.0  # it adds as 0 does, but gcc would write zeros by a slow `rep stos`
    return sums


cdef inline double sum_of(const Lanes* sums) noexcept nogil:
    cdef Py_ssize_t k
    cdef double[4] fewer
    for k in range(4):
        fewer[k] = (sums.lanes[k] + sums.lanes[8 + k]) + (sums.lanes[4 + k] + sums.lanes[12 + k])
    return (fewer[0] + fewer[2]) + (fewer[1] + fewer[3])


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
    margin.weight[size] = 0
    margin.size, margin.total = size, 2 * matrix.total if mirrored else matrix.total
