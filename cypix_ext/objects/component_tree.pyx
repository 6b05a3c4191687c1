# The 4-connected components of an image at every threshold, as a tree (a max-tree).
#
# It is built by flooding, as in Nister and Stewenius, "Linear time maximally stable extremal
# regions", 2008: always go on with the brightest pixel that touches those already seen. That stays
# in one neighbourhood for long, which suits the cache.

import numpy as np

from libc.stdint cimport int16_t, int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef enum:
    THRESHOLDS = 32768
    STEP_BITS = 9  # 2^9 thresholds lie evenly, and as many again each time the distance doubles
    UNSEEN = 1 << 30
    PIXELS_A_REPORT = 1 << 20

# The pixels that wait to be flooded: a linked list for each threshold, and three tiers of bits that
# say which lists hold any.
cdef struct Queue:
    int32_t[THRESHOLDS] first
    uint32_t[1024] fine
    uint32_t[32] coarse
    uint32_t top


cdef inline int32_t highest_bit(uint32_t word) noexcept nogil:
    cdef double number = word
    cdef uint64_t bits
    memcpy(&bits, &number, 8)
    return <int32_t>(bits >> 52) - 1023


cdef inline void push(Queue* queue, int32_t* links, int32_t pixel, int32_t rank) noexcept nogil:
    links[pixel], queue.first[rank] = queue.first[rank], pixel
    if not queue.fine[rank >> 5]:
        queue.coarse[rank >> 10] |= 1U << (rank >> 5 & 31)
        queue.top |= 1U << (rank >> 10)
    queue.fine[rank >> 5] |= 1U << (rank & 31)


cdef inline int32_t next_rank(Queue* queue, int32_t empty) noexcept nogil:
    # The highest rank at which pixels wait, or -1, once those of the highest have all been taken.
    cdef int32_t word = empty >> 5, group = empty >> 10
    queue.fine[word] &= ~(1U << (empty & 31))
    if not queue.fine[word]:
        queue.coarse[group] &= ~(1U << (word & 31))
        if not queue.coarse[group]:
            queue.top &= ~(1U << group)
            if not queue.top:
                return -1
            group = highest_bit(queue.top)
        word = 32 * group + highest_bit(queue.coarse[group])
    return 32 * word + highest_bit(queue.fine[word])


def threshold_ranks(
    const int32_t[::1] levels not None, const uint8_t[::1] valid not None, int32_t usual,
    int32_t spacing,
):
    """The rank of each level's highest threshold, or -1 where it is not valid.

    Thresholds lie `spacing` apart near the `usual` level. Far from it they spread out as floats
    do, so that neither a hot object nor a fill value takes thresholds away from the rest.
    """
    result = np.empty(levels.shape[0], np.int16)
    cdef int16_t[::1] written = result
    cdef int16_t* ranks = &written[0]
    cdef const int32_t* values = &levels[0]
    cdef const uint8_t* flags = &valid[0]
    cdef Py_ssize_t i
    cdef int32_t bits, steps
    cdef float distance, scale = <float>(1.0 / spacing)
    with nogil:
        for i in range(levels.shape[0]):
            distance = <float>max(values[i] - usual, usual - values[i]) * scale + (1 << STEP_BITS)
            memcpy(&bits, &distance, 4)
            steps = (bits >> (23 - STEP_BITS)) - ((127 + STEP_BITS) << STEP_BITS)
            steps = THRESHOLDS // 2 + (steps if values[i] >= usual else -1 - steps)
            ranks[i] = <int16_t>(steps | (flags[i] - 1))
    return result


def flood(
    const int16_t[::1] ranks not None, Py_ssize_t width, int32_t[::1] nodes not None, report
):
    """Write each pixel's node: the component at the highest threshold that holds it.

    A pixel of negative rank keeps its entry, which must be negative too.
    Returns each node's parent, or -1, and the nodes in an order in which children come first.
    `report` is called with the share of the pixels done.
    """
    cdef Py_ssize_t size = ranks.shape[0], seed, k, depth, lower, done = 0
    parents, order = np.empty((2, size), np.int32)
    cdef int32_t[::1] parent_of = parents, finished = order
    cdef int32_t[:, ::1] open_nodes = np.empty((THRESHOLDS + 1, 2), np.int32)  # (node, rank)
    cdef uint8_t[::1] memory = np.zeros(sizeof(Queue), np.uint8)
    cdef Queue* queue = <Queue*>&memory[0]
    # So that a pixel takes one place in the cache, its entry in `nodes` first holds its rank plus
    # UNSEEN, then links its list in the queue, and only at last holds its node.
    cdef int32_t* links = &nodes[0]
    cdef int32_t pixel, other, rank, brightest, node, count = 0, closed = 0
    cdef int32_t[4] steps = [1, -1, <int32_t>width, -<int32_t>width], found
    memset(queue.first, 255, sizeof(queue.first))
    with nogil:
        for seed in range(size):
            links[seed] = UNSEEN + ranks[seed] if ranks[seed] >= 0 else links[seed]
        for seed in range(size):
            if links[seed] < UNSEEN:
                continue
            pixel, rank = <int32_t>seed, ranks[seed]
            node, count, depth = count, count + 1, 0
            open_nodes[0, 0], open_nodes[0, 1] = -1, -1
            while rank >= 0:
                # The neighbours are examined without a branch, since noise makes any unpredictable.
                brightest, lower = -1, 0
                for k in range(4):
                    found[lower] = pixel + steps[k]
                    other = max(links[pixel + steps[k]] - UNSEEN, -1)
                    lower, brightest = lower + (other >= 0), max(brightest, 4 * other + <int32_t>k)
                if brightest >> 2 > rank:  # climb to it, and finish this pixel later
                    push(queue, links, pixel, rank)
                    depth += 1
                    open_nodes[depth, 0], open_nodes[depth, 1] = node, rank
                    pixel, rank = pixel + steps[brightest & 3], brightest >> 2
                    node, count = count, count + 1
                    continue
                for k in range(lower):
                    push(queue, links, found[k], links[found[k]] - UNSEEN)
                links[pixel] = node
                if queue.first[rank] < 0:  # the node is complete
                    rank, finished[closed], other = next_rank(queue, rank), node, node
                    if rank == open_nodes[depth, 1]:
                        node, depth = open_nodes[depth, 0], depth - 1
                    else:
                        node, count = count, count + 1
                    parent_of[other], closed = node, closed + 1
                if rank >= 0:
                    pixel = queue.first[rank]
                    queue.first[rank] = links[pixel]
                done += 1
                if done % PIXELS_A_REPORT == 0:
                    with gil:
                        report(<double>done / size)
    return parents[:count], order[:count]
