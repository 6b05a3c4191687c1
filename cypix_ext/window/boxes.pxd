# Box sums: for each window, the sum of a term over the pairs of one offset.
#
# As the strip moves down a row, each column of pairs gains one term and loses another. Those
# changes are small, so they are summed across the window in the narrowest lanes that hold them,
# and only then added to the windows' totals, which are whole numbers held exactly in doubles.
#
# With a step, and at the top of a strip, few rows of windows are wanted. Then the terms are
# summed down each column first, and across only when a row of windows is due.

from libc.stdint cimport int16_t, int32_t, int64_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.across cimport LANES, lane_t, add_bundles_across, sum_across
from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.strip cimport (
    DIFFERENCE, FIRST, SUM, Box, Key, Strip, allocate, columns_under, key_of, most_columns,
    padded_t, spend, whole_vectors,
)
from cypix_ext.window.vectors cimport BUNDLE


# The term of a pair whose key is k: k to the power 0 to 4, `scale / (1 + k)`, or `table[k]`.
cdef enum Term:
    ONE, LINEAR, SQUARE, CUBE, FOURTH, RECIPROCAL, TABLE


# A change is the terms that enter, less those that leave.
cdef enum Update:
    SET_CHANGE, ADD_CHANGE, ADD_ENTERING


cdef struct BoxSum:
    Term term
    bint counts_pairs
    # Four tables may be bundled: their terms lie side by side, so that one look-up and one vector
    # addition serve them all. Each has totals of its own.
    bint bundled
    float scale
    const double* table  # with zeros for the key -1
    Py_ssize_t lane_bytes  # ONE needs 2, each table 8; other terms 4, or 2 for powers up to 2
    void* columns
    double* totals[BUNDLE]


# The sums that read the same key from the pairs of the same offset.
cdef struct BoxSums:
    Box box
    Key key
    Py_ssize_t count
    BoxSum* sums


cdef struct BoxScratch:
    void* entering  # keys, by plane and column
    void* leaving
    Py_ssize_t pitch
    void* changes
    void* across


cdef inline BoxScratch box_scratch(Strip* strip) except *:
    cdef BoxScratch scratch
    scratch.pitch = whole_vectors(most_columns(strip), LANES)
    scratch.entering = allocate(strip, strip.depth * scratch.pitch, sizeof(int32_t))
    scratch.leaving = allocate(strip, strip.depth * scratch.pitch, sizeof(int32_t))
    scratch.changes = allocate(strip, BUNDLE * scratch.pitch, sizeof(double))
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


cdef inline Specialised look_up_changes(
    const double* table, Py_ssize_t tables, const padded_t* entering, const padded_t* leaving,
    Py_ssize_t count, Update update, double* out,
) noexcept nogil:
    # Each step makes four changes: a bundle for one pair, or those of one table for four pairs.
    cdef Py_ssize_t k, pair, term, pairs = BUNDLE // tables
    cdef double changes[BUNDLE]
    for _ in range(whole_vectors(count, LANES) // pairs):
        for k in range(BUNDLE):
            pair, term = k // tables, k % tables
            changes[k] = table[entering[pair] * tables + term]
            changes[k] -= 0 if update == ADD_ENTERING else table[leaving[pair] * tables + term]
        for k in range(BUNDLE):
            out[k] = changes[k] if update == SET_CHANGE else out[k] + changes[k]
        entering += pairs
        leaving += pairs
        out += BUNDLE


cdef inline Specialised change_by(
    const BoxSum* s, Term term, const padded_t* entering, const padded_t* leaving,
    Py_ssize_t count, Update update, lane_t* out,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float scale = s.scale
    cdef lane_t change
    for x in range(whole_vectors(count, LANES)):
        change = term_of(entering[x], term, scale)
        change -= 0 if update == ADD_ENTERING else term_of(leaving[x], term, scale)
        out[x] = change if update == SET_CHANGE else out[x] + change


cdef inline Specialised change_row(
    const BoxSum* s, const padded_t* entering, const padded_t* leaving, Py_ssize_t count,
    Update update, lane_t* out,
) noexcept nogil:
    if lane_t is double:
        if s.bundled:
            look_up_changes(s.table, BUNDLE, entering, leaving, count, update, out)
        else:
            look_up_changes(s.table, 1, entering, leaving, count, update, out)
    elif s.term == LINEAR:
        change_by(s, LINEAR, entering, leaving, count, update, out)
    elif s.term == SQUARE:
        change_by(s, SQUARE, entering, leaving, count, update, out)
    elif lane_t is uint16_t:
        change_by(s, ONE, entering, leaving, count, update, out)
    elif s.term == RECIPROCAL:
        change_by(s, RECIPROCAL, entering, leaving, count, update, out)
    elif s.term == CUBE:
        change_by(s, CUBE, entering, leaving, count, update, out)
    else:
        change_by(s, FOURTH, entering, leaving, count, update, out)


cdef inline void change_planes(
    const BoxSum* s, const BoxScratch* scratch, const padded_t* entering, Py_ssize_t depth,
    Py_ssize_t count, Update update, lane_t* out,
) noexcept nogil:
    # Update `out` with the keys of every plane of a row of pairs.
    cdef const padded_t* leaving = <const padded_t*>scratch.leaving
    for _ in range(depth):
        if update == SET_CHANGE:
            change_row(s, entering, leaving, count, SET_CHANGE, out)
            update = ADD_CHANGE
        elif update == ADD_CHANGE:
            change_row(s, entering, leaving, count, ADD_CHANGE, out)
        else:
            change_row(s, entering, leaving, count, ADD_ENTERING, out)
        entering += scratch.pitch
        leaving += scratch.pitch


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
    cdef Py_ssize_t x, count = columns_under(strip, group.box.width)
    cdef lane_t* across = <lane_t*>scratch.across
    cdef double* totals = s.totals[0]
    change_planes(s, scratch, entering, group.box.depth, count, SET_CHANGE, changes)
    if s.counts_pairs and not any_change(changes, count):
        return False
    if lane_t is double:
        if s.bundled:
            add_bundles_across(changes, group.box.width, strip.windows, s.totals)
            return True
    sum_across(changes, group.box.width, strip.windows, across)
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
        if s.counts_pairs and alike:
            continue
        if s.lane_bytes == 2:
            changed = slide_sum(strip, group, s, scratch, entering, <uint16_t*>scratch.changes)
        elif s.lane_bytes == 4:
            changed = slide_sum(strip, group, s, scratch, entering, <uint32_t*>scratch.changes)
        else:
            changed = slide_sum(strip, group, s, scratch, entering, <double*>scratch.changes)
        recounted |= changed and s.counts_pairs
    return recounted


cdef inline void add_columns(
    const Strip* strip, const BoxSums* group, const lane_t* columns, BoxScratch* scratch,
    double* totals,
) noexcept nogil:
    # Add the sums of each window's columns to its total.
    cdef Py_ssize_t x, window, step = strip.step_x, width = group.box.width
    cdef double* widened = <double*>scratch.changes
    cdef double* across = <double*>scratch.across
    cdef int64_t total
    if lane_t is not double and 2 * step > width > 8:
        for window in range(strip.windows):
            total = 0
            for x in range(width):
                total += <int64_t>columns[window * step + x]
            totals[window] += total
        return
    for x in range(whole_vectors(columns_under(strip, width), LANES)):
        if lane_t is double:
            widened[x] = columns[x]
        else:
            widened[x] = <int32_t>columns[x]
    sum_across(widened, width, columns_under(strip, 1), across)
    for window in range(strip.windows):
        totals[window] += across[window * step]


cdef inline void clear_totals(const BoxSums* group, Py_ssize_t windows) noexcept nogil:
    cdef Py_ssize_t k, n
    for k in range(group.count):
        for n in range(BUNDLE if group.sums[k].bundled else 1):
            memset(group.sums[k].totals[n], 0, windows * sizeof(double))


cdef inline int sum_down_columns(
    Strip* strip, const BoxSums* group, Py_ssize_t top, BoxScratch* scratch, padded_t* entering
) except -1 nogil:
    # Add the sums of the windows that start at `top` to totals that were cleared. Unless the strip
    # starts afresh, the columns hold the sums of the windows one step up.
    cdef const Box* box = &group.box
    cdef Update update = ADD_ENTERING if strip.afresh else ADD_CHANGE
    cdef Py_ssize_t k, y, count = columns_under(strip, box.width), bottom = top + box.height
    cdef BoxSum* s
    for k in range(group.count if strip.afresh else 0):
        memset(group.sums[k].columns, 0, scratch.pitch * group.sums[k].lane_bytes)
    for y in range(top if strip.afresh else bottom - strip.step_y, bottom):
        read_keys(strip, group, y, scratch.pitch, entering)
        if not strip.afresh:
            read_keys(strip, group, y - box.height, scratch.pitch, <padded_t*>scratch.leaving)
        for k in range(group.count):
            s = &group.sums[k]
            if s.lane_bytes == 2:
                change_planes(s, scratch, entering, box.depth, count, update, <uint16_t*>s.columns)
            elif s.lane_bytes == 4:
                change_planes(s, scratch, entering, box.depth, count, update, <uint32_t*>s.columns)
            else:
                change_planes(s, scratch, entering, box.depth, count, update, <double*>s.columns)
        spend(strip, count * box.depth)
    for k in range(group.count):
        s = &group.sums[k]
        if s.lane_bytes == 2:
            add_columns(strip, group, <uint16_t*>s.columns, scratch, s.totals[0])
        elif s.lane_bytes == 4:
            add_columns(strip, group, <uint32_t*>s.columns, scratch, s.totals[0])
        elif s.bundled:
            add_bundles_across(<double*>s.columns, box.width, strip.windows, s.totals)
        else:
            add_columns(strip, group, <double*>s.columns, scratch, s.totals[0])
    return 0
