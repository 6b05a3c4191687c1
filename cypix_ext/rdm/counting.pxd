# Counting the run differences of one line, in two ways that give the same integers.
#
# `count_pairs` visits every pair. `slide` keeps a histogram of the levels within reach, so that a
# pixel costs the same whatever the distance; it takes up to 256 levels, and gives only the vectors.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport abs

from cypix_ext.common cimport level_t
from cypix_ext.rdm.lines cimport PADDING, Line


cdef enum:
    BLOCK = 32  # levels whose running sums fit in vector registers
    GROUP = 64  # differences that share one flag of `Counts.met`


# Where pairs are counted: in a matrix, or else in the three vectors before they are normalised.
cdef struct Counts:
    int64_t* matrix  # by (distance - 1, difference), or NULL
    int64_t* dgd
    int64_t* dad
    int64_t* dod
    uint8_t* met  # the groups of differences that occur, so that a small region need not visit all
    Py_ssize_t bins


# Pairs of levels that are not yet in the vectors, for `pixels` first pixels. The cells are by block
# of second levels, first level or none, count or sum of distances, and level in the block.
cdef struct Joint:
    uint32_t* cells
    Py_ssize_t bins, pixels, capacity


cdef inline void count_pairs(const level_t* levels, Line line, Counts sums) noexcept nogil:
    cdef Py_ssize_t r, x
    cdef int64_t g, pair, total
    for r in range(1, line.distance + 1):
        total = 0
        for x in range(line.start, min(line.core_stop, line.stop - r)):
            pair = line.valid[x] & line.valid[x + r] & 1
            g = abs(levels[x] - levels[x + r])
            if sums.matrix:
                sums.matrix[(r - 1) * sums.bins + g] += pair
            else:
                sums.dgd[g] += pair
                sums.dad[g] += pair * r
                total += pair * g
                if level_t is not uint8_t:
                    sums.met[<size_t>g // GROUP] = 1
        if not sums.matrix:
            sums.dod[r - 1] += total


cdef inline void sum_differences(const uint8_t* levels, Line line, int64_t* dod) noexcept nogil:
    # Written as a sum of absolute differences of bytes, which is one instruction a vector.
    cdef Py_ssize_t r, x, padded
    cdef uint8_t pair, first, second
    cdef int total
    for r in range(1, line.distance + 1):
        padded = (min(line.core_stop, line.stop - r) - line.start + PADDING - 1) & -PADDING
        total = 0
        for x in range(line.start, line.start + padded):
            pair = line.begins[x] & line.valid[x + r]
            first = levels[x] & pair
            second = levels[x + r] & pair
            total += abs(first - second)
        dod[r - 1] += total


cdef inline void flush(Joint* joint, Counts sums) noexcept nogil:
    cdef Py_ssize_t i, j, cell
    for i in range(joint.bins):
        for j in range(joint.bins):
            cell = 2 * BLOCK * (j // BLOCK * (joint.bins + 1) + i) + j % BLOCK
            sums.dgd[abs(<int>(i - j))] += joint.cells[cell]
            sums.dad[abs(<int>(i - j))] += joint.cells[cell + BLOCK]
            joint.cells[cell] = joint.cells[cell + BLOCK] = 0
    joint.pixels = 0


cdef inline void slide_block(
    const uint8_t* levels, Line line, Py_ssize_t start, Py_ssize_t stop, int32_t lowest,
    int32_t no_level, uint32_t* cells,
) noexcept nogil:
    # Walk backwards, keeping for BLOCK levels the number of pixels within reach ahead and the sum
    # of their distances.
    cdef uint32_t ahead[BLOCK]
    cdef uint32_t distances[BLOCK]
    cdef int32_t j, entering, leaving
    cdef uint32_t gone, reach = <uint32_t>line.distance
    cdef uint32_t* row
    cdef Py_ssize_t x
    for j in range(BLOCK):
        ahead[j] = distances[j] = 0
    for x in range(stop, min(stop + line.distance, line.stop)):
        j = levels[x] - lowest
        if line.valid[x] and 0 <= j < BLOCK:
            ahead[j] += 1
            distances[j] += <uint32_t>(x - stop + 1)
    for x in range(stop - 1, start - 1, -1):
        entering = levels[x] if line.valid[x] else no_level
        leaving = no_level
        if x + line.distance < line.stop and line.valid[x + line.distance]:
            leaving = levels[x + line.distance]
        row = cells + 2 * BLOCK * entering
        entering -= lowest
        leaving -= lowest
        for j in range(BLOCK):
            row[j] += ahead[j]
            row[BLOCK + j] += distances[j]
            gone = -<uint32_t>(j == leaving)
            ahead[j] += <uint32_t>(j == entering) + gone
            distances[j] += ahead[j] - (reach & gone)


cdef inline void slide(
    const uint8_t* levels, Line line, Joint* joint, Counts sums
) noexcept nogil:
    # A line's DGD and DAD, by way of the joint counts, which are flushed before they can overflow.
    cdef Py_ssize_t x, block, stop, start = line.start
    cdef uint8_t least = 255, most = 0
    for x in range(line.start, line.stop):
        least, most = min(least, levels[x]), max(most, levels[x])
    while start < line.core_stop:
        stop = start + min(line.core_stop - start, joint.capacity - joint.pixels)
        for block in range(least // BLOCK, most // BLOCK + 1):
            slide_block(
                levels, line, start, stop, <int32_t>block * BLOCK, <int32_t>joint.bins,
                joint.cells + 2 * BLOCK * block * (joint.bins + 1),
            )
        joint.pixels += stop - start
        if joint.pixels == joint.capacity:
            flush(joint, sums)
        start = stop
