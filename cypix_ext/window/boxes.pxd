# Box sums: for each window, the sum of a term over the pairs of one offset.
#
# As the strip moves down a row, each column of pairs gains one term and loses another. Those
# changes are small, so they are summed across the window in the narrowest lanes that hold them,
# and only then added to the windows' totals, which are whole numbers held exactly in doubles.
#
# With a step, and at the top of a strip, few rows of windows are wanted. Then the terms are
# summed down each column first, and across only when a row of windows is due.

from libc.stdint cimport int16_t, int32_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.across cimport LANES, Runs, lane_t, sum_across
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport (
    DIFFERENCE, FIRST, SUM, Box, Key, Strip, allocate, columns_under, key_of, most_columns,
    padded_t, spend, whole_vectors,
)


# The term of a pair whose key is k: k to the power 0 to 4, `scale / (1 + k)`, or `table[k]`.
cdef enum Term:
    ONE, LINEAR, SQUARE, CUBE, FOURTH, RECIPROCAL, TABLE


cdef struct BoxSum:
    Term term
    float scale
    const double* table  # with 0 at index -1
    Py_ssize_t lane_bytes
    double* columns
    double* totals


# The sums that read the same key from the pairs of the same offset.
cdef struct BoxSums:
    Box box
    Runs runs
    Key key
    Py_ssize_t count
    BoxSum* sums


cdef struct BoxScratch:
    void* entering  # keys, by plane and column
    void* leaving
    Py_ssize_t pitch
    void* changes
    void* runs
    void* across


cdef inline BoxScratch box_scratch(Strip* strip) except *:
    cdef BoxScratch scratch
    scratch.pitch = whole_vectors(most_columns(strip), LANES)
    scratch.entering = allocate(strip, strip.depth * scratch.pitch, sizeof(int32_t))
    scratch.leaving = allocate(strip, strip.depth * scratch.pitch, sizeof(int32_t))
    scratch.changes = allocate(strip, scratch.pitch, sizeof(double))
    scratch.runs = allocate(strip, scratch.pitch, sizeof(double))
    scratch.across = allocate(strip, scratch.pitch, sizeof(double))
    return scratch


cdef inline Specialised keys_by(
    const padded_t* first, const padded_t* second, Py_ssize_t count, Key key, padded_t* keys
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(whole_vectors(count, LANES)):
        keys[x] = key_of(first[x], second[x], key)


cdef inline void read_keys(
    const Strip* strip, const BoxSums* group, Py_ssize_t y, Py_ssize_t pitch, padded_t* keys
) noexcept nogil:
    cdef Py_ssize_t z, count = columns_under(strip, group.box.width)
    cdef const padded_t* row
    for z in range(group.box.depth):
        row = <const padded_t*>strip.levels + z * strip.plane_stride + y * strip.row_stride
        if group.key == DIFFERENCE:
            keys_by(row + group.box.first, row + group.box.second, count, DIFFERENCE, keys)
        elif group.key == SUM:
            keys_by(row + group.box.first, row + group.box.second, count, SUM, keys)
        else:
            keys_by(row + group.box.first, row + group.box.second, count, FIRST, keys)
        keys += pitch


cdef inline int32_t reciprocal(int32_t key, float scale) noexcept nogil:
    return <int32_t>(scale / <float>(key + 1) + <float>0.5)


cdef inline int32_t term_of(padded_t key, Term term, float scale) noexcept nogil:
    cdef padded_t zero = 0
    cdef int32_t k = max(key, zero)
    if term == ONE:
        return key >= 0
    if term == RECIPROCAL:
        return reciprocal(k, scale) & -<int32_t>(key >= 0)
    if term == LINEAR:
        return k
    return k * k if term == SQUARE else k * k * k if term == CUBE else (k * k) * (k * k)


cdef inline Specialised change_by(
    const BoxSum* s, Term term, const padded_t* entering, const padded_t* leaving,
    Py_ssize_t count, bint adds, lane_t* changes,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float scale = s.scale
    cdef const double* table = s.table
    cdef lane_t change
    for x in range(whole_vectors(count, LANES)):
        if term == TABLE:
            change = <lane_t>(table[entering[x]] - (table[leaving[x]] if leaving else 0))
        else:
            change = <lane_t>(
                term_of(entering[x], term, scale)
                - (term_of(leaving[x], term, scale) if leaving else 0)
            )
        changes[x] = changes[x] + change if adds else change


cdef inline void change_row(
    const BoxSum* s, const padded_t* entering, const padded_t* leaving, Py_ssize_t count,
    bint adds, lane_t* changes,
) noexcept nogil:
    # Set `changes`, or add to them, the terms that enter less those that leave (if not NULL).
    if s.term == ONE:
        change_by(s, ONE, entering, leaving, count, adds, changes)
    elif s.term == LINEAR:
        change_by(s, LINEAR, entering, leaving, count, adds, changes)
    elif s.term == SQUARE:
        change_by(s, SQUARE, entering, leaving, count, adds, changes)
    elif lane_t is not uint16_t:
        if s.term == CUBE:
            change_by(s, CUBE, entering, leaving, count, adds, changes)
        elif s.term == FOURTH:
            change_by(s, FOURTH, entering, leaving, count, adds, changes)
        elif s.term == RECIPROCAL:
            change_by(s, RECIPROCAL, entering, leaving, count, adds, changes)
        elif lane_t is double:
            change_by(s, TABLE, entering, leaving, count, adds, changes)


cdef inline bint any_change(const lane_t* changes, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t x
    cdef int16_t found = 0
    for x in range(count):
        found |= changes[x] != 0
    return found


cdef inline bint slide_sum(
    const Strip* strip, const BoxSums* group, BoxSum* s, BoxScratch* scratch,
    const padded_t* entering, lane_t* changes,
) noexcept nogil:
    # Move one sum down a row, and say whether it may have changed.
    cdef Py_ssize_t x, z, count = columns_under(strip, group.box.width)
    cdef lane_t* across = <lane_t*>scratch.across
    cdef const padded_t* leaving = <const padded_t*>scratch.leaving
    cdef double* totals = s.totals
    for z in range(group.box.depth):
        x = z * scratch.pitch
        change_row(s, entering + x, leaving + x, count, z > 0, changes)
    if s.term == ONE and not any_change(changes, count):
        return False
    sum_across(changes, group.runs, strip.windows, <lane_t*>scratch.runs, across)
    for x in range(whole_vectors(strip.windows, LANES)):
        if lane_t is uint16_t:
            totals[x] += <int16_t>across[x]
        elif lane_t is uint32_t:
            totals[x] += <int32_t>across[x]
        else:
            totals[x] += across[x]
    return True


cdef inline bint slide_sums(
    const Strip* strip, const BoxSums* group, Py_ssize_t top, BoxScratch* scratch,
    padded_t* entering,
) noexcept nogil:
    # Move the sums down a row, to the windows that start at `top`. Returns whether their number
    # of pairs may have changed.
    cdef bint alike = strip.alike_start < top <= strip.alike_stop - strip.height
    cdef bint recounted = False, changed
    cdef const Box* box = &group.box
    cdef BoxSum* s
    cdef Py_ssize_t k
    read_keys(strip, group, top + box.height - 1, scratch.pitch, entering)
    read_keys(strip, group, top - 1, scratch.pitch, <padded_t*>scratch.leaving)
    for k in range(group.count):
        s = &group.sums[k]
        if s.term == ONE and alike:
            continue
        if s.lane_bytes == 2:
            changed = slide_sum(strip, group, s, scratch, entering, <uint16_t*>scratch.changes)
        elif s.lane_bytes == 4:
            changed = slide_sum(strip, group, s, scratch, entering, <uint32_t*>scratch.changes)
        else:
            changed = slide_sum(strip, group, s, scratch, entering, <double*>scratch.changes)
        recounted |= changed and s.term == ONE
    return recounted


cdef inline void add_columns(const Strip* strip, Py_ssize_t width, BoxSum* s) noexcept nogil:
    # Add the sums of each window's columns to its total.
    cdef Py_ssize_t window, x, step = strip.step_x
    cdef const double* columns
    cdef double total = 0
    for window in range(strip.windows):
        columns = s.columns + window * step
        if window and 2 * step < width:
            for x in range(-step, 0):
                total += columns[x + width] - columns[x]
        else:
            total = 0
            for x in range(width):
                total += columns[x]
        s.totals[window] += total


cdef inline int sum_down_columns(
    Strip* strip, const BoxSums* group, Py_ssize_t top, BoxScratch* scratch, padded_t* entering
) except -1 nogil:
    # Add the sums of the windows that start at `top` to totals that were cleared. Unless `afresh`,
    # the columns hold the sums of the windows one step up.
    cdef const Box* box = &group.box
    cdef bint afresh = strip.afresh
    cdef padded_t* leaving = NULL if afresh else <padded_t*>scratch.leaving
    cdef Py_ssize_t k, y, z, at, count = columns_under(strip, box.width), bottom = top + box.height
    if afresh:
        for k in range(group.count):
            memset(group.sums[k].columns, 0, scratch.pitch * sizeof(double))
    for y in range(top if afresh else bottom - strip.step_y, bottom):
        read_keys(strip, group, y, scratch.pitch, entering)
        if leaving:
            read_keys(strip, group, y - box.height, scratch.pitch, leaving)
        for k in range(group.count):
            for z in range(box.depth):
                at = z * scratch.pitch
                change_row(
                    &group.sums[k], entering + at, leaving + at if leaving else leaving, count,
                    True, group.sums[k].columns,
                )
        spend(strip, count * box.depth)
    for k in range(group.count):
        add_columns(strip, box.width, &group.sums[k])
    return 0
