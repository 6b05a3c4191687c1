# The types in which pixels are compared as they are.
# See `comparable` in cypix/features/lbp/median.py.

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint64_t

ctypedef fused pixel_t:
    uint8_t
    uint16_t
    int16_t
    int64_t
    uint64_t
    float
    double
