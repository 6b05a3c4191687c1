# The maximal correlation coefficient: the root of the second eigenvalue of Haralick's matrix Q.
#
# With A(i, j) = p(i, j) / sqrt(px(i) py(j)), Q has the eigenvalues of the symmetric matrix A A^T.
# The first is 1, with the eigenvector sqrt(px). So the Lanczos iteration, on vectors orthogonal to
# that one, finds the second, without a library and with the same bits everywhere.

from libc.math cimport sqrt
from libc.stdint cimport uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve
from cypix_ext.glcm.cells cimport Margin, Matrix


cdef enum:
    MOST_STEPS = 2048
    DENSE_LEVELS = 256  # with more, A is always a list of cells
    LANES = 8  # vectors are padded with zeros to a multiple of this


cdef struct Lanczos:
    void* checkpoint  # a Python function, which raises to stop long work
    double* vectors  # room for five
    double* dense  # room for A and its transpose
    uint16_t* rank  # of each level, among those that occur
    double* diagonal  # of the tridiagonal matrix that the iteration builds
    double* beside  # beside[k] joins the rows k - 1 and k


# A or its transpose, over the levels that occur: a dense matrix by source level, or else cells.
cdef struct Operator:
    Py_ssize_t sources, targets  # both padded
    const double* dense
    const uint16_t* source
    const uint16_t* target


cdef inline Py_ssize_t padded(Py_ssize_t size) noexcept nogil:
    return (size + LANES - 1) & -LANES


cdef inline int prepare_lanczos(
    Lanczos* lanczos, list owner, Py_ssize_t bins, checkpoint
) except -1:
    cdef Py_ssize_t side = min(padded(bins), <Py_ssize_t>DENSE_LEVELS)
    lanczos.checkpoint = <void*>checkpoint
    lanczos.vectors = <double*>reserve(owner, 5 * padded(bins) * sizeof(double))
    lanczos.dense = <double*>reserve(owner, 2 * side * side * sizeof(double))
    lanczos.rank = <uint16_t*>reserve(owner, bins * sizeof(uint16_t))
    lanczos.diagonal = <double*>reserve(owner, (2 * MOST_STEPS + 1) * sizeof(double))
    lanczos.beside = lanczos.diagonal + MOST_STEPS
    return 0


cdef inline void normalise_axis(
    Lanczos* lanczos, Matrix* matrix, uint16_t* levels, const Margin* margin
) noexcept nogil:
    # Replace the cells' levels by their ranks, and divide each weight by the root of the margin's.
    cdef Py_ssize_t k
    cdef double* scale = lanczos.vectors
    for k in range(margin.size):
        lanczos.rank[margin.value[k]] = <uint16_t>k
    for k in range(margin.size):
        scale[k] = 1 / sqrt(margin.weight[k])
    for k in range(matrix.cells):
        levels[k] = lanczos.rank[levels[k]]
        matrix.weight[k] *= scale[levels[k]]


cdef inline void make_dense(Operator* operator, const Matrix* matrix, double* dense) noexcept nogil:
    cdef Py_ssize_t c
    memset(dense, 0, operator.sources * operator.targets * sizeof(double))
    for c in range(matrix.cells):
        dense[operator.source[c] * operator.targets + operator.target[c]] = matrix.weight[c]
        if matrix.symmetric:
            dense[operator.target[c] * operator.targets + operator.source[c]] += matrix.weight[c]
    operator.dense = dense


cdef inline void multiply(
    const Operator* operator, const Matrix* matrix, const double* x, double* product
) noexcept nogil:
    cdef Py_ssize_t c, i, j, n = operator.targets
    cdef const double* rows
    cdef double a, b, d, e
    memset(product, 0, n * sizeof(double))
    if operator.dense:
        for i in range(operator.sources // 4):
            rows = operator.dense + 4 * i * n
            a, b, d, e = x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]
            for j in range(n & -LANES):
                product[j] += (
                    (a * rows[j] + b * rows[n + j]) + (d * rows[2 * n + j] + e * rows[3 * n + j])
                )
        return
    for c in range(matrix.cells):
        product[operator.target[c]] += matrix.weight[c] * x[operator.source[c]]
        if matrix.symmetric:
            product[operator.source[c]] += matrix.weight[c] * x[operator.target[c]]


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    # Four sums in a fixed order, which vectors of any width can follow.
    cdef Py_ssize_t k, lane
    cdef double[4] sums = [0, 0, 0, 0]
    for k in range(size >> 2):
        for lane in range(4):
            sums[lane] += a[4 * k + lane] * b[4 * k + lane]
    return (sums[0] + sums[2]) + (sums[1] + sums[3])


cdef inline double orthogonalise(double* x, const double* unit, Py_ssize_t size) noexcept nogil:
    # Take the direction `unit` out of x, and return the length of what is left.
    cdef Py_ssize_t k
    cdef double along = dot(x, unit, size)
    for k in range(size & -LANES):
        x[k] -= along * unit[k]
    return sqrt(dot(x, x, size))


cdef inline double laguerre_step(const Lanczos* lanczos, int size, double x) noexcept nogil:
    # How far to move from x down towards the tridiagonal matrix's greatest eigenvalue, or 0 if x is
    # not above it. The characteristic polynomial is the product of the pivots, which are all
    # positive only there. `slope` and `bend` are a pivot's two derivatives over itself.
    cdef double inverse = 0, slope = 0, bend = 0, g = 0, h = 0, coupling, pivot
    cdef int k
    for k in range(size):
        coupling = lanczos.beside[k] * lanczos.beside[k] * inverse
        pivot = x - lanczos.diagonal[k] - coupling
        if pivot <= 0:
            return 0
        inverse = 1 / pivot
        bend = coupling * (bend - 2 * slope * slope) * inverse
        slope = (1 + coupling * slope) * inverse
        g += slope
        h += slope * slope - bend
    return size / (g + sqrt(max((size - 1) * (size * h - g * g), 0.0)))


cdef inline double top_eigenvalue(const Lanczos* lanczos, int size) noexcept nogil:
    # Laguerre's method, which descends without overshooting from above Gershgorin's bound.
    cdef double x = 0, step
    cdef int k
    for k in range(size):
        x = max(x, lanczos.diagonal[k] + lanczos.beside[k] + lanczos.beside[k + 1])
    x *= 1.001
    for _ in range(100):
        step = laguerre_step(lanczos, size, x)
        x -= step
        if step <= 1e-15 * x:
            break
    return min(max(x, 0.0), 1.0)


cdef inline double second_eigenvalue(
    Lanczos* lanczos, const Matrix* matrix, const Margin* rows, const Operator* forward,
    const Operator* backward,
) except -1 nogil:
    cdef Py_ssize_t k, n = forward.sources
    cdef double* first = lanczos.vectors
    cdef double* before = first + n
    cdef double* now = before + n
    cdef double* after = now + n
    cdef double* across = after + n
    cdef double best = -1, length, along, scale
    cdef uint32_t noise
    cdef int step, check = 8
    memset(first, 0, 4 * n * sizeof(double))
    for k in range(rows.size):
        noise = <uint32_t>(k + 1) * 0x9E3779B1U
        first[k] = sqrt(rows.weight[k] / rows.total)
        after[k] = <int>((noise ^ noise >> 15) * 0x85EBCA6BU >> 8)
    length = orthogonalise(after, first, n)
    lanczos.beside[0] = 0
    for step in range(1, MOST_STEPS + 1):
        before, now, after, scale = now, after, before, 1 / length
        for k in range(n & -LANES):
            now[k] *= scale
        multiply(forward, matrix, now, across)
        multiply(backward, matrix, across, after)
        along = lanczos.diagonal[step - 1] = dot(now, after, n)
        for k in range(n & -LANES):
            after[k] -= along * now[k] + length * before[k]
        length = lanczos.beside[step] = orthogonalise(after, first, n)
        if length < 1e-14 or step == check:
            if best > 0 and laguerre_step(lanczos, step, best * (1 + 1e-13)) > 0:
                break  # it has not grown since the last check
            best = top_eigenvalue(lanczos, step)
            if length < 1e-14:
                break
            check = min(check + max(4, check // 4), <int>MOST_STEPS)
        if matrix.cells * step > 1 << 22:  # long enough to want Ctrl-C
            with gil:
                (<object>lanczos.checkpoint)()
    return best


cdef inline double mcc(
    Lanczos* lanczos, Matrix* matrix, const Margin* rows, const Margin* columns
) except -1 nogil:
    # The matrix's cells are overwritten with those of A.
    if rows.size < 2 or columns.size < 2:
        return 1
    cdef Py_ssize_t height = padded(rows.size), width = padded(columns.size)
    cdef Operator forward = Operator(height, width, NULL, matrix.first, matrix.second)
    cdef Operator backward = Operator(width, height, NULL, matrix.second, matrix.first)
    normalise_axis(lanczos, matrix, matrix.first, rows)
    normalise_axis(lanczos, matrix, matrix.second, columns)
    if max(height, width) <= DENSE_LEVELS and height * width <= 16 * matrix.cells:
        make_dense(&forward, matrix, lanczos.dense)
        if matrix.symmetric:
            backward = forward
        else:
            make_dense(&backward, matrix, lanczos.dense + height * width)
    return sqrt(second_eigenvalue(lanczos, matrix, rows, &forward, &backward))
