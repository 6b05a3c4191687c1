# Running counts for any window and any number of cells, in a single histogram.
#
# One window walks along a row of the strip, steps down, and walks back, exchanging an edge of
# pairs at each move. Each pair is numbered once, as its row enters the strip, and the numbers are
# kept column by column, so that an edge is one run of them.
#
# With very many cells, only those that occur get numbers, from a hash table. When the numbers run
# out, the walk starts again from an empty table.

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from cypix_ext.window.counts cimport LOG_BITS, TABLED_COUNTS, Counts, log_unit, n_log_n
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport (
    Box, Strip, allocate, columns_under, most_columns, number_row, number_t, spend,
)

cdef enum:
    MOST_LISTED_CELLS = 1 << 20
    SPARE_NUMBERS = 1 << 16  # as many as a hash table may have to spare, unless it is very large


cdef struct Slot:
    uint32_t levels, number  # the number 0 marks a free slot


cdef struct Walk:
    uint32_t** rings  # by box: the numbers by column, plane, and row modulo the box's height
    uint32_t* histogram  # by number
    uint32_t* heights  # how many cells have each weight * count, if peaks are wanted
    Slot* slots  # or NULL, if every cell has a number
    uint64_t capacity, numbered, most_numbered
    Py_ssize_t window  # where the walk stands
    bint holds_pairs
    uint64_t squares, peak  # `peak` may be too high, until it is read
    int64_t logs[2]


cdef inline void* open_walk(Strip* strip, const Counts* counts) except NULL:
    cdef Walk* walk = <Walk*>allocate(strip, sizeof(Walk), 1)
    cdef Py_ssize_t k, row, kept = 0, entering = 0, numbers = counts.cells
    walk.rings = <uint32_t**>allocate(strip, counts.box_count, sizeof(uint32_t*))
    for k in range(counts.box_count):
        row = most_columns(strip) * counts.boxes[k].depth
        walk.rings[k] = <uint32_t*>allocate(strip, row * counts.boxes[k].height, sizeof(uint32_t))
        kept += row * counts.boxes[k].height
        entering += 0 if strip.rows_apart else row * strip.step_y
    if counts.cells > MOST_LISTED_CELLS:
        # Spare numbers put off the next fresh start, and free slots keep the searches short.
        numbers = kept + max(min(kept, <Py_ssize_t>SPARE_NUMBERS), kept // 8)
        walk.numbered, walk.most_numbered = counts.diagonal, counts.diagonal + numbers
        walk.capacity = 3 * (numbers + entering) // 2
        walk.slots = <Slot*>allocate(strip, walk.capacity, sizeof(Slot))
        numbers = 1 + walk.most_numbered + entering
    walk.histogram = <uint32_t*>allocate(strip, numbers, sizeof(uint32_t))
    if counts.peaks:
        walk.heights = <uint32_t*>allocate(strip, 2 * counts.pairs + 1, sizeof(uint32_t))
    return walk


cdef inline uint32_t hashed_number(Walk* walk, int32_t i, int32_t j, bint symmetric) noexcept nogil:
    # As in `number_of`, an invalid pair is 0 and a symmetric matrix's diagonal comes first.
    if (i | j) < 0:
        return 0
    if symmetric:
        if i == j:
            return i + 1
        i, j = min(i, j), max(i, j)
    cdef uint32_t levels = <uint32_t>i << 16 | <uint32_t>j
    cdef uint64_t at = (levels * 0x9E3779B97F4A7C15ULL >> 32) * walk.capacity >> 32
    while walk.slots[at].number and walk.slots[at].levels != levels:
        at = at + 1 if at + 1 < walk.capacity else 0
    if not walk.slots[at].number:
        walk.numbered += 1
        walk.slots[at] = Slot(levels, <uint32_t>walk.numbered)
    return walk.slots[at].number


cdef inline int64_t gain_of(const Counts* counts, int64_t n, Py_ssize_t part) noexcept nogil:
    return n_log_n(counts, n + 1, part) - n_log_n(counts, n, part)


cdef inline Specialised count_run_by(
    const Counts* counts, const uint32_t* numbers, Py_ssize_t length, Py_ssize_t stride,
    bint enters, bint usual,
) noexcept nogil:
    # In the `usual` case, neither residuals nor peaks are wanted.
    cdef Walk* walk = <Walk*>counts.state
    cdef uint32_t* histogram = walk.histogram
    cdef const int64_t* table = counts.tables[0]
    cdef const uint32_t* end = numbers + length * stride
    cdef int64_t number, first_plain = counts.diagonal + 1
    cdef int64_t n, weight, weights = 0, squares = 0, logs = 0, residual = 0
    while numbers != end:
        number = numbers[0]
        numbers += stride
        if not number:
            continue
        n = histogram[number] - (not enters)
        histogram[number] = <uint32_t>(n + enters)
        weight = 1 + (<uint64_t>(number - first_plain) >> 63)  # a comparison becomes a branch
        weights += weight
        squares += weight * n
        if n + 1 < TABLED_COUNTS:
            logs += table[n + 1] - table[n]
        elif counts.logs[0]:
            logs += gain_of(counts, n, 0)
        if not usual and counts.logs[1]:
            residual += gain_of(counts, n, 1)
        if not usual and walk.heights:
            walk.heights[weight * (n + (not enters))] -= 1
            walk.heights[weight * (n + enters)] += 1
            walk.peak = max(walk.peak, <uint64_t>(weight * (n + enters)))
    walk.squares += (1 if enters else -1) * (2 * squares + weights)
    walk.logs[0] += (1 if enters else -1) * (logs + (weights << LOG_BITS))
    walk.logs[1] += (1 if enters else -1) * residual


cdef inline void count_run(
    const Counts* counts, const uint32_t* numbers, Py_ssize_t length, Py_ssize_t stride, bint enters
) noexcept nogil:
    # Count in or out `length` pairs, whose numbers lie `stride` apart.
    if counts.logs[1] or counts.peaks:
        count_run_by(counts, numbers, length, stride, enters, False)
    elif enters:
        count_run_by(counts, numbers, length, stride, True, True)
    else:
        count_run_by(counts, numbers, length, stride, False, True)


cdef inline int count_columns(
    Strip* strip, const Counts* counts, Py_ssize_t k, Py_ssize_t start, Py_ssize_t count,
    bint enters,
) except -1 nogil:
    # Count in or out some columns of box `k`.
    cdef Py_ssize_t x, length = counts.boxes[k].depth * counts.boxes[k].height
    for x in range(start, start + count):
        count_run(counts, (<Walk*>counts.state).rings[k] + x * length, length, 1, enters)
        spend(strip, length)
    return 0


cdef inline int replace_row(
    Strip* strip, const Counts* counts, Py_ssize_t k, Py_ssize_t z, Py_ssize_t y, number_t* numbers
) except -1 nogil:
    # Put a row of box `k` in its ring and in the window, in place of the row that leaves.
    cdef Walk* walk = <Walk*>counts.state
    cdef const Box* box = &counts.boxes[k]
    cdef Py_ssize_t x, stride = box.depth * box.height, columns = columns_under(strip, box.width)
    cdef uint32_t* row = walk.rings[k] + z * box.height + y % box.height
    cdef const uint32_t* in_window = row + walk.window * strip.step_x * stride
    cdef const int32_t* levels
    if walk.holds_pairs:
        count_run(counts, in_window, box.width, stride, False)
    if walk.slots:
        levels = <const int32_t*>strip.levels + z * strip.plane_stride + y * strip.row_stride
        for x in range(columns):
            row[x * stride] = hashed_number(
                walk, levels[box.first + x], levels[box.second + x], counts.diagonal > 0
            )
    else:
        number_row(strip, box, counts.key, z, y, numbers)
        for x in range(columns):
            row[x * stride] = numbers[x]
    count_run(counts, in_window, box.width, stride, True)
    return spend(strip, columns)


cdef inline int move_across(Strip* strip, const Counts* counts, bint forwards) except -1 nogil:
    cdef Walk* walk = <Walk*>counts.state
    cdef Py_ssize_t k, changed, left, right
    left = (walk.window - (not forwards)) * strip.step_x
    for k in range(counts.box_count):
        changed = min(strip.step_x, counts.boxes[k].width)
        right = left + strip.step_x + counts.boxes[k].width - changed
        count_columns(strip, counts, k, left if forwards else right, changed, False)
        count_columns(strip, counts, k, right if forwards else left, changed, True)
    walk.window += 1 if forwards else -1
    return 0


cdef inline int empty_walk(Strip* strip, const Counts* counts) except -1 nogil:
    cdef Walk* walk = <Walk*>counts.state
    cdef Py_ssize_t k
    for k in range(counts.box_count):
        count_columns(strip, counts, k, walk.window * strip.step_x, counts.boxes[k].width, False)
    if walk.slots:
        memset(walk.slots, 0, walk.capacity * sizeof(Slot))
        walk.numbered = counts.diagonal
    walk.window, walk.holds_pairs = 0, False
    return 0


cdef inline int walk_row(
    Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) except -1 nogil:
    # Visit the windows that start at `top`, coming from those a step above if there are any.
    cdef Walk* walk = <Walk*>counts.state
    cdef Py_ssize_t k, z, y, bottom, visit, part
    if walk.holds_pairs and (strip.afresh or walk.numbered > walk.most_numbered):
        empty_walk(strip, counts)
    for k in range(counts.box_count):
        bottom = top + counts.boxes[k].height
        for z in range(counts.boxes[k].depth):
            for y in range(max(top, bottom - strip.step_y) if walk.holds_pairs else top, bottom):
                replace_row(strip, counts, k, z, y, numbers)
    walk.holds_pairs = True
    cdef bint forwards = walk.window == 0
    for visit in range(strip.windows):
        if visit:
            move_across(strip, counts, forwards)
        if counts.squares:
            counts.squares[walk.window] = walk.squares
        for part in range(2):
            if counts.logs[part]:
                counts.logs[part][walk.window] = walk.logs[part] * log_unit(part)
        if counts.peaks:
            while walk.peak and not walk.heights[walk.peak]:
                walk.peak -= 1
            counts.peaks[walk.window] = walk.peak
    return 0
