# The run-length features of windows, from counts that are updated as the window slides.
# Also built for AVX2.
#
# The table holds, for each level, length and direction, the number of runs that are at least that
# long. A pixel that enters the window makes one run a pixel longer, and one that leaves makes one
# run shorter, so either changes a single entry for each direction. Directions lie in lanes.

from libc.stdint cimport int32_t, uint16_t, uint64_t
from libc.string cimport memcpy, memmove, memset

from cypix_ext.core.scratch cimport reserve
from cypix_ext.ibsi.formulas cimport (
    ITEM_FEATURES, SUMS, FourLanes, LogTable, OneLane, SixteenLanes, add_cell, add_size,
    close_level, item_features, lanes_t,
)

# The lanes that hold the 4 or 13 directions. An argument named `kind` only picks the type.
ctypedef fused directions_t:
    FourLanes
    SixteenLanes

cdef struct Window:
    const int32_t* canvas
    Py_ssize_t columns, lanes
    const Py_ssize_t* face  # the positions of the first column's pixels
    Py_ssize_t face_size
    # Index 0 looks back along each direction, and 1 ahead. Each counts the pixel itself.
    const uint16_t* lengths[2]  # by position and lane: the pixels of its run
    const uint16_t* room[2]  # by pixel of the face and lane: those within the planes and rows
    const uint16_t* across  # by width less 1, and lane: the most pixels within so many columns
    uint16_t* table  # by slot, length and lane
    int32_t* by_length  # like a slot of the table; zeros between windows
    Py_ssize_t depth  # lengths in the table: from 0 to one more than the longest
    int32_t* slot_of  # by level; 0 unless the level is listed
    int32_t* free_slots  # the next to be given out is at `level_count`
    int32_t* levels  # ascending; all that are in the window, and any that just left
    Py_ssize_t level_count, pixels
    void* sums  # scratch. gcc would split a local array into scalars, and not vectorise them


def measure_runs(
    const int32_t[::1] canvas not None, const Py_ssize_t[::1] steps not None,
    uint16_t[:, ::1] lengths not None,
):
    """Write, by position and direction, the pixels of the run from there on along `steps`."""
    cdef Py_ssize_t k, i, at, step, size = canvas.shape[0], lanes = lengths.shape[1]
    cdef uint16_t* length
    cdef int32_t further
    with nogil:
        for k in range(steps.shape[0]):
            step, length = steps[k], &lengths[0, k]
            for i in range(max(step, -step), size):
                at = i if step < 0 else size - 1 - i
                further = length[(at + step) * lanes] & -<int32_t>(canvas[at + step] == canvas[at])
                length[at * lanes] = <uint16_t>min(further + 1, 0xFFFF)


cdef inline int32_t list_level(Window* window, int32_t level) noexcept nogil:
    cdef Py_ssize_t at = window.level_count
    while at and window.levels[at - 1] > level:
        at -= 1
    memmove(window.levels + at + 1, window.levels + at, (window.level_count - at) * sizeof(int32_t))
    window.levels[at] = level
    window.slot_of[level] = window.free_slots[window.level_count]
    window.level_count += 1
    return window.slot_of[level]


cdef inline void change_column(
    Window* window, Py_ssize_t start, Py_ssize_t columns, bint leaves, directions_t* kind
) noexcept nogil:
    # Add the last column of a window that is then `columns` wide, or remove the first of one.
    cdef Py_ssize_t lanes = sizeof(directions_t) // sizeof(double), k, pixel, at, length
    cdef Py_ssize_t directions = 4 if directions_t is FourLanes else 13, depth = window.depth
    cdef int32_t level, slot
    cdef uint16_t change = <uint16_t>(-1 if leaves else 1)
    cdef uint16_t[16] within
    cdef const uint16_t* across = window.across + (columns - 1) * lanes
    cdef const uint16_t* lengths
    cdef const uint16_t* room
    cdef uint16_t* counts
    for pixel in range(window.face_size):
        at = start + window.face[pixel]
        level = window.canvas[at]
        if not level:
            continue
        slot = window.slot_of[level]
        if not slot:
            slot = list_level(window, level)
        lengths, room = window.lengths[leaves] + at * lanes, window.room[leaves] + pixel * lanes
        for k in range(window.lanes if lanes == 16 else lanes):  # gcc unrolls a constant 16
            within[k] = min(lengths[k], room[k], across[k])
        counts = window.table + slot * depth * lanes
        if lanes == 16 and depth - 2 < directions:  # a vector for each length is less work
            for length in range(1, depth - 1):
                for k in range(16):
                    counts[length * 16 + k] += change & -<uint16_t>(within[k] == <uint16_t>length)
        else:
            for k in range(directions):
                counts[within[k] * lanes + k] += change
        window.pixels += -1 if leaves else 1


cdef inline void drop_levels(Window* window, Py_ssize_t lanes, bint every) noexcept nogil:
    # Unlist the levels that have left the window, or empty it.
    cdef Py_ssize_t k, kept = 0, count = window.level_count
    cdef int32_t level
    cdef uint16_t* counts
    for k in range(count):
        level = window.levels[k]
        counts = window.table + window.slot_of[level] * window.depth * lanes
        if counts[lanes] and not every:
            window.levels[kept] = level
            kept += 1
            continue
        if every:
            memset(counts, 0, window.depth * lanes * sizeof(uint16_t))
        window.level_count -= 1
        window.free_slots[window.level_count] = window.slot_of[level]
        window.slot_of[level] = 0
    if every:
        window.pixels = 0


cdef inline bint has_any(const uint16_t* counts, Py_ssize_t lanes) noexcept nogil:
    cdef uint64_t four, bits = 0
    cdef Py_ssize_t k
    for k in range(lanes // 4):
        memcpy(&four, counts + 4 * k, sizeof(four))
        bits |= four
    return bits != 0


cdef inline void describe(
    const Window* window, LogTable logs, double* means, directions_t* kind, lanes_t* matrix_kind
) noexcept nogil:
    # With one lane for matrices, the directions are merged.
    cdef int32_t* by_length = window.by_length
    cdef Py_ssize_t lanes = sizeof(directions_t) // sizeof(double)
    cdef Py_ssize_t directions = 4 if directions_t is FourLanes else 13
    cdef Py_ssize_t matrices = 1 if lanes_t is OneLane else directions
    cdef Py_ssize_t i, k, length, longest = 0
    cdef lanes_t* sums = <lanes_t*>window.sums
    cdef lanes_t[ITEM_FEATURES] features
    cdef lanes_t pixels
    cdef int32_t[16] exactly
    cdef const uint16_t* at_least
    cdef bint longer
    cdef double total
    memset(sums, 0, SUMS * sizeof(lanes_t))
    for i in range(window.level_count):
        at_least = window.table + window.slot_of[window.levels[i]] * window.depth * lanes
        length, longer = 0, True
        while longer:
            length += 1
            at_least += lanes
            for k in range(lanes):
                exactly[k] = at_least[k] - at_least[lanes + k]
            longer = has_any(at_least + lanes, lanes)
            if lanes_t is OneLane:
                for k in range(1, lanes):
                    exactly[0] += exactly[k]
            for k in range(<Py_ssize_t>(sizeof(lanes_t) // sizeof(double))):
                by_length[length * lanes + k] += exactly[k]
            add_cell(&sums[0], <double>length, &exactly[0], logs)
        longest = max(longest, length)
        close_level(&sums[0], window.levels[i], window.levels[0])
    for length in range(1, longest + 1):
        add_size(&sums[0], <double>(length - 1), by_length + length * lanes)
        memset(by_length + length * lanes, 0, lanes * sizeof(int32_t))
    for k in range(<Py_ssize_t>(sizeof(lanes_t) // sizeof(double))):
        pixels.lane[k] = window.pixels * (directions // matrices)
    item_features(&sums[0], &pixels, logs, &features[0])
    for i in range(ITEM_FEATURES):
        total = features[i].lane[0]
        for k in range(1, matrices):
            total += features[i].lane[k]
        means[i] = total / matrices


cdef void slide(
    Window* window, const Py_ssize_t* corners, Py_ssize_t count, LogTable logs, bint merged,
    double* features, directions_t* kind,
) noexcept nogil:
    cdef Py_ssize_t lanes = sizeof(directions_t) // sizeof(double), columns = window.columns
    cdef Py_ssize_t k, x, moved
    for k in range(count):
        moved = corners[k] - corners[k - 1] if k else columns
        if 0 <= 2 * moved < columns:
            for x in range(corners[k - 1], corners[k]):
                change_column(window, x, columns, True, kind)
                change_column(window, x + columns, columns, False, kind)
            drop_levels(window, lanes, False)
        else:
            drop_levels(window, lanes, True)
            for x in range(columns):
                change_column(window, corners[k] + x, x + 1, False, kind)
        if merged:
            describe(window, logs, features + k * ITEM_FEATURES, kind, <OneLane*>NULL)
        else:
            describe(window, logs, features + k * ITEM_FEATURES, kind, kind)


def of_windows(
    const Py_ssize_t[::1] corners not None, double[:, ::1] features not None, *,
    const int32_t[::1] canvas not None, const Py_ssize_t[::1] face not None,
    const uint16_t[:, :, ::1] lengths not None, const uint16_t[:, :, ::1] room not None,
    const uint16_t[:, ::1] across not None, uint16_t[:, :, ::1] table not None,
    int32_t[::1] slot_of not None, int32_t[:, ::1] lists not None,
    int32_t[:, ::1] by_length not None, const double[::1] logs not None, bint merged,
):
    """Fill a row of `features` for each window, given the flat position of its first pixel.

    The arguments are those of `Window`. `table`, `slot_of` and `by_length` must be zeros, and are
    left so. `lists` is scratch: two rows with a place for each slot. A window must have from 1 to
    65,535 pixels.
    """
    cdef Window window
    cdef LogTable log_table = LogTable(&logs[0], logs.shape[0])
    cdef Py_ssize_t k, lanes = table.shape[2]
    window.canvas, window.columns, window.across = &canvas[0], across.shape[0], &across[0, 0]
    window.face, window.face_size, window.lanes = &face[0], face.shape[0], lanes
    for k in range(2):
        window.lengths[k], window.room[k] = &lengths[k, 0, 0], &room[k, 0, 0]
    window.table, window.depth, window.slot_of = &table[0, 0, 0], table.shape[1], &slot_of[0]
    window.free_slots, window.levels = &lists[0, 0], &lists[1, 0]
    cdef list owner = []
    window.sums = reserve(owner, SUMS * sizeof(SixteenLanes))
    window.by_length, window.level_count, window.pixels = &by_length[0, 0], 0, 0
    with nogil:
        for k in range(lists.shape[1]):
            window.free_slots[k] = <int32_t>k + 1
        if lanes == 4:
            slide(
                &window, &corners[0], corners.shape[0], log_table, merged,
                &features[0, 0], <FourLanes*>NULL,
            )
        else:
            slide(
                &window, &corners[0], corners.shape[0], log_table, merged,
                &features[0, 0], <SixteenLanes*>NULL,
            )
        drop_levels(&window, lanes, True)
