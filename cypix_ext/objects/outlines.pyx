# Carrying the objects of a reduced copy over to the labels of the whole image.

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve

cdef double OWN_SHARE = 0.75  # of an object's brightness that must lie outside the objects in it

cdef enum:
    PIXELS_A_CHECK = 1 << 22  # between two looks for Ctrl-C

cdef enum:  # the marks of pixels
    OUTSIDE, FREE, COUNTED

cdef struct Box:
    Py_ssize_t top, left, rows, columns

# The whole image, and a reduced copy. Each pixel of that covers 2^halvings rows and columns.
cdef struct Images:
    int32_t* labels
    const int32_t* smooth
    const uint8_t* valid
    Py_ssize_t rows, columns
    const int32_t* objects
    const int32_t* reduced
    Py_ssize_t reduced_rows, reduced_columns, halvings
    Py_ssize_t frame  # how much longer the rows of `smooth`, `valid` and `reduced` are

# An object of the reduced copy.
cdef struct Candidate:
    int32_t number, threshold
    Box coarse, fine  # its bounding box with a margin of one pixel, in each of the two images

cdef struct Scratch:
    int64_t* heights  # a row of the coarse box
    uint8_t* marks  # the fine box, in a margin of one pixel
    int32_t* queue  # places in `marks`


cdef void set_up(
    Candidate* own, const Images* images, int32_t number, const Py_ssize_t* corners
) noexcept nogil:
    # `corners` is a row of `Regions.boxes`. The threshold is the object's least level.
    cdef Py_ssize_t y, i, k = images.halvings, width = images.reduced_columns
    cdef Py_ssize_t top = max(corners[1] - 1, 0), bottom = min(corners[4] + 1, images.reduced_rows)
    cdef Py_ssize_t left = max(corners[2] - 1, 0), right = min(corners[5] + 1, width)
    cdef int32_t threshold = INT32_MAX
    for y in range(top, bottom):
        for i in range(y * width + left, y * width + right):
            if images.objects[i] == number:
                threshold = min(threshold, images.reduced[i + y * images.frame])
    own.number, own.threshold = number, threshold
    own.coarse = Box(top, left, bottom - top, right - left)
    bottom, right = min(bottom << k, images.rows), min(right << k, images.columns)
    own.fine = Box(top << k, left << k, bottom - (top << k), right - (left << k))


cdef bint covers_a_label(const Images* images, const Candidate* own) noexcept nogil:
    # Whether the centre of any of its pixels is labelled: a quick test that spares the outline.
    cdef Py_ssize_t i, j, y, x, k = images.halvings, half = 1 << (k - 1)
    for i in range(own.coarse.top, own.coarse.top + own.coarse.rows):
        for j in range(own.coarse.left, own.coarse.left + own.coarse.columns):
            y, x = (i << k) + half, (j << k) + half
            if (
                images.objects[i * images.reduced_columns + j] == own.number
                and y < images.rows and x < images.columns
                and images.labels[y * images.columns + x]
            ):
                return True
    return False


cdef inline int64_t height_at(
    const Images* images, const Candidate* own, Py_ssize_t row, Py_ssize_t column
) noexcept nogil:
    # How far a pixel of the coarse box lies above the threshold: positive only in the object.
    cdef Py_ssize_t y = own.coarse.top + min(max(row, 0), own.coarse.rows - 1)
    cdef Py_ssize_t i = y * images.reduced_columns + own.coarse.left + column
    cdef int64_t height = images.reduced[i + y * images.frame] - own.threshold
    return height + 1 if images.objects[i] == own.number else min(height, -1)


cdef inline int64_t blend(
    int64_t one, int64_t other, Py_ssize_t position, Py_ssize_t bits
) noexcept nogil:
    # Linear interpolation at the fraction of a fixed-point `position`, rounded down.
    return one + (((other - one) * (position & ((1 << bits) - 1))) >> bits)


cdef bint mark_free_pixels(
    const Images* images, const Candidate* own, bint nested, Scratch scratch
) noexcept nogil:
    # Mark the unlabelled pixels within its outline, which is interpolated bilinearly. Returns
    # whether it stands out for itself, and not for the labelled objects in it.
    cdef Py_ssize_t bits = images.halvings + 1, first = 1 - (1 << images.halvings)
    cdef Py_ssize_t y, x, i, framed, position, width = own.fine.columns + 2
    cdef int64_t excess, whole_excess = 0, free_excess = 0
    cdef int64_t* heights = scratch.heights + 1  # with each end repeated
    cdef const int64_t* pair
    cdef bint overlaps = False
    memset(scratch.marks, OUTSIDE, (own.fine.rows + 2) * width)
    for y in range(own.fine.rows):
        position = first + 2 * y
        for x in range(own.coarse.columns):
            heights[x] = blend(
                height_at(images, own, position >> bits, x),
                height_at(images, own, (position >> bits) + 1, x),
                position, bits,
            )
        scratch.heights[0] = heights[0]
        heights[own.coarse.columns] = heights[own.coarse.columns - 1]
        for x in range(own.fine.columns):
            i, position = (own.fine.top + y) * images.columns + own.fine.left + x, first + 2 * x
            framed, pair = i + (own.fine.top + y) * images.frame, heights + (position >> bits)
            if blend(pair[0], pair[1], position, bits) >= 0 and images.valid[framed]:
                excess = max(images.smooth[framed] - own.threshold, 0)
                whole_excess += excess
                if images.labels[i]:
                    if not nested:
                        return False
                    overlaps = True
                else:
                    free_excess += excess
                    scratch.marks[(y + 1) * width + x + 1] = FREE
    return not overlaps or free_excess >= OWN_SHARE * whole_excess


cdef bint label_largest_part(
    const Images* images, Box box, int32_t label, Scratch scratch
) noexcept nogil:
    # Label the largest 4-connected part of the free pixels, or the first of several that are.
    # The queue keeps the pixels of each part, one part after another.
    cdef Py_ssize_t width = box.columns + 2, seed, k, place, start, done = 0, queued = 0
    cdef Py_ssize_t best_start = 0, best_stop = 0
    cdef Py_ssize_t[4] steps = [1, -1, width, -width]
    cdef int32_t* corner = images.labels + box.top * images.columns + box.left
    for seed in range(width, (box.rows + 1) * width):
        if scratch.marks[seed] != FREE:
            continue
        start, scratch.queue[queued], scratch.marks[seed] = queued, <int32_t>seed, COUNTED
        queued += 1
        while done < queued:
            for k in range(4):
                place = scratch.queue[done] + steps[k]
                if scratch.marks[place] == FREE:
                    scratch.queue[queued], scratch.marks[place] = <int32_t>place, COUNTED
                    queued += 1
            done += 1
        if queued - start > best_stop - best_start:
            best_start, best_stop = start, queued
    for k in range(best_start, best_stop):
        place = scratch.queue[k]
        corner[(place // width - 1) * images.columns + place % width - 1] = label
    return best_stop > 0


def add_objects(
    int32_t[:, ::1] labels not None, const int32_t[:, :] smooth not None,
    const uint8_t[:, :] valid not None, copy, int32_t count, bint nested,
):
    """Label those objects of a `ReducedCopy` that are new, after `count`. Returns the new count.

    `smooth`, `valid` and the copy's levels lie in frames of the same margin.
    """
    cdef const int32_t[:, :] objects = copy.objects, reduced = copy.smooth
    cdef const Py_ssize_t[:, ::1] boxes = copy.boxes
    cdef Images images = Images(
        &labels[0, 0], &smooth[0, 0], &valid[0, 0], labels.shape[0], labels.shape[1],
        &objects[0, 0], &reduced[0, 0], objects.shape[0], objects.shape[1], copy.halvings,
        valid.strides[0] - valid.shape[1],
    )
    cdef Py_ssize_t i, most = 0, pixels = 0
    cdef list owner = []
    cdef Candidate* candidates = <Candidate*>reserve(owner, boxes.shape[0] * sizeof(Candidate))
    cdef Candidate* own
    with nogil:
        for i in range(boxes.shape[0]):
            set_up(candidates + i, &images, <int32_t>i + 1, &boxes[i, 0])
            most = max(most, (candidates[i].fine.rows + 2) * (candidates[i].fine.columns + 2))
    cdef Scratch scratch
    scratch.heights = <int64_t*>reserve(owner, (objects.shape[1] + 2) * sizeof(int64_t))
    scratch.marks = <uint8_t*>reserve(owner, most)
    scratch.queue = <int32_t*>reserve(owner, most * sizeof(int32_t))
    with nogil:
        for i in range(boxes.shape[0]):
            own = candidates + i
            if nested or not covers_a_label(&images, own):
                if mark_free_pixels(&images, own, nested, scratch):
                    count += label_largest_part(&images, own.fine, count + 1, scratch)
                pixels += own.fine.rows * own.fine.columns
            if pixels > PIXELS_A_CHECK:
                pixels = 0
                with gil:
                    PyErr_CheckSignals()
    return count


def number_in_raster_order(int32_t[::1] labels not None, int32_t count):
    """Renumber the labels from 1 to `count` in the order in which they first occur."""
    cdef int32_t[::1] numbers = np.zeros(count + 1, np.int32)
    cdef int32_t found = 0
    cdef Py_ssize_t i
    with nogil:
        for i in range(labels.shape[0]):
            if labels[i]:
                if not numbers[labels[i]]:
                    found += 1
                    numbers[labels[i]] = found
                labels[i] = numbers[labels[i]]
