# Finding the runs and dependences of a patch.

from libc.stdint cimport int32_t
from libc.string cimport memcpy

from cypix_ext.ibsi.patch cimport CHUNK, Patch
from cypix_ext.ibsi.tally cimport Tally, add_items


cdef inline int count_dependences(const Patch* patch, Tally* tally) except -1 nogil:
    cdef int32_t[CHUNK] sizes
    cdef const int32_t* levels
    cdef Py_ssize_t span, n, x, k, step
    for span in range(patch.span_count):
        levels = patch.canvas + patch.spans[span].start
        n = patch.spans[span].end - patch.spans[span].start
        for x in range(n):
            sizes[x] = 1
        k = 0
        while patch.steps[k]:
            step, k = patch.steps[k], k + 1
            for x in range(n):
                sizes[x] += (levels[x - step] == levels[x]) + (levels[x + step] == levels[x])
        for x in range(n):
            sizes[x] = sizes[x] if levels[x] else 0
        add_items(tally, levels, sizes, n)
    return 0


cdef inline int count_runs(
    const Patch* patch, Py_ssize_t step, int32_t* lengths, int32_t* carried, Tally* tally
) except -1 nogil:
    # The runs in one direction, each counted at its last pixel. `lengths` is like the canvas, and
    # gets the length of each pixel's run so far. `carried` keeps a layer of it between slabs.
    cdef int32_t[CHUNK] sizes
    cdef const int32_t* levels
    cdef int32_t* so_far
    cdef int32_t length
    cdef Py_ssize_t span, n, x, layer = patch.layer
    if layer:
        memcpy(lengths + patch.spans[0].start - layer, carried, layer * sizeof(int32_t))
    for span in range(patch.span_count):
        levels = patch.canvas + patch.spans[span].start
        so_far = lengths + patch.spans[span].start
        n = patch.spans[span].end - patch.spans[span].start
        for x in range(n):
            length = so_far[x - step] & -<int32_t>(levels[x - step] == levels[x])
            so_far[x] = (length + 1) & -<int32_t>(levels[x] != 0)
        for x in range(n):
            sizes[x] = so_far[x] & -<int32_t>(levels[x + step] != levels[x])
        add_items(tally, levels, sizes, n)
    if layer:
        so_far = lengths + patch.spans[patch.span_count - 1].end - layer
        memcpy(carried, so_far, layer * sizeof(int32_t))
    return 0
