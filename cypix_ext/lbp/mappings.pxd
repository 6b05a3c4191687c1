# The mappings of Ojala, Pietikainen and Maenpaa (2002), from patterns to codes.
#
# They are shifts and adds, which vectorise where a look-up table or a popcount does not. Patterns
# are mapped in the narrowest type that holds them, since a vector then holds the most.

from libc.stdint cimport uint8_t, uint16_t, uint32_t

ctypedef fused word_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum Mapping:
    UNMAPPED, RI, U2, RIU2


cdef inline word_t count_ones(word_t bits) noexcept nogil:
    bits -= <word_t>(bits >> 1) & <word_t>0x55555555U
    bits = (bits & <word_t>0x33333333U) + (<word_t>(bits >> 2) & <word_t>0x33333333U)
    bits = <word_t>(bits + (bits >> 4)) & <word_t>0x0F0F0F0FU
    if word_t is not uint8_t:
        bits += bits >> 8
    if word_t is uint32_t:
        bits += bits >> 16
    return bits & 63U


cdef inline word_t rotated(word_t bits, word_t top_bit) noexcept nogil:
    cdef word_t top = bits & top_bit, rest = bits ^ top
    return <word_t>(rest + rest + (top != 0))


cdef inline word_t riu2(word_t bits, word_t points, word_t top_bit) noexcept nogil:
    # A pattern is uniform if at most one run of ones starts in it.
    cdef word_t starts = bits & ~rotated(bits, top_bit), ones = count_ones(bits)
    cdef word_t later_starts = starts & <word_t>(starts - 1U), other = points + 1U
    return other if later_starts else ones


cdef inline word_t u2(word_t bits, word_t points, word_t top_bit) noexcept nogil:
    cdef word_t starts = bits & ~rotated(bits, top_bit), ones = count_ones(bits)
    cdef word_t before = starts - 1U, later_starts = starts & before, zero = 0
    cdef word_t turn = points - count_ones(before), other = points * (points - 1U) + 2U
    cdef word_t code = 1U + (ones - 1U) * points + (turn if starts > 1 else zero)
    return other if later_starts else code if ones else zero


cdef inline void apply_mapping(
    Mapping mapping, word_t points, word_t* bits, word_t* spare, Py_ssize_t n
) noexcept nogil:
    # Replace n patterns by their codes.
    cdef Py_ssize_t x, _turn
    cdef word_t top_bit = 1U << (points - 1)
    if mapping == RIU2:
        for x in range(n):
            bits[x] = riu2(bits[x], points, top_bit)
    elif mapping == U2:
        for x in range(n):
            bits[x] = u2(bits[x], points, top_bit)
    elif mapping == RI:
        for x in range(n):
            spare[x] = bits[x]
        for _turn in range(1, points):
            for x in range(n):
                spare[x] = rotated(spare[x], top_bit)
                bits[x] = min(bits[x], spare[x])
