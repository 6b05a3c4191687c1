# Running counts without a histogram, for windows of up to 127 pairs in boxes of one shape.
#
# Each pair that enters or leaves the strip is compared with the pairs around it, a vector of
# columns at a time. Its matches, summed over a window's columns, are its count in that window,
# and a table of bytes turns the count into the change of n log n. The cost does not depend on the
# number of cells, but on how many bytes their numbers have.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from cypix_ext.window.counts cimport LOG_BITS, Counts, log_unit
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.match_peaks cimport MatchPeaks, move_peaks, open_peaks
from cypix_ext.window.pair_ring cimport (
    DOUBLED, NUMBER, VALID, WEIGHT, PairRing, add_row, clear_ring, open_ring, row_of_age,
    same_pairs,
)
from cypix_ext.window.strip cimport (
    Strip, allocate, borrow, columns_under, number_t, spend, whole_vectors,
)
from cypix_ext.window.vectors cimport (
    TABLE_PART, VECTOR_BYTES, Bytes, Couples, Flags, Sums, add, add_couples, both, count_flags,
    couple, greater, greatest, load, look_up, no_sums, store, store_sums, subtract, zeros,
)

cdef enum:
    MOST_MATCHED_PAIRS = 127
    MOST_UNROLLED = 6  # rows that stay
    GAIN_BYTES = 3
    RESIDUAL_BIAS = 1 << 23  # makes the gains of the residual positive
    WEIGHT_UNIT = 1 << (LOG_BITS - 16)  # in the third byte of a gain
    SUM_ROWS = 2 + 2 * GAIN_BYTES
    ENTERING = 0
    LEAVING = 1


ctypedef uint8_t[GAIN_BYTES][256] Gains  # by byte and count


cdef struct Matches:
    PairRing ring
    MatchPeaks peaks
    const uint8_t** staying  # the numbers of the rows that neither enter nor leave
    uint8_t* moving[2]  # the first layer of the entering row, and of the leaving row
    uint8_t* found  # by side, layer and place in the window: each pair's count, itself included
    uint16_t* sums  # by byte of a gain, and window
    Gains* gains  # by part


cdef inline void* open_matches(Strip* strip, const Counts* counts) except NULL:
    cdef Matches* m = <Matches*>allocate(strip, sizeof(Matches), 1)
    cdef PairRing* ring = &m.ring
    cdef Py_ssize_t part, n, byte
    cdef int64_t gain
    open_ring(ring, strip, counts)
    if counts.peaks:
        open_peaks(&m.peaks, strip, ring)
    m.staying = <const uint8_t**>allocate(strip, ring.height * ring.layers, sizeof(void*))
    m.sums = <uint16_t*>borrow(strip, 2 * (SUM_ROWS + ring.layers * ring.width) * ring.pitch)
    m.found = <uint8_t*>(m.sums + SUM_ROWS * ring.pitch)
    m.gains = <Gains*>allocate(strip, 2 * sizeof(Gains), 1)
    for part in range(2):
        for n in range(counts.pairs + 1):
            gain = counts.tables[part][n] - counts.tables[part][max(n - 1, 0)]
            gain += part * RESIDUAL_BIAS
            for byte in range(GAIN_BYTES):
                m.gains[part][byte][n] = <uint8_t>(gain >> 8 * byte)
    return m


cdef inline void restart_matches(Counts* counts) noexcept nogil:
    clear_ring(&(<Matches*>counts.state).ring)


# A vector of the pairs that enter and of those that leave, and their matches so far.
cdef struct Probes:
    Bytes numbers[2][4]
    Bytes matches[2]


cdef inline Specialised compare(
    Probes* probes, const uint8_t* entering, const uint8_t* leaving, Py_ssize_t pitch, int size
) noexcept nogil:
    cdef Flags same_in = same_pairs(probes.numbers[0], entering, pitch, size)
    cdef Flags same_out = same_pairs(probes.numbers[1], leaving, pitch, size)
    probes.matches[0] = count_flags(probes.matches[0], same_in)
    probes.matches[1] = count_flags(probes.matches[1], same_out)


cdef inline Specialised compare_column(
    Probes* probes, const Matches* m, Py_ssize_t x, Py_ssize_t staying, Py_ssize_t moving, int size
) noexcept nogil:
    # Compare with column x of the rows that stay, and of the first `moving` layers that move.
    cdef Py_ssize_t row, at = NUMBER * m.ring.pitch + x
    for row in range(staying):
        compare(probes, m.staying[row] + x, m.staying[row] + x, m.ring.pitch, size)
    for _ in range(moving):
        compare(probes, m.moving[ENTERING] + at, m.moving[LEAVING] + at, m.ring.pitch, size)
        at += m.ring.layer_bytes


cdef inline Specialised find_counts_by(
    Matches m, Py_ssize_t layer, Py_ssize_t count, Py_ssize_t staying, int size
) noexcept nogil:
    # Pairs enter and leave layer by layer, from left to right. So beside the rows that stay, a
    # pair meets those of the earlier layers, and those of its own row up to itself. Its count in
    # a window is its matches up to the window's last column, less those before the first.
    cdef Py_ssize_t x = 0, place, side, pitch = m.ring.pitch, width = m.ring.width
    cdef Py_ssize_t sides = m.ring.layers * width * pitch
    cdef const uint8_t* row
    cdef uint8_t* found
    cdef Probes probes
    cdef Bytes valid[2]
    cdef int byte
    cdef const uint8_t* unrolled[MOST_UNROLLED]  # a copy that no store of bytes can alias
    if staying <= MOST_UNROLLED:
        for place in range(staying):
            unrolled[place] = m.staying[place]
        m.staying = unrolled
    while x < count:
        for side in range(2):
            row = m.moving[side] + layer * m.ring.layer_bytes + x
            probes.matches[side], valid[side] = zeros(), load(row + VALID * pitch)
            for byte in range(size):
                probes.numbers[side][byte] = load(row + (NUMBER + byte) * pitch)
        for place in range(width - 1, -1, -1):
            found = m.found + (layer * width + place) * pitch + x
            store(found, probes.matches[0])
            store(found + sides, probes.matches[1])
            compare_column(&probes, &m, x - place, staying, layer + 1, size)
        for place in range(width - 1, -1, -1):
            found = m.found + (layer * width + place) * pitch + x
            store(found, both(subtract(probes.matches[0], load(found)), valid[0]))
            store(found + sides, both(subtract(probes.matches[1], load(found + sides)), valid[1]))
            if place:
                compare_column(&probes, &m, x + width - place, staying, layer, size)
        x += VECTOR_BYTES


cdef inline Specialised find_counts(const Matches* m, Py_ssize_t count, int size) noexcept nogil:
    # The boxes of windows from 5 x 5 to 7 x 7 get unrolled loops.
    cdef Py_ssize_t layer, staying = (m.ring.height - 1) * m.ring.layers
    if m.ring.layers > 1 or size > 2 or not 3 <= staying <= MOST_UNROLLED:
        for layer in range(m.ring.layers):
            find_counts_by(m[0], layer, count, staying, size)
    elif staying == 3:
        find_counts_by(m[0], 0, count, 3, size)
    elif staying == 4:
        find_counts_by(m[0], 0, count, 4, size)
    elif staying == 5:
        find_counts_by(m[0], 0, count, 5, size)
    else:
        find_counts_by(m[0], 0, count, 6, size)


cdef inline void find_all_counts(const Matches* m, Py_ssize_t count) noexcept nogil:
    if m.ring.number_bytes == 1:
        find_counts(m, count, 1)
    elif m.ring.number_bytes == 2:
        find_counts(m, count, 2)
    else:
        find_counts(m, count, 4)


cdef inline Specialised add_gains(
    const Matches* m, const Gains* gains, Py_ssize_t x, Py_ssize_t start, int parts, Sums* sums
) noexcept nogil:
    # Add the gains of the counts that lie in some parts of the table, from `start` on.
    cdef Py_ssize_t place, pitch = m.ring.pitch, width = m.ring.width
    cdef Py_ssize_t sides = m.ring.layers * width * pitch
    cdef const uint8_t* found = m.found + x
    cdef Couples counts
    for _ in range(m.ring.layers):
        for place in range(width):
            counts = couple(load(found + place), load(found + sides + place))
            found += pitch
            sums[0] = add_couples(sums[0], look_up(gains[0][0], start, parts, counts), -1)
            sums[1] = add_couples(sums[1], look_up(gains[0][1], start, parts, counts), -1)
            sums[2] = add_couples(sums[2], look_up(gains[0][2], start, parts, counts), -1)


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
        store_sums(m.sums + (2 + part * GAIN_BYTES + byte) * m.ring.pitch + x, sums[byte])


cdef inline Specialised sum_counts(
    const Matches* m, Py_ssize_t x, bint squares, int* greatest_count
) noexcept nogil:
    # Sum the weights over the entering side of a vector of windows, less those over the leaving
    # side. For the squares, do the same with weight * count. Also find the greatest counts.
    cdef Py_ssize_t layer, place, pitch = m.ring.pitch, width = m.ring.width
    cdef Py_ssize_t sides = m.ring.layers * width * pitch
    cdef const uint8_t* found = m.found + x
    cdef const uint8_t* entering
    cdef const uint8_t* leaving
    cdef Bytes entered, left, most = zeros(), gained = most, lost = most
    cdef Sums weighted = no_sums()
    for layer in range(m.ring.layers):
        entering = m.moving[ENTERING] + layer * m.ring.layer_bytes + x
        leaving = m.moving[LEAVING] + layer * m.ring.layer_bytes + x
        for place in range(width):
            entered, left = load(found + place), load(found + sides + place)
            found += pitch
            most = greater(most, greater(entered, left))
            gained = add(gained, load(entering + WEIGHT * pitch + place))
            lost = add(lost, load(leaving + WEIGHT * pitch + place))
            if squares:
                entered = add(entered, both(entered, load(entering + DOUBLED * pitch + place)))
                left = add(left, both(left, load(leaving + DOUBLED * pitch + place)))
                weighted = add_couples(weighted, couple(entered, left), -1)
    if squares:
        store_sums(m.sums + x, weighted)
    store_sums(m.sums + pitch + x, add_couples(no_sums(), couple(gained, lost), -1))
    greatest_count[0] = greatest(most)


cdef inline void add_changes(const Matches* m, Counts* counts, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x, part, pitch = m.ring.pitch
    cdef const int16_t* weighted = <const int16_t*>m.sums
    cdef const int16_t* weights = weighted + pitch
    cdef const int16_t* gains
    cdef double* totals = counts.squares
    cdef int16_t counted
    cdef uint32_t high
    cdef int32_t change
    count = whole_vectors(count, 32)
    if totals:
        for x in range(count):  # (n + 1)^2 - n^2 is twice the new count, less 1
            totals[x] += <int16_t>(2 * weighted[x] - weights[x])
    for part in range(2):
        totals, gains = counts.logs[part], weighted + (2 + part * GAIN_BYTES) * pitch
        counted = 0 if part else -1  # only the first part counts the weights
        if totals:
            for x in range(count):
                high = <uint16_t>(gains[2 * pitch + x] + (weights[x] & counted) * WEIGHT_UNIT)
                change = <int32_t>((high << 16) + (<uint32_t>gains[pitch + x] << 8) + gains[x])
                totals[x] += change * log_unit(part)


cdef inline void sum_changes(Matches m, Counts* counts, Py_ssize_t windows) noexcept nogil:
    cdef Py_ssize_t part, x = 0
    cdef int greatest_count
    while x < windows:
        if counts.squares:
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
    cdef PairRing* ring = &m.ring
    cdef Py_ssize_t age, layer
    cdef Py_ssize_t count = columns_under(strip, ring.width), windows = columns_under(strip, 1)
    add_row(ring, strip, counts, top + ring.height - 1, numbers)
    if counts.peaks:
        move_peaks(&m.peaks, ring, windows, counts.peaks)
    if counts.squares or counts.logs[0] or counts.logs[1]:
        m.moving[ENTERING], m.moving[LEAVING] = row_of_age(ring, 0), row_of_age(ring, ring.height)
        for age in range(1, ring.height):
            for layer in range(ring.layers):
                m.staying[(age - 1) * ring.layers + layer] = (
                    row_of_age(ring, age) + layer * ring.layer_bytes + NUMBER * ring.pitch
                )
        find_all_counts(m, count)
        sum_changes(m[0], counts, windows)
    return spend(strip, count * ring.layers)
