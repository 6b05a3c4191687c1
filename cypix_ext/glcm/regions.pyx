# The matrices and features of many small regions, and the features of matrices given as cells.
# Also built for AVX2.

from libc.math cimport NAN
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.common cimport level_t
from cypix_ext.glcm.cells cimport Matrix
from cypix_ext.glcm.describe cimport Request, describe


cdef enum:
    DENSE_BINS = 64
    COPIES = 4  # of a dense matrix, so that equal neighbours do not wait for one counter
    QUEUE = 2048
    BLOCK = 32


cdef struct Run:
    Py_ssize_t plane, row, first, end


# One matrix while its pairs are counted: densely if it has about as many pairs as cells, and
# otherwise in a hash table, so that a small region never costs bins squared.
cdef struct Counter:
    Matrix matrix
    bint dense
    uint32_t* table  # the dense copies, or for each hash 1 + its place among the matrix's cells
    int hash_bits
    Py_ssize_t dense_cells  # in raster order, of the upper triangle if symmetric; or 0
    uint8_t levels_of[DENSE_BINS * DENSE_BINS][2]


cdef inline void start(Counter* counter, Py_ssize_t pairs) noexcept nogil:
    counter.dense = 0 < counter.dense_cells <= 8 * pairs
    counter.matrix.cells, counter.hash_bits = 0, 2
    while not counter.dense and 1 << counter.hash_bits < 4 * pairs:
        counter.hash_bits += 1
    if counter.dense:
        memset(counter.table, 0, COPIES * (counter.dense_cells + 1) * sizeof(uint32_t))
    else:
        memset(counter.table, 0, sizeof(uint32_t) << counter.hash_bits)


cdef void count_queue(Counter* counter, uint16_t* queue, Py_ssize_t queued) noexcept nogil:
    # The queue has dense cells, or `dense_cells` for no pair, and room for `COPIES` more.
    cdef Py_ssize_t k, copy, size = counter.dense_cells + 1
    cdef uint32_t* tables[COPIES]
    for copy in range(COPIES):
        tables[copy] = counter.table + copy * size
        queue[queued + copy] = <uint16_t>(size - 1)
    for k in range((queued + COPIES - 1) // COPIES):
        for copy in range(COPIES):
            tables[copy][queue[k * COPIES + copy]] += 1


cdef inline void queue_block(
    const level_t* levels, const uint8_t* valid, Py_ssize_t p, Py_ssize_t shift, Py_ssize_t length,
    uint16_t bins, bint symmetric, uint16_t none, uint16_t* cells,
) noexcept nogil:
    cdef Py_ssize_t x, q = p + shift
    cdef level_t i, j
    if symmetric:
        for x in range(length):
            i, j = levels[p + x], levels[q + x]
            i, j = (i if i < j else j), (j if i < j else i)
            cells[x] = (<uint16_t>(i * <uint16_t>(2 * bins - 1 - i)) >> 1) + j
    else:
        for x in range(length):
            cells[x] = levels[p + x] * bins + levels[q + x]
    if valid:
        for x in range(length):
            cells[x] = cells[x] if valid[p + x] & valid[q + x] else none


cdef inline void hash_pair(Counter* counter, uint16_t i, uint16_t j) noexcept nogil:
    cdef Matrix* m = &counter.matrix
    if m.symmetric:
        i, j = min(i, j), max(i, j)
    cdef uint32_t slot = (<uint32_t>i << 16 | j) * 0x9E3779B1U >> (32 - counter.hash_bits)
    cdef uint32_t place = counter.table[slot]
    while place and (m.first[place - 1] != i or m.second[place - 1] != j):
        slot = (slot + 1) & ((1U << counter.hash_bits) - 1)
        place = counter.table[slot]
    if place:
        m.weight[place - 1] += 1
    else:
        m.first[m.cells], m.second[m.cells], m.weight[m.cells] = i, j, 1
        m.cells += 1
        counter.table[slot] = <uint32_t>m.cells


cdef void list_dense_cells(Counter* counter) noexcept nogil:
    cdef Matrix* m = &counter.matrix
    cdef Py_ssize_t c, copy, cells = 0, size = counter.dense_cells + 1
    cdef uint32_t totals[DENSE_BINS * DENSE_BINS]
    cdef uint16_t used[DENSE_BINS * DENSE_BINS]
    for c in range(size - 1):
        totals[c] = counter.table[c]
        for copy in range(1, COPIES):
            totals[c] += counter.table[copy * size + c]
    for c in range(size - 1):
        used[cells] = <uint16_t>c
        cells += totals[c] != 0
    for c in range(cells):
        m.first[c], m.second[c] = counter.levels_of[used[c]][0], counter.levels_of[used[c]][1]
        m.weight[c] = totals[used[c]]
    m.cells = cells


cdef void count_region(
    Counter* counter, const level_t* levels, const uint8_t* valid, const Py_ssize_t* shape,
    const Run* runs, Py_ssize_t run_count, const Py_ssize_t* offsets, Py_ssize_t offset_count,
) noexcept nogil:
    # The pairs (p, p + shift) of the flattened image are where the region's runs overlap the same
    # runs moved by the offset. Both lists are in raster order, so one pass merges them.
    cdef Py_ssize_t k, r, down, deep, across, shift, line, lag, p, end, length, area = 0, queued = 0
    cdef Py_ssize_t rows = shape[1], columns = shape[2], pixels = shape[0] * rows * columns
    cdef const Run* here
    cdef const Run* there
    cdef uint16_t* cells
    cdef uint16_t queue[QUEUE + COPIES]
    cdef uint16_t bins = <uint16_t>counter.matrix.bins, none = <uint16_t>counter.dense_cells
    for r in range(run_count):
        area += runs[r].end - runs[r].first
    start(counter, area * offset_count)
    cdef bint dense = counter.dense, symmetric = counter.matrix.symmetric
    for k in range(offset_count):
        deep, down, across = offsets[3 * k], offsets[3 * k + 1], offsets[3 * k + 2]
        shift = (deep * rows + down) * columns + across
        here = there = runs
        while here < runs + run_count and there < runs + run_count:
            lag = there.plane - deep - here.plane or there.row - down - here.row
            if lag == 0:
                line = (here.plane * rows + here.row) * columns
                p = line + max(here.first, there.first - across)
                end = line + min(here.end, there.end - across)
                # Runs are short, so a scalar tail would cost more than the rest. It is a whole
                # block, of which only the start stays queued.
                while dense and p < end:
                    length, cells = min(end - p, <Py_ssize_t>BLOCK), &queue[queued]
                    if p + max(shift, 0) + BLOCK <= pixels:
                        queue_block(levels, valid, p, shift, BLOCK, bins, symmetric, none, cells)
                    else:
                        queue_block(levels, valid, p, shift, length, bins, symmetric, none, cells)
                    p, queued = p + length, queued + length
                    if queued > QUEUE - BLOCK:
                        count_queue(counter, queue, queued)
                        queued = 0
                for p in range(p, end):
                    if not valid or valid[p] & valid[p + shift]:
                        hash_pair(counter, levels[p], levels[p + shift])
                lag = there.end - across - here.end
            if lag >= 0:
                here += 1
            if lag <= 0:
                there += 1
    if dense:
        count_queue(counter, queue, queued)
        list_dense_cells(counter)


cdef inline void set_up(
    Counter* counter, Py_ssize_t bins, bint symmetric, double* scratch, Py_ssize_t pairs
) noexcept nogil:
    cdef Py_ssize_t i, j, cell = 0
    for i in range(bins if bins <= DENSE_BINS else 0):
        for j in range(i if symmetric else 0, bins):
            counter.levels_of[cell][0], counter.levels_of[cell][1] = <uint8_t>i, <uint8_t>j
            cell += 1
    counter.dense_cells = cell
    # Share out the memory of `scratch_size`.
    memset(scratch, 0, 2 * bins * sizeof(double))
    counter.matrix.bins, counter.matrix.symmetric, counter.matrix.scratch = bins, symmetric, scratch
    counter.matrix.weight = scratch + 7 * bins
    counter.matrix.first = <uint16_t*>(counter.matrix.weight + pairs + 1)
    counter.matrix.second = counter.matrix.first + pairs + 1
    counter.table = <uint32_t*>(counter.matrix.second + pairs + 1)


def scratch_size(Py_ssize_t bins, Py_ssize_t pairs):
    """How many doubles of scratch suffice for matrices of up to `pairs` pairs."""
    cdef Py_ssize_t table = max(8 * pairs, COPIES * (min(8 * pairs, DENSE_BINS * DENSE_BINS) + 1))
    return 7 * bins + 2 * (pairs + 1) + table // 2


def count_regions(
    const level_t[:, :, ::1] levels not None, const uint8_t[:, :, ::1] valid,
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    const Py_ssize_t[::1] regions not None, const Py_ssize_t[:, :, ::1] offsets not None,
    Py_ssize_t pairs, double[::1] scratch not None, Py_ssize_t bins, bint symmetric,
    int64_t[:, :, :, ::1] counts not None,
):
    """Add the pairs of `regions` to `counts`, by (region, group of `offsets`, level, level)."""
    cdef const uint8_t* flags = NULL if valid is None else <uint8_t*>&valid[0, 0, 0]
    cdef Counter counter
    cdef Matrix* m = &counter.matrix
    cdef Py_ssize_t k, region, group, c
    set_up(&counter, bins, symmetric, &scratch[0], pairs)
    with nogil:
        for k in range(regions.shape[0]):
            region = regions[k]
            for group in range(offsets.shape[0]):
                count_region(
                    &counter, &levels[0, 0, 0], flags, &levels.shape[0],
                    <const Run*>&runs[first_run[region], 0],
                    first_run[region + 1] - first_run[region], &offsets[group, 0, 0],
                    offsets.shape[1],
                )
                for c in range(m.cells):
                    counts[region, group, m.first[c], m.second[c]] += <int64_t>m.weight[c]
                    if symmetric:
                        counts[region, group, m.second[c], m.first[c]] += <int64_t>m.weight[c]


def describe_regions(
    const level_t[:, :, ::1] levels not None, const uint8_t[:, :, ::1] valid,
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    const Py_ssize_t[::1] regions not None, const Py_ssize_t[:, :, ::1] offsets not None,
    Py_ssize_t pairs, double[::1] scratch not None, const Py_ssize_t[::1] features not None,
    const double[:, ::1] fractions not None, bint symmetric, double origin, checkpoint,
    double[:, :, ::1] values not None,
):
    """Fill `values`, zeros by (region, group of `offsets`, feature), for `regions`.

    If its second axis has one place, that gets the mean of the groups that have pairs.
    """
    cdef const uint8_t* flags = NULL if valid is None else <uint8_t*>&valid[0, 0, 0]
    cdef Counter counter
    cdef Request request = Request(
        features.shape[0], &features[0], &fractions[0, 0], origin, <void*>checkpoint
    )
    cdef Py_ssize_t k, region, row, group, feature, found
    cdef Py_ssize_t a_row = offsets.shape[0] // values.shape[1]
    set_up(&counter, fractions.shape[1], symmetric, &scratch[0], pairs)
    with nogil:
        for k in range(regions.shape[0]):
            region = regions[k]
            for row in range(values.shape[1]):
                found = 0
                for group in range(row * a_row, (row + 1) * a_row):
                    count_region(
                        &counter, &levels[0, 0, 0], flags, &levels.shape[0],
                        <const Run*>&runs[first_run[region], 0],
                        first_run[region + 1] - first_run[region], &offsets[group, 0, 0],
                        offsets.shape[1],
                    )
                    if counter.matrix.cells:
                        describe(&counter.matrix, &request, &values[region, row, 0])
                        found += 1
                for feature in range(request.count):
                    values[region, row, feature] = (
                        values[region, row, feature] / found if found else NAN
                    )


def describe_cells(
    uint16_t[::1] first not None, uint16_t[::1] second not None, double[::1] weight not None,
    double[::1] scratch not None, const Py_ssize_t[::1] features not None,
    const double[:, ::1] fractions not None, bint symmetric, double origin, checkpoint,
    double[::1] values not None,
):
    """Add to `values` the features of the matrix with these cells, of which it has some."""
    cdef Request request = Request(
        features.shape[0], &features[0], &fractions[0, 0], origin, <void*>checkpoint
    )
    cdef Matrix matrix = Matrix(
        weight.shape[0], &first[0], &second[0], &weight[0], symmetric, fractions.shape[1],
        &scratch[0],
    )
    with nogil:
        memset(matrix.scratch, 0, 2 * matrix.bins * sizeof(double))
        describe(&matrix, &request, &values[0])
