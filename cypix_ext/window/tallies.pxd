# Running counts of at most 32 cells, with each window's whole histogram in a vector or two.
#
# A pair is counted by comparing its number with all the cells at once. When the strip moves down a
# row, the change of one window's histogram differs from its left neighbour's by four pairs of each
# box. Those differences are summed over the boxes in bytes, and then across the strip. The cost
# does not depend on the window's size, which suits many offsets that share one histogram.

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t
from libc.string cimport memset

from cypix_ext.window.counts cimport TALLY_CELLS, CountedTerm, Counts
from cypix_ext.window.strip cimport Box, Strip, allocate, most_columns, number_row, number_t, spend


cdef struct Tallies:
    int16_t* histograms  # by window, and by cell from cell 1 on
    int8_t* differences  # likewise, between the changes of the next window and of this one
    int16_t change[TALLY_CELLS + 1]  # of the first window, from cell 0 on
    void* leaving  # the numbers of a row of pairs


cdef inline void* open_tallies(Strip* strip) except NULL:
    cdef Tallies* t = <Tallies*>allocate(strip, sizeof(Tallies), 1)
    t.histograms = <int16_t*>allocate(strip, strip.most_windows, TALLY_CELLS * sizeof(int16_t))
    t.differences = <int8_t*>allocate(strip, strip.most_windows, TALLY_CELLS)
    t.leaving = allocate(strip, most_columns(strip) + 32, sizeof(int32_t))
    return t


cdef inline void restart_tallies(const Strip* strip, Counts* counts) noexcept nogil:
    cdef Tallies* t = <Tallies*>counts.state
    memset(t.histograms, 0, strip.windows * TALLY_CELLS * sizeof(int16_t))


cdef inline void exchange_pairs(
    Tallies* t, const number_t* entering, Py_ssize_t width, Py_ssize_t windows
) noexcept nogil:
    cdef const number_t* leaving = <const number_t*>t.leaving
    cdef int8_t* differences = t.differences
    cdef uint8_t gained, lost, not_gained, not_lost, cell
    cdef Py_ssize_t x, k
    for x in range(width):
        t.change[entering[x]] += 1
        t.change[leaving[x]] -= 1
    for x in range(windows - 1):
        gained, lost = <uint8_t>entering[x + width], <uint8_t>leaving[x + width]
        not_gained, not_lost, cell = <uint8_t>entering[x], <uint8_t>leaving[x], 0
        for k in range(TALLY_CELLS):
            cell += 1
            differences[x * TALLY_CELLS + k] += (
                <int8_t>(cell == gained) - <int8_t>(cell == lost)
                - <int8_t>(cell == not_gained) + <int8_t>(cell == not_lost)
            )


cdef inline void apply_changes(Tallies* t, Py_ssize_t windows) noexcept nogil:
    cdef int16_t* histograms = t.histograms
    cdef int8_t* differences = t.differences
    cdef int16_t[TALLY_CELLS] change
    cdef Py_ssize_t x, k
    for k in range(TALLY_CELLS):
        change[k] = t.change[1 + k]
    for x in range(windows):
        for k in range(TALLY_CELLS):
            histograms[x * TALLY_CELLS + k] += change[k]
        for k in range(TALLY_CELLS):
            change[k] += differences[x * TALLY_CELLS + k]
    memset(t.change, 0, sizeof(t.change))
    memset(differences, 0, windows * TALLY_CELLS)


cdef inline int move_tallies(
    Strip* strip, Counts* counts, Py_ssize_t top, Py_ssize_t first, number_t* numbers
) except -1 nogil:
    # Move down a row, to the windows that start at `top`. No row before `first` was counted.
    cdef Tallies* t = <Tallies*>counts.state
    cdef Py_ssize_t k, z
    cdef const Box* box
    if top <= first:
        memset(t.leaving, 0, most_columns(strip) * sizeof(number_t))
    for k in range(counts.box_count):
        box = &counts.boxes[k]
        for z in range(box.depth if top + box.height > first else 0):
            number_row(strip, box, counts.key, z, top + box.height - 1, numbers)
            if top > first:
                number_row(strip, box, counts.key, z, top - 1, <number_t*>t.leaving)
            exchange_pairs(t, numbers, box.width, strip.windows)
    apply_changes(t, strip.windows)
    return spend(strip, counts.box_count * strip.windows)


cdef inline int32_t dot(const int16_t* counts, const int16_t* weights) noexcept nogil:
    cdef Py_ssize_t k
    cdef int32_t total = 0
    for k in range(TALLY_CELLS):
        total += counts[k] * weights[k]
    return total


cdef inline void read_tallies(const Strip* strip, Counts* counts) noexcept nogil:
    cdef const int16_t* histograms = (<Tallies*>counts.state).histograms
    cdef double* squares = counts.squares
    cdef CountedTerm term
    cdef Py_ssize_t x, k, windows = strip.windows
    for x in range(windows):
        squares[x] = dot(histograms + x * TALLY_CELLS, histograms + x * TALLY_CELLS)
    for k in range(counts.term_count):
        term = counts.terms[k]
        if term.place == 1:
            memset(term.totals, 0, windows * sizeof(double))
        for x in range(windows):
            term.totals[x] += term.place * dot(histograms + x * TALLY_CELLS, term.digits)
