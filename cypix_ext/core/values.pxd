# The types in which kernels take pixels.

from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t, uint64_t

# Those that are read as they are. `for_level_kernels` makes the others doubles.
ctypedef fused value_t:
    uint8_t
    uint16_t
    int16_t
    float
    double

# Values that are only copied and compared: their bits stand for any type of that size.
ctypedef fused bits_t:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
