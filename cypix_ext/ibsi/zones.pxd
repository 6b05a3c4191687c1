# Finding the zones of a patch, by connected-component labelling in one pass.
#
# A pixel takes the label of an earlier neighbour of its level, or else starts a new part. Parts
# that turn out to touch are joined by union-find.

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from cypix_ext.ibsi.patch cimport CHUNK, Patch
from cypix_ext.ibsi.tally cimport Tally, add_item

cdef struct Part:
    int64_t size
    int32_t level
    int32_t parent  # an earlier part of its zone, or itself

cdef struct Parts:
    Part* parts  # with room for `count`, one for each pixel, and one more
    int32_t count  # between slabs: the zones that reach the last layer


cdef inline uint32_t hash_of_bit(uint32_t bit) noexcept nogil:
    # A different number under 32 for each power of two, by a de Bruijn sequence.
    return <uint32_t>(bit * 0x077CB531U) >> 27


cdef inline uint32_t new_links(uint32_t row, uint32_t reached) noexcept nogil:
    # Of three pixels in a row, those of the level that no other link reaches.
    return row & ~reached & ~((row & 2) << 1 | (row & 2) >> 1)


cdef inline uint32_t spread(uint32_t row) noexcept nogil:
    return row | row << 1 | row >> 1


cdef inline void find_links(
    const Patch* patch, const int32_t* levels, Py_ssize_t n, uint32_t* links
) noexcept nogil:
    # A bit for each direction in which a pixel must join an earlier neighbour. Neighbours that
    # touch each other are joined already, so that most pixels are left with one link at most.
    cdef Py_ssize_t x, step, k = 0
    cdef uint32_t bit, left, above, behind, behind_above, behind_below, by_left, by_behind
    memset(links, 0, n * sizeof(uint32_t))
    while patch.steps[k]:
        step, bit, k = patch.steps[k], 1U << k, k + 1
        for x in range(n):
            links[x] |= bit & -<uint32_t>(levels[x - step] == levels[x])
    for x in range(n):
        # In each three bits, the lowest is the pixel on the right.
        left, above = links[x] & 1, links[x] >> 1 & 7
        behind_below, behind, behind_above = links[x] >> 4 & 7, links[x] >> 7 & 7, links[x] >> 10
        by_left = left << 1 | left << 2
        by_behind = by_left | spread(behind)
        links[x] = -<uint32_t>(levels[x] != 0) & (
            left
            | new_links(behind, by_left) << 7
            | new_links(above, by_behind) << 1
            | new_links(behind_below, by_behind) << 4
            | new_links(behind_above, by_behind | spread(above)) << 10
        )


cdef inline int32_t root(Part* parts, int32_t part) noexcept nogil:
    while parts[part].parent != part:
        parts[part].parent = parts[parts[part].parent].parent
        part = parts[part].parent
    return part


cdef inline void label_parts(const Patch* patch, int32_t* labels, Parts* found) noexcept nogil:
    # `labels` is like the canvas. Where that is 0 it gets a number that means nothing.
    cdef uint32_t[CHUNK] links
    cdef Py_ssize_t[CHUNK] junctions  # the pixels with more links
    cdef Py_ssize_t[32] step_of_bit
    cdef Part* parts = found.parts
    cdef const int32_t* levels
    cdef int32_t* own
    cdef Py_ssize_t span, n, x, k, junction_count
    cdef uint32_t bits, bit
    cdef int32_t count = found.count, first, second
    # The directions take the bits from 1, since bit 0 has the same hash as no bit.
    step_of_bit[0] = 0
    for k in range(patch.directions):
        step_of_bit[hash_of_bit(2U << k)] = patch.steps[k]
    for span in range(patch.span_count):
        levels, own = patch.canvas + patch.spans[span].start, labels + patch.spans[span].start
        n, junction_count = patch.spans[span].end - patch.spans[span].start, 0
        find_links(patch, levels, n, links)
        for x in range(n):  # without branches, which could not be predicted
            bits = links[x]
            bit = bits & (~bits + 1)
            parts[count], own[x] = Part(0, levels[x], count), count
            own[x] = own[x - step_of_bit[hash_of_bit(2 * bit)]]
            parts[own[x]].size += 1
            count += (bits == 0) & (levels[x] != 0)
            junctions[junction_count] = x
            junction_count += bits != bit
        for k in range(junction_count):
            x = junctions[k]
            bits = links[x] & (links[x] - 1)
            while bits:
                bit = bits & (~bits + 1)
                bits ^= bit
                first = root(parts, own[x])
                second = root(parts, own[x - step_of_bit[hash_of_bit(2 * bit)]])
                parts[max(first, second)].parent = min(first, second)
    found.count = count


cdef inline int count_zones(
    const Patch* patch, int32_t* labels, int32_t* carried, Parts* found, Tally* tally
) except -1 nogil:
    # Zones that reach a slab's last layer may still grow. They stay in `found` under new numbers,
    # and `carried` keeps that layer of `labels`.
    cdef Part* parts = found.parts
    cdef Py_ssize_t x, layer = patch.layer, last = patch.spans[patch.span_count - 1].end - layer
    cdef int32_t part, zone, kept = 0
    if layer:
        memcpy(labels + patch.spans[0].start - layer, carried, layer * sizeof(int32_t))
    label_parts(patch, labels, found)
    for part in range(found.count):
        zone = parts[part].parent = parts[parts[part].parent].parent
        if zone != part:
            parts[zone].size += parts[part].size
            parts[part].size = 0

    for x in range(layer):
        if patch.canvas[last + x]:
            carried[x] = zone = parts[labels[last + x]].parent
            parts[zone].level = -patch.canvas[last + x]  # the sign marks it as open
    for part in range(found.count):
        if parts[part].level > 0:
            add_item(tally, parts[part].level, parts[part].size)
        else:
            parts[kept].size, parts[kept].level = parts[part].size, -parts[part].level
            parts[part].parent = kept
            kept += 1
    for x in range(layer):
        if patch.canvas[last + x]:
            carried[x] = parts[carried[x]].parent
    for part in range(kept):
        parts[part].parent = part
    found.count = kept
    return 0
