# Running counts from each window's whole histogram, for few cells or for windows far apart.
#
# A pair belongs to a run of neighbouring windows. It is marked with +1 in the first and -1 after
# the last, so a running sum of the marks across the strip gives each histogram. The cost does not
# depend on the window's size. Windows that do not overlap have their pairs counted directly.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

from cypix_ext.window.counts cimport LOG_BITS, TABLED_COUNTS, Counts, log_unit, n_log_n
from cypix_ext.window.strip cimport (
    Box, Strip, allocate, columns_under, most_columns, number_row, number_t, spend, whole_vectors,
)

cdef enum:
    LANES = 8


cdef struct Marks:
    bint apart  # the windows do not overlap, so `marks` are the histograms themselves
    Py_ssize_t pitch
    uint32_t* marks  # by window and cell. Cell 1 is LANES into a row, and cell 0 just before.
    Py_ssize_t* after  # by column, from -width on: the row of the first window that starts later
    uint32_t* histogram


cdef inline void* open_marks(Strip* strip, const Counts* counts) except NULL:
    cdef Marks* m = <Marks*>allocate(strip, sizeof(Marks), 1)
    cdef Py_ssize_t x, columns = most_columns(strip)
    m.apart = strip.step_x >= strip.width
    m.pitch = whole_vectors(counts.cells - 1, LANES) + LANES
    m.marks = <uint32_t*>allocate(strip, (strip.most_windows + 1) * m.pitch, sizeof(uint32_t))
    m.after = <Py_ssize_t*>allocate(strip, strip.width + columns, sizeof(Py_ssize_t)) + strip.width
    for x in range(columns):
        m.after[x] = min(x // strip.step_x + 1, strip.most_windows) * m.pitch
    m.histogram = <uint32_t*>allocate(strip, m.pitch, sizeof(uint32_t))
    return m


cdef inline void restart_marks(const Strip* strip, Counts* counts) noexcept nogil:
    cdef Marks* m = <Marks*>counts.state
    memset(m.marks, 0, (strip.windows + 1) * m.pitch * sizeof(uint32_t))


cdef inline void mark_row(
    const Strip* strip, Marks* m, const number_t* numbers, Py_ssize_t width, uint32_t amount
) noexcept nogil:
    cdef Py_ssize_t x, window, pitch = m.pitch, step = strip.step_x, windows = strip.windows
    cdef const Py_ssize_t* after = m.after
    cdef uint32_t* marks = m.marks + LANES - 1
    cdef uint32_t* cell
    if m.apart:
        for x in range(width):  # window by window within, so that no count waits for the last
            for window in range(windows):
                marks[window * pitch + numbers[window * step + x]] += amount
    else:
        for x in range(columns_under(strip, width)):
            cell = marks + numbers[x]
            cell[after[x - width]] += amount
            cell[after[x]] -= amount


cdef inline int move_marks(
    Strip* strip, Counts* counts, Py_ssize_t top, Py_ssize_t first, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. No row before `first` was counted.
    cdef Marks* m = <Marks*>counts.state
    cdef Py_ssize_t k, z
    cdef const Box* box
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        for z in range(box.depth if top + box.height > first else 0):
            number_row(strip, box, counts.key, z, top + box.height - 1, numbers)
            mark_row(strip, m, numbers, box.width, 1)
            if top > first:
                number_row(strip, box, counts.key, z, top - 1, numbers)
                mark_row(strip, m, numbers, box.width, <uint32_t>-1)
        spend(strip, box.depth * columns_under(strip, box.width))
    return 0


cdef inline uint64_t sum_of_squares(const uint32_t* n, Py_ssize_t cells) noexcept nogil:
    cdef Py_ssize_t cell
    cdef uint64_t total = 0
    for cell in range(cells):
        total += <uint64_t>n[cell] * n[cell]
    return total


cdef inline uint32_t sum_of(const uint32_t* n, Py_ssize_t cells) noexcept nogil:
    cdef Py_ssize_t cell
    cdef uint32_t total = 0
    for cell in range(cells):
        total += n[cell]
    return total


cdef inline uint64_t greatest(const uint32_t* n, Py_ssize_t cells) noexcept nogil:
    cdef Py_ssize_t cell
    cdef uint32_t most = 0
    for cell in range(cells):
        most = max(most, n[cell])
    return most


cdef inline int64_t sum_of_logs(
    const Counts* counts, const uint32_t* n, Py_ssize_t cells, Py_ssize_t part
) noexcept nogil:
    cdef const int64_t* table = counts.tables[part]
    cdef Py_ssize_t cell
    cdef int64_t total = 0
    if counts.pairs < TABLED_COUNTS:
        for cell in range(cells):
            total += table[n[cell]]
    else:
        for cell in range(cells):
            total += n_log_n(counts, n[cell], part)
    return total


cdef inline int read_marks(Strip* strip, Counts* counts) except -1 nogil:
    cdef Marks* m = <Marks*>counts.state
    cdef Py_ssize_t window, cell, diagonal = counts.diagonal
    cdef Py_ssize_t cells = m.pitch - LANES
    cdef uint32_t* running = m.histogram
    cdef const uint32_t* n
    cdef int64_t weights, logs
    memset(running, 0, cells * sizeof(uint32_t))
    for window in range(strip.windows):
        n = m.marks + window * m.pitch + LANES
        if not m.apart:
            for cell in range(cells):
                running[cell] += n[cell]
            n = running
        if counts.squares:
            counts.squares[window] = sum_of_squares(n, cells) + sum_of_squares(n, diagonal)
        if counts.logs[0]:
            weights = <int64_t>sum_of(n, cells) + sum_of(n, diagonal)
            logs = sum_of_logs(counts, n, cells, 0) + (weights << LOG_BITS)
            counts.logs[0][window] = logs * log_unit(0)
        if counts.logs[1]:
            counts.logs[1][window] = sum_of_logs(counts, n, cells, 1) * log_unit(1)
        if counts.peaks:
            counts.peaks[window] = max(greatest(n, cells), 2 * greatest(n, diagonal))
    return spend(strip, strip.windows * cells)
