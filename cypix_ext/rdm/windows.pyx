# Run difference features of every window, from the sums of the window engine.
# Also built for AVX2.

from cypix_ext.core.scratch cimport reserve
from cypix_ext.window.means cimport Row, write_means


# What a sum s adds to a feature of a window with n pairs, before its weight.
cpdef enum Form:
    MEAN  # s / n
    SQUARED_MEAN  # (s / n)^2
    SQUARED_SHARES  # s / n^2, where s is a sum of squared counts


cdef struct Term:
    Py_ssize_t feature
    Form form
    double weight


cdef struct Terms:
    Py_ssize_t count
    Term* terms  # one for each of the engine's sums


cdef void add_features(const Row* row, void* settings, double** totals) noexcept nogil:
    cdef const Terms* listed = <Terms*>settings
    cdef const double* share = row.share
    cdef const double* sums
    cdef double* total
    cdef Term term
    cdef Py_ssize_t k, x
    for k in range(listed.count):
        term, sums = listed.terms[k], row.sums[1 + k]
        total = totals[term.feature]
        if term.form == MEAN:
            for x in range(row.count):
                total[x] += sums[x] * share[x] * term.weight
        elif term.form == SQUARED_MEAN:
            for x in range(row.count):
                total[x] += (sums[x] * share[x]) * (sums[x] * share[x])
        else:
            for x in range(row.count):
                total[x] += sums[x] * share[x] * share[x]


def fill(scan, terms, Py_ssize_t features, planes):
    """Run a scan, and fill the planes of so many features, as `write_means` describes.

    `terms` has a (feature, form, weight) for each of the scan's sums. Only a mean is weighted.
    """
    cdef list owner = []
    cdef Terms listed = Terms(len(terms), <Term*>reserve(owner, len(terms) * sizeof(Term)))
    cdef Py_ssize_t k
    for k in range(listed.count):
        listed.terms[k].feature, listed.terms[k].form, listed.terms[k].weight = terms[k]
    write_means(scan, add_features, &listed, features, planes)
