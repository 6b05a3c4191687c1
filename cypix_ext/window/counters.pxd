# One histogram of a scan: runs its method of counting, and writes its rows of the matrix's sums.

from libc.stdint cimport int64_t
from libc.string cimport memset

from cypix_ext.window.columns cimport move_columns, open_columns, read_columns, restart_columns
from cypix_ext.window.counts cimport (
    COLUMNS, LANES, LOG_BITS, MARKS, MATCHES, TABLED_COUNTS, TALLIES, WALK,
    CountedTerm, Counts, log_unit, n_log_n,
)
from cypix_ext.window.lanes cimport finish_lanes, move_lanes, open_lanes
from cypix_ext.window.marks cimport move_marks, open_marks, read_marks, restart_marks
from cypix_ext.window.matches cimport move_matches, open_matches, restart_matches
from cypix_ext.window.strip cimport (
    SYMMETRIC_CELL, Box, Strip, allocate, box_of, columns_under, most_columns, number_t,
)
from cypix_ext.window.tallies cimport move_tallies, open_tallies, read_tallies, restart_tallies
from cypix_ext.window.walk cimport open_walk, walk_row


cdef enum Statistic:
    SQUARES, ENTROPY, ENTROPY_RESIDUAL, PEAK
    STATISTICS


cdef struct Counter:
    Counts counts
    double* rows[<int>STATISTICS]  # or NULL
    Py_ssize_t spacing  # of the windows in the method's results: some methods cannot skip any
    Py_ssize_t ends  # how many items each of the matrix's pairs gives
    double* flat_logs[2]  # N * entropy less `logs`, which depends on the number of pairs alone


cdef inline int open_counter(
    Counter* counter, Strip* strip, plan, const int64_t* tables
) except -1:
    # `plan` is a `Counter` of cypix/_core/window_layout.py, and `counter.rows` are set already.
    cdef Counts* counts = &counter.counts
    cdef double* results[<int>STATISTICS]
    cdef Py_ssize_t k
    cdef bint logs
    counts.method, counts.key = plan.method, plan.key
    counts.cells, counts.pairs, counter.ends = plan.cells, plan.pairs, plan.ends
    counts.diagonal = strip.bins if counts.key == SYMMETRIC_CELL else 0
    counts.box_count = len(plan.offsets)
    counts.boxes = <Box*>allocate(strip, counts.box_count * sizeof(Box), 1)
    for k, offset in enumerate(plan.offsets):
        counts.boxes[k] = box_of(strip, offset)
    counts.tables[0], counts.tables[1] = tables, tables + TABLED_COUNTS
    counter.spacing = strip.step_x if counts.method in (MATCHES, COLUMNS, LANES) else 1
    for k in range(<Py_ssize_t>STATISTICS):
        results[k], logs = counter.rows[k], k in (ENTROPY, ENTROPY_RESIDUAL)
        if results[k] and counter.spacing > 1:
            results[k] = <double*>allocate(strip, most_columns(strip), sizeof(double))
        if results[k] and logs:
            counter.flat_logs[k - ENTROPY] = <double*>allocate(
                strip, strip.most_windows, sizeof(double)
            )
    counts.squares, counts.peaks = results[<int>SQUARES], results[<int>PEAK]
    counts.logs[0], counts.logs[1] = results[<int>ENTROPY], results[<int>ENTROPY_RESIDUAL]
    if counts.method == MATCHES:
        counts.state = open_matches(strip, counts)
    elif counts.method == COLUMNS:
        counts.state = open_columns(strip, counts)
    elif counts.method == LANES:
        counts.state = open_lanes(strip, counts, tables + 2 * TABLED_COUNTS)
    elif counts.method == MARKS:
        counts.state = open_marks(strip, counts)
    elif counts.method == TALLIES:
        counts.state = open_tallies(strip)
    else:
        counts.state = open_walk(strip, counts)
    return 0


cdef inline int open_terms(
    Counts* counts, Strip* strip, plan, double* sums, Py_ssize_t pitch
) except -1:
    # The box sums that `plan` reads from the histogram, into the rows of `sums`.
    cdef Py_ssize_t k, cell, row
    counts.term_count = len(plan.terms)
    counts.terms = <CountedTerm*>allocate(strip, counts.term_count * sizeof(CountedTerm), 1)
    for k, (row, place, digits) in enumerate(plan.terms):
        counts.terms[k].totals, counts.terms[k].place = sums + row * pitch, place
        for cell in range(counts.cells - 1):
            counts.terms[k].digits[cell] = digits[cell]
    return 0


cdef inline void restart(const Strip* strip, Counts* counts) noexcept nogil:
    cdef Py_ssize_t part, size = columns_under(strip, 1) * sizeof(double)
    if counts.method == MARKS:
        restart_marks(strip, counts)
        return
    if counts.method == COLUMNS:
        restart_columns(counts)
        return
    if counts.method == TALLIES:
        restart_tallies(strip, counts)
    if counts.method == MATCHES:
        restart_matches(counts)
    if counts.squares:
        memset(counts.squares, 0, size)
    for part in range(2):
        if counts.logs[part]:
            memset(counts.logs[part], 0, size)


cdef inline int move_counts(
    Strip* strip, Counts* counts, Py_ssize_t top, number_t* numbers
) except -1 nogil:
    # Bring the counts to the windows that start at `top`.
    cdef Py_ssize_t y, first = top if strip.afresh else 0
    if counts.method == WALK:
        return walk_row(strip, counts, top, numbers)
    if strip.afresh:
        restart(strip, counts)
    for y in range(top - (strip.height if strip.afresh else strip.step_y) + 1, top + 1):
        if counts.method == LANES:
            move_lanes(strip, counts, y, first, numbers)
        elif counts.method == MARKS:
            move_marks(strip, counts, y, first, numbers)
        elif counts.method == TALLIES:
            move_tallies(strip, counts, y, first, numbers)
        elif y + counts.boxes[0].height <= first:
            continue
        elif counts.method == COLUMNS:
            move_columns(strip, counts, y, numbers)
        else:
            move_matches(strip, counts, y, numbers)
    if counts.method == MARKS:
        read_marks(strip, counts)
    elif counts.method == TALLIES:
        read_tallies(strip, counts)
    elif counts.method == COLUMNS:
        read_columns(strip, counts)
    elif counts.method == LANES:
        finish_lanes(strip, counts, top)
    return 0


cdef inline void find_flat_logs(
    Counter* counter, const double* pairs, Py_ssize_t windows
) noexcept nogil:
    # N H = N log N - sum of n log n. A symmetric matrix splits each cell off its diagonal in two,
    # which adds a bit for each such pair; the weights in `logs` allow for that.
    cdef Py_ssize_t x, part
    cdef int64_t n, logs, bits = 2 if counter.counts.diagonal else 1
    cdef double* flat
    for part in range(2):
        flat = counter.flat_logs[part]
        for x in range(windows if flat else 0):
            n = counter.ends * <int64_t>pairs[x]
            logs = n_log_n(&counter.counts, n, part) + (0 if part else bits * n << LOG_BITS)
            flat[x] = -logs * log_unit(part)


cdef inline void add_flat_logs(Counter* counter, Py_ssize_t windows, double sign) noexcept nogil:
    cdef Py_ssize_t x, part
    cdef const double* flat
    cdef double* row
    for part in range(2):
        flat, row = counter.flat_logs[part], counter.rows[ENTROPY + part]
        for x in range(windows if row else 0):
            row[x] += sign * flat[x]


cdef inline void finish_rows(
    const Strip* strip, Counter* counter, const double* pairs, bint recounted
) noexcept nogil:
    # Turn the method's results into the counter's rows. Unless windows are skipped they are the
    # same memory, and a method that only adds changes to them leaves the flat logs in place.
    cdef const Counts* counts = &counter.counts
    cdef const double* results[<int>STATISTICS]
    cdef Py_ssize_t k, x, spacing = counter.spacing
    cdef bint adds_changes = counts.method in (MATCHES, LANES)
    cdef bint has_flat_logs = adds_changes and spacing == 1 and not strip.afresh
    if has_flat_logs and not recounted:
        return
    if has_flat_logs:
        add_flat_logs(counter, strip.windows, -1)
    if recounted:
        find_flat_logs(counter, pairs, strip.windows)
    results[:] = [counts.squares, counts.logs[0], counts.logs[1], counts.peaks]
    for k in range(<Py_ssize_t>STATISTICS):
        for x in range(strip.windows if results[k] and spacing > 1 else 0):
            counter.rows[k][x] = results[k][x * spacing]
    add_flat_logs(counter, strip.windows, 1)
