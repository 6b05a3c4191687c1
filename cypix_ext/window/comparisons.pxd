# The first step of matches.pxd: the count of each pair that enters or leaves, in each of the
# windows that hold it.

from libc.stdint cimport uint8_t

from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.pair_ring cimport DOUBLED, NUMBER, PairRing, row_of_age
from cypix_ext.window.vectors cimport (
    VECTOR_BYTES, Bytes, Flags, add, also_equal, both, count_flags, either, equal, in_register,
    load, store, subtract, where_equal, zeros,
)

cdef enum:
    MOST_MATCHED_PAIRS = 127


# The counts of the pairs of a row, each pair included in its own. They are by layer, by the pair's
# place in the window, and by its column.
cdef struct Found:
    uint8_t* entering
    uint8_t* leaving
    # For the peaks, or NULL. First by age: an entering pair's weight times its count in the rows
    # up to that age.
    uint8_t* by_age


# The rows of the ring. A local copy cannot be aliased by stores of bytes.
cdef struct Rows:
    const uint8_t* entering
    const uint8_t* leaving
    const uint8_t* staying[MOST_MATCHED_PAIRS]  # by age and layer
    Py_ssize_t pitch, layer_bytes


# What is constant in each build of the loops.
cdef struct Loops:
    Py_ssize_t layers, height
    int number_bytes
    bint by_age


# A vector of the pairs that enter, or of those that leave.
cdef struct Probe:
    Bytes numbers[4]
    Bytes valid


# Their matches so far. Those of the entering pairs may be kept apart by the age of the other pair.
cdef struct Matched:
    Bytes entering[MOST_MATCHED_PAIRS]
    Bytes leaving


cdef inline Specialised read_probe(
    Probe* probe, const uint8_t* pairs, Py_ssize_t pitch, Loops loops
) noexcept nogil:
    cdef int byte
    cdef Bytes bits = zeros()
    for byte in range(loops.number_bytes):
        probe.numbers[byte] = load(pairs + (NUMBER + byte) * pitch)
        bits = either(bits, probe.numbers[byte])
    probe.valid = equal(equal(bits, zeros()), zeros())


cdef inline Specialised compare(
    const Probe* probe, const uint8_t* others, Py_ssize_t pitch, Loops loops, Bytes* matches
) noexcept nogil:
    cdef Flags same = where_equal(probe.numbers[0], in_register(load(others)))
    cdef int byte
    for byte in range(1, loops.number_bytes):
        same = also_equal(same, probe.numbers[byte], in_register(load(others + byte * pitch)))
    matches[0] = count_flags(matches[0], same)


cdef inline Specialised compare_column(
    const Probe* entering, const Probe* leaving, const Rows* rows, Py_ssize_t x, Py_ssize_t moving,
    Loops loops, Matched* matched,
) noexcept nogil:
    # Compare with column x of the rows that stay, and of the first `moving` layers that move.
    cdef Py_ssize_t row, age, pitch = rows.pitch, at = NUMBER * pitch + x
    for row in range((loops.height - 1) * loops.layers):
        age = 1 + row // loops.layers if loops.by_age else 0
        compare(entering, rows.staying[row] + x, pitch, loops, &matched.entering[age])
        compare(leaving, rows.staying[row] + x, pitch, loops, &matched.leaving)
    for _ in range(moving):
        compare(entering, rows.entering + at, pitch, loops, &matched.entering[0])
        compare(leaving, rows.leaving + at, pitch, loops, &matched.leaving)
        at += rows.layer_bytes


cdef inline Specialised find_counts_by(
    const PairRing* ring, Found found, Py_ssize_t layer, Py_ssize_t count, Loops loops
) noexcept nogil:
    # Pairs enter and leave layer by layer, from left to right. So beside the rows that stay, a
    # pair meets those of the earlier layers, and those of its own row up to itself. Its count in
    # a window is its matches up to the window's last column, less those before the first.
    cdef Py_ssize_t x = 0, row, place, age, at, pitch = ring.pitch, width = ring.width
    cdef Py_ssize_t ages = loops.height if loops.by_age else 1
    cdef Bytes entering_before[MOST_MATCHED_PAIRS]  # by place and age
    cdef Bytes leaving_before[MOST_MATCHED_PAIRS]
    cdef Bytes total, doubled, weighted
    cdef Probe entering, leaving
    cdef Matched matched
    cdef Rows rows
    rows.entering, rows.leaving = row_of_age(ring, 0), row_of_age(ring, loops.height)
    rows.pitch, rows.layer_bytes = pitch, ring.layer_bytes
    for row in range((loops.height - 1) * loops.layers):
        at = row % loops.layers * rows.layer_bytes + NUMBER * pitch
        rows.staying[row] = row_of_age(ring, 1 + row // loops.layers) + at
    while x < count:
        at = layer * rows.layer_bytes + x
        read_probe(&entering, rows.entering + at, pitch, loops)
        read_probe(&leaving, rows.leaving + at, pitch, loops)
        doubled, matched.leaving = load(rows.entering + at + DOUBLED * pitch), zeros()
        for age in range(ages):
            matched.entering[age] = zeros()
        for place in range(width - 1, -1, -1):
            for age in range(ages):
                entering_before[place * ages + age] = matched.entering[age]
            leaving_before[place] = matched.leaving
            compare_column(&entering, &leaving, &rows, x - place, layer + 1, loops, &matched)
        for place in range(width - 1, -1, -1):
            at, total = (layer * width + place) * pitch + x, zeros()
            for age in range(ages):
                total = subtract(total, entering_before[place * ages + age])
                total = add(total, matched.entering[age])
                if loops.by_age:
                    weighted = add(both(total, entering.valid), both(total, doubled))
                    store(found.by_age + age * loops.layers * width * pitch + at, weighted)
            store(found.entering + at, both(total, entering.valid))
            total = subtract(matched.leaving, leaving_before[place])
            store(found.leaving + at, both(total, leaving.valid))
            if place:
                at = x + width - place
                compare_column(&entering, &leaving, &rows, at, layer, loops, &matched)
        x += VECTOR_BYTES


cdef inline Specialised find_by_height(
    const PairRing* ring, Found found, Py_ssize_t count, int number_bytes, bint by_age
) noexcept nogil:
    # The boxes of windows from 5 x 5 to 9 x 9 get unrolled loops, or up to 7 x 7 if the matches of
    # each age take a register.
    cdef Py_ssize_t layer
    cdef Loops loops = Loops(ring.layers, ring.height, number_bytes, by_age)
    if ring.layers > 1 or number_bytes > 2 or not 4 <= ring.height <= (7 if by_age else 9):
        for layer in range(ring.layers):
            find_counts_by(ring, found, layer, count, loops)
    elif ring.height == 4:
        find_counts_by(ring, found, 0, count, Loops(1, 4, number_bytes, by_age))
    elif ring.height == 5:
        find_counts_by(ring, found, 0, count, Loops(1, 5, number_bytes, by_age))
    elif ring.height == 6:
        find_counts_by(ring, found, 0, count, Loops(1, 6, number_bytes, by_age))
    elif ring.height == 7:
        find_counts_by(ring, found, 0, count, Loops(1, 7, number_bytes, by_age))
    elif ring.height == 8:
        find_counts_by(ring, found, 0, count, Loops(1, 8, number_bytes, False))
    else:
        find_counts_by(ring, found, 0, count, Loops(1, 9, number_bytes, False))


cdef inline Specialised find_by_bytes(
    const PairRing* ring, Found found, Py_ssize_t count, bint by_age
) noexcept nogil:
    if ring.number_bytes == 1:
        find_by_height(ring, found, count, 1, by_age)
    elif ring.number_bytes == 2:
        find_by_height(ring, found, count, 2, by_age)
    else:
        find_by_height(ring, found, count, 4, by_age)


cdef inline void find_counts(const PairRing* ring, Found found, Py_ssize_t count) noexcept nogil:
    # Fill `found` for the first `count` columns of the ring's newest row and of its oldest.
    if found.by_age:
        find_by_bytes(ring, found, count, True)
    else:
        find_by_bytes(ring, found, count, False)
