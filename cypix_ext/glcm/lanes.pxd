# Running counts for windows of under 256 pairs, a strip of the image at a time.
#
# Each cell has a row of byte counters, one for each window across the strip. A pair belongs to
# neighbouring windows, so one 64-bit addition counts it in eight of them. The counts that it finds
# there say how each window's sums of n^2 and of n log n change.

from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset


cdef enum:
    LANES = 8
    STRIP = 256
    VECTOR = 16
    SPAN = STRIP + VECTOR
    PITCH = STRIP + 3 * LANES


cdef struct Tally:
    Py_ssize_t windows
    uint8_t* counters  # PITCH for each cell. Those of cell 0 hold nothing of use.
    uint32_t diagonal  # the last cell in which a pair counts twice
    const uint64_t* changes  # in the sum of n log n, by count entered * `most` + count left
    uint16_t most
    uint64_t* logs  # by window, or NULL
    uint64_t* squares  # likewise


# What a row of pairs found in the counters, without themselves.
cdef struct Found:
    uint64_t by_pair[SPAN]
    uint8_t by_lane[LANES][SPAN]
    uint8_t weight[SPAN]


cdef inline uint64_t add_to_lanes(uint8_t* counters, uint64_t amount) noexcept nogil:
    cdef uint64_t lanes
    memcpy(&lanes, counters, LANES)
    amount += lanes
    memcpy(counters, &amount, LANES)
    return lanes


cdef inline void transpose(
    Found* found, const uint32_t* places, uint32_t diagonal, Py_ssize_t span
) noexcept nogil:
    cdef Py_ssize_t x, k
    cdef uint8_t valid
    cdef uint32_t first = PITCH, twice = diagonal * PITCH
    for x in range(span):
        found.weight[x] = (places[x] >= first) + (places[x] - first < twice)
    for x in range(span):
        valid = -(found.weight[x] != 0)
        for k in range(LANES):
            found.by_lane[k][x] = (<uint8_t*>found.by_pair)[x * LANES + k] & valid


cdef inline void look_up(Tally* tally, const uint16_t* both, Py_ssize_t lanes) noexcept nogil:
    cdef Py_ssize_t x, k, windows = tally.windows
    cdef const uint64_t* changes = tally.changes
    cdef uint64_t* logs = tally.logs
    cdef uint64_t total
    for x in range(windows):
        total = logs[x]
        for k in range(lanes):
            total += changes[both[k * STRIP + x]]
        logs[x] = total


cdef inline void exchange_lanes(
    Tally* tally, const uint32_t* entering, const uint32_t* leaving, uint8_t* counters,
    Py_ssize_t lanes,
) noexcept nogil:
    # Exchange `lanes` columns of each window. Lane k of pair x is the window x - (lanes - 1) + k.
    cdef Py_ssize_t x, k, phase, pair, windows = tally.windows, span = windows + lanes - 1
    cdef uint8_t used[LANES]
    cdef uint64_t ones
    cdef uint32_t place_in[SPAN]
    cdef uint32_t place_out[SPAN]
    cdef Found entered, left
    for k in range(LANES):
        used[k] = k < lanes
    memcpy(&ones, used, LANES)
    for x in range(span):
        place_in[x] = entering[x] * PITCH + <uint32_t>x
        place_out[x] = leaving[x] * PITCH + <uint32_t>x
    # Every eighth pair in turn: a load stalls if it partly overlaps a recent store.
    for phase in range(LANES):
        for x in range(phase, span, 8):
            left.by_pair[x] = add_to_lanes(counters + place_out[x], -ones) - ones
            entered.by_pair[x] = add_to_lanes(counters + place_in[x], ones)
    while span % VECTOR:  # invalid pairs spare the loops below a scalar tail
        place_in[span] = place_out[span] = entered.by_pair[span] = left.by_pair[span] = 0
        span += 1
    transpose(&entered, place_in, tally.diagonal, span)
    transpose(&left, place_out, tally.diagonal, span)

    cdef int16_t rise[STRIP]  # in the sum of n^2
    cdef uint16_t both[LANES][STRIP]
    cdef uint16_t most = tally.most
    memset(rise, 0, sizeof(rise))
    for k in range(lanes):
        for x in range(windows):
            pair = x + lanes - 1 - k
            rise[x] += (
                entered.weight[pair] * (2 * entered.by_lane[k][pair] + 1)
                - left.weight[pair] * (2 * left.by_lane[k][pair] + 1)
            )
            both[k][x] = entered.by_lane[k][pair] * most + left.by_lane[k][pair]
    cdef uint64_t* squares = tally.squares
    if squares:
        for x in range(windows):
            squares[x] += rise[x]
    if tally.logs:
        # The look-ups unroll for a constant number of lanes, so a spare one gets no change.
        memset(both[lanes % LANES], 0, lanes % 2 * sizeof(both[0]))
        if lanes > 6:
            look_up(tally, both[0], 8)
        elif lanes > 4:
            look_up(tally, both[0], 6)
        elif lanes > 2:
            look_up(tally, both[0], 4)
        else:
            look_up(tally, both[0], 2)


cdef inline void exchange_rows(
    Tally* tally, const uint32_t* entering, const uint32_t* leaving, Py_ssize_t width
) noexcept nogil:
    # Move every window of the strip, `width` pairs wide, down a row.
    cdef Py_ssize_t start, lanes
    for start in range(0, width, 8):
        lanes = min(width - start, <Py_ssize_t>LANES)
        exchange_lanes(
            tally, entering + start, leaving + start, tally.counters + LANES - lanes, lanes
        )
