# Running counts without a histogram, for windows of up to 127 pairs in boxes of one shape.
#
# Each pair that enters or leaves the strip is compared with the pairs around it, a vector of
# columns at a time. Its matches, summed over a window's columns, are its count in that window,
# and a table of bytes turns the count into the change of n log n. The cost does not depend on the
# number of cells, but on how many bytes their numbers have.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from cypix_ext.window.comparisons cimport Found, find_counts
from cypix_ext.window.counts cimport LOG_BITS, Counts, log_unit
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.match_peaks cimport MatchPeaks, move_peaks, open_peaks
from cypix_ext.window.pair_ring cimport (
    DOUBLED, WEIGHT, PairRing, add_row, clear_ring, open_ring, row_of_age,
)
from cypix_ext.window.strip cimport (
    Strip, allocate, borrow, columns_under, number_t, spend, whole_vectors,
)
from cypix_ext.window.vectors cimport (
    TABLE_PART, VECTOR_BYTES, Bytes, Couples, Sums, add, add_couples, both, couple, greater,
    greatest, load, look_up, no_sums, store_sums, zeros,
)

cdef enum:
    GAIN_BYTES = 3
    RESIDUAL_BIAS = 1 << 23  # makes the gains of the residual positive
    WEIGHT_UNIT = 1 << (LOG_BITS - 16)  # in the third byte of a gain


# The rows of 16-bit sums: of weight * count, of the weights, and of each byte of each part's gains.
cdef enum:
    WEIGHTED_ROW, WEIGHTS_ROW, GAIN_ROWS
    SUM_ROWS = GAIN_ROWS + 2 * GAIN_BYTES


ctypedef uint8_t[GAIN_BYTES][256] Gains  # by byte and count


cdef struct Matches:
    PairRing ring
    Found found
    MatchPeaks peaks
    uint16_t* sums  # by row and window: the entering pairs less the leaving ones
    Gains* gains  # by part


cdef inline void* open_matches(Strip* strip, const Counts* counts) except NULL:
    cdef Matches* m = <Matches*>allocate(strip, sizeof(Matches), 1)
    cdef PairRing* ring = &m.ring
    cdef Py_ssize_t part, n, byte
    cdef int64_t gain
    open_ring(ring, strip, counts)
    cdef Py_ssize_t found_bytes = ring.layers * ring.width * ring.pitch
    cdef Py_ssize_t ages = ring.height if counts.peaks else 0
    m.sums = <uint16_t*>borrow(strip, 2 * SUM_ROWS * ring.pitch + (2 + ages) * found_bytes)
    m.found.entering = <uint8_t*>(m.sums + SUM_ROWS * ring.pitch)
    m.found.leaving = m.found.entering + found_bytes
    if counts.peaks:
        m.found.by_age = m.found.leaving + found_bytes
        open_peaks(&m.peaks, strip, ring)
    # The logs alone need no weights where all are 1: the gains include them.
    ring.has_weights = counts.squares or counts.diagonal
    m.gains = <Gains*>allocate(strip, 2 * sizeof(Gains), 1)
    for part in range(2):
        for n in range(counts.pairs + 1):
            gain = counts.tables[part][n] - counts.tables[part][max(n - 1, 0)]
            if part:
                gain += RESIDUAL_BIAS
            elif n and not ring.has_weights:
                gain += 1 << LOG_BITS
            for byte in range(GAIN_BYTES):
                m.gains[part][byte][n] = <uint8_t>(gain >> 8 * byte)
    return m


cdef inline void restart_matches(Counts* counts) noexcept nogil:
    clear_ring(&(<Matches*>counts.state).ring)


cdef inline Specialised add_gains(
    const Matches* m, const Gains* gains, Py_ssize_t x, Py_ssize_t start, int parts, Sums* sums
) noexcept nogil:
    # Add the gains of the counts that lie in some parts of the table, from `start` on.
    cdef Py_ssize_t at = x
    cdef Couples counts
    for _ in range(m.ring.layers):
        for _ in range(m.ring.width):
            counts = couple(load(m.found.entering + at), load(m.found.leaving + at))
            sums[0] = add_couples(sums[0], look_up(gains[0][0], start, parts, counts), -1)
            sums[1] = add_couples(sums[1], look_up(gains[0][1], start, parts, counts), -1)
            sums[2] = add_couples(sums[2], look_up(gains[0][2], start, parts, counts), -1)
            at += m.ring.pitch + 1
        at -= m.ring.width


cdef inline Specialised sum_gains(
    const Matches* m, Py_ssize_t part, Py_ssize_t x, int greatest_count
) noexcept nogil:
    cdef Py_ssize_t byte, start
    cdef Sums sums[GAIN_BYTES]
    sums[0] = sums[1] = sums[2] = no_sums()
    if greatest_count < TABLE_PART:
        add_gains(m, &m.gains[part], x, 0, 1, sums)
    else:
        add_gains(m, &m.gains[part], x, 0, 2, sums)
        start = 2 * TABLE_PART
        while start <= greatest_count:
            add_gains(m, &m.gains[part], x, start, 1, sums)
            start += TABLE_PART
    for byte in range(GAIN_BYTES):
        store_sums(m.sums + (GAIN_ROWS + part * GAIN_BYTES + byte) * m.ring.pitch + x, sums[byte])


cdef inline Specialised sum_counts(
    const Matches* m, Py_ssize_t x, bint weighs, int* greatest_count
) noexcept nogil:
    # Find the greatest count of a vector of windows, and perhaps the sums that have weights.
    cdef Py_ssize_t layer, place, at, pitch = m.ring.pitch, width = m.ring.width
    cdef const uint8_t* entering = row_of_age(&m.ring, 0) + x
    cdef const uint8_t* leaving = row_of_age(&m.ring, m.ring.height) + x
    cdef Bytes entered, left, most = zeros(), gained = most, lost = most
    cdef Sums weighted = no_sums()
    for layer in range(m.ring.layers):
        for place in range(width):
            at = (layer * width + place) * pitch + x + place
            entered, left = load(m.found.entering + at), load(m.found.leaving + at)
            most = greater(most, greater(entered, left))
            if weighs:
                gained = add(gained, load(entering + WEIGHT * pitch + place))
                lost = add(lost, load(leaving + WEIGHT * pitch + place))
                entered = add(entered, both(entered, load(entering + DOUBLED * pitch + place)))
                left = add(left, both(left, load(leaving + DOUBLED * pitch + place)))
                weighted = add_couples(weighted, couple(entered, left), -1)
        entering, leaving = entering + m.ring.layer_bytes, leaving + m.ring.layer_bytes
    if weighs:
        store_sums(m.sums + WEIGHTED_ROW * pitch + x, weighted)
        weighted = add_couples(no_sums(), couple(gained, lost), -1)
        store_sums(m.sums + WEIGHTS_ROW * pitch + x, weighted)
    greatest_count[0] = greatest(most)


cdef inline void add_changes(const Matches* m, Counts* counts, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x, part, pitch = m.ring.pitch
    cdef const int16_t* weighted = <const int16_t*>m.sums + WEIGHTED_ROW * pitch
    cdef const int16_t* weights = <const int16_t*>m.sums + WEIGHTS_ROW * pitch
    cdef const int16_t* gains
    cdef double* totals = counts.squares
    cdef int16_t weight_unit
    cdef uint32_t high
    cdef int32_t change
    count = whole_vectors(count, 32)
    if totals:
        for x in range(count):  # (n + 1)^2 - n^2 is twice the new count, less 1
            totals[x] += <int16_t>(2 * weighted[x] - weights[x])
    for part in range(2):
        totals = counts.logs[part]
        gains = <const int16_t*>m.sums + (GAIN_ROWS + part * GAIN_BYTES) * pitch
        weight_unit = WEIGHT_UNIT if m.ring.has_weights and not part else 0
        if totals:
            for x in range(count):
                high = <uint16_t>(gains[2 * pitch + x] + weights[x] * weight_unit)
                change = <int32_t>((high << 16) + (<uint32_t>gains[pitch + x] << 8) + gains[x])
                totals[x] += change * log_unit(part)


cdef inline void sum_changes(Matches m, Counts* counts, Py_ssize_t windows) noexcept nogil:
    cdef Py_ssize_t part, x = 0
    cdef int greatest_count
    while x < windows:
        if m.ring.has_weights:
            sum_counts(&m, x, True, &greatest_count)
        else:
            sum_counts(&m, x, False, &greatest_count)
        for part in range(2):
            if counts.logs[part]:
                sum_gains(&m, part, x, greatest_count)
        x += VECTOR_BYTES
    add_changes(&m, counts, windows)


cdef inline int move_matches(
    Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. The ring knows the row that leaves.
    cdef Matches* m = <Matches*>counts.state
    cdef Py_ssize_t count = columns_under(strip, m.ring.width), windows = columns_under(strip, 1)
    add_row(&m.ring, strip, counts, top + m.ring.height - 1, numbers)
    find_counts(&m.ring, m.found, count)
    if counts.peaks:
        move_peaks(&m.peaks, &m.ring, m.found.by_age, windows, counts.peaks)
    if counts.squares or counts.logs[0] or counts.logs[1]:
        sum_changes(m[0], counts, windows)
    return spend(strip, count * m.ring.layers)
