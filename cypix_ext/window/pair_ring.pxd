# The latest rows of pairs under the strip, as planes of bytes for matches.pxd and columns.pxd.
#
# All boxes have the same height and width. A row of windows gains one row of pairs for each plane
# of each box, and those rows are called its layers.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset

from cypix_ext.window.counts cimport Counts
from cypix_ext.window.strip cimport (
    Strip, allocate, columns_under, most_columns, number_row, number_t, whole_vectors,
)
from cypix_ext.window.vectors cimport VECTOR_BYTES


# The planes of a layer: its pairs' weights, whether they are on the diagonal (0xFF or 0), and then
# each byte of their numbers.
cdef enum:
    WEIGHT, DOUBLED, NUMBER


cdef struct PairRing:
    Py_ssize_t layers, height, width, number_bytes
    Py_ssize_t pitch, layer_bytes  # from one plane to the next, and from one layer to the next
    uint8_t* rows  # height + 1 of them
    Py_ssize_t newest
    bint has_weights  # otherwise the first two planes stay 0


cdef inline int open_ring(PairRing* ring, Strip* strip, const Counts* counts) except -1:
    cdef Py_ssize_t k
    for k in range(counts.box_count):
        ring.layers += counts.boxes[k].depth
    ring.height, ring.width = counts.boxes[0].height, counts.boxes[0].width
    ring.number_bytes = 1 if counts.cells <= 1 << 8 else 2 if counts.cells <= 1 << 16 else 4
    ring.pitch = whole_vectors(most_columns(strip), 64) + 64
    ring.layer_bytes = (NUMBER + ring.number_bytes) * ring.pitch
    ring.rows = <uint8_t*>allocate(strip, (ring.height + 1) * ring.layers * ring.layer_bytes, 1)
    return 0


cdef inline void clear_ring(PairRing* ring) noexcept nogil:
    memset(ring.rows, 0, (ring.height + 1) * ring.layers * ring.layer_bytes)


cdef inline uint8_t* row_of_age(const PairRing* ring, Py_ssize_t age) noexcept nogil:
    # The row of age 0 has just entered the windows, and that of age `height` has just left them.
    cdef Py_ssize_t slot = ring.newest - age + (ring.height + 1 if age > ring.newest else 0)
    return ring.rows + slot * ring.layers * ring.layer_bytes


cdef inline void store_layer(
    PairRing ring, const number_t* numbers, Py_ssize_t count, number_t diagonal, uint8_t* layer
) noexcept nogil:
    cdef Py_ssize_t x, byte, pitch = ring.pitch
    cdef uint8_t* plane = layer + NUMBER * pitch
    cdef uint8_t* doubled = layer + DOUBLED * pitch
    cdef uint8_t* weights = layer + WEIGHT * pitch
    count = whole_vectors(count, VECTOR_BYTES)
    for x in range(count):
        plane[x] = <uint8_t>numbers[x]
    for byte in range(1, ring.number_bytes):
        plane += pitch
        for x in range(count):
            plane[x] = <uint8_t>(numbers[x] >> (8 * <int>byte if number_t is uint32_t else 8))
    for x in range(count if diagonal else 0):
        doubled[x] = -(<number_t>(numbers[x] - 1) < diagonal)
    for x in range(count if ring.has_weights else 0):
        weights[x] = <uint8_t>(numbers[x] != 0) - doubled[x]


cdef inline void add_row(
    PairRing* ring, const Strip* strip, const Counts* counts, Py_ssize_t y, number_t* numbers
) noexcept nogil:
    # Put row `y` of the strip's pairs in place of the oldest row.
    cdef Py_ssize_t k, z, count = columns_under(strip, ring.width)
    cdef uint8_t* layer = row_of_age(ring, ring.height)
    ring.newest = ring.newest + 1 if ring.newest < ring.height else 0
    for k in range(counts.box_count):
        for z in range(counts.boxes[k].depth):
            number_row(strip, &counts.boxes[k], counts.key, z, y, numbers)
            store_layer(ring[0], numbers, count, <number_t>counts.diagonal, layer)
            layer += ring.layer_bytes
