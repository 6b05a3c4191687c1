# Counts of items by level and size. Small sizes have a table. The larger ones, of which a set can
# hold few, go to a list, so that memory never grows as the levels times the largest size.

from libc.stdint cimport int32_t, int64_t
from libc.stdlib cimport qsort, realloc
from libc.string cimport memset

from cypix_ext.ibsi.formulas cimport (
    SUMS, LogTable, OneLane, add_cell, add_size, close_level, item_features,
)
from cypix_ext.ibsi.patch cimport CHUNK, LevelList

cdef enum:
    WIDEST_TABLE = 32

cdef struct Cell:
    int64_t level, size, count

cdef struct Tally:
    int64_t* table  # by level and size; a size of 0 stands for no item, and is never read
    int32_t width  # of the table
    int64_t largest  # size so far
    Cell* listed
    Py_ssize_t length, capacity  # of the list


cdef inline int compare_cells(const void* first, const void* second) noexcept nogil:
    cdef const Cell* a = <const Cell*>first
    cdef const Cell* b = <const Cell*>second
    cdef int64_t order = a.level - b.level if a.level != b.level else a.size - b.size
    return (order > 0) - (order < 0)


cdef inline void merge_listed(Tally* tally) noexcept nogil:
    # Sort the list, and join the entries of each cell.
    cdef Py_ssize_t k, last = 0
    if tally.length < 2:
        return
    qsort(tally.listed, tally.length, sizeof(Cell), compare_cells)
    for k in range(1, tally.length):
        if compare_cells(&tally.listed[last], &tally.listed[k]):
            last += 1
            tally.listed[last] = tally.listed[k]
        else:
            tally.listed[last].count += tally.listed[k].count
    tally.length = last + 1


cdef inline int list_item(Tally* tally, int64_t level, int64_t size) except -1 nogil:
    cdef void* grown
    if tally.length == tally.capacity:
        merge_listed(tally)
        if 2 * tally.length >= tally.capacity:
            grown = realloc(tally.listed, (2 * tally.capacity + 64) * sizeof(Cell))
            if grown == NULL:
                with gil:
                    raise MemoryError()
            tally.listed, tally.capacity = <Cell*>grown, 2 * tally.capacity + 64
    tally.listed[tally.length] = Cell(level, size, 1)
    tally.length += 1
    return 0


cdef inline int add_item(Tally* tally, int64_t level, int64_t size) except -1 nogil:
    tally.largest = max(tally.largest, size)
    if size >= tally.width:
        return list_item(tally, level, size)
    tally.table[level * tally.width + size] += 1
    return 0


cdef inline int add_items(
    Tally* tally, const int32_t* levels, const int32_t* sizes, Py_ssize_t n
) except -1 nogil:
    # Count up to CHUNK items.
    cdef int32_t[CHUNK] cells
    cdef int32_t width = tally.width
    cdef int32_t largest = 0
    cdef int64_t* table = tally.table
    cdef Py_ssize_t x
    for x in range(n):
        cells[x] = levels[x] * width + (sizes[x] if sizes[x] < width else 0)
        largest = max(largest, sizes[x])
    for x in range(n):
        table[cells[x]] += 1
    tally.largest = max(tally.largest, <int64_t>largest)
    if largest >= width:
        for x in range(n):
            if sizes[x] >= width:
                list_item(tally, levels[x], sizes[x])
    return 0


cdef inline Py_ssize_t first_listed(const Tally* tally, int64_t level) noexcept nogil:
    # Where the cells of `level` start in the sorted list.
    cdef Py_ssize_t low = 0, high = tally.length, middle
    while low < high:
        middle = (low + high) // 2
        if tally.listed[middle].level < level:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline void add_total(
    OneLane* sums, int64_t size, int64_t count, int64_t* smallest
) noexcept nogil:
    # Sizes come in ascending order, and the first that occurs is the reference.
    if count and not smallest[0]:
        smallest[0] = size
    add_size(sums, <double>(size - smallest[0]), &count)


cdef inline void describe_tally(
    Tally* tally, const LevelList* found, double pixels, LogTable logs, OneLane* features
) noexcept nogil:
    # The features of the items, of which there must be some. The tally is left empty.
    cdef OneLane[SUMS] sums
    cdef OneLane in_lane
    cdef int64_t[WIDEST_TABLE] by_size
    cdef Py_ssize_t k, at, size, sizes = min(tally.largest + 1, <int64_t>tally.width)
    cdef int64_t level, count, smallest = 0
    cdef int64_t* row
    memset(sums, 0, sizeof(sums))
    memset(by_size, 0, sizeof(by_size))
    merge_listed(tally)
    for k in range(found.count):
        level = found.levels[k]
        row = tally.table + level * tally.width
        for size in range(1, sizes):
            count, row[size] = row[size], 0
            by_size[size] += count
            add_cell(&sums[0], <double>size, &count, logs)
        at = first_listed(tally, level)
        while at < tally.length and tally.listed[at].level == level:
            add_cell(&sums[0], <double>tally.listed[at].size, &tally.listed[at].count, logs)
            at += 1
        close_level(&sums[0], <double>level, found.levels[0])

    for size in range(1, sizes):
        add_total(&sums[0], size, by_size[size], &smallest)
    for at in range(tally.length):
        tally.listed[at].level = 0
    merge_listed(tally)
    for at in range(tally.length):
        add_total(&sums[0], tally.listed[at].size, tally.listed[at].count, &smallest)
    tally.length = tally.largest = 0
    in_lane.lane[0] = pixels
    item_features(&sums[0], &in_lane, logs, features)
