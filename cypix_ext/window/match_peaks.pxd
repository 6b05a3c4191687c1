# The peak of each window's histogram, from the matches that matches.pxd finds.
#
# A cell's last pair matches all the others, in its own row and in the rows above. So the peak of a
# box is the greater of two numbers: the most matches that a pair of its last row has within it, and
# the peak of the box without that row. The strip keeps the peaks of the boxes of every height that
# end at its newest row, and makes each from a shorter one of the row before.

from libc.stdint cimport uint8_t

from cypix_ext.window.hints cimport Specialised
from cypix_ext.window.pair_ring cimport PairRing
from cypix_ext.window.strip cimport Strip, allocate, whole_vectors
from cypix_ext.window.vectors cimport VECTOR_BYTES, Bytes, greater, load, store


cdef struct MatchPeaks:
    uint8_t* peaks  # by the height of the box, from 0 on
    uint8_t* earlier  # those of the row before


cdef inline int open_peaks(MatchPeaks* p, Strip* strip, const PairRing* ring) except -1:
    p.peaks = <uint8_t*>allocate(strip, (ring.height + 1) * ring.pitch, 1)
    p.earlier = <uint8_t*>allocate(strip, (ring.height + 1) * ring.pitch, 1)
    return 0


cdef inline Specialised raise_peaks(
    MatchPeaks p, PairRing ring, const uint8_t* matches, Py_ssize_t windows, Py_ssize_t layers,
    Py_ssize_t width,
) noexcept nogil:
    cdef Py_ssize_t x, age, layer, place, row, pitch = ring.pitch
    cdef Bytes peak
    for age in range(ring.height):
        x = 0
        while x < windows:
            peak = load(p.earlier + age * pitch + x)
            for layer in range(layers):
                for place in range(width):
                    row = (age * layers + layer) * width + place
                    peak = greater(peak, load(matches + row * pitch + x + place))
            store(p.peaks + (age + 1) * pitch + x, peak)
            x += VECTOR_BYTES


cdef inline void move_peaks(
    MatchPeaks* p, const PairRing* ring, const uint8_t* matches, Py_ssize_t windows, double* out
) noexcept nogil:
    # `matches` has each new pair's weight times its count in the rows up to each age, by age, layer
    # and place in the window. The boxes of a window 7 wide get unrolled loops.
    cdef Py_ssize_t x
    p.peaks, p.earlier = p.earlier, p.peaks
    if ring.layers == 1 and ring.width == 6:
        raise_peaks(p[0], ring[0], matches, windows, 1, 6)
    elif ring.layers == 1 and ring.width == 7:
        raise_peaks(p[0], ring[0], matches, windows, 1, 7)
    else:
        raise_peaks(p[0], ring[0], matches, windows, ring.layers, ring.width)
    cdef const uint8_t* peaks = p.peaks + ring.height * ring.pitch
    for x in range(whole_vectors(windows, VECTOR_BYTES)):
        out[x] = peaks[x]
