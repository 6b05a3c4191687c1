# The types of pixels that kernels read as they are. `for_level_kernels` makes the others doubles.

from libc.stdint cimport int16_t, uint8_t, uint16_t

ctypedef fused value_t:
    uint8_t
    uint16_t
    int16_t
    float
    double
