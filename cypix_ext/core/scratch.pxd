# Working memory that a kernel owns.
#
# Each block belongs to the list `owner`, a local variable of the kernel, so Python frees it however
# the call ends, and tracemalloc sees it.

from cpython.bytearray cimport PyByteArray_AsString, PyByteArray_FromStringAndSize
from libc.string cimport memset


cdef inline void* reserve(list owner, size_t size) except NULL:
    # `size` bytes of any content, which start on a cache line.
    block = PyByteArray_FromStringAndSize(NULL, size + 64)
    owner.append(block)
    cdef char* start = PyByteArray_AsString(block)
    return start + (-<size_t>start & 63)


cdef inline void* reserve_zeros(list owner, size_t size) except NULL:
    return memset(reserve(owner, size), 0, size)
