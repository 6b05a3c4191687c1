# A co-occurrence matrix as a list of the cells that are not zero, and its margins.

from libc.stdint cimport uint16_t, uint32_t

from cypix_ext.glcm cimport formulas as f


cdef struct Matrix:
    Py_ssize_t cells
    uint16_t* first
    uint16_t* second
    double* weight
    bint symmetric  # a cell stands for itself and its mirror image, and holds their sum
    Py_ssize_t bins
    double* scratch  # 7 * bins; the first 2 * bins are zero between uses


# The weight of each value of a key, such as |i - j|, and a list of the values that occur.
cdef struct Margin:
    Py_ssize_t size
    uint32_t* values
    double* weight
    double total


cdef inline void add_to(Margin* margin, uint32_t value, double weight) noexcept nogil:
    if margin.weight[value] == 0:
        margin.values[margin.size] = value
        margin.size += 1
    margin.weight[value] += weight
    margin.total += weight


cdef inline Margin margin_of(const Matrix* m, f.Key key) noexcept nogil:
    # SECOND has a place of its own, so that it can be held together with FIRST.
    cdef Py_ssize_t c, place = m.bins if key == f.SECOND else 0
    cdef Margin margin
    margin.size, margin.total = 0, 0
    margin.weight, margin.values = m.scratch + place, <uint32_t*>(m.scratch + 2 * m.bins) + place
    for c in range(m.cells):
        add_to(&margin, f.key_of(key, m.first[c], m.second[c]), m.weight[c])
        if m.symmetric and key >= f.FIRST:
            add_to(&margin, f.key_of(key, m.second[c], m.first[c]), m.weight[c])
    return margin


cdef inline void clear(Margin* margin) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(margin.size):
        margin.weight[margin.values[k]] = 0
