# Superslice at every threshold in one pass.
#
# Pixels are added from the brightest down, so components grow and merge as the threshold falls.
# Their life between two merges is a branch. A border is made of cracks between adjacent pixels,
# and its totals change only at the four cracks of the pixel that is added.
#
# The arrays are flat, and padded by two pixels so that no neighbour needs a bounds check.

from libc.math cimport sqrt
from libc.stdint cimport int32_t, int64_t

# What `branch_of` holds for a pixel that is in no branch.
cdef enum:
    PENDING = -1
    INVALID = -2
    FRAME = -3

cdef struct Branch:
    int64_t cracks, edges  # of the border: all its cracks, and those that are edges
    int64_t contrast, noise  # the sums of the edges' steps, and of every crack's noise
    int64_t frame, outside  # cracks on the image's frame, and on that or invalid pixels
    double best  # the greatest total score of candidates in it, no two of them nested
    int32_t level  # of its darkest pixel so far
    int32_t threshold  # of its candidate that scored `best`, or -1 if those are in its children
    int32_t parent, root  # the branch that it merged into, and a short cut towards the last

BRANCH_BYTES = sizeof(Branch)


cdef inline void add_crack(
    Branch* branch, const int32_t* level, Py_ssize_t across, int64_t noise, int64_t sign
) noexcept nogil:
    # An edge is a step that stands out of the noise, thinned to the steepest part of its slope.
    cdef int64_t step = level[0] - level[across]
    cdef int64_t beside = max(level[-across] - level[0], level[across] - level[2 * across])
    branch.cracks += sign
    branch.noise += sign * noise
    if step > 2 * noise and 10 * step >= 7 * beside:
        branch.edges += sign
        branch.contrast += sign * step


cdef inline void judge(Branch* branch, int64_t all_outside) noexcept nogil:
    cdef double share, chance, score
    if branch.cracks == 0 or 2 * branch.outside > all_outside:  # the background
        return
    share = <double>branch.edges / (branch.cracks + branch.frame)
    # What noise can give: a short border strays further from the average than a long one.
    chance = branch.noise * (1 + 16 / sqrt(<double>branch.cracks))
    # Contrast counts by its root, or a hot spot would outweigh the object around it.
    score = share * sqrt(<double>branch.edges * branch.contrast)
    if share >= 0.5 and branch.contrast > chance and score > branch.best:
        branch.best = score
        branch.threshold = branch.level


cdef inline int32_t find(Branch* branches, int32_t i) noexcept nogil:
    while branches[i].root != i:
        branches[i].root = branches[branches[i].root].root
        i = branches[i].root
    return i


cdef inline void absorb(Branch* branches, int32_t parent, int32_t child) noexcept nogil:
    cdef Branch* whole = branches + parent
    cdef Branch* part = branches + child
    part.parent = part.root = parent
    whole.cracks += part.cracks
    whole.edges += part.edges
    whole.contrast += part.contrast
    whole.noise += part.noise
    whole.frame += part.frame
    whole.outside += part.outside
    whole.best += part.best


def grow(
    const int32_t[::1] levels not None, const int32_t[::1] noise not None, Py_ssize_t width,
    const int64_t[::1] pixels not None, int64_t all_outside, int32_t[::1] branch_of not None,
    int64_t[::1] storage not None, int32_t count,
):
    """Add `pixels`, in order, to the `count` branches in `storage`, and return their new count.

    `storage` needs room for three more branches a pixel.
    """
    cdef Branch* branches = <Branch*>&storage[0]
    cdef Py_ssize_t i, k, p, q
    cdef int32_t own, other
    cdef Py_ssize_t[4] across = [-1, 1, -width, width]
    with nogil:
        for i in range(pixels.shape[0]):
            p, own = pixels[i], PENDING
            for k in range(4):
                if branch_of[p + across[k]] < 0:
                    continue
                other = find(branches, branch_of[p + across[k]])
                if branches[other].level > levels[p]:  # it is whole at its own level
                    judge(branches + other, all_outside)
                    branches[other].level = levels[p]
                if own == PENDING or own == other:
                    own = other
                    continue
                branches[count] = Branch(0, 0, 0, 0, 0, 0, 0, levels[p], -1, count, count)
                absorb(branches, count, own)
                absorb(branches, count, other)
                own, count = count, count + 1
            if own == PENDING:
                branches[count] = Branch(0, 0, 0, 0, 0, 0, 0, levels[p], -1, count, count)
                own, count = count, count + 1
            branch_of[p] = own
            for k in range(4):
                q = p + across[k]
                if branch_of[q] >= 0:
                    add_crack(branches + own, &levels[q], -across[k], noise[q], -1)
                elif branch_of[q] == PENDING:
                    add_crack(branches + own, &levels[p], across[k], noise[p], 1)
                else:
                    branches[own].outside += 1
                    branches[own].frame += branch_of[q] == FRAME
    return count


def choose(
    const int64_t[::1] storage not None, int32_t[::1] objects not None,
    int32_t[::1] thresholds not None,
):
    """For each branch, the outermost chosen branch around it or -1, and that one's threshold."""
    cdef const Branch* branches = <const Branch*>&storage[0]
    cdef Py_ssize_t i, parent
    with nogil:
        for i in range(objects.shape[0] - 1, -1, -1):
            parent = branches[i].parent
            if parent != i and objects[parent] >= 0:
                objects[i], thresholds[i] = objects[parent], thresholds[parent]
            else:
                objects[i] = <int32_t>i if branches[i].threshold >= 0 else -1
                thresholds[i] = branches[i].threshold
