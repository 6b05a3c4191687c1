# Counting the pairs of a smooth region, which has few levels and is packed as a box.
#
# Increments are slowest here, since most wait for the same few counters. But a pair's cell fits in
# a byte, and only cells near the diagonal have pairs. So all pairs are compared with each of those
# cells, a vector at a time.

from libc.stdint cimport uint8_t, uint16_t, uint64_t
from libc.string cimport memset

from cypix_ext.glcm.cells cimport Matrix
from cypix_ext.glcm.packing cimport SMOOTH_BLOCK, SMOOTH_SPAN, Packed
from cypix_ext.window cimport vectors as v


cdef enum:
    SIDE = SMOOTH_SPAN + 1  # a cell is numbered SIDE * high + low, and the last level is "invalid"
    MOST_CELLS = (SMOOTH_SPAN * SIDE) >> 1
    NO_CELL = SIDE * SIDE - 1
    TOGETHER = 4  # cells that share a pass over the pairs
    PAIRS_AT_ONCE = 31 * SMOOTH_BLOCK  # so that a byte holds the matches of every eighth pair


# A cell's number in every lane of a vector.
ctypedef uint8_t[SMOOTH_BLOCK] Repeated


cdef inline uint8_t number_in_bytes(
    const uint8_t* first, const uint8_t* second, Py_ssize_t n, uint8_t* pairs
) noexcept nogil:
    # Returns the greatest difference between the levels of a valid pair.
    cdef Py_ssize_t x
    cdef uint8_t high, low, widest = 0
    for x in range(n & -SMOOTH_BLOCK):
        high, low = max(first[x], second[x]), min(first[x], second[x])
        pairs[x] = <uint8_t>(SIDE * high + low)
        widest = max(widest, <uint8_t>((high - low) & -<uint8_t>(high != SMOOTH_SPAN)))
    return widest


cdef inline uint64_t sum_of_lanes(v.Bytes lanes) noexcept nogil:
    cdef uint64_t[SMOOTH_BLOCK >> 3] words
    cdef uint64_t total = 0, even = 0x00FF00FF00FF00FFULL
    cdef Py_ssize_t k
    v.store(<uint8_t*>words, lanes)
    for k in range(v.VECTOR_BYTES // 8):
        total += words[k]
    return (((total & even) + (total >> 8 & even)) * 0x0001000100010001ULL) >> 48


cdef inline void count_matches(
    const uint8_t* pairs, Py_ssize_t n, const Repeated* cells, Py_ssize_t* counts
) noexcept nogil:
    # Add to `counts` how many of the pairs are in each of four cells.
    cdef v.Bytes a = v.load(cells[0]), b = v.load(cells[1])
    cdef v.Bytes c = v.load(cells[2]), d = v.load(cells[3])
    cdef v.Bytes some, in_a = v.zeros(), in_b = in_a, in_c = in_a, in_d = in_a
    cdef const uint8_t* end = pairs + n
    while pairs < end:
        some, pairs = v.load(pairs), pairs + v.VECTOR_BYTES
        in_a, in_b = v.subtract(in_a, v.equal(some, a)), v.subtract(in_b, v.equal(some, b))
        in_c, in_d = v.subtract(in_c, v.equal(some, c)), v.subtract(in_d, v.equal(some, d))
    counts[cells[0][0]] += sum_of_lanes(in_a)
    counts[cells[1][0]] += sum_of_lanes(in_b)
    counts[cells[2][0]] += sum_of_lanes(in_c)
    counts[cells[3][0]] += sum_of_lanes(in_d)


cdef inline void count_smooth(
    const Packed* region, Py_ssize_t shift, Matrix* matrix
) noexcept nogil:
    # Fill a symmetric matrix with the pairs that lie `shift` apart in the packed box.
    cdef Py_ssize_t[SIDE * SIDE] counts
    cdef Repeated[MOST_CELLS + TOGETHER] cells
    cdef uint8_t[PAIRS_AT_ONCE] pairs
    cdef const uint8_t* levels = region.small_levels
    cdef Py_ssize_t left = region.size - shift, span = region.span
    cdef Py_ssize_t high, low, cell, k, n, listed = 0, step, steps = 0, size = 0
    counts[<int>NO_CELL] = 0
    while left > 0:
        n = min((left + SMOOTH_BLOCK - 1) & -SMOOTH_BLOCK, <Py_ssize_t>PAIRS_AT_ONCE)
        step = number_in_bytes(levels, levels + shift, n, pairs)
        while steps <= step:  # one more diagonal can have pairs
            for low in range(span - steps):
                cell = SIDE * (low + steps) + low
                memset(cells[listed], cell, v.VECTOR_BYTES)
                counts[cell], listed = 0, listed + 1
            steps += 1
        for k in range(TOGETHER - 1):
            memset(cells[listed + k], NO_CELL, v.VECTOR_BYTES)
        for k in range((listed + TOGETHER - 1) // TOGETHER):
            count_matches(pairs, n, cells + k * TOGETHER, counts)
        levels, left = levels + n, left - n
    for high in range(span):
        for low in range(max(high - steps + 1, 0), high + 1):
            matrix.first[size], matrix.second[size] = <uint16_t>low, <uint16_t>high
            matrix.weight[size] = counts[SIDE * high + low]
            size += counts[SIDE * high + low] > 0
    matrix.cells = size
