# The steps of lanes.pxd for counters of 16 bits.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from cypix_ext.window.counts cimport Counts, log_unit
from cypix_ext.window.hints cimport Specialised, prefetch
from cypix_ext.window.vectors cimport (
    WORDS, Words, words_add, words_load, words_store, words_store_joined, words_subtract,
)

cdef enum:
    TURNS = 4  # vectors of windows that are exchanged together
    MOST_EXCHANGED = 96  # columns at once; the sum of their gains then fits in 32 bits


# By pair and lane: the count that the entering pair found, and above it the one that the leaving
# pair left.
ctypedef uint32_t[MOST_EXCHANGED + WORDS + 1][WORDS] Found


cdef struct WordLanes:
    uint16_t* counters
    const int64_t* gains[2]
    bint prefetches
    int64_t* changes[2]  # by part and window


cdef inline Specialised exchange(
    uint16_t* counters, const uint32_t* entering, const uint32_t* leaving, Py_ssize_t pairs,
    const uint16_t* within, Found* found, int vectors, bint prefetches,
) noexcept nogil:
    # Exchange the pairs under some vectors of windows. `within - x` says which windows of a vector
    # hold its pair x. The vectors take turns, since each count may have to wait for the last.
    cdef Py_ssize_t x, k, start
    cdef Words counts, ones
    cdef Words left[TURNS]
    cdef uint16_t* cell
    for x in range(pairs):
        ones = words_load(within - x)
        for k in range(vectors):
            start = k * WORDS
            if prefetches:
                prefetch(counters + start + vectors * WORDS + entering[start + x + vectors * WORDS])
                prefetch(counters + start + vectors * WORDS + leaving[start + x + vectors * WORDS])
            cell = counters + start + leaving[start + x]
            left[k] = words_subtract(words_load(cell), ones)
            words_store(cell, left[k])
        for k in range(vectors):
            start = k * WORDS
            cell = counters + start + entering[start + x]
            counts = words_load(cell)
            words_store(cell, words_add(counts, ones))
            words_store_joined(found[k][x], counts, left[k])


cdef inline Specialised look_up_by(
    const uint32_t* found, const int64_t* gains, Py_ssize_t width, Py_ssize_t windows,
    int64_t* changes,
) noexcept nogil:
    cdef Py_ssize_t x, k
    cdef int64_t change
    cdef size_t counts
    for x in range(windows):
        change = changes[x]
        for k in range(width):
            counts = found[k * WORDS]
            change += gains[counts & 0xFFFF] - gains[counts >> 16]
        changes[x] = change
        found += WORDS + 1


cdef inline void look_up(
    const uint32_t* found, const int64_t* gains, Py_ssize_t width, Py_ssize_t windows,
    int64_t* changes,
) noexcept nogil:
    # Sum the gains of what `exchange` found, in runs of columns whose loops are unrolled.
    cdef Py_ssize_t run
    while width:
        run = 16 if width >= 16 else min(width, 8) if width >= 6 else min(width, 4) & -2
        if run == 16:
            look_up_by(found, gains, 16, windows, changes)
        elif run == 8:
            look_up_by(found, gains, 8, windows, changes)
        elif run == 7:
            look_up_by(found, gains, 7, windows, changes)
        elif run == 6:
            look_up_by(found, gains, 6, windows, changes)
        elif run == 4:
            look_up_by(found, gains, 4, windows, changes)
        elif run == 2:
            look_up_by(found, gains, 2, windows, changes)
        else:
            look_up_by(found, gains, 1, windows, changes)
            run = 1
        found += run * WORDS
        width -= run


cdef inline void add_changes(
    const int64_t* changes, Py_ssize_t windows, double* logs, double unit, double* squares
) noexcept nogil:
    cdef Py_ssize_t x
    if logs:
        for x in range(windows):
            logs[x] += <int32_t>changes[x] * unit
    if squares:
        for x in range(windows):
            squares[x] += <int32_t>(<uint64_t>(changes[x] + 0x80000000LL) >> 32)


cdef inline void exchange_words(
    const WordLanes* w, Counts* counts, const uint32_t* entering, const uint32_t* leaving,
    Py_ssize_t width, Py_ssize_t windows, bint summing,
) noexcept nogil:
    # Exchange `width` columns of each window. Vectors of counters are always taken from the same
    # places, since a load stalls if it partly overlaps a recent store.
    cdef Py_ssize_t x, k, part, count, vectors, start = 0
    cdef uint16_t* counters
    cdef uint16_t ones[MOST_EXCHANGED + 2 * WORDS]
    cdef const uint16_t* within = &ones[WORDS + width - 1]
    cdef Found found[TURNS]
    cdef int64_t* changes
    cdef bint wanted[2]
    wanted[:] = [summing and (counts.logs[0] or counts.squares), summing and counts.logs[1]]
    for x in range(width + 2 * WORDS):
        ones[x] = WORDS <= x < WORDS + width
    for part in range(2):
        memset(w.changes[part], 0, wanted[part] * windows * sizeof(int64_t))
    while start < windows:
        counters, count = w.counters + WORDS + start, min(windows - start, <Py_ssize_t>WORDS)
        vectors = TURNS if windows - start >= TURNS * WORDS else 1
        if vectors == 1:
            exchange(counters, entering, leaving, count + width - 1, within, found, 1, False)
        elif w.prefetches:
            exchange(counters, entering, leaving, count + width - 1, within, found, TURNS, True)
        else:
            exchange(counters, entering, leaving, count + width - 1, within, found, TURNS, False)
        for k in range(vectors):
            for part in range(2):
                if wanted[part]:
                    changes = w.changes[part] + start
                    look_up(found[k][0], w.gains[part], width, count, changes)
            entering, leaving, start = entering + WORDS, leaving + WORDS, start + WORDS
    if wanted[0]:
        add_changes(w.changes[0], windows, counts.logs[0], log_unit(0), counts.squares)
    if wanted[1]:
        add_changes(w.changes[1], windows, counts.logs[1], log_unit(1), NULL)
