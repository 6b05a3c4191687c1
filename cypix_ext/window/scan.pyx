# The scan of one tile: down each strip of each plane, with every sum kept up to date row by row.
# Also built for AVX2.
# Also built for AVX-512.

cimport cython
from cpython.pycapsule cimport PyCapsule_New
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.common cimport level_t
from cypix_ext.window cimport boxes, byte_lanes, columns, comparisons, counts, lanes, vectors, walk
from cypix_ext.window.boxes cimport BoxScratch, BoxSum, BoxSums
from cypix_ext.window.byte_lanes cimport BYTE_GAINS, fill_byte_gains
from cypix_ext.window.counters cimport Counter, finish_rows, move_counts, open_counter, open_terms
from cypix_ext.window.counts cimport TABLED_COUNTS, TALLY_CELLS, rounded_log
from cypix_ext.window.means cimport STRETCH, Cursor, Row, Segment, next_segment
from cypix_ext.window.strip cimport (
    CELL, DIFFERENCE, FIRST, SLACK, SUM, SYMMETRIC_CELL, Strip, allocate, box_of, padded_t, spend,
    whole_vectors,
)
from cypix_ext.window.vectors cimport BUNDLE, VECTOR_BYTES

KEYS = {
    "difference": DIFFERENCE, "sum": SUM, "first": FIRST, "cell": CELL,
    "symmetric_cell": SYMMETRIC_CELL,
}
METHODS = {
    "matches": counts.MATCHES, "lanes": counts.LANES, "marks": counts.MARKS, "walk": counts.WALK,
    "tallies": counts.TALLIES, "columns": counts.COLUMNS,
}
STATISTICS = ("squares", "entropy", "entropy_residual", "peak")  # as in counters.pxd
RECIPROCAL, TABLE, TABLES_A_BUNDLE = boxes.RECIPROCAL, boxes.TABLE, BUNDLE
MOST_MATCHED_PAIRS, MOST_LANE_PAIRS = comparisons.MOST_MATCHED_PAIRS, lanes.MOST_LANE_PAIRS
MOST_LISTED_CELLS, MOST_TALLIED_CELLS = walk.MOST_LISTED_CELLS, TALLY_CELLS
MOST_COLUMN_PAIRS, MOST_COLUMN_CELLS = columns.MOST_COLUMN_PAIRS, columns.MOST_COLUMN_CELLS
BYTES_AT_ONCE, SPARE_LEVELS = vectors.BYTES_AT_ONCE, SLACK
TABLE_LENGTH = 2 * TABLED_COUNTS + 2 * lanes.GAINS + BYTE_GAINS
MOST_BYTE_PAIRS = byte_lanes.MOST_BYTE_PAIRS


def fill_tables(int64_t[::1] tables not None):
    """Fill `TABLE_LENGTH` zeros with both parts of n log n, and then with their gains."""
    cdef Py_ssize_t part, n
    cdef int64_t* logs
    cdef int32_t* byte_gains = <int32_t*>&tables[2 * TABLED_COUNTS + 2 * lanes.GAINS]
    with nogil:
        for part in range(2):
            logs = &tables[part * TABLED_COUNTS]
            for n in range(TABLED_COUNTS):
                logs[n] = rounded_log(n, part)
            lanes.fill_gains(logs, part, &tables[2 * TABLED_COUNTS + part * lanes.GAINS])
            fill_byte_gains(logs, byte_gains + part * BYTE_GAINS)


def pad(
    const level_t[:, :, :] levels not None, const uint8_t[:, :, :] valid,
    padded_t[:, :, :] padded not None, Py_ssize_t front, Py_ssize_t top, Py_ssize_t left,
):
    """Copy the valid levels to `padded`, from (front, top, left) on, and fill the rest with -1."""
    cdef Py_ssize_t z, y, x, width = min(levels.shape[2], padded.shape[2] - left)
    cdef const level_t* row
    cdef const uint8_t* flags
    cdef padded_t* out
    with nogil:
        for z in range(padded.shape[0]):
            for y in range(padded.shape[1]):
                out = &padded[z, y, 0]
                if not (0 <= z - front < levels.shape[0] and 0 <= y - top < levels.shape[1]):
                    memset(out, -1, padded.shape[2] * sizeof(padded_t))
                    continue
                memset(out, -1, left * sizeof(padded_t))
                out += left
                memset(out + width, -1, (padded.shape[2] - left - width) * sizeof(padded_t))
                row = &levels[z - front, y - top, 0]
                if valid is None:
                    for x in range(width):
                        out[x] = row[x]
                else:
                    flags = &valid[z - front, y - top, 0]
                    for x in range(width):
                        out[x] = row[x] | -(flags[x] == 0)


cdef struct Matrix:
    double* sums  # by row and window
    double* share
    double* present
    Py_ssize_t group_count, counter_count
    BoxSums* groups
    Counter* counters


cdef struct State:
    Strip strip
    const char* levels
    Py_ssize_t planes, rows, columns, step_z
    Py_ssize_t sum_count, pitch
    Matrix* matrices
    BoxScratch scratch
    Row row


cdef int update_sums(State* state, Matrix* matrix, Py_ssize_t top, padded_t* keys) except -1 nogil:
    # Returns whether the number of pairs may have changed.
    cdef Strip* strip = &state.strip
    cdef Py_ssize_t k
    cdef bint recounted = False
    if top and strip.step_y == strip.step_x == 1:
        for k in range(matrix.group_count):
            recounted |= boxes.slide_sums(strip, &matrix.groups[k], top, &state.scratch, keys)
        spend(strip, matrix.group_count * strip.windows)
        return recounted
    for k in range(matrix.group_count):
        boxes.clear_totals(&matrix.groups[k], state.pitch)
    for k in range(matrix.group_count):
        boxes.sum_down_columns(strip, &matrix.groups[k], top, &state.scratch, keys)
    return True


cdef int update(Cursor* cursor, Py_ssize_t number) except -1 nogil:
    cdef State* state = <State*>cursor.scan
    cdef Strip* strip = &state.strip
    cdef Matrix* matrix = &state.matrices[number]
    cdef Py_ssize_t k, x, top = cursor.row * strip.step_y, windows = strip.windows
    cdef bint recounted
    cdef void* scratch = state.scratch.entering
    cdef const double* pairs = matrix.sums
    cdef double* present = matrix.present
    cdef double* share = matrix.share
    cdef Counter* counter
    if strip.wide:
        recounted = update_sums(state, matrix, top, <int32_t*>scratch)
    else:
        recounted = update_sums(state, matrix, top, <int16_t*>scratch)
    if recounted:
        cursor.recounted = True
        for x in range(windows):
            present[x] = 1.0 if pairs[x] > 0 else 0.0
        for x in range(windows):
            share[x] = present[x] / (pairs[x] if pairs[x] > 1 else 1.0)
    for k in range(matrix.counter_count):
        counter = &matrix.counters[k]
        if strip.wide:
            move_counts(strip, &counter.counts, top, <uint32_t*>scratch)
        else:
            move_counts(strip, &counter.counts, top, <uint16_t*>scratch)
        finish_rows(strip, counter, pairs, recounted)
    return 0


cdef int advance(Cursor* cursor) except -1 nogil:
    cdef State* state = <State*>cursor.scan
    cdef Strip* strip = &state.strip
    cursor.recounted = False
    cursor.row += 1
    if cursor.row == state.rows:
        cursor.row, cursor.column = 0, cursor.column + cursor.windows
    if cursor.column == state.columns:
        cursor.column, cursor.plane = 0, cursor.plane + 1
    if cursor.plane == state.planes:
        return False
    cursor.windows = strip.windows = min(strip.most_windows, state.columns - cursor.column)
    strip.afresh, strip.last_row = cursor.row == 0 or strip.rows_apart, cursor.row + 1 == state.rows
    strip.levels = state.levels + (4 if strip.wide else 2) * (
        cursor.plane * state.step_z * strip.plane_stride + cursor.column * strip.step_x
    )
    return True


cdef const Row* read(Cursor* cursor, Py_ssize_t number, Py_ssize_t start) noexcept nogil:
    cdef State* state = <State*>cursor.scan
    cdef const Matrix* matrix = &state.matrices[number]
    cdef Py_ssize_t k
    for k in range(state.sum_count):
        state.row.sums[k] = matrix.sums + k * state.pitch + start
    state.row.share, state.row.present = matrix.share + start, matrix.present + start
    state.row.count = min(cursor.windows - start, <Py_ssize_t>STRETCH)
    return &state.row


@cython.final
cdef class Scan:
    """One pass over the windows of a tile.

    Args:
        padded: The levels by (row, plane, column), as `pad` fills them. Their columns are a
            multiple of the step, and `SPARE_LEVELS` more lie after their end.
        layout: The `Layout` of cypix/_core/windows.py.
        shape: How many windows there are along each of three axes.
        alike: The (start, stop) of rows of `padded` that are all valid in the same places.
        tables: What `fill_tables` filled.
        checkpoint: Called now and then; it raises to stop the scan.
    """

    cdef State state
    cdef Cursor position
    cdef const int64_t* tables
    cdef list kept  # what the pointers lead to

    def __init__(
        self, padded, layout, tuple shape, tuple alike, const int64_t[::1] tables not None,
        checkpoint,
    ):
        cdef State* state = &self.state
        cdef Strip* strip = &state.strip
        cdef const uint8_t[:, :, ::1] raw = padded.view("u1")
        cdef Py_ssize_t k, matrices = len(layout.matrices)
        self.kept, self.tables = [raw, layout, tables, checkpoint], &tables[0]
        strip.owner = <void*>self.kept
        state.levels, strip.wide = <const char*>&raw[0, 0, 0], padded.itemsize == 4
        strip.plane_stride = padded.shape[2]
        strip.row_stride = padded.shape[1] * strip.plane_stride
        strip.bins, strip.checkpoint = layout.bins, <void*>checkpoint
        strip.depth, strip.height, strip.width = layout.window
        strip.alike_start, strip.alike_stop = alike
        state.step_z, strip.step_y, strip.step_x = layout.step
        strip.rows_apart = strip.step_y > 1 and 2 * strip.step_y > strip.height
        state.planes, state.rows, state.columns = shape
        cdef Py_ssize_t width = state.columns, span = strip.plane_stride // strip.step_x
        if state.step_z == 1 and span < 2 * width:
            state.planes, state.columns = 1, (state.planes - 1) * span + width
        strip.most_windows = min(layout.strip, state.columns)
        state.sum_count = layout.sums
        state.pitch = whole_vectors(strip.most_windows, max(<int>VECTOR_BYTES, 32)) + 8
        state.row.sums = <const double**>allocate(strip, state.sum_count, sizeof(double*))
        state.scratch = boxes.box_scratch(strip)
        state.matrices = <Matrix*>allocate(strip, matrices * sizeof(Matrix), 1)
        for k, (groups, counters) in enumerate(layout.matrices):
            self.open_matrix(&state.matrices[k], groups, counters)
        self.position = Cursor(
            matrices=matrices, most_windows=strip.most_windows, span=span, width=width, plane=0,
            row=-1, column=0, windows=0, recounted=False, scan=state, advance=advance,
            update=update, read=read,
        )

    cdef int open_matrix(self, Matrix* matrix, tuple groups, tuple counters) except -1:
        cdef Strip* strip = &self.state.strip
        cdef Py_ssize_t k, n, row, pitch = self.state.pitch
        matrix.share = <double*>allocate(strip, (2 + self.state.sum_count) * pitch, sizeof(double))
        matrix.present, matrix.sums = matrix.share + pitch, matrix.share + 2 * pitch
        matrix.group_count, matrix.counter_count = len(groups), len(counters)
        matrix.groups = <BoxSums*>allocate(strip, len(groups) * sizeof(BoxSums), 1)
        matrix.counters = <Counter*>allocate(strip, len(counters) * sizeof(Counter), 1)
        for k, group in enumerate(groups):
            self.open_group(&matrix.groups[k], group, matrix.sums)
        for k, counter in enumerate(counters):
            for n, row in enumerate(counter.rows):
                matrix.counters[k].rows[n] = matrix.sums + row * pitch if row else NULL
            open_counter(&matrix.counters[k], strip, counter, self.tables)
            open_terms(&matrix.counters[k].counts, strip, counter, matrix.sums, pitch)
        return 0

    cdef int open_group(self, BoxSums* group, plan, double* sums) except -1:
        cdef Strip* strip = &self.state.strip
        cdef const double[:, ::1] table
        cdef Py_ssize_t k, n, row
        cdef BoxSum* s
        group.box, group.key = box_of(strip, plan.offset), plan.key
        group.count = len(plan.terms)
        group.sums = <BoxSum*>allocate(strip, group.count * sizeof(BoxSum), 1)
        for k, term in enumerate(plan.terms):
            s = &group.sums[k]
            s.term, s.lane_bytes, s.scale = term.kind, term.lane_bytes, term.scale
            s.counts_pairs, s.bundled = term.rows == (0,), len(term.rows) > 1
            for n, row in enumerate(term.rows):
                s.totals[n] = sums + row * self.state.pitch
            s.columns = allocate(strip, self.state.scratch.pitch, s.lane_bytes)
            if term.table is not None:
                table = term.table
                s.table = &table[1, 0]
        return 0

    def cursor(self):
        """The scan's `Cursor` (see means.pxd), for the kernels of other modules."""
        return PyCapsule_New(&self.position, NULL, NULL)

    def copy_sums(self, double[:, :, :, :, ::1] out not None):
        """Run the scan, and keep all its sums by (matrix, row of sums, plane, row, column)."""
        cdef Cursor* at = &self.position
        cdef Py_ssize_t matrix, k, x
        cdef const double* sums
        cdef Segment part
        with nogil:
            while advance(at):
                for matrix in range(at.matrices):
                    update(at, matrix)
                    part = Segment(0, 0, 0, 0)
                    while next_segment(at, &part):
                        sums = self.state.matrices[matrix].sums + part.start
                        for k in range(self.state.sum_count):
                            for x in range(part.count):
                                out[matrix, k, part.plane, at.row, part.column + x] = sums[x]
                            sums += self.state.pitch
