# The steps of lanes.pxd for windows of up to 255 pairs, whose counters are bytes.
#
# The count that an entering pair finds and the count that a leaving pair leaves then make one
# 16-bit index, which halves the look-ups. The weights of the cells are applied in vectors instead.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t

from cypix_ext.window.across cimport sum_across
from cypix_ext.window.counts cimport LOG_BITS, Counts, log_unit
from cypix_ext.window.hints cimport Specialised, prefetch
from cypix_ext.window.strip cimport Strip, allocate, whole_vectors
from cypix_ext.window.vectors cimport (
    WORDS, Half, Words, half_add, half_load, half_store, interleave, weigh_bytes, words_add,
    words_load, words_store,
)

cdef enum:
    MOST_BYTE_PAIRS = 255
    BYTE_GAINS = 1 << 16
    WEIGHT_BITS = 3  # of a pair's place, which hold its cell's weight, or 0 if it is invalid


# What to do with the lanes of a column, given the weights of its entering and its leaving pair.
cdef struct Move:
    uint8_t up[WORDS]
    uint8_t down[WORDS]
    uint16_t weights[WORDS]


cdef struct ByteLanes:
    uint8_t* counters
    const int32_t* gains[2]
    bint prefetches
    Move* moves  # by width, and the two weights
    uint16_t* kinds  # by column: its two weights
    uint16_t* found  # by column and lane
    Py_ssize_t pitch
    uint16_t* squares  # by phase, and window from -WORDS on: the change of weight * count
    uint16_t* weight_changes  # by column
    uint16_t* weights  # their sums by window
    int32_t* logs


cdef inline void fill_byte_gains(const int64_t* logs, int32_t* gains) noexcept nogil:
    cdef Py_ssize_t entered, left
    for entered in range(MOST_BYTE_PAIRS):
        for left in range(MOST_BYTE_PAIRS):
            gains[entered << 8 | left] = <int32_t>(
                logs[entered + 1] - logs[entered] - logs[left + 1] + logs[left]
            )


cdef inline int open_byte_lanes(ByteLanes* b, Strip* strip, Py_ssize_t pitch) except -1:
    cdef Py_ssize_t k, width, entering, leaving
    cdef Move* move
    b.moves = <Move*>allocate(strip, (WORDS + 1) * 9 * sizeof(Move), 1)
    for width in range(1, min(strip.width, <Py_ssize_t>WORDS) + 1):
        for entering in range(3):
            for leaving in range(3):
                move = &b.moves[9 * width + 3 * entering + leaving]
                for k in range(width):
                    move.up[k], move.down[k] = entering > 0, -(leaving > 0)
                    move.weights[k] = <uint16_t>(entering << 8 | -leaving & 0xFF)
    b.found = <uint16_t*>allocate(strip, pitch * WORDS, sizeof(uint16_t))
    b.kinds = <uint16_t*>allocate(strip, pitch, sizeof(uint16_t))
    b.pitch = pitch + WORDS
    b.squares = <uint16_t*>allocate(strip, WORDS * b.pitch, sizeof(uint16_t)) + WORDS
    b.weights = <uint16_t*>allocate(strip, pitch, sizeof(uint16_t))
    b.weight_changes = <uint16_t*>allocate(strip, pitch, sizeof(uint16_t))
    b.logs = <int32_t*>allocate(strip, pitch, sizeof(int32_t))
    return 0


cdef inline Specialised exchange_bytes_by(
    ByteLanes b, const uint32_t* entering, const uint32_t* leaving, Py_ssize_t width,
    Py_ssize_t windows, bint prefetches,
) noexcept nogil:
    cdef Py_ssize_t x, phase, count = windows + width - 1
    cdef uint8_t* counters = b.counters + WORDS - (width - 1)
    cdef uint16_t* squares
    cdef const Move* moves = b.moves + 9 * width
    cdef const Move* move
    cdef uint8_t* cell
    cdef Half entered, left
    cdef Words both
    for phase in range(WORDS):
        # The pairs of one phase cover each window at most once.
        x, squares = phase, b.squares + phase * b.pitch - (width - 1)
        words_store(b.squares + phase * b.pitch, words_load(b.moves[0].weights))  # zeros
        while x < count:
            if prefetches:
                prefetch(counters + entering[x + 1] + x + WORDS // 2)
                prefetch(counters + leaving[x + 1] + x + WORDS // 2)
            move, cell = &moves[b.kinds[x]], counters + leaving[x] + x
            left = half_add(half_load(cell), half_load(move.down))
            half_store(cell, left)
            cell = counters + entering[x] + x
            entered = half_load(cell)
            half_store(cell, half_add(entered, half_load(move.up)))
            both = interleave(left, entered)
            words_store(b.found + x * WORDS, both)
            words_store(squares + x, weigh_bytes(both, words_load(move.weights)))
            x += WORDS


cdef inline Specialised look_up_bytes_by(
    const uint16_t* found, const int32_t* gains, Py_ssize_t width, Py_ssize_t windows, int32_t* logs
) noexcept nogil:
    cdef Py_ssize_t k
    cdef int32_t change
    cdef const uint16_t* last = found + windows * WORDS
    while found < last:
        change = logs[0]
        for k in range(width):
            change += gains[found[k * (WORDS - 1)]]
        logs[0] = change
        found += WORDS
        logs += 1


cdef inline void look_up_bytes(
    const ByteLanes* b, const int32_t* gains, Py_ssize_t width, Py_ssize_t windows
) noexcept nogil:
    # Add the gains of what was found to `b.logs`, in runs of columns whose loops are unrolled.
    cdef const uint16_t* found = b.found + width - 1
    cdef Py_ssize_t run
    while width:
        run = 7 if width % 7 == 0 else 8 if width >= 8 else 5 if width == 5 else min(width, 4) & -2
        if run == 8:
            look_up_bytes_by(found, gains, 8, windows, b.logs)
        elif run == 7:
            look_up_bytes_by(found, gains, 7, windows, b.logs)
        elif run == 5:
            look_up_bytes_by(found, gains, 5, windows, b.logs)
        elif run == 4:
            look_up_bytes_by(found, gains, 4, windows, b.logs)
        elif run == 2:
            look_up_bytes_by(found, gains, 2, windows, b.logs)
        else:
            look_up_bytes_by(found, gains, 1, windows, b.logs)
            run = 1
        found += run * (WORDS - 1)
        width -= run


cdef inline void exchange_bytes(
    const ByteLanes* b, const uint32_t* entering, const uint32_t* leaving, Py_ssize_t width,
    Py_ssize_t windows,
) noexcept nogil:
    cdef Py_ssize_t x, count = whole_vectors(windows + width - 1, 32)
    cdef uint16_t* kinds = b.kinds
    cdef uint16_t* changes = b.weight_changes
    for x in range(count):
        kinds[x] = 3 * <uint16_t>(entering[x] & WEIGHT_BITS) + <uint16_t>(leaving[x] & WEIGHT_BITS)
        changes[x] = <uint16_t>(entering[x] & WEIGHT_BITS) - <uint16_t>(leaving[x] & WEIGHT_BITS)
    sum_across(changes, width, windows, b.weights)
    if b.prefetches:
        exchange_bytes_by(b[0], entering, leaving, width, windows, True)
    else:
        exchange_bytes_by(b[0], entering, leaving, width, windows, False)


cdef inline void add_byte_changes(
    const ByteLanes* b, Counts* counts, Py_ssize_t width, Py_ssize_t windows
) noexcept nogil:
    cdef Py_ssize_t x, part, phase
    cdef const int16_t* squares = <const int16_t*>b.squares
    cdef const int16_t* weights = <const int16_t*>b.weights
    cdef int32_t* logs = b.logs
    cdef double* totals = counts.squares
    cdef Words total
    for x in range(0, windows if totals else 0, 16):
        total = words_load(b.squares + x)
        for phase in range(1, WORDS):
            total = words_add(total, words_load(b.squares + phase * b.pitch + x))
        words_store(b.squares + x, total)
    for x in range(windows if totals else 0):  # (n + 1)^2 - n^2 is 2 n + 1
        totals[x] += 2 * squares[x] + weights[x]
    for part in range(2):
        totals = counts.logs[part]
        if totals:
            for x in range(windows):
                logs[x] = 0 if part else weights[x] * (1 << LOG_BITS)
            look_up_bytes(b, b.gains[part], width, windows)
            for x in range(windows):
                totals[x] += logs[x] * log_unit(part)
