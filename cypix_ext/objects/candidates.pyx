# Scoring the border of every component, and labelling the best of those that nest.
# Also built for AVX2.
#
# A border is made of cracks between adjacent pixels. A crack is added to the node of its brighter
# pixel and taken from that of its darker one, so each component's totals are its subtree's sums.

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

cdef enum:
    INVALID_PIXEL = -1  # the node of a pixel that has none
    FRAME_PIXEL = -2
    MARGIN = 2
    RUN = 256

INVALID, FRAME, MARGIN_PIXELS = INVALID_PIXEL, FRAME_PIXEL, MARGIN

cdef struct Node:
    int64_t contrast, noise  # the sums of the edges' steps, and of every crack's noise
    double best  # the greatest total score of candidates in it, no two of them nested
    int32_t cracks, edges  # of the border: all its cracks, and those that are edges
    int32_t frame, outside  # cracks on the image's frame, and on that or invalid pixels
    int32_t area, best_area  # its pixels, and those of the candidates that score `best`
    uint8_t is_best  # whether it beats the candidates in it
    uint8_t has_gap  # whether a border without edges parts it from those candidates
    uint8_t encloses  # whether they are therefore objects of their own
    uint8_t is_taken  # whether it is part of an object around it

cdef enum:  # a pixel's numbers of cracks lie from -4 to 4, and share one word
    EDGES = 1 << 8
    OUTSIDE = 1 << 16
    ON_FRAME = 1 << 24
    BIAS = 4 + 4 * EDGES

cdef struct Cracks:  # what each pixel of a run adds to its node
    int32_t[RUN] numbers, contrast, noise


cdef inline void add_cracks(
    const int32_t* levels, const int16_t* ranks, const int32_t* nodes, const int32_t* noise,
    Py_ssize_t across, Py_ssize_t n, Cracks* sums,
) noexcept nogil:
    # An edge is a step that stands out of the noise, thinned to the steepest part of its slope.
    cdef Py_ssize_t x
    cdef int32_t sign, step, beside, local, edge, other, ours, theirs
    cdef Cracks own  # the compiler knows that this overlaps no input, and so uses vectors
    for x in range(n):
        other, ours, theirs = nodes[x + across], ranks[x], ranks[x + across]
        sign = min(max(ours - theirs, -1), 1) * (other >= 0)
        step = sign * (levels[x] - levels[x + across])
        beside = max(
            sign * (levels[x - across] - levels[x]),
            sign * (levels[x + across] - levels[x + 2 * across]),
        )
        local = max(noise[x], noise[x + across])
        edge = sign * ((step > 2 * local) & (10 * step >= 7 * beside))
        own.numbers[x] = sign + edge * EDGES + (other < 0) * OUTSIDE
        own.numbers[x] += (other == FRAME_PIXEL) * ON_FRAME
        own.noise[x], own.contrast[x] = sign * local, edge * step
    for x in range(n):
        sums.numbers[x] += own.numbers[x]
        sums.noise[x] += own.noise[x]
        sums.contrast[x] += own.contrast[x]


cdef inline void judge(Node* node, int64_t all_outside, bint nested) noexcept nogil:
    cdef double share, chance, score
    cdef int64_t border = <int64_t>node.cracks + node.frame
    if nested and node.best > 0:
        node.has_gap |= 3 * <int64_t>node.edges < border
        if node.has_gap and 2 * <int64_t>node.area > 3 * <int64_t>node.best_area:
            node.encloses, node.has_gap, node.best, node.best_area = True, False, 0, 0
    if 2 * <int64_t>node.edges < max(border, 1) or 2 * <int64_t>node.outside > all_outside:
        return  # too little of its border is edge, or it is the background
    share = <double>node.edges / border
    # What noise can give: a short border strays further from the average than a long one.
    chance = node.noise * (1 + 16 / sqrt(<double>node.cracks))
    # Contrast counts by its root, or a hot spot would outweigh the object around it.
    score = share * sqrt(<double>node.edges * node.contrast)
    if node.contrast > chance and score > node.best:
        node.is_best, node.has_gap, node.best, node.best_area = True, False, score, node.area


cdef inline void absorb(Node* whole, const Node* part) noexcept nogil:
    whole.cracks += part.cracks
    whole.edges += part.edges
    whole.contrast += part.contrast
    whole.noise += part.noise
    whole.frame += part.frame
    whole.outside += part.outside
    whole.area += part.area
    if part.best > 0:  # the gap that counts is that of the strongest candidates
        whole.has_gap = part.has_gap if part.best > whole.best else whole.has_gap
        whole.best += part.best
        whole.best_area += part.best_area


cdef int64_t sum_pixels(
    const int32_t* levels, const int16_t* ranks, const int32_t* nodes, const int32_t* noise,
    Py_ssize_t size, Py_ssize_t width, Node* tree,
) noexcept nogil:
    # Add each pixel to its own node. Returns the number of cracks on the frame or invalid pixels.
    cdef Py_ssize_t start = MARGIN * width, n, x, k
    cdef Py_ssize_t[4] across = [-1, 1, -width, width]
    cdef int64_t all_outside = 0
    cdef Cracks sums
    cdef Node* node
    while start < size - MARGIN * width:
        n = min(<Py_ssize_t>RUN, size - MARGIN * width - start)
        for x in range(n):
            sums.numbers[x], sums.contrast[x], sums.noise[x] = BIAS, 0, 0
        for k in range(4):
            add_cracks(
                levels + start, ranks + start, nodes + start, noise + start, across[k], n, &sums
            )
        for x in range(n):
            if nodes[start + x] >= 0:
                node = tree + nodes[start + x]
                node.cracks += (sums.numbers[x] & 255) - 4
                node.edges += (sums.numbers[x] >> 8 & 255) - 4
                node.contrast += sums.contrast[x]
                node.noise += sums.noise[x]
                node.area += 1
                if sums.numbers[x] >= OUTSIDE:
                    node.frame += sums.numbers[x] >> 24
                    node.outside += sums.numbers[x] >> 16 & 255
                    all_outside += sums.numbers[x] >> 16 & 255
        start += n
    return all_outside


def label_best(
    const int32_t[::1] levels not None, const int16_t[::1] ranks not None,
    const int32_t[::1] noise not None, Py_ssize_t width, int32_t[::1] nodes not None,
    tuple shape_of_tree not None, bint nested,
):
    """Replace the nodes by the label of each pixel's object, or 0. Labels count in raster order.

    The labels have no margin, and fill the start of `nodes`. Returns the number of objects.
    `shape_of_tree` is what `component_tree.flood` returned.
    """
    cdef const int32_t[::1] parents = shape_of_tree[0], order = shape_of_tree[1]
    cdef int64_t[::1] memory = np.zeros((order.shape[0] + 1) * sizeof(Node) // 8, np.int64)
    # For each node, counted from 1: the innermost object that holds it, and that object's label.
    cdef int32_t[::1] holders = np.zeros(order.shape[0] + 1, np.int32), labels = holders.copy()
    cdef Node* tree = <Node*>&memory[0] + 1  # the entry before the first stands for no parent
    cdef Node* node
    cdef Node* parent
    cdef Py_ssize_t i, row, holder, written = 0
    cdef int32_t count = 0
    cdef int64_t all_outside
    with nogil:
        all_outside = sum_pixels(
            &levels[0], &ranks[0], &nodes[0], &noise[0], levels.shape[0], width, tree
        )
        for i in range(order.shape[0]):
            judge(tree + order[i], all_outside, nested)
            absorb(tree + parents[order[i]], tree + order[i])
        for i in range(order.shape[0] - 1, -1, -1):
            node, parent = tree + order[i], tree + parents[order[i]]
            holders[order[i] + 1] = holders[parents[order[i]] + 1]
            node.is_taken = parent.is_taken and not parent.encloses
            if node.is_best and not node.is_taken:
                holders[order[i] + 1], node.is_taken = order[i] + 1, True
        for row in range(MARGIN, nodes.shape[0] // width - MARGIN):
            for i in range(row * width + MARGIN, (row + 1) * width - MARGIN):
                holder = holders[max(nodes[i] + 1, 0)]
                if holder and not labels[holder]:
                    count += 1
                    labels[holder] = count
                nodes[written], written = labels[holder], written + 1
    return count
