from libc.stdint cimport uint8_t, uint64_t

from fastsplit._kernels.finders cimport Finder
from fastsplit._kernels.simd cimport CR, LF
from fastsplit._kernels.window cimport Window


cdef class LineFinder(Finder):
    cdef Py_ssize_t line_masks(self, Window window, uint64_t* masks) nogil
    cdef void end_lines(self, Window window, const uint64_t* masks, Py_ssize_t length) nogil


cdef inline Py_ssize_t line_end_width(const uint8_t* end) nogil:
    return 1 + ((end[0] == CR) & (end[1] == LF))
