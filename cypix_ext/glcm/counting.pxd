# Counting the pairs of one packed region into a list of cells.
#
# The pairs at an offset are where the region's runs overlap the same runs moved by that offset.
# Their cells are numbered a vector at a time into a queue, and then counted. Only the range of
# levels that the region really has gets cells.

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve
from cypix_ext.glcm.cells cimport CELL_BLOCK, Matrix, padded_cells, reserve_cells
from cypix_ext.glcm.packing cimport BLOCK, INVALID, Move, Packed, PackedRun, move_of
from cypix_ext.glcm.smooth cimport count_smooth


cdef enum:
    STREAMS = 4  # far apart in the queue, so that equal neighbours do not wait for one counter
    FEW_CELLS = 128  # up to here, each stream also has a table of its own
    MOST_LEVELS = 256  # for which a cell's number has 16 bits; more are counted in a hash table


cdef struct Counter:
    Packed region
    Matrix matrix  # the result
    uint16_t* queue  # each pair's cell, or `no_pair`
    Py_ssize_t queued
    int32_t* counts  # of the listed cells
    uint16_t no_pair  # the number of cells, or 0 if they are hashed
    uint32_t* table  # counts by cell, or by hash 1 + a cell's place in `matrix`
    Py_ssize_t zeros  # how much of `table` is known to be zero between matrices
    int hash_bits


cdef inline int prepare_counter(
    Counter* counter, list owner, Py_ssize_t pooled_offsets, Py_ssize_t bins, bint symmetric
) except -1:
    # Make room for any region that `counter.region` has room for.
    cdef Py_ssize_t pairs = counter.region.room * pooled_offsets
    cdef Py_ssize_t cells = min(<int64_t>pairs, <int64_t>bins * bins)
    cdef Py_ssize_t side = min(bins, <Py_ssize_t>MOST_LEVELS)
    cdef Py_ssize_t table = max(STREAMS * (side * side + BLOCK), 8 * pairs * (bins >= MOST_LEVELS))
    counter.queue = <uint16_t*>reserve(owner, (pairs + BLOCK) * sizeof(uint16_t))
    counter.table, counter.zeros = <uint32_t*>reserve(owner, table * sizeof(uint32_t)), 0
    counter.counts = <int32_t*>reserve(owner, (cells + CELL_BLOCK) * sizeof(int32_t))
    reserve_cells(&counter.matrix, owner, cells)
    counter.matrix.symmetric = symmetric
    return 0


cdef inline void number_pairs(
    const Counter* counter, const uint16_t* first, const uint16_t* second, Py_ssize_t length,
    uint16_t* cells,
) noexcept nogil:
    # Cells are numbered row by row: those of the lower triangle, if the matrix is symmetric.
    cdef Py_ssize_t x
    cdef uint16_t high, cell, no_pair = counter.no_pair, span = <uint16_t>counter.matrix.span
    if counter.matrix.symmetric:
        for x in range((length + BLOCK - 1) & -BLOCK):
            high = max(first[x], second[x])
            cell = (<uint16_t>(high * <uint32_t>(high + 1)) >> 1) + min(first[x], second[x])
            cells[x] = no_pair if high == <uint16_t>INVALID else cell
    else:
        for x in range((length + BLOCK - 1) & -BLOCK):
            cell = first[x] * <uint32_t>span + second[x]
            cells[x] = no_pair if max(first[x], second[x]) == <uint16_t>INVALID else cell


cdef inline void name_cells(Matrix* matrix, const uint16_t* numbers) noexcept nogil:
    # The levels of numbered cells. Half a cell's margin keeps float32 from rounding to another row.
    cdef Py_ssize_t k
    cdef int32_t row, span = <int32_t>matrix.span
    cdef float inverse = <float>1 / span
    cdef uint16_t* first = matrix.first
    cdef uint16_t* second = matrix.second
    if matrix.symmetric:
        for k in range(padded_cells(matrix)):
            row = (<int32_t>sqrtf(<float>(8 * numbers[k] + 5)) - 1) >> 1
            first[k], second[k] = <uint16_t>(numbers[k] - (row * (row + 1) >> 1)), <uint16_t>row
    else:
        for k in range(padded_cells(matrix)):
            row = <int32_t>((<float>numbers[k] + <float>0.5) * inverse)
            first[k], second[k] = <uint16_t>row, <uint16_t>(numbers[k] - row * span)


cdef inline void hash_pairs(
    Counter* counter, Py_ssize_t first, Py_ssize_t second, Py_ssize_t length
) noexcept nogil:
    cdef Matrix* matrix = &counter.matrix
    cdef Py_ssize_t x
    cdef int32_t i, j
    cdef uint32_t slot, place
    for x in range(length):
        if not (counter.region.valid[first + x] and counter.region.valid[second + x]):
            continue
        i, j = counter.region.pixels[first + x], counter.region.pixels[second + x]
        if matrix.symmetric:
            i, j = min(i, j), max(i, j)
        slot = (<uint32_t>i << 16 | <uint32_t>j) * 0x9E3779B1U >> (32 - counter.hash_bits)
        place = counter.table[slot]
        while place and (matrix.first[place - 1] != i or matrix.second[place - 1] != j):
            slot = (slot + 1) & ((1U << counter.hash_bits) - 1)
            place = counter.table[slot]
        if place:
            matrix.weight[place - 1] += 1
        else:
            matrix.first[matrix.cells], matrix.second[matrix.cells] = <uint16_t>i, <uint16_t>j
            matrix.weight[matrix.cells] = 1
            matrix.cells += 1
            counter.table[slot] = <uint32_t>matrix.cells


cdef inline void visit_pairs(Counter* counter, const Py_ssize_t* offset) noexcept nogil:
    # Queue or hash the pairs at one offset. The runs are in raster order, so one pass merges them.
    cdef const PackedRun* here = counter.region.runs
    cdef const PackedRun* there = here
    cdef const PackedRun* last = here + counter.region.run_count
    cdef const uint16_t* pixels = counter.region.pixels
    cdef uint16_t* queue = counter.queue + counter.queued
    cdef Move move = move_of(&counter.region, offset)
    cdef int64_t lag
    cdef Py_ssize_t start, length, first, second, across = move.columns
    while here < last and there < last:
        lag = there.line - move.lines - here.line
        if lag == 0:
            start = max(here.first, there.first - across)
            length = min(here.end, there.end - across) - start
            first, second = here.shift + start, there.shift + start + across
            if not counter.no_pair:
                hash_pairs(counter, first, second, length)
            elif length > 0:
                number_pairs(counter, pixels + first, pixels + second, length, queue)
                queue += length
            lag = there.end - across - here.end
        if lag >= 0:
            here += 1
        if lag <= 0:
            there += 1
    counter.queued = queue - counter.queue


cdef inline void move_counts(uint32_t* counts, Py_ssize_t size, uint32_t* sums) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(size & -BLOCK):
        sums[k] += counts[k]
    memset(counts, 0, size * sizeof(uint32_t))


cdef inline void count_queue(Counter* counter, Py_ssize_t copies) noexcept nogil:
    # Count into some copies of the table, which helps where most pairs are alike, and sum them.
    cdef Py_ssize_t k, stream, part = (counter.queued + STREAMS - 1) // STREAMS
    cdef Py_ssize_t size = (counter.no_pair + BLOCK) & -BLOCK
    cdef uint16_t* queue = counter.queue
    cdef uint32_t* table = counter.table
    cdef uint32_t* tables[STREAMS]
    if counter.zeros < copies * size:
        memset(table + counter.zeros, 0, (copies * size - counter.zeros) * sizeof(uint32_t))
        counter.zeros = copies * size
    for stream in range(STREAMS):
        tables[stream] = table + (stream & (copies - 1)) * size
        queue[counter.queued + stream] = counter.no_pair
    for k in range(part):
        for stream in range(STREAMS):
            tables[stream][queue[stream * part + k]] += 1
    for stream in range(1, copies):
        move_counts(table + stream * size, size, table)
    table[counter.no_pair] = 0


cdef inline Py_ssize_t list_by_table(Counter* counter) noexcept nogil:
    # Move the cells that have pairs from the table to `queue` and `counts`, and return how many.
    cdef Py_ssize_t group, k, cells = 0
    cdef uint16_t* queue = counter.queue
    cdef uint32_t* table = counter.table
    for group in range((counter.no_pair + 7) >> 3):
        for k in range(8):
            queue[cells] = <uint16_t>(8 * group + k)
            cells += table[8 * group + k] != 0
    for k in range(cells):
        counter.counts[k] = table[queue[k]]
    memset(table, 0, counter.no_pair * sizeof(uint32_t))
    return cells


cdef inline Py_ssize_t list_by_queue(Counter* counter) noexcept nogil:
    # The same, where pairs are fewer than cells.
    cdef Py_ssize_t k, cells = 0
    cdef uint16_t* queue = counter.queue
    cdef int32_t* counts = counter.counts
    cdef uint32_t* table = counter.table
    cdef uint32_t cell, count
    for k in range(counter.queued):
        cell = queue[k]
        count, table[cell] = table[cell], 0
        queue[cells], counts[cells] = <uint16_t>cell, count
        cells += count != 0
    return cells


cdef inline void count_matrix(
    Counter* counter, const Py_ssize_t* offsets, Py_ssize_t offset_count
) noexcept nogil:
    # Fill `counter.matrix` from the packed region's pairs at some (plane, row, column) offsets.
    cdef Matrix* matrix = &counter.matrix
    cdef Py_ssize_t k, shift, span = counter.region.span
    cdef Move move
    matrix.cells = counter.queued = 0
    matrix.lowest, matrix.span = counter.region.lowest, span
    if matrix.symmetric and span <= MOST_LEVELS:
        counter.no_pair = <uint16_t>(span * (span + 1) // 2)
    elif span < MOST_LEVELS:
        counter.no_pair = <uint16_t>(span * span)
    else:
        counter.no_pair, counter.hash_bits, counter.zeros = 0, 2, 0
        while 1 << counter.hash_bits < 4 * counter.region.size * offset_count:
            counter.hash_bits += 1
        memset(counter.table, 0, sizeof(uint32_t) << counter.hash_bits)
    if counter.region.is_smooth_box and matrix.symmetric and offset_count == 1:
        move = move_of(&counter.region, offsets)
        shift = max(move.columns, -move.columns)
        if not move.lines and counter.no_pair <= 2 * (counter.region.size - shift):
            count_smooth(&counter.region, shift, matrix)
            return
    for k in range(offset_count):
        visit_pairs(counter, offsets + 3 * k)
    if not counter.queued:
        return
    if counter.no_pair <= 2 * counter.queued:
        count_queue(counter, STREAMS if counter.no_pair <= FEW_CELLS else 2)
        matrix.cells = list_by_table(counter)
    else:
        count_queue(counter, 1)
        matrix.cells = list_by_queue(counter)
    memset(counter.queue + matrix.cells, 0, CELL_BLOCK * sizeof(uint16_t))
    memset(counter.counts + matrix.cells, 0, CELL_BLOCK * sizeof(int32_t))
    name_cells(matrix, counter.queue)
    for k in range(padded_cells(matrix)):
        matrix.weight[k] = counter.counts[k]
