# Nearest rows: a k-d tree in float32 screens candidates, and float64 decides among them.
# Also built for AVX2.

from libc.math cimport INFINITY, fabs, fabsf, sqrt
from libc.stdint cimport int64_t

from cypix_ext.common cimport real_t

cpdef enum:
    LANES = 32  # the rows of a leaf, and the queries that walk the tree together
    BOX_COLUMNS = 16  # the most columns that a node's box bounds

FAR = 1e15  # the caller clips coordinates to this, so that their squares fit in float32

cdef enum:
    STRIDE = 16  # the columns summed between looks at whether a leaf can be given up

cpdef enum:
    SQUARES, ABSOLUTE, CHI_SQUARE  # the term that a distance sums over columns

# A type for each term, so that each gets loops of its own.
ctypedef fused term_t:
    char
    short
    int

# The tree has no links. A node holds the leaves from `first` to `stop` and splits them at
# `middle`; the boxes of its two halves are row `middle` of `boxes`.
cdef struct Tree:
    const float* leaves  # (leaves, columns, LANES)
    const float* boxes  # (leaves, 2 halves, low and high, box_columns)
    const int64_t* weights  # (rows,): how many training rows each row stands for
    Py_ssize_t rows, columns, box_columns

cdef struct Search:
    const float* query
    Py_ssize_t k, home, count, capacity
    double* heap  # the k least distances so far, greatest first; for k = 0, a fixed limit
    int64_t* rows  # the candidates
    float* distances
    double slack, stretch  # what rounding can have added to a distance
    float reach  # no row further than this can be a neighbour
    float lost  # the least distance that found no room


cdef inline float term(term_t* kind, float a, float b) noexcept nogil:
    if term_t is char:
        return (a - b) * (a - b)
    elif term_t is short:
        return fabsf(a - b)
    else:
        return (a - b) * (a - b) / (a + b + <float>1e-30)


cdef inline float box_term(term_t* kind, float a, float low, float high) noexcept nogil:
    cdef float nearest = a if a > low else low
    return term(kind, a, nearest if nearest < high else high)


cdef inline void offer(double* heap, Py_ssize_t k, double distance, int64_t weight) noexcept nogil:
    # Let `weight` equal distances displace the greatest of the heap.
    cdef Py_ssize_t parent, child
    while k > 0 and weight > 0 and distance < heap[0]:
        parent, child = 0, 1
        while child < k:
            child += heap[child + (child + 1 < k)] > heap[child]
            if heap[child] <= distance:
                break
            heap[parent] = heap[child]
            parent, child = child, 2 * child + 1
        heap[parent] = distance
        weight -= 1


cdef inline void set_reach(term_t* kind, Search* search) noexcept nogil:
    # Errors add by the triangle inequality, which holds for the roots of sums of squares.
    # A row that was clipped seems nearer than it is, so it must not bound the search. Its distance
    # is still over `clipped`: (FAR / 2)^2 for squares, and at least FAR / 6 otherwise.
    cdef double reach, clipped = 1e14
    if term_t is char:
        clipped = 1e28
    if term_t is short:
        reach = (search.heap[0] + search.slack) * search.stretch
    else:
        reach = (sqrt(search.heap[0]) + search.slack) * search.stretch
        reach *= reach
    search.reach = <float>(reach if reach < clipped else 1e38)


cdef inline void drop_unreachable(Search* search) noexcept nogil:
    cdef Py_ssize_t i, kept = 0
    for i in range(search.count):
        search.rows[kept], search.distances[kept] = search.rows[i], search.distances[i]
        kept += search.distances[i] <= search.reach
    search.count = kept


cdef inline void keep(Search* search, Py_ssize_t row, float distance) noexcept nogil:
    if search.count == search.capacity and search.lost > search.reach:
        drop_unreachable(search)
    if search.count == search.capacity:
        search.lost = min(search.lost, distance)
    else:
        search.rows[search.count], search.distances[search.count] = row, distance
        search.count += 1


cdef void scan_leaf(term_t* kind, const Tree* tree, Py_ssize_t leaf, Search* search) noexcept nogil:
    # The columns that vary most come first, so most leaves are given up after a few.
    cdef const float* values = tree.leaves + leaf * tree.columns * LANES
    cdef Py_ssize_t lane, column, hit, start = 0, hits = 0
    cdef int reachable
    cdef float distances[LANES]
    cdef Py_ssize_t lanes[LANES]
    for lane in range(LANES):
        distances[lane] = term(kind, search.query[0], values[lane])
    while start < tree.columns:
        for column in range(max(start, 1), min(start + STRIDE, tree.columns)):
            for lane in range(LANES):
                distances[lane] += term(kind, search.query[column], values[column * LANES + lane])
        reachable = 0
        for lane in range(LANES):
            reachable += distances[lane] <= search.reach
        if not reachable:
            return
        start += STRIDE
    for lane in range(min(<Py_ssize_t>LANES, tree.rows - leaf * LANES)):
        lanes[hits] = lane
        hits += distances[lane] <= search.reach
    for hit in range(hits):
        lane = lanes[hit]
        offer(search.heap, search.k, distances[lane], tree.weights[leaf * LANES + lane])
    set_reach(kind, search)
    for hit in range(hits):
        lane = lanes[hit]
        if distances[lane] <= search.reach:
            keep(search, leaf * LANES + lane, distances[lane])


cdef void visit(
    term_t* kind, const Tree* tree, Py_ssize_t first, Py_ssize_t stop, const float* packet,
    Search* searches, float* reaches,
) noexcept nogil:
    # A packet of queries, (box_columns, LANES), shares each box test and each leaf while cached.
    cdef Py_ssize_t middle = (first + stop) // 2, half, turn, lane, column, start, end, hit, hits
    cdef const float* box
    cdef int reachable, prefer_second = 0
    cdef float gaps[2][LANES]
    cdef Py_ssize_t lanes[LANES]
    for half in range(2):
        box = tree.boxes + (2 * middle + half) * 2 * tree.box_columns
        for lane in range(LANES):
            gaps[half][lane] = 0
        for column in range(tree.box_columns):
            for lane in range(LANES):
                gaps[half][lane] += box_term(
                    kind, packet[column * LANES + lane], box[column], box[tree.box_columns + column]
                )
    for lane in range(LANES):
        prefer_second += (gaps[1][lane] <= reaches[lane]) & (gaps[1][lane] < gaps[0][lane])
        prefer_second -= (gaps[0][lane] <= reaches[lane]) & (gaps[0][lane] < gaps[1][lane])
    for turn in range(2):
        half = turn ^ (prefer_second > 0)
        start, end = (middle if half else first), (stop if half else middle)
        reachable = 0
        for lane in range(LANES):
            reachable += gaps[half][lane] <= reaches[lane]
        if reachable and end - start > 1:
            visit(kind, tree, start, end, packet, searches, reaches)
        elif reachable:
            hits = 0
            for lane in range(LANES):
                lanes[hits] = lane
                hits += gaps[half][lane] <= reaches[lane]
            for hit in range(hits):
                lane = lanes[hit]
                if searches[lane].home != start:
                    scan_leaf(kind, tree, start, &searches[lane])
                    reaches[lane] = searches[lane].reach


cdef void search_packet(
    term_t* kind, const Tree* tree, Py_ssize_t leaves, Search* searches, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t lane, column
    cdef float packet[BOX_COLUMNS * LANES]
    cdef float reaches[LANES]
    for lane in range(n):
        set_reach(kind, &searches[lane])
        scan_leaf(kind, tree, searches[lane].home, &searches[lane])
    for lane in range(LANES):
        reaches[lane] = searches[lane].reach if lane < n else -INFINITY
        for column in range(tree.box_columns):
            packet[column * LANES + lane] = searches[min(lane, n - 1)].query[column]
    if leaves > 1:
        visit(kind, tree, 0, leaves, packet, searches, reaches)


def find_homes(
    const int64_t[::1] split_columns not None, const float[::1] split_values not None,
    const float[:, ::1] queries not None, int64_t[::1] homes not None,
):
    """The leaf in whose cell each query lies."""
    cdef Py_ssize_t i, first, middle, stop
    cdef bint above
    with nogil:
        for i in range(queries.shape[0]):
            first, stop = 0, split_columns.shape[0]
            while stop - first > 1:
                middle = (first + stop) // 2
                above = queries[i, split_columns[middle]] >= split_values[middle]
                first, stop = first + above * (middle - first), middle + above * (stop - middle)
            homes[i] = first


def screen(
    int kind, const float[:, :, ::1] leaves not None, const float[:, :, :, ::1] boxes not None,
    const int64_t[::1] weights not None, const float[:, ::1] queries not None,
    const int64_t[::1] homes not None, Py_ssize_t k,
    const double[::1] slacks not None, double stretch, double[:, ::1] heaps not None,
    int64_t[:, ::1] candidates not None, float[:, ::1] distances not None,
    int64_t[::1] counts not None,
):
    """List each query's candidates. Its count is -1 if they do not fit."""
    cdef Tree tree
    tree.leaves, tree.boxes, tree.weights = &leaves[0, 0, 0], &boxes[0, 0, 0, 0], &weights[0]
    tree.rows, tree.columns, tree.box_columns = weights.shape[0], leaves.shape[1], boxes.shape[3]
    cdef Search searches[LANES]
    cdef Search* search
    cdef Py_ssize_t packet, lane, n, i
    with nogil:
        for packet in range((queries.shape[0] + LANES - 1) // LANES):
            n = min(<Py_ssize_t>LANES, queries.shape[0] - packet * LANES)
            for lane in range(n):
                search, i = &searches[lane], packet * LANES + lane
                search.query, search.k, search.home = &queries[i, 0], k, homes[i]
                search.heap, search.slack, search.stretch = &heaps[i, 0], slacks[i], stretch
                search.rows, search.distances = &candidates[i, 0], &distances[i, 0]
                search.count, search.capacity, search.lost = 0, candidates.shape[1], INFINITY
            if kind == SQUARES:
                search_packet(<char*>NULL, &tree, leaves.shape[0], searches, n)
            elif kind == ABSOLUTE:
                search_packet(<short*>NULL, &tree, leaves.shape[0], searches, n)
            else:
                search_packet(<int*>NULL, &tree, leaves.shape[0], searches, n)
            for lane in range(n):
                search, i = &searches[lane], packet * LANES + lane
                drop_unreachable(search)
                counts[i] = search.count if search.lost > search.reach else -1


cdef inline double exact_distance(
    int kind, const double* a, const real_t* b, Py_ssize_t n,
) noexcept nogil:
    # Knuth's two-sum carries each rounding error, so rows with the same terms in another order tie.
    cdef Py_ssize_t i
    cdef double gap, addend, before, added, total = 0, error = 0
    for i in range(n):
        gap = a[i] - b[i]
        addend = fabs(gap) if kind == ABSOLUTE else gap * gap
        if kind == CHI_SQUARE:
            addend /= a[i] + b[i] + (gap == 0) * 1.0
        before, total = total, total + addend
        added = total - before
        error += (before - (total - added)) + (addend - added)
    return total + error


def decide(
    int kind, const real_t[:, ::1] points not None, const int64_t[::1] weights not None,
    const double[:, ::1] queries not None, const int64_t[:, ::1] candidates not None,
    int64_t[::1] counts not None, Py_ssize_t k, double[:, ::1] heaps not None,
    int64_t[::1] rows not None, double[::1] distances not None,
):
    """Write, query after query, the candidates within its k-th distance, and recount them."""
    cdef Py_ssize_t i, j, row, start, end = 0
    with nogil:
        for i in range(queries.shape[0]):
            start = end
            for j in range(counts[i]):
                row = candidates[i, j]
                distances[start + j] = exact_distance(
                    kind, &queries[i, 0], &points[row, 0], points.shape[1]
                )
                offer(&heaps[i, 0], k, distances[start + j], weights[row])
            for j in range(counts[i]):
                rows[end], distances[end] = candidates[i, j], distances[start + j]
                end += distances[end] <= heaps[i, 0]
            counts[i] = end - start
