# Running counts for windows of middling size, with a counter for each cell and window.
#
# A cell's counters lie side by side, one for each window across the strip. A pair belongs to
# neighbouring windows, so one vector addition counts it in sixteen of them. The counts that it
# finds there say how each window's sums change, through one table.
#
# Counters do not start at 0, but at their cell's section of that table.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.counts cimport LOG_BITS, TABLED_COUNTS, Counts
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport (
    Box, Strip, allocate, columns_under, most_columns, number_row, number_t, spend, whole_vectors,
)
from cypix_ext.window.vectors cimport (
    Words, words_add, words_load, words_max, words_signed_max, words_store,
)

cdef enum:
    LANES = 16
    # The sections of the table. The diagonal's has the sign bit, which `find_peaks` relies on.
    # Invalid pairs count down from just below it, where every gain is 0.
    PLAIN = 0
    DIAGONAL = 2 * TABLED_COUNTS
    GAINS = 3 * TABLED_COUNTS
    MOST_LANE_PAIRS = TABLED_COUNTS - 1


ctypedef uint16_t[LANES] Vector


cdef struct Lanes:
    uint16_t* counters  # `pitch` for each cell, and for one more that stays 0
    Py_ssize_t pitch
    const int64_t* gains[2]
    uint32_t* entering  # where the counters of each pair's cell start
    uint32_t* leaving
    Vector* found  # by pair: the counts that the entering one found, and the leaving one left
    int64_t* changes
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
    cdef Py_ssize_t cell, x, columns = most_columns(strip)
    lanes.pitch = whole_vectors(columns - strip.width + 1, LANES) + 2 * LANES
    lanes.counters = <uint16_t*>allocate(strip, (counts.cells + 1) * lanes.pitch, sizeof(uint16_t))
    for cell in range(counts.diagonal + 1):
        for x in range(lanes.pitch):
            lanes.counters[cell * lanes.pitch + x] = DIAGONAL if cell else DIAGONAL - 1
    lanes.gains[0], lanes.gains[1] = gains, gains + GAINS
    lanes.entering = <uint32_t*>allocate(strip, columns, sizeof(uint32_t))
    lanes.leaving = <uint32_t*>allocate(strip, columns, sizeof(uint32_t))
    lanes.found = <Vector*>allocate(strip, lanes.pitch, 2 * sizeof(Vector))
    lanes.changes = <int64_t*>allocate(strip, columns, sizeof(int64_t))
    lanes.highest = <uint16_t*>allocate(strip, 2 * lanes.pitch, sizeof(uint16_t))
    return lanes


cdef inline void place_row(
    const Strip* strip, const Counts* counts, const Box* box, Py_ssize_t z, Py_ssize_t y,
    number_t* numbers, uint32_t* places,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef uint32_t pitch = <uint32_t>(<Lanes*>counts.state).pitch
    number_row(strip, box, counts.key, z, y, numbers)
    for x in range(whole_vectors(columns_under(strip, box.width), 32)):
        places[x] = numbers[x] * pitch


cdef inline void exchange(
    Lanes* lanes, Py_ssize_t start, Py_ssize_t width, Py_ssize_t windows
) noexcept nogil:
    # Exchange `width` columns of each window, from its column `start` on. Lane k of the pair x
    # belongs to the window x + k - (width - 1).
    cdef Py_ssize_t x, phase, count = windows + width - 1
    cdef uint16_t* counters = lanes.counters + LANES - (width - 1)
    cdef const uint32_t* entering = lanes.entering + start
    cdef const uint32_t* leaving = lanes.leaving + start
    cdef Vector* found = lanes.found
    cdef Vector ones, minus_ones
    for x in range(LANES):
        ones[x], minus_ones[x] = x < width, -(x < width)
    cdef Words counts, up = words_load(ones), down = words_load(minus_ones)
    cdef uint16_t* cell
    # Every sixteenth pair in turn, since a load stalls if it partly overlaps a recent store.
    for phase in range(LANES):
        x = phase
        while x < count:
            cell = counters + leaving[x] + x
            counts = words_add(words_load(cell), down)
            words_store(cell, counts)
            words_store(found[2 * x + 1], counts)
            cell = counters + entering[x] + x
            counts = words_load(cell)
            words_store(cell, words_add(counts, up))
            words_store(found[2 * x], counts)
            x += LANES


cdef inline Specialised look_up_by(
    const uint16_t* found, const int64_t* gains, Py_ssize_t width, Py_ssize_t windows,
    int64_t* changes,
) noexcept nogil:
    cdef Py_ssize_t x, k
    cdef int64_t change
    for x in range(windows):
        change = changes[x]
        for k in range(width):
            change += gains[found[k * (2 * LANES - 1)]] - gains[found[k * (2 * LANES - 1) + LANES]]
        changes[x] = change
        found += 2 * LANES


cdef inline void look_up(
    Lanes* lanes, const int64_t* gains, Py_ssize_t width, Py_ssize_t windows
) noexcept nogil:
    # Sum the gains of what `exchange` found, in runs of columns whose loops are unrolled.
    cdef const uint16_t* found = lanes.found[0] + width - 1
    cdef Py_ssize_t run
    memset(lanes.changes, 0, windows * sizeof(int64_t))
    while width:
        run = width if 6 <= width <= 7 else 8 if width >= 8 else 4 if width >= 4 else min(width, 2)
        if run == 8:
            look_up_by(found, gains, 8, windows, lanes.changes)
        elif run == 7:
            look_up_by(found, gains, 7, windows, lanes.changes)
        elif run == 6:
            look_up_by(found, gains, 6, windows, lanes.changes)
        elif run == 4:
            look_up_by(found, gains, 4, windows, lanes.changes)
        elif run == 2:
            look_up_by(found, gains, 2, windows, lanes.changes)
        else:
            look_up_by(found, gains, 1, windows, lanes.changes)
        found += run * (2 * LANES - 1)
        width -= run


cdef inline void add_changes(
    const int64_t* changes, Py_ssize_t windows, double* logs, double* squares
) noexcept nogil:
    cdef Py_ssize_t x
    if logs:
        for x in range(windows):
            logs[x] += <int32_t>changes[x]
    if squares:
        for x in range(windows):
            squares[x] += <int32_t>(<unsigned long long>(changes[x] + 0x80000000LL) >> 32)


cdef inline void exchange_row(
    const Strip* strip, Counts* counts, Py_ssize_t box_width, bint summing
) noexcept nogil:
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t start = 0, width, windows = columns_under(strip, 1)
    while start < box_width:
        width = min(box_width - start, <Py_ssize_t>LANES)
        exchange(lanes, start, width, windows)
        if summing and (counts.logs[0] or counts.squares):
            look_up(lanes, lanes.gains[0], width, windows)
            add_changes(lanes.changes, windows, counts.logs[0], counts.squares)
        if summing and counts.logs[1]:
            look_up(lanes, lanes.gains[1], width, windows)
            add_changes(lanes.changes, windows, counts.logs[1], NULL)
        start += width


cdef inline int move_lanes(
    Strip* strip, Counts* counts, Py_ssize_t top, Py_ssize_t first, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. No row before `first` was counted.
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t k, z
    cdef const Box* box
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        if top + box.height <= first:
            continue
        for z in range(box.depth):
            place_row(strip, counts, box, z, top + box.height - 1, numbers, lanes.entering)
            place_row(strip, counts, box, z, top - 1 if top > first else -1, numbers, lanes.leaving)
            exchange_row(strip, counts, box.width, True)
            spend(strip, strip.windows * box.width)
    return 0


cdef inline void empty_lanes(
    const Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) noexcept nogil:
    # Take out the windows that start at `top`. With many cells, that is quicker than clearing all.
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t k, y, z
    cdef const Box* box
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        place_row(strip, counts, box, 0, -1, numbers, lanes.entering)
        for z in range(box.depth):
            for y in range(top, top + box.height):
                place_row(strip, counts, box, z, y, numbers, lanes.leaving)
                exchange_row(strip, counts, box.width, False)


cdef inline void raise_peaks(
    const uint16_t* counters, const uint32_t* places, Py_ssize_t count, uint16_t* diagonal,
    uint16_t* plain,
) noexcept nogil:
    # As unsigned numbers the diagonal's counters are the greatest, and as signed ones the least.
    cdef Words counts, unsigned_most = words_load(diagonal), signed_most = words_load(plain)
    cdef Py_ssize_t pair
    for pair in range(count):
        counts = words_load(counters + places[pair])
        unsigned_most = words_max(unsigned_most, counts)
        signed_most = words_signed_max(signed_most, counts)
    words_store(diagonal, unsigned_most)
    words_store(plain, signed_most)


cdef inline void find_peaks(
    const Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) noexcept nogil:
    # A window's peak is in the cell of one of its pairs. Reading its counters for the cells of
    # its neighbours' pairs as well does no harm, so a vector of windows is done at once.
    cdef Lanes* lanes = <Lanes*>counts.state
    cdef Py_ssize_t k, x, y, z, count, windows = columns_under(strip, 1)
    cdef uint32_t empty = <uint32_t>(counts.cells * lanes.pitch)
    cdef uint32_t* places = lanes.entering
    cdef uint16_t* diagonal = lanes.highest
    cdef uint16_t* plain = lanes.highest + lanes.pitch
    cdef const Box* box
    memset(lanes.highest, 0, 2 * lanes.pitch * sizeof(uint16_t))
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        for z in range(box.depth):
            for y in range(top, top + box.height):
                place_row(strip, counts, box, z, y, numbers, places)
                for x in range(whole_vectors(windows + box.width, 32)):
                    places[x] = places[x] if places[x] else empty
                x = 0
                while x < windows:
                    count = min(windows - x, <Py_ssize_t>LANES) + box.width - 1
                    raise_peaks(
                        lanes.counters + LANES + x, places + x, count, diagonal + x, plain + x
                    )
                    x += LANES
    for x in range(windows):
        counts.peaks[x] = max(2 * (<int32_t>diagonal[x] - DIAGONAL), <int32_t>plain[x])
