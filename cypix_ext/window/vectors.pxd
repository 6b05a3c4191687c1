# The operations of vectors.h, which describes them.

from libc.stdint cimport uint8_t, uint16_t, uint32_t


cdef extern from "window/vectors.h" nogil:
    enum: VECTOR_BYTES, BYTES_AT_ONCE, TABLE_PART, WORDS, BUNDLE

    ctypedef struct Bytes:
        pass

    Bytes zeros "bytes_zeros" ()
    Bytes load "bytes_load" (const uint8_t*)
    void store "bytes_store" (uint8_t*, Bytes)
    Bytes in_register(Bytes)
    Bytes add "bytes_add" (Bytes, Bytes)
    Bytes subtract "bytes_subtract" (Bytes, Bytes)
    Bytes both "bytes_both" (Bytes, Bytes)
    Bytes either "bytes_either" (Bytes, Bytes)
    Bytes equal "bytes_equal" (Bytes, Bytes)
    Bytes greater "bytes_greater" (Bytes, Bytes)
    int greatest "bytes_greatest" (Bytes)
    Bytes repeated "bytes_repeated" (uint8_t)

    ctypedef struct Flags:
        pass

    Flags where_equal "bytes_where_equal" (Bytes, Bytes)
    Flags also_equal "bytes_also_equal" (Flags, Bytes, Bytes)
    Bytes count_flags "bytes_count_flags" (Bytes, Flags)

    ctypedef struct Couples:
        pass

    ctypedef struct Sums:
        pass

    Couples couple "bytes_couple" (Bytes, Bytes)
    Couples look_up "couples_look_up" (const uint8_t*, Py_ssize_t, int, Couples)
    Sums no_sums "sums_zeros" ()
    Sums add_couples "sums_add_couples" (Sums, Couples, int)
    void store_sums "sums_store" (uint16_t*, Sums)

    ctypedef struct Words:
        pass

    Words words_load(const uint16_t*)
    void words_store(uint16_t*, Words)
    void words_store_joined(uint32_t*, Words, Words)
    Words words_add(Words, Words)
    Words words_subtract(Words, Words)
    Words words_max(Words, Words)
    Words words_signed_max(Words, Words)

    ctypedef struct Half:
        pass

    Half half_load(const uint8_t*)
    void half_store(uint8_t*, Half)
    Half half_add(Half, Half)
    Words interleave(Half, Half)
    Words weigh_bytes(Words, Words)

    void slide_16(const uint16_t*, const uint16_t*, Py_ssize_t, uint16_t, uint16_t*)
    void slide_32(const uint32_t*, const uint32_t*, Py_ssize_t, uint32_t, uint32_t*)
    void slide_bundles(const double*, const double*, Py_ssize_t, const double*, double**)
