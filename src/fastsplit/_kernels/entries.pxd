cimport cython
from libc.stdint cimport uint8_t

from fastsplit._kernels.text cimport Decoder


@cython.final
cdef class LineMatcher:
    cdef object match
    cdef Decoder decoder
    cdef Py_ssize_t limit
    cdef bytes prefix
    cdef Py_ssize_t prefix_length
    cdef bint prefix_decides

    cdef bint matches(self, const uint8_t* line, Py_ssize_t length, bint is_ascii) except -1
