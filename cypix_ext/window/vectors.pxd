# The operations of vectors.h, which describes them.

from libc.stdint cimport uint8_t, uint16_t, uint32_t


cdef extern from "window/vectors.h" nogil:
    enum: VECTOR_BYTES, WORDS

    ctypedef struct Bytes:
        pass

    ctypedef struct Sums:
        pass

    Bytes zeros "bytes_zeros" ()
    Bytes load "bytes_load" (const uint8_t*)
    void store "bytes_store" (uint8_t*, Bytes)
    Bytes add "bytes_add" (Bytes, Bytes)
    Bytes subtract "bytes_subtract" (Bytes, Bytes)
    Bytes both "bytes_both" (Bytes, Bytes)
    Bytes either "bytes_either" (Bytes, Bytes)
    Bytes equal "bytes_equal" (Bytes, Bytes)
    int entries_for "bytes_entries_for" (Bytes, int)
    Bytes look_up "bytes_look_up" (const uint8_t*, Bytes, int)
    Sums no_sums "bytes_no_sums" ()
    Sums add_difference "bytes_add_difference" (Sums, Bytes, Bytes)
    void store_sums "bytes_store_sums" (uint16_t*, Sums)

    ctypedef struct Words:
        pass

    Words words_load(const uint16_t*)
    void words_store(uint16_t*, Words)
    Words words_add(Words, Words)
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
