# The peak of each window's histogram, for the method of matches.pxd.
#
# The last row in which a cell occurs finds all the cell's pairs, in itself and in the rows above.
# So the peak of a box is the greater of two numbers: the most matches that a pair of its last row
# has within it, and the peak of the box without that row. The strip keeps the peaks of the boxes
# of every height that end at its newest row, and makes each from a shorter one of the row before.

from libc.stdint cimport uint8_t

from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.pair_ring cimport NUMBER, WEIGHT, PairRing, row_of_age, same_pairs
from cypix_ext.window.strip cimport Strip, allocate, borrow, whole_vectors
from cypix_ext.window.vectors cimport (
    VECTOR_BYTES, Bytes, Flags, add, add_where, greater, load, store, subtract, zeros,
)

cdef enum:
    WIDEST = 127  # as a box of one row can be


cdef struct MatchPeaks:
    uint8_t* found  # by age and place in the window: each new pair's weight times its matches
    uint8_t* peaks  # by the height of the box, from 0 on
    uint8_t* earlier  # those of the row before


cdef inline int open_peaks(MatchPeaks* p, Strip* strip, const PairRing* ring) except -1:
    p.found = <uint8_t*>borrow(strip, ring.height * ring.width * ring.pitch)
    p.peaks = <uint8_t*>allocate(strip, (ring.height + 1) * ring.pitch, 1)
    p.earlier = <uint8_t*>allocate(strip, (ring.height + 1) * ring.pitch, 1)
    return 0


cdef inline Specialised find_matches_by(
    PairRing ring, const uint8_t* new, Py_ssize_t count, uint8_t* found, int size, Py_ssize_t width
) noexcept nogil:
    # Find the matches that the pairs of a new layer have in the rows up to each age. Those within a
    # window are the matches up to its last column, less those before its first.
    cdef Py_ssize_t x = 0, age, layer, place, pitch = ring.pitch
    cdef Bytes numbers[4]
    cdef Bytes totals[WIDEST]
    cdef Bytes weights, matches
    cdef Flags same
    cdef const uint8_t* column
    cdef int byte
    while x < count:
        weights = load(new + WEIGHT * pitch + x)
        for byte in range(size):
            numbers[byte] = load(new + (NUMBER + byte) * pitch + x)
        for place in range(width):
            totals[place] = zeros()
        for age in range(ring.height):
            for layer in range(ring.layers):
                column = row_of_age(&ring, age) + layer * ring.layer_bytes + NUMBER * pitch + x
                matches = zeros()
                for place in range(width - 2, -1, -1):
                    same = same_pairs(numbers, column - place - 1, pitch, size)
                    matches = add_where(matches, same, weights)
                    totals[place] = subtract(totals[place], matches)
                for place in range(width - 1, -1, -1):
                    same = same_pairs(numbers, column + width - 1 - place, pitch, size)
                    matches = add_where(matches, same, weights)
                    totals[place] = add(totals[place], matches)
            for place in range(width):
                store(found + (age * width + place) * pitch + x, totals[place])
        x += VECTOR_BYTES


cdef inline Specialised raise_peaks_by(
    MatchPeaks p, PairRing ring, const uint8_t* so_far, Py_ssize_t windows, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t x, age, place, pitch = ring.pitch
    cdef Bytes peak
    for age in range(ring.height):
        x = 0
        while x < windows:
            peak = load(so_far + age * pitch + x)
            for place in range(width):
                peak = greater(peak, load(p.found + (age * width + place) * pitch + x + place))
            store(p.peaks + (age + 1) * pitch + x, peak)
            x += VECTOR_BYTES


cdef inline Specialised add_layer_by(
    const MatchPeaks* p, const PairRing* ring, Py_ssize_t layer, Py_ssize_t windows,
    Py_ssize_t width,
) noexcept nogil:
    cdef const uint8_t* new = row_of_age(ring, 0) + layer * ring.layer_bytes
    if ring.number_bytes == 1:
        find_matches_by(ring[0], new, windows + width - 1, p.found, 1, width)
    elif ring.number_bytes == 2:
        find_matches_by(ring[0], new, windows + width - 1, p.found, 2, width)
    else:
        find_matches_by(ring[0], new, windows + width - 1, p.found, 4, ring.width)
    raise_peaks_by(p[0], ring[0], p.peaks + ring.pitch if layer else p.earlier, windows, width)


cdef inline void move_peaks(
    MatchPeaks* p, const PairRing* ring, Py_ssize_t windows, double* out
) noexcept nogil:
    # Find the peaks of the windows that end at the ring's newest row. The boxes of windows 5 and 7
    # wide get unrolled loops.
    cdef Py_ssize_t x, layer
    p.peaks, p.earlier = p.earlier, p.peaks
    for layer in range(ring.layers):
        if ring.width == 4:
            add_layer_by(p, ring, layer, windows, 4)
        elif ring.width == 5:
            add_layer_by(p, ring, layer, windows, 5)
        elif ring.width == 6:
            add_layer_by(p, ring, layer, windows, 6)
        elif ring.width == 7:
            add_layer_by(p, ring, layer, windows, 7)
        else:
            add_layer_by(p, ring, layer, windows, ring.width)
    cdef const uint8_t* peaks = p.peaks + ring.height * ring.pitch
    for x in range(whole_vectors(windows, VECTOR_BYTES)):
        out[x] = peaks[x]
