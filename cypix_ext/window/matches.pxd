# Running counts without a histogram, for windows of up to 127 pairs in boxes of one shape.
#
# Each pair that enters or leaves the strip is compared with the pairs around it, a vector of
# columns at a time. Its matches, summed over a window's columns, are its count in that window,
# and a table of bytes turns the count into the change of n log n. The cost does not depend on the
# number of cells, but on how many bytes their numbers have.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.counts cimport LOG_BITS, Counts
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport (
    Strip, allocate, columns_under, most_columns, number_row, number_t, spend, whole_vectors,
)
from cypix_ext.window.vectors cimport (
    VECTOR_BYTES, Bytes, Sums, add, add_difference, both, either, entries_for, equal, load, look_up,
    no_sums, store, store_sums, subtract, zeros,
)

cdef enum:
    MOST_MATCHED_PAIRS = 127
    MOST_UNROLLED = 6  # rows that stay
    GAIN_BYTES = 3
    RESIDUAL_BIAS = 1 << 23  # makes the gains of the residual positive
    ENTERING = 0
    LEAVING = 1


# A row of pairs is stored as planes of bytes: their weights, whether they are valid (0xFF or 0),
# whether they are on the diagonal, and then each byte of their numbers.
cdef enum:
    WEIGHT, VALID, DOUBLED, NUMBER


ctypedef uint8_t[GAIN_BYTES][MOST_MATCHED_PAIRS + 1] Gains  # by byte and count


cdef struct Matches:
    Py_ssize_t layers  # a row of windows gains a row of pairs for each plane of each box
    Py_ssize_t height, width, number_bytes
    Py_ssize_t pitch, row_bytes
    uint8_t* ring  # height + 1 rows of each layer
    Py_ssize_t newest
    const uint8_t** staying  # the numbers of the rows that neither enter nor leave
    uint8_t* moving[2]  # the first layer of the entering row, and of the leaving row
    uint8_t* found  # by side, layer and place in the window: each pair's count, itself included
    uint16_t* sums  # by byte of a gain, and window
    Gains* gains  # by part


cdef inline void* open_matches(Strip* strip, const Counts* counts) except NULL:
    cdef Matches* m = <Matches*>allocate(strip, sizeof(Matches), 1)
    cdef Py_ssize_t k, part, n, byte
    cdef int64_t gain
    for k in range(counts.box_count):
        m.layers += counts.boxes[k].depth
    m.height, m.width = counts.boxes[0].height, counts.boxes[0].width
    m.number_bytes = 1 if counts.cells <= 1 << 8 else 2 if counts.cells <= 1 << 16 else 4
    m.pitch = whole_vectors(most_columns(strip), 64) + 64
    m.row_bytes = (NUMBER + m.number_bytes) * m.pitch
    m.ring = <uint8_t*>allocate(strip, (m.height + 1) * m.layers * m.row_bytes, 1)
    m.staying = <const uint8_t**>allocate(strip, m.height * m.layers, sizeof(void*))
    m.found = <uint8_t*>allocate(strip, 2 * m.layers * m.width * m.pitch, 1)
    m.sums = <uint16_t*>allocate(strip, (2 + 2 * GAIN_BYTES) * m.pitch, sizeof(uint16_t))
    m.gains = <Gains*>allocate(strip, 2 * sizeof(Gains), 1)
    for part in range(2):
        for n in range(counts.pairs + 1):
            gain = counts.tables[part][n] - counts.tables[part][max(n - 1, 0)]
            gain += part * RESIDUAL_BIAS
            for byte in range(GAIN_BYTES):
                m.gains[part][byte][n] = <uint8_t>(gain >> 8 * byte)
    return m


cdef inline void restart_matches(Counts* counts) noexcept nogil:
    cdef Matches* m = <Matches*>counts.state
    memset(m.ring, 0, (m.height + 1) * m.layers * m.row_bytes)


cdef inline void store_row(
    const Matches* m, const number_t* numbers, Py_ssize_t count, uint32_t diagonal, uint8_t* row
) noexcept nogil:
    cdef Py_ssize_t x, byte, pitch = m.pitch
    cdef uint8_t* plane = row + NUMBER * pitch
    cdef uint8_t* doubled = row + DOUBLED * pitch
    cdef Bytes any, valid, nothing = zeros()
    count = whole_vectors(count, 32)
    for x in range(count):
        plane[x] = <uint8_t>numbers[x]
    for byte in range(1, m.number_bytes):
        plane += pitch
        for x in range(count):
            plane[x] = <uint8_t>(numbers[x] >> (8 * <int>byte if number_t is uint32_t else 8))
    for x in range(count if diagonal else 0):
        doubled[x] = -(<number_t>(numbers[x] - 1) < <number_t>diagonal)
    x = 0
    while x < count:
        any = nothing
        for byte in range(m.number_bytes):
            any = either(any, load(row + (NUMBER + byte) * pitch + x))
        valid = equal(equal(any, nothing), nothing)
        store(row + VALID * pitch + x, valid)
        store(row + WEIGHT * pitch + x, subtract(subtract(nothing, valid), load(doubled + x)))
        x += VECTOR_BYTES


# A vector of the pairs that enter and of those that leave, and their matches so far.
cdef struct Probes:
    Bytes numbers[2][4]
    Bytes matches[2]


cdef inline Specialised compare(
    Probes* probes, const uint8_t* entering, const uint8_t* leaving, Py_ssize_t pitch, int size
) noexcept nogil:
    cdef Bytes same_in = equal(probes.numbers[0][0], load(entering))
    cdef Bytes same_out = equal(probes.numbers[1][0], load(leaving))
    cdef int byte
    for byte in range(1, size):
        same_in = both(same_in, equal(probes.numbers[0][byte], load(entering + byte * pitch)))
        same_out = both(same_out, equal(probes.numbers[1][byte], load(leaving + byte * pitch)))
    probes.matches[0] = subtract(probes.matches[0], same_in)
    probes.matches[1] = subtract(probes.matches[1], same_out)


cdef inline Specialised compare_column(
    Probes* probes, const Matches* m, Py_ssize_t x, Py_ssize_t staying, Py_ssize_t moving, int size
) noexcept nogil:
    # Compare with column x of the rows that stay, and of the first `moving` layers that move.
    cdef Py_ssize_t row, at = NUMBER * m.pitch + x
    for row in range(staying):
        compare(probes, m.staying[row] + x, m.staying[row] + x, m.pitch, size)
    for _ in range(moving):
        compare(probes, m.moving[ENTERING] + at, m.moving[LEAVING] + at, m.pitch, size)
        at += m.row_bytes


cdef inline Specialised find_counts_by(
    Matches m, Py_ssize_t layer, Py_ssize_t count, Py_ssize_t staying, int size
) noexcept nogil:
    # Pairs enter and leave layer by layer, from left to right. So beside the rows that stay, a
    # pair meets those of the earlier layers, and those of its own row up to itself. Its count in
    # a window is its matches up to the window's last column, less those before the first.
    cdef Py_ssize_t x = 0, place, side, pitch = m.pitch, width = m.width
    cdef Py_ssize_t sides = m.layers * width * pitch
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
            row = m.moving[side] + layer * m.row_bytes + x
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
    cdef Py_ssize_t layer, staying = (m.height - 1) * m.layers
    if m.layers > 1 or size > 2 or not 3 <= staying <= MOST_UNROLLED:
        for layer in range(m.layers):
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
    if m.number_bytes == 1:
        find_counts(m, count, 1)
    elif m.number_bytes == 2:
        find_counts(m, count, 2)
    else:
        find_counts(m, count, 4)


cdef inline Specialised sum_gains_by(
    const Matches* m, Py_ssize_t part, Py_ssize_t x, int entries
) noexcept nogil:
    cdef Py_ssize_t place, pitch = m.pitch, width = m.width, sides = m.layers * width * pitch
    cdef const uint8_t* found = m.found + x
    cdef const Gains* gains = &m.gains[part]
    cdef uint16_t* sums = m.sums + (2 + part * GAIN_BYTES) * pitch + x
    cdef Sums low = no_sums(), middle = low, high = low
    cdef Bytes entered, left
    for _ in range(m.layers):
        for place in range(width):
            entered, left = load(found + place), load(found + sides + place)
            found += pitch
            low = add_gains(low, gains[0][0], entered, left, entries)
            middle = add_gains(middle, gains[0][1], entered, left, entries)
            high = add_gains(high, gains[0][2], entered, left, entries)
    store_sums(sums, low)
    store_sums(sums + pitch, middle)
    store_sums(sums + 2 * pitch, high)


cdef inline Sums add_gains(
    Sums sums, const uint8_t* gains, Bytes entered, Bytes left, int entries
) noexcept nogil:
    return add_difference(sums, look_up(gains, entered, entries), look_up(gains, left, entries))


cdef inline Specialised sum_gains(
    const Matches* m, Py_ssize_t part, Py_ssize_t x, int entries
) noexcept nogil:
    if entries <= 16:
        sum_gains_by(m, part, x, 16)
    elif entries <= 32:
        sum_gains_by(m, part, x, 32)
    elif entries <= 48:
        sum_gains_by(m, part, x, 48)
    elif entries <= 80:
        sum_gains_by(m, part, x, 80)
    else:
        sum_gains_by(m, part, x, 128)


cdef inline Bytes sum_counts(const Matches* m, Py_ssize_t x) noexcept nogil:
    # Sum weight * count and the weights over the entering side of a vector of windows, less those
    # over the leaving side. Returns the OR of all the counts.
    cdef Py_ssize_t layer, place, pitch = m.pitch, width = m.width, sides = m.layers * width * pitch
    cdef const uint8_t* found = m.found + x
    cdef const uint8_t* entering
    cdef const uint8_t* leaving
    cdef Bytes entered, left, seen = zeros(), gained = seen, lost = seen
    cdef Sums weighted = no_sums()
    for layer in range(m.layers):
        entering = m.moving[ENTERING] + layer * m.row_bytes + x
        leaving = m.moving[LEAVING] + layer * m.row_bytes + x
        for place in range(width):
            entered, left = load(found + place), load(found + sides + place)
            found += pitch
            seen = either(seen, either(entered, left))
            entered = add(entered, both(entered, load(entering + DOUBLED * pitch + place)))
            left = add(left, both(left, load(leaving + DOUBLED * pitch + place)))
            weighted = add_difference(weighted, entered, left)
            gained, lost = add(gained, load(entering + place)), add(lost, load(leaving + place))
    store_sums(m.sums + x, weighted)
    store_sums(m.sums + pitch + x, add_difference(no_sums(), gained, lost))
    return seen


cdef inline void add_changes(const Matches* m, Counts* counts, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x, part, pitch = m.pitch
    cdef const int16_t* weighted = <const int16_t*>m.sums
    cdef const int16_t* weights = weighted + pitch
    cdef const int16_t* gains
    cdef double* totals = counts.squares
    cdef int16_t weight_unit
    cdef uint32_t high
    count = whole_vectors(count, 32)
    if totals:
        for x in range(count):  # (n + 1)^2 - n^2 is twice the new count, less 1
            totals[x] += <int16_t>(2 * weighted[x] - weights[x])
    for part in range(2):
        totals, gains = counts.logs[part], weighted + (2 + part * GAIN_BYTES) * pitch
        weight_unit = 0 if part else 1 << (LOG_BITS - 16)
        if totals:
            for x in range(count):
                high = <uint16_t>(gains[2 * pitch + x] + weights[x] * weight_unit)
                totals[x] += <int32_t>((high << 16) + <uint32_t>(gains[pitch + x] * 256 + gains[x]))


cdef inline void sum_changes(Matches m, Counts* counts, Py_ssize_t windows) noexcept nogil:
    cdef Py_ssize_t part, x = 0
    cdef int entries
    while x < windows:
        entries = entries_for(sum_counts(&m, x), <int>counts.pairs + 1)
        for part in range(2):
            if counts.logs[part]:
                sum_gains(&m, part, x, entries)
        x += VECTOR_BYTES
    add_changes(&m, counts, windows)


cdef inline int move_matches(
    Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. The ring knows the row that leaves.
    cdef Matches* m = <Matches*>counts.state
    cdef Py_ssize_t k, z, layer, rows = m.height + 1
    cdef Py_ssize_t count = columns_under(strip, m.width), windows = columns_under(strip, 1)
    cdef Py_ssize_t slot_bytes = m.layers * m.row_bytes, slot
    cdef uint8_t* row
    m.newest = m.newest + 1 if m.newest < m.height else 0
    slot = m.newest
    for k in range(rows):
        row = m.ring + slot * slot_bytes
        slot = slot + 1 if slot < m.height else 0
        if k < 2:
            m.moving[k] = row
            continue
        for layer in range(m.layers):
            m.staying[(k - 2) * m.layers + layer] = row + layer * m.row_bytes + NUMBER * m.pitch
    row = m.moving[ENTERING]
    for k in range(counts.box_count):
        for z in range(counts.boxes[k].depth):
            number_row(strip, &counts.boxes[k], counts.key, z, top + m.height - 1, numbers)
            store_row(m, numbers, count, counts.diagonal, row)
            row += m.row_bytes
    find_all_counts(m, count)
    sum_changes(m[0], counts, windows)
    return spend(strip, count * m.layers)
