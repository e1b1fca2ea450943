cimport cython
from libc.stdint cimport int64_t

from fastsplit._kernels.finders cimport Finder
from fastsplit._kernels.text cimport Decoder
from fastsplit._kernels.window cimport Window


@cython.final
cdef class Rules:
    cdef readonly Decoder decoder
    cdef readonly int64_t max_length
    cdef readonly bint skip_overlong
    cdef readonly Py_ssize_t window_size
    cdef public bytes separator


@cython.final
cdef class Scanner:
    cdef Finder finder
    cdef Rules rules
    cdef object chunks, verify
    cdef readonly str path
    cdef public object key  # Of every record, if not its position.
    cdef public object header  # What stands above the records, for the reader to tell.
    cdef readonly Py_ssize_t skipped

    cdef object chunk
    cdef Py_buffer view
    cdef int64_t chunk_position
    cdef Py_ssize_t consumed  # How much of the chunk has been copied or counted.
    cdef Py_ssize_t no_leap_before

    cdef Window window, spare
    cdef Py_ssize_t open_at  # Where the open record begins in a window that has been given out, else -1.
    cdef bint at_top, at_end, discarding
    cdef bint skipping  # The open record is not wanted, so it may be of any length.
    cdef object error

    cdef inline Py_ssize_t short_step(self)
    cdef bint next_chunk(self) except -1
    cdef int turn_window(self) except -1
    cdef int fill(self, Py_ssize_t most) except -1
    cdef bint advance(self, Py_ssize_t step) except -1
    cdef int curb_open_record(self) except -1
    cdef int vet(self) except -1
    cdef object too_long(self, Py_ssize_t record)
    cdef Window next_window(self, Py_ssize_t step)
    cdef Py_ssize_t leap(self, Finder counter) except -1
    cdef Window window_before_leap(self)
    cdef Py_ssize_t count_some(self) except -1
