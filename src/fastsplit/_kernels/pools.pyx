"""Hands out a pool of values in a given order."""

cimport cython
from cpython.list cimport PyList_GET_ITEM
from libc.stdint cimport int64_t

from fastsplit._kernels.simd cimport prefetch

cdef enum:
    AHEAD = 12


@cython.final
cdef class Drawn:
    """Yields `pool[i]` for each `i` in `order`, and leaves None in its place.

    A pool is far larger than the cache. Fetching values ahead, and letting go of each so that it is freed while
    it is still there, costs one hidden miss a value where a shuffled list has four.
    """

    cdef list pool
    cdef const int64_t[::1] order
    cdef Py_ssize_t at

    def __cinit__(self, list pool not None, const int64_t[::1] order not None):
        self.pool, self.order = pool, order

    def __iter__(self):
        return self

    @cython.boundscheck(True)
    def __next__(self):
        cdef Py_ssize_t at = self.at, count = self.order.shape[0]
        cdef const char* coming
        if at == count:
            raise StopIteration
        if at + AHEAD < count and <size_t>self.order[at + AHEAD] < <size_t>len(self.pool):
            coming = <const char*>PyList_GET_ITEM(self.pool, self.order[at + AHEAD])
            prefetch(coming)
            prefetch(coming + 64)
            prefetch(coming + 128)
        self.at += 1
        value = self.pool[self.order[at]]
        self.pool[self.order[at]] = None
        return value
