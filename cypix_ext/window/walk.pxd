# Running counts for any window and any number of cells, in a single histogram.
#
# One window walks along a row of the strip, steps down, and walks back, exchanging an edge of
# pairs at each move. With very many cells, the histogram is a hash table of those that it holds.

from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t

from cypix_ext.window.counts cimport LOG_BITS, TABLED_COUNTS, Counts, n_log_n
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport (
    SYMMETRIC_CELL, Box, Key, Strip, allocate, number_of, padded_t, spend,
)

cdef enum:
    MOST_LISTED_CELLS = 1 << 20


cdef struct Slot:
    uint32_t levels, count  # a count of 0 marks a free slot


cdef struct Walk:
    uint32_t* histogram  # by number; or NULL, and then the cells are in `slots`
    Slot* slots
    uint64_t capacity
    uint32_t* heights  # how many cells have each weight * count, if peaks are wanted
    Py_ssize_t window  # where the walk stands
    uint64_t squares, peak  # `peak` may be too high, until it is read
    int64_t logs[2]


# A row or column of a window's pairs.
cdef struct Line:
    Py_ssize_t length, stride
    uint32_t bins


cdef inline void* open_walk(Strip* strip, const Counts* counts) except NULL:
    cdef Walk* walk = <Walk*>allocate(strip, sizeof(Walk), 1)
    if counts.cells <= MOST_LISTED_CELLS:
        walk.histogram = <uint32_t*>allocate(strip, counts.cells, sizeof(uint32_t))
    else:  # short probes need few collisions, which a small table can afford
        walk.capacity = min(2 * counts.pairs + min(30 * counts.pairs, 1 << 16), 1LL << 32)
        walk.slots = <Slot*>allocate(strip, walk.capacity, sizeof(Slot))
    if counts.peaks:
        walk.heights = <uint32_t*>allocate(strip, 2 * counts.pairs + 1, sizeof(uint32_t))
    return walk


cdef inline int64_t gain_of(const Counts* counts, int64_t n, Py_ssize_t part) noexcept nogil:
    if n + 1 < TABLED_COUNTS:
        return counts.tables[part][n + 1] - counts.tables[part][n]
    return n_log_n(counts, n + 1, part) - n_log_n(counts, n, part)


cdef inline uint64_t home_of(const Walk* walk, uint32_t levels) noexcept nogil:
    return (levels * 0x9E3779B97F4A7C15ULL >> 32) * walk.capacity >> 32


cdef inline uint64_t next_slot(const Walk* walk, uint64_t at) noexcept nogil:
    return at + 1 if at + 1 < walk.capacity else 0


cdef inline void close_gap(const Walk* walk, uint64_t gap) noexcept nogil:
    # Move back each later slot that a search could no longer reach (Knuth's Algorithm 6.4R).
    cdef uint64_t at = next_slot(walk, gap), home
    while walk.slots[at].count:
        home = home_of(walk, walk.slots[at].levels)
        if (home <= gap) + (gap < at) + (at < home) == 2:
            walk.slots[gap] = walk.slots[at]
            walk.slots[at].count, gap = 0, at
        at = next_slot(walk, at)


cdef inline uint32_t count_hashed(const Walk* walk, uint32_t levels, bint enters) noexcept nogil:
    # Count a pair in or out, and return its cell's count without it. Both branches are rare.
    cdef uint64_t at = home_of(walk, levels)
    cdef Slot* slots = walk.slots
    while <uint64_t>slots[at].count * (slots[at].levels ^ levels):
        at = next_slot(walk, at)
    cdef uint32_t n = slots[at].count - (not enters)
    slots[at] = Slot(levels, n + enters)
    if not enters and (n == 0) * slots[next_slot(walk, at)].count:
        close_gap(walk, at)
    return n


cdef inline Specialised count_line_by(
    Counts counts, const padded_t* first, const padded_t* second, Line line, bint enters,
    bint hashed, bint usual,
) noexcept nogil:
    # The `usual` case is a symmetric matrix, for its squares and logs alone. Copies of the
    # structures stay in registers, since no count can overwrite them.
    cdef Walk* state = <Walk*>counts.state
    cdef Walk walk = state[0]
    cdef Key key = SYMMETRIC_CELL if usual else counts.key
    cdef Py_ssize_t k
    cdef uint32_t number
    cdef int64_t n, weight, weights = 0, squares = 0, logs = 0, residual = 0
    cdef int32_t i, j
    for k in range(line.length):
        i, j = first[k * line.stride], second[k * line.stride]
        if (i | j) < 0:
            continue
        if hashed:
            if key == SYMMETRIC_CELL:
                i, j = min(i, j), max(i, j)
            n = count_hashed(&walk, <uint32_t>i << 16 | <uint32_t>j, enters)
        else:
            number = number_of(i, j, key, line.bins)
            n = walk.histogram[number] - (not enters)
            walk.histogram[number] = <uint32_t>(n + enters)
        weight = 1 + ((key == SYMMETRIC_CELL) & (i == j))
        weights += weight
        squares += weight * n
        if counts.logs[0]:
            logs += gain_of(&counts, n, 0)
        if not usual and counts.logs[1]:
            residual += gain_of(&counts, n, 1)
        if not usual and walk.heights:
            walk.heights[weight * (n + (not enters))] -= 1
            walk.heights[weight * (n + enters)] += 1
            state.peak = max(state.peak, <uint64_t>(weight * (n + enters)))
    state.squares += (1 if enters else -1) * (2 * squares + weights)
    state.logs[0] += (1 if enters else -1) * (logs + (weights << LOG_BITS))
    state.logs[1] += (1 if enters else -1) * residual


cdef inline void count_line(
    const Counts* counts, const padded_t* first, const padded_t* second, Line line, bint enters
) noexcept nogil:
    cdef bint hashed = (<Walk*>counts.state).histogram == NULL
    if counts.key != SYMMETRIC_CELL or counts.logs[1] or counts.peaks:
        count_line_by(counts[0], first, second, line, enters, hashed, False)
    elif hashed and enters:
        count_line_by(counts[0], first, second, line, True, True, True)
    elif hashed:
        count_line_by(counts[0], first, second, line, False, True, True)
    elif enters:
        count_line_by(counts[0], first, second, line, True, False, True)
    else:
        count_line_by(counts[0], first, second, line, False, False, True)


cdef inline int count_lines(
    Strip* strip, const Counts* counts, const Box* box, Py_ssize_t corner, bint rows,
    Py_ssize_t start, Py_ssize_t stop, bint enters,
) except -1 nogil:
    # Count in or out some of the rows, or else columns, of the box at `corner`.
    cdef Py_ssize_t z, k, at, gap = strip.row_stride if rows else 1
    cdef Line line = Line(
        box.width if rows else box.height, 1 if rows else strip.row_stride, strip.bins
    )
    cdef const int16_t* narrow = <const int16_t*>strip.levels
    cdef const int32_t* wide = <const int32_t*>strip.levels
    for z in range(box.depth):
        for k in range(start, stop):
            at = corner + z * strip.plane_stride + k * gap
            if strip.wide:
                count_line(counts, wide + at + box.first, wide + at + box.second, line, enters)
            else:
                count_line(counts, narrow + at + box.first, narrow + at + box.second, line, enters)
            spend(strip, line.length)
    return 0


cdef inline int move_window(
    Strip* strip, const Counts* counts, Py_ssize_t corner, bint down, Py_ssize_t distance
) except -1 nogil:
    # Move the window at `corner` down or across. A negative distance is to the left.
    cdef Py_ssize_t k, lines, changed, leaving, entering
    cdef const Box* box
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        lines = box.height if down else box.width
        changed = min(max(distance, -distance), lines)
        leaving = 0 if distance > 0 else lines - changed
        entering = distance + (lines - changed if distance > 0 else 0)
        count_lines(strip, counts, box, corner, down, leaving, leaving + changed, False)
        count_lines(strip, counts, box, corner, down, entering, entering + changed, True)
    return 0


cdef inline int count_window(
    Strip* strip, const Counts* counts, Py_ssize_t top, bint enters
) except -1 nogil:
    # Count in or out the whole window where the walk stands.
    cdef Py_ssize_t k, corner = top * strip.row_stride + (<Walk*>counts.state).window * strip.step_x
    cdef const Box* box
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        count_lines(strip, counts, box, corner, True, 0, box.height, enters)
    return 0


cdef inline int walk_row(Strip* strip, Counts* counts, Py_ssize_t top) except -1 nogil:
    # Visit the windows that start at `top`, coming from those a step above if there are any.
    cdef Walk* walk = <Walk*>counts.state
    cdef Py_ssize_t visit, part, direction, row = top * strip.row_stride
    if top == 0:
        walk.window = 0
        count_window(strip, counts, 0, True)
    else:
        move_window(
            strip, counts, row - strip.step_y * strip.row_stride + walk.window * strip.step_x,
            True, strip.step_y,
        )
    direction = -1 if walk.window else 1
    for visit in range(strip.windows):
        if visit:
            move_window(
                strip, counts, row + walk.window * strip.step_x, False, direction * strip.step_x
            )
            walk.window += direction
        if counts.squares:
            counts.squares[walk.window] = walk.squares
        for part in range(2):
            if counts.logs[part]:
                counts.logs[part][walk.window] = walk.logs[part]
        if counts.peaks:
            while walk.peak and not walk.heights[walk.peak]:
                walk.peak -= 1
            counts.peaks[walk.window] = walk.peak
    return 0
