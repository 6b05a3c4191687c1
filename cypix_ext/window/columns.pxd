# Running counts for few cells and up to 255 pairs in boxes of one shape, from whole histograms.
#
# Each column of pairs has a histogram of bytes. A cell's counters lie side by side across the
# strip, so adding shifted vectors of them gives the cell's count in a vector of windows. Only the
# cells between the least and the greatest number under those windows are visited, and in a
# photograph they are few. Tables of bytes then turn the counts into each statistic's terms.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.counts cimport LOG_BITS, Counts, log_unit
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.pair_ring cimport NUMBER, PairRing, add_row, clear_ring, open_ring, row_of_age
from cypix_ext.window.strip cimport Strip, allocate, borrow, columns_under, number_t, spend
from cypix_ext.window.vectors cimport (
    TABLE_PART, VECTOR_BYTES, WORDS, Bytes, Couples, Sums, Words, add, add_couples, count_flags,
    couple, greater, greatest, load, look_up, no_sums, repeated, store, store_sums, subtract,
    where_equal, words_add, words_load, words_store, zeros,
)

cdef enum:
    MOST_COLUMN_PAIRS = 255
    MOST_COLUMN_CELLS = 256
    TERM_BYTES = 4


# One statistic. Its sums are taken modulo 2^32, and lie within 2^31 of `middle`.
cdef struct Statistic:
    uint8_t terms[TERM_BYTES][MOST_COLUMN_PAIRS + 1]  # by byte and count
    uint32_t middle
    double unit
    double* results


cdef struct Columns:
    PairRing ring
    uint8_t* counters  # by cell and column
    uint8_t* highest  # by column: the greatest number in the ring
    uint8_t* lowest  # 256 less the least number of a valid pair, or 0
    uint8_t* counts  # by cell, for one vector of windows
    uint8_t peaks[VECTOR_BYTES]  # the greatest of those
    # The look-ups that those counts need: 256 times the first of two cells, plus the table's part.
    uint16_t* look_ups
    Py_ssize_t look_up_count
    uint16_t parts[WORDS]  # all the look-ups that the first two cells may need
    uint16_t two_cells[WORDS]  # from those to the next
    Py_ssize_t statistic_count
    Statistic statistics[3]


cdef struct CellRange:
    Py_ssize_t start, stop


cdef inline void* open_columns(Strip* strip, const Counts* counts) except NULL:
    cdef Columns* c = <Columns*>allocate(strip, sizeof(Columns), 1)
    cdef double* results[3]
    cdef Py_ssize_t k, n, byte
    cdef int64_t terms[3]
    cdef Statistic* statistic
    open_ring(&c.ring, strip, counts)
    c.counters = <uint8_t*>allocate(strip, (counts.cells + 1) * c.ring.pitch, 1)
    c.highest = <uint8_t*>allocate(strip, c.ring.pitch, 1)
    c.lowest = <uint8_t*>allocate(strip, c.ring.pitch, 1)
    c.counts = <uint8_t*>borrow(strip, counts.cells * VECTOR_BYTES)
    c.look_ups = <uint16_t*>allocate(strip, counts.cells * 256 // TABLE_PART, sizeof(uint16_t))
    for k in range(WORDS):
        c.parts[k], c.two_cells[k] = k * TABLE_PART, 2 << 8
    results[:] = [counts.squares, counts.logs[0], counts.logs[1]]
    for k in range(3):
        if results[k]:
            statistic = &c.statistics[c.statistic_count]
            c.statistic_count += 1
            statistic.results, statistic.middle = results[k], 1 << 30 if k == 1 else 0
            statistic.unit = log_unit(k - 1) if k else 1
            for n in range(counts.pairs + 1):
                terms[:] = [n * n, counts.tables[0][n] + (n << LOG_BITS), counts.tables[1][n]]
                for byte in range(TERM_BYTES):
                    statistic.terms[byte][n] = <uint8_t>(terms[k] >> 8 * byte)
    return c


cdef inline void restart_columns(Counts* counts) noexcept nogil:
    cdef Columns* c = <Columns*>counts.state
    clear_ring(&c.ring)
    memset(c.counters, 0, counts.cells * c.ring.pitch)


cdef inline CellRange cells_between(Bytes lowest, Bytes highest, Py_ssize_t cells) noexcept nogil:
    # Columns past the end of the strip may hold any number.
    return CellRange(256 - greatest(lowest), min(greatest(highest) + 1, cells))


cdef inline void find_extremes(const Columns* c, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x = 0, layer, layers = (c.ring.height + 1) * c.ring.layers
    cdef Py_ssize_t layer_bytes = c.ring.layer_bytes
    cdef const uint8_t* planes = c.ring.rows + NUMBER * c.ring.pitch
    cdef Bytes numbers, lowest, highest
    while x < count:
        lowest = highest = zeros()
        for layer in range(layers):
            numbers = load(planes + layer * layer_bytes + x)
            lowest, highest = greater(lowest, subtract(zeros(), numbers)), greater(highest, numbers)
        store(c.lowest + x, lowest)
        store(c.highest + x, highest)
        x += VECTOR_BYTES


cdef inline Specialised exchange_layers(
    const Columns* c, Py_ssize_t first, int layers, Py_ssize_t count, Py_ssize_t cells
) noexcept nogil:
    # Count one or two layers of the newest row, and take out those of the oldest.
    cdef PairRing ring = c.ring
    cdef Py_ssize_t x = 0, cell, at = first * ring.layer_bytes + NUMBER * ring.pitch
    cdef const uint8_t* newest = row_of_age(&ring, 0) + at
    cdef const uint8_t* oldest = row_of_age(&ring, ring.height) + at
    cdef Bytes entering[2]
    cdef Bytes leaving[2]
    cdef Bytes number, gained, lost
    cdef uint8_t* counters
    cdef CellRange seen
    cdef int k
    while x < count:
        for k in range(layers):
            entering[k] = load(newest + k * ring.layer_bytes + x)
            leaving[k] = load(oldest + k * ring.layer_bytes + x)
        seen = cells_between(load(c.lowest + x), load(c.highest + x), cells)
        counters, number = c.counters + x, repeated(<uint8_t>seen.start)
        for cell in range(seen.start, seen.stop):
            gained, lost = load(counters + cell * ring.pitch), zeros()
            for k in range(layers):
                gained = count_flags(gained, where_equal(entering[k], number))
                lost = count_flags(lost, where_equal(leaving[k], number))
            store(counters + cell * ring.pitch, subtract(gained, lost))
            number = add(number, repeated(1))
        x += VECTOR_BYTES


cdef inline int move_columns(
    Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. The ring knows the row that leaves.
    cdef Columns* c = <Columns*>counts.state
    cdef Py_ssize_t layer, count = columns_under(strip, c.ring.width)
    add_row(&c.ring, strip, counts, top + c.ring.height - 1, numbers)
    find_extremes(c, count)
    for layer in range(0, c.ring.layers - 1, 2):
        exchange_layers(c, layer, 2, count, counts.cells)
    if c.ring.layers % 2:
        exchange_layers(c, c.ring.layers - 1, 1, count, counts.cells)
    return spend(strip, count * c.ring.layers)


cdef inline Specialised count_cells_by(
    Columns* c, Py_ssize_t x, Py_ssize_t cells, Py_ssize_t width
) noexcept nogil:
    # Find the counts of a vector of windows, two cells at a time, and list the look-ups that they
    # need. In one list, those cost a single mispredicted branch however the counts vary.
    cdef Py_ssize_t place, cell = 0, pitch = c.ring.pitch
    cdef Bytes first, second, peak = zeros(), lowest = peak, highest = peak
    cdef uint8_t* counts = c.counts
    cdef uint16_t* look_ups = c.look_ups
    cdef Words parts = words_load(c.parts), two_cells = words_load(c.two_cells)
    for place in range(x, x + width):
        lowest = greater(lowest, load(c.lowest + place))
        highest = greater(highest, load(c.highest + place))
    cdef CellRange seen = cells_between(lowest, highest, cells)
    cdef const uint8_t* counters = c.counters + min(seen.start, cells) * pitch + x
    while cell < seen.stop - seen.start:
        first = second = zeros()
        for place in range(width):
            first = add(first, load(counters + place))
            second = add(second, load(counters + pitch + place))
        store(counts + cell * VECTOR_BYTES, first)
        store(counts + (cell + 1) * VECTOR_BYTES, second)
        first = greater(first, second)
        peak = greater(peak, first)
        words_store(look_ups, parts)  # all of them, of which only those that are needed are kept
        look_ups += <size_t>greatest(first) // TABLE_PART + 1
        parts = words_add(parts, two_cells)
        counters += 2 * pitch
        cell += 2
    store(c.peaks, peak)
    c.look_up_count = look_ups - c.look_ups


cdef inline void count_cells(Columns* c, Py_ssize_t x, Py_ssize_t cells) noexcept nogil:
    # The boxes of windows 5 and 7 wide get unrolled loops.
    if c.ring.width == 4:
        count_cells_by(c, x, cells, 4)
    elif c.ring.width == 5:
        count_cells_by(c, x, cells, 5)
    elif c.ring.width == 6:
        count_cells_by(c, x, cells, 6)
    elif c.ring.width == 7:
        count_cells_by(c, x, cells, 7)
    else:
        count_cells_by(c, x, cells, c.ring.width)


cdef inline void sum_terms(
    const Columns* c, const Statistic* statistic, double* results
) noexcept nogil:
    cdef Py_ssize_t k, byte, start
    cdef Sums sums[TERM_BYTES]
    cdef uint16_t stored[TERM_BYTES][VECTOR_BYTES]
    cdef const uint8_t* counts
    cdef Couples both_cells, terms
    cdef uint32_t total, middle = statistic.middle
    cdef double unit = statistic.unit
    sums[0] = sums[1] = sums[2] = sums[3] = no_sums()
    for k in range(c.look_up_count):
        counts, start = c.counts + (c.look_ups[k] >> 8) * VECTOR_BYTES, c.look_ups[k] & 255
        both_cells = couple(load(counts), load(counts + VECTOR_BYTES))
        for byte in range(TERM_BYTES):
            terms = look_up(statistic.terms[byte], start, 1, both_cells)
            sums[byte] = add_couples(sums[byte], terms, 1)
    for byte in range(TERM_BYTES):
        store_sums(stored[byte], sums[byte])
    for k in range(VECTOR_BYTES):
        total = <uint32_t><uint16_t>(stored[2][k] + (stored[3][k] << 8)) << 16
        total += stored[0][k] + (<uint32_t>stored[1][k] << 8)
        results[k] = (<int32_t>(total - middle) + <double>middle) * unit


cdef inline void read_columns(const Strip* strip, Counts* counts) noexcept nogil:
    cdef Columns* c = <Columns*>counts.state
    cdef Py_ssize_t k, x = 0
    while x < columns_under(strip, 1):
        count_cells(c, x, counts.cells)
        for k in range(c.statistic_count):
            sum_terms(c, &c.statistics[k], c.statistics[k].results + x)
        for k in range(VECTOR_BYTES if counts.peaks else 0):
            counts.peaks[x + k] = c.peaks[k]
        x += VECTOR_BYTES
