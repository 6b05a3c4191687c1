# Running counts for windows of middling size, with a counter for each cell and window.
#
# A cell's counters lie side by side, one for each window across the strip. A pair belongs to
# neighbouring windows, so one vector addition counts it in sixteen of them. The counts that it
# finds there say how each window's sums change, through one table.
#
# Counters of 16 bits (word_lanes.pxd) do not start at 0, but at their cell's section of that table.
# Windows of up to 255 pairs have counters of a byte instead (byte_lanes.pxd).

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.byte_lanes cimport (
    BYTE_GAINS, MOST_BYTE_PAIRS, ByteLanes, add_byte_changes, exchange_bytes, open_byte_lanes,
)
from cypix_ext.window.counts cimport LOG_BITS, TABLED_COUNTS, Counts
from cypix_ext.window.strip cimport (
    Box, Strip, allocate, borrow, columns_under, most_columns, number_row, number_t, spend,
    whole_vectors,
)
from cypix_ext.window.vectors cimport (
    Words, words_add, words_load, words_max, words_signed_max, words_store,
)
from cypix_ext.window.word_lanes cimport MOST_EXCHANGED, WordLanes, exchange_words

cdef enum:
    LANES = 16
    # The sections of the table. Invalid pairs count down from its end, where every gain is 0.
    SECTION = TABLED_COUNTS
    PLAIN = 0
    DIAGONAL = 2 * SECTION
    GAINS = 4 * SECTION
    CACHED_COUNTERS = 1 << 18  # with more, most of the counters of new pairs are far away
    MOST_LANE_PAIRS = SECTION - 1


ctypedef uint16_t[LANES] Vector


cdef struct Lanes:
    bint in_bytes
    ByteLanes bytes
    WordLanes words
    Py_ssize_t pitch  # of the counters, from one cell to the next
    # Where the counters of each pair's cell start. Each plane of each box has a ring of rows.
    uint32_t* places
    uint32_t* no_pairs
    Py_ssize_t row_pitch
    uint16_t* highest


cdef inline void fill_gains(const int64_t* logs, Py_ssize_t part, int64_t* gains) noexcept nogil:
    # What one more pair adds to a part of the logs. The first part has the squares above it.
    cdef int64_t n, weight
    for n in range(TABLED_COUNTS - 1):
        for weight in range(1, 3):
            gains[n + (DIAGONAL if weight == 2 else PLAIN)] = logs[n + 1] - logs[n] + (
                0 if part else (weight << LOG_BITS) + (weight * (2 * n + 1) << 32)
            )


cdef inline void* open_lanes(Strip* strip, const Counts* counts, const int64_t* gains) except NULL:
    cdef Lanes* lanes = <Lanes*>allocate(strip, sizeof(Lanes), 1)
    cdef Py_ssize_t cell, x, k, rows = 0, columns = most_columns(strip)
    lanes.pitch = whole_vectors(columns - strip.width + 1, LANES) + 2 * LANES
    for k in range(counts.box_count):
        rows += counts.boxes[k].depth * (counts.boxes[k].height + 1)
    lanes.row_pitch = whole_vectors(columns, 32)
    lanes.no_pairs = <uint32_t*>allocate(strip, (1 + rows) * lanes.row_pitch, sizeof(uint32_t))
    lanes.places = lanes.no_pairs + lanes.row_pitch
    lanes.bytes.prefetches = lanes.words.prefetches = counts.cells * lanes.pitch > CACHED_COUNTERS
    lanes.in_bytes = counts.pairs <= MOST_BYTE_PAIRS and not counts.peaks
    if lanes.in_bytes:
        lanes.bytes.counters = <uint8_t*>allocate(strip, counts.cells * lanes.pitch, 1)
        lanes.bytes.gains[0] = <const int32_t*>(gains + 2 * GAINS)
        lanes.bytes.gains[1] = lanes.bytes.gains[0] + BYTE_GAINS
        open_byte_lanes(&lanes.bytes, strip, lanes.pitch)
        return lanes
    lanes.words.counters = <uint16_t*>allocate(strip, counts.cells * lanes.pitch, 2)
    for cell in range(counts.diagonal + 1):
        for x in range(lanes.pitch):
            lanes.words.counters[cell * lanes.pitch + x] = DIAGONAL if cell else GAINS - 1
    lanes.words.gains[0], lanes.words.gains[1] = gains, gains + GAINS
    lanes.words.changes[0] = <int64_t*>borrow(strip, 2 * columns * sizeof(int64_t))
    lanes.words.changes[1] = lanes.words.changes[0] + columns
    lanes.highest = <uint16_t*>allocate(strip, 2 * lanes.pitch, sizeof(uint16_t))
    return lanes


cdef inline void exchange_row(
    const Strip* strip, Counts* counts, const uint32_t* entering, const uint32_t* leaving,
    Py_ssize_t box_width,
) noexcept nogil:
    # With no row entering, the counters are only being emptied.
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t start = 0, width, windows = columns_under(strip, 1)
    cdef Py_ssize_t most_width = LANES if lanes.in_bytes else MOST_EXCHANGED
    cdef bint summing = entering != lanes.no_pairs
    while start < box_width:
        width = min(box_width - start, most_width)
        if lanes.in_bytes:
            exchange_bytes(&lanes.bytes, entering + start, leaving + start, width, windows)
            if summing:
                add_byte_changes(&lanes.bytes, counts, width, windows)
        else:
            exchange_words(
                &lanes.words, counts, entering + start, leaving + start, width, windows, summing
            )
        start += width


cdef inline uint32_t* ring_row(
    const Lanes* lanes, const Box* box, Py_ssize_t ring, Py_ssize_t y
) noexcept nogil:
    return lanes.places + (ring + y % (box.height + 1)) * lanes.row_pitch


cdef inline void place_row(
    const Counts* counts, const number_t* numbers, Py_ssize_t count, uint32_t* places
) noexcept nogil:
    # Counters of a byte start later by their cell's weight, so that a place tells the weight too.
    cdef const Lanes* lanes = <Lanes*>counts.state
    cdef uint32_t pitch = <uint32_t>lanes.pitch
    cdef number_t weight, diagonal = counts.diagonal, kept = 3 if lanes.in_bytes else 0
    cdef Py_ssize_t x
    for x in range(whole_vectors(count, 32)):
        weight = (numbers[x] != 0) + (<number_t>(numbers[x] - 1) < diagonal)
        places[x] = numbers[x] * pitch + (weight & kept)


cdef inline int move_lanes(
    Strip* strip, Counts* counts, Py_ssize_t top, Py_ssize_t first, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. No row before `first` was counted.
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t k, z, bottom, ring = 0
    cdef uint32_t* entering
    cdef const uint32_t* leaving
    cdef const Box* box
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        bottom = top + box.height - 1
        for z in range(box.depth):
            if bottom >= first:
                number_row(strip, box, counts.key, z, bottom, numbers)
                entering = ring_row(lanes, box, ring, bottom)
                leaving = ring_row(lanes, box, ring, top - 1) if top > first else lanes.no_pairs
                place_row(counts, numbers, columns_under(strip, box.width), entering)
                exchange_row(strip, counts, entering, leaving, box.width)
                spend(strip, strip.windows * box.width)
            ring += box.height + 1
    return 0


cdef inline void raise_peaks(
    const Lanes* lanes, const uint32_t* places, Py_ssize_t width, Py_ssize_t windows
) noexcept nogil:
    # A window's peak is in the cell of one of its pairs. Reading its counters for the cells of
    # its neighbours' pairs as well does no harm, so a vector of windows is done at once.
    #
    # Moved on by a section, the counters of invalid pairs wrap round to be the least. Those of the
    # diagonal become the greatest as unsigned numbers, and the plain ones as signed numbers.
    cdef Py_ssize_t pair, x = 0
    cdef const uint16_t* counters
    cdef uint16_t* highest = lanes.highest
    cdef Vector sections
    for pair in range(LANES):
        sections[pair] = SECTION
    cdef Words counts, diagonal, plain, section = words_load(sections)
    while x < windows:
        counters = lanes.words.counters + LANES + x
        diagonal, plain = words_load(highest + x), words_load(highest + lanes.pitch + x)
        for pair in range(x, min(x + LANES, windows) + width - 1):
            counts = words_add(words_load(counters + places[pair]), section)
            diagonal, plain = words_max(diagonal, counts), words_signed_max(plain, counts)
        words_store(highest + x, diagonal)
        words_store(highest + lanes.pitch + x, plain)
        x += LANES


cdef inline void finish_lanes(const Strip* strip, Counts* counts, Py_ssize_t top) noexcept nogil:
    # Find the peaks of the windows that start at `top`. If the next will start afresh, also take
    # their pairs out: with many cells, that is quicker than clearing all the counters.
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t x, windows = columns_under(strip, 1)
    cdef const uint16_t* diagonal = lanes.highest
    cdef const uint16_t* plain = lanes.highest + lanes.pitch
    cdef double* peaks = counts.peaks
    if peaks:
        memset(lanes.highest, 0, 2 * lanes.pitch * sizeof(uint16_t))
        visit_rows(strip, counts, top, False)
        for x in range(windows):
            peaks[x] = max(2 * (diagonal[x] - DIAGONAL - SECTION), plain[x] - SECTION, 0)
    if strip.last_row or strip.rows_apart:
        visit_rows(strip, counts, top, True)


cdef inline void visit_rows(
    const Strip* strip, Counts* counts, Py_ssize_t top, bint emptying
) noexcept nogil:
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t k, y, ring = 0
    cdef const Box* box
    cdef const uint32_t* places
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        for _ in range(box.depth):
            for y in range(top, top + box.height):
                places = ring_row(lanes, box, ring, y)
                if emptying:
                    exchange_row(strip, counts, lanes.no_pairs, places, box.width)
                else:
                    raise_peaks(lanes, places, box.width, columns_under(strip, 1))
            ring += box.height + 1
