# Hints to the compiler and the CPU. They change no result.

cdef extern from * nogil:
    """
    #ifndef CYPIX_SPECIALISED
    #if defined(__GNUC__)
    #define CYPIX_SPECIALISED __attribute__((always_inline)) void
    #define cypix_prefetch(address) __builtin_prefetch(address)
    #else
    #define CYPIX_SPECIALISED __forceinline void
    #define cypix_prefetch(address) ((void)(address))
    #endif
    #endif
    """
    # In place of `void`, for a function that must be inlined because it is called with constants,
    # so that each case gets a loop of its own.
    ctypedef void Specialised "CYPIX_SPECIALISED"

    # For a parameter through which alone its items are reached, so that a loop with several
    # results can be vectorised.
    ctypedef double* Unshared "double* __restrict"

    # A function that does nothing else must be `Specialised`, or gcc drops its calls.
    void prefetch "cypix_prefetch" (const void*)
