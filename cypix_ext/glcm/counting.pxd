# Counting the pairs of one small region into a list of cells.
#
# The region's pixels are first packed end to end, so that it costs its area whatever its shape, and
# only the range of levels that it really has. The pairs at an offset are then where its runs
# overlap the same runs moved by that offset.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.common cimport level_t
from cypix_ext.core.regions cimport Run
from cypix_ext.core.scratch cimport reserve
from cypix_ext.glcm.cells cimport Matrix


cdef enum:
    # Runs are short, so a scalar tail would cost more than the rest. They are copied and numbered
    # in whole blocks, and the next run overwrites the excess.
    BLOCK = 32
    STREAMS = 4  # far apart in the queue, so that equal neighbours do not wait for one counter
    TABLE_BITS = 9  # up to 2^9 levels have a counter for every cell, and more have a hash table
    INVALID = -1


cdef struct PackedRun:
    int64_t line  # plane * 2^32 + row
    Py_ssize_t first, end
    Py_ssize_t shift  # from a column to its place among the packed pixels


cdef struct Counter:
    Matrix matrix  # the result
    Py_ssize_t most_cells
    int32_t* pixels  # the region's levels, counted from `matrix.lowest`, or INVALID
    PackedRun* runs
    Py_ssize_t run_count, area
    uint32_t* queue  # the cell of each pair, or `no_pair`
    Py_ssize_t queued
    int bits  # a cell's number is i << bits | j
    uint32_t no_pair
    uint32_t* table  # counts by cell, or by hash 1 + a cell's place in `matrix`
    Py_ssize_t zeros  # how much of `table` is known to be zero between matrices
    int hash_bits


cdef inline int bits_for(Py_ssize_t count) noexcept nogil:
    # How many bits it takes to number `count` things.
    cdef int bits = 0
    while (<Py_ssize_t>1 << bits) < count:
        bits += 1
    return bits


cdef inline int prepare_counter(
    Counter* counter, list owner, const Py_ssize_t[:, ::1] runs,
    const Py_ssize_t[::1] first_run, const Py_ssize_t[::1] chosen, Py_ssize_t pooled_offsets,
    Py_ssize_t bins,
) except -1:
    # Make room for the largest of the chosen regions.
    cdef Py_ssize_t k, r, area, most_area = 0, most_runs = 0
    for k in range(chosen.shape[0]):
        area = 0
        for r in range(first_run[chosen[k]], first_run[chosen[k] + 1]):
            area += runs[r, 3] - runs[r, 2]
        most_area = max(most_area, area)
        most_runs = max(most_runs, first_run[chosen[k] + 1] - first_run[chosen[k]])
    cdef Py_ssize_t pairs = most_area * pooled_offsets
    cdef Py_ssize_t cells = min(<int64_t>pairs, <int64_t>bins * bins) + 1
    cdef int bits = bits_for(bins)
    cdef Py_ssize_t table = STREAMS * ((1 << 2 * min(bits, <int>TABLE_BITS)) + BLOCK)
    if bits > TABLE_BITS:
        table = max(table, 8 * pairs)
    counter.most_cells = cells
    counter.pixels = <int32_t*>reserve(owner, (most_area + BLOCK) * sizeof(int32_t))
    counter.runs = <PackedRun*>reserve(owner, most_runs * sizeof(PackedRun))
    counter.queue = <uint32_t*>reserve(owner, (pairs + BLOCK) * sizeof(uint32_t))
    counter.table, counter.zeros = <uint32_t*>reserve(owner, table * sizeof(uint32_t)), 0
    counter.matrix.weight = <double*>reserve(owner, cells * sizeof(double))
    counter.matrix.first = <uint16_t*>reserve(owner, 2 * cells * sizeof(uint16_t))
    counter.matrix.second = counter.matrix.first + cells
    return 0


cdef inline void copy_block(
    const level_t* levels, const uint8_t* valid, Py_ssize_t start, Py_ssize_t length, int32_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int32_t block[BLOCK]  # being local, it cannot alias the input
    if valid:
        for x in range(length):
            block[x] = levels[start + x] | -<int32_t>(valid[start + x] == 0)
    else:
        for x in range(length):
            block[x] = levels[start + x]
    for x in range(length):
        out[x] = block[x]


cdef inline void pack_region(
    Counter* counter, const level_t* levels, const uint8_t* valid, const Py_ssize_t* shape,
    const Run* runs, Py_ssize_t run_count,
) noexcept nogil:
    # Take in a region of an image of `shape`, (planes, rows, columns). `valid` may be NULL.
    cdef Py_ssize_t r, x, start, stop, length, area = 0, size = shape[0] * shape[1] * shape[2]
    cdef int32_t* pixels = counter.pixels
    cdef int32_t highest = INVALID
    cdef uint32_t lowest = <uint32_t>INVALID
    for r in range(run_count):
        counter.runs[r] = PackedRun(
            (<int64_t>runs[r].plane << 32) + runs[r].row, runs[r].first, runs[r].end,
            area - runs[r].first,
        )
        start = (runs[r].plane * shape[1] + runs[r].row) * shape[2] + runs[r].first
        stop = start + runs[r].end - runs[r].first
        while start < stop:
            length = min(stop - start, <Py_ssize_t>BLOCK)
            if start + BLOCK <= size:
                copy_block(levels, valid, start, BLOCK, pixels + area)
            else:
                copy_block(levels, valid, start, length, pixels + area)
            start, area = start + length, area + length
    for x in range(area):
        lowest, highest = min(lowest, <uint32_t>pixels[x]), max(highest, pixels[x])
    if highest == INVALID:
        lowest = highest = 0
    for x in range(area):
        pixels[x] = max(pixels[x] - <int32_t>lowest, <int32_t>INVALID)
    memset(pixels + area, 0, BLOCK * sizeof(int32_t))
    counter.run_count, counter.area = run_count, area
    counter.matrix.lowest, counter.matrix.span = lowest, highest - <int32_t>lowest + 1
    counter.bits = bits_for(counter.matrix.span)


cdef inline void number_block(
    const int32_t* first, const int32_t* second, int bits, bint symmetric, uint32_t no_pair,
    uint32_t* out,
) noexcept nogil:
    # INVALID on either side sets the number's highest bit, which puts it past `no_pair`.
    cdef Py_ssize_t x
    cdef uint32_t block[BLOCK]
    if symmetric:
        for x in range(BLOCK):
            block[x] = (
                <uint32_t>min(first[x], second[x]) << bits | <uint32_t>max(first[x], second[x])
            )
    else:
        for x in range(BLOCK):
            block[x] = <uint32_t>first[x] << bits | <uint32_t>second[x]
    for x in range(BLOCK):
        out[x] = min(block[x], no_pair)


cdef inline void hash_pairs(
    Counter* counter, const int32_t* first, const int32_t* second, Py_ssize_t length
) noexcept nogil:
    cdef Matrix* matrix = &counter.matrix
    cdef Py_ssize_t x
    cdef int32_t i, j
    cdef uint32_t slot, place
    for x in range(length):
        i, j = first[x], second[x]
        if (i | j) < 0:
            continue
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
    cdef const PackedRun* here = counter.runs
    cdef const PackedRun* there = here
    cdef const PackedRun* last = here + counter.run_count
    cdef const int32_t* first
    cdef const int32_t* second
    cdef uint32_t* queue = counter.queue + counter.queued
    cdef int64_t lag, lines = offset[0] * (<int64_t>1 << 32) + offset[1]
    cdef Py_ssize_t x, start, length, across = offset[2]
    cdef int bits = counter.bits
    cdef bint symmetric = counter.matrix.symmetric
    cdef uint32_t no_pair = counter.no_pair
    while here < last and there < last:
        lag = there.line - lines - here.line
        if lag == 0:
            start = max(here.first, there.first - across)
            length = min(here.end, there.end - across) - start
            if length > 0:
                first = counter.pixels + (here.shift + start)
                second = counter.pixels + (there.shift + start + across)
                if bits > TABLE_BITS:
                    hash_pairs(counter, first, second, length)
                else:
                    x = 0
                    while x < length:
                        number_block(first + x, second + x, bits, symmetric, no_pair, queue + x)
                        x += BLOCK
                    queue += length
            lag = there.end - across - here.end
        if lag >= 0:
            here += 1
        if lag <= 0:
            there += 1
    counter.queued = queue - counter.queue


cdef inline void count_queue(Counter* counter, Py_ssize_t copies) noexcept nogil:
    # Count into some copies of the table, which helps where most pairs are alike, and sum them.
    cdef Py_ssize_t k, stream, part = (counter.queued + STREAMS - 1) // STREAMS
    cdef Py_ssize_t size = counter.no_pair + BLOCK
    cdef uint32_t* queue = counter.queue
    cdef uint32_t* tables[STREAMS]
    if counter.zeros < copies * size:
        memset(counter.table + counter.zeros, 0, (copies * size - counter.zeros) * sizeof(uint32_t))
        counter.zeros = copies * size
    for stream in range(STREAMS):
        tables[stream] = counter.table + (stream & (copies - 1)) * size
        queue[counter.queued + stream] = counter.no_pair
    for k in range(part):
        for stream in range(STREAMS):
            tables[stream][queue[stream * part + k]] += 1
    for stream in range(1, copies):
        for k in range(size):
            tables[0][k] += counter.table[stream * size + k]
    memset(counter.table + size, 0, (copies - 1) * size * sizeof(uint32_t))
    counter.table[counter.no_pair] = 0


cdef inline Py_ssize_t list_by_table(Counter* counter) noexcept nogil:
    # Put the numbers of the cells that have pairs in the queue, and return how many there are.
    cdef Py_ssize_t i, cell, cells = 0, span = counter.matrix.span
    cdef uint32_t* queue = counter.queue
    cdef const uint32_t* table = counter.table
    cdef int bits = counter.bits
    for i in range(span):
        for cell in range((i << bits) + (i if counter.matrix.symmetric else 0), (i << bits) + span):
            queue[cells] = <uint32_t>cell
            cells += table[cell] != 0
    return cells


cdef inline Py_ssize_t list_by_queue(Counter* counter) noexcept nogil:
    # The same, where pairs are fewer than cells. The highest bit of a count marks it as listed.
    cdef Py_ssize_t k, cells = 0
    cdef uint32_t* queue = counter.queue
    cdef uint32_t* table = counter.table
    cdef uint32_t cell, count
    for k in range(counter.queued):
        cell = queue[cells] = queue[k]
        count = table[cell]
        table[cell] = count | 0x80000000U
        cells += <int32_t>count > 0
    table[counter.no_pair] = 0
    return cells


cdef inline void count_matrix(
    Counter* counter, const Py_ssize_t* offsets, Py_ssize_t offset_count
) noexcept nogil:
    # Fill `counter.matrix` from the packed region's pairs at some (plane, row, column) offsets.
    cdef Matrix* matrix = &counter.matrix
    cdef Py_ssize_t k, cells, copies = 1
    cdef int bits = counter.bits
    cdef uint32_t cell
    matrix.cells = counter.queued = 0
    if bits > TABLE_BITS:
        counter.hash_bits, counter.zeros = bits_for(4 * counter.area * offset_count), 0
        memset(counter.table, 0, sizeof(uint32_t) << counter.hash_bits)
    else:
        counter.no_pair = <uint32_t>matrix.span << bits
    for k in range(offset_count):
        visit_pairs(counter, offsets + 3 * k)
    if not counter.queued:
        return
    while copies < STREAMS and copies * <Py_ssize_t>counter.no_pair <= counter.queued:
        copies *= 2
    count_queue(counter, copies)
    if matrix.span * matrix.span >> matrix.symmetric <= 2 * counter.queued:
        cells = list_by_table(counter)
    else:
        cells = list_by_queue(counter)
    for k in range(cells):
        cell = counter.queue[k]
        matrix.first[k] = <uint16_t>(cell >> bits)
        matrix.second[k] = <uint16_t>(cell & ((1U << bits) - 1))
    for k in range(cells):
        cell = counter.queue[k]
        matrix.weight[k], counter.table[cell] = <int32_t>(counter.table[cell] & 0x7FFFFFFFU), 0
    matrix.cells = cells
