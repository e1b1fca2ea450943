"""What every finder of records is, and those that need not look at the bytes."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from fastsplit._kernels.simd cimport chosen_backend, prefetch
from fastsplit._kernels.window cimport record_position

from fastsplit.errors import TruncatedRecordError


cdef class Finder:
    """Finds where records end in one run of bytes. This base finds no end before the last byte."""

    def __cinit__(self, *_):
        self.backend = chosen_backend()
        self.drops_bom = True

    cdef void find(self, Window window) nogil:
        """Add the records that end after `scanned`, and note any byte that is not ASCII.

        At most a strip of bytes is new. There is room for a record for each, and zeros follow them.
        """
        cdef uint64_t unused[STRIP_BLOCKS]
        cdef Py_ssize_t blocks = (window.size - self.scanned + 63) // 64
        if self.backend.match(window.data + self.scanned, blocks, 0, unused, self.upcoming):
            window.is_ascii = False
        self.scanned = window.size

    cdef int review(self, Window window, bint at_end) except -1:
        """Work on the records just found that needs the GIL."""
        return 0

    cdef int finish(self, Window window, Py_ssize_t bom) except -1:
        """Close the open record at the end of the input, unless it is just `bom` bytes of byte order mark."""
        if window.size > window.starts[window.count] + bom:
            end_record(window, window.size, window.size)
        return 0

    cdef void shift(self, Py_ssize_t dropped):
        """The window has lost its first `dropped` bytes."""
        self.scanned -= dropped

    cdef Py_ssize_t settled(self):
        """The open record reaches at least to this offset, and the bytes before it are not needed again."""
        return self.scanned

    cdef str overlong_remedy(self, bint is_open):
        """What to do about a record that is too long, and whose end may not have been found."""
        return 'Check the delimiter, raise max_record_length=, or pass on_overlong="skip"'

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        """Count the records in the first bytes of `data`, and cut `length` to them. 0 if that takes a scan."""
        return 0


@cython.final
cdef class FixedFinder(Finder):
    """Records of `length` bytes."""

    cdef Py_ssize_t length

    def __cinit__(self, Py_ssize_t length):
        if length < 1:
            raise ValueError("record length below 1")
        self.length = length
        self.drops_bom = False

    cdef void find(self, Window window) nogil:
        cdef Py_ssize_t line, end = window.starts[window.count] + self.length
        for line in range(0, STRIP, 64):
            prefetch(self.upcoming + line)
        while end <= window.size:
            end_record(window, end, end)
            end += self.length
        self.scanned = window.size

    cdef Py_ssize_t settled(self):
        return 0  # The format checks the length against the limit, once.

    cdef int finish(self, Window window, Py_ssize_t bom) except -1:
        if window.size:
            raise TruncatedRecordError(
                f"the last record has {window.size} of {self.length} bytes",
                window.path,
                record_position(window, 0),
                "Check record_length, or whether the file was cut short",
            )
        return 0

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        length[0] -= length[0] % self.length
        return length[0] // self.length


@cython.final
cdef class WholeFinder(Finder):
    """The whole input is one record, even if it is empty."""

    def __cinit__(self, bint drops_bom):
        self.drops_bom = drops_bom

    cdef int finish(self, Window window, Py_ssize_t bom) except -1:
        end_record(window, window.size, window.size)
        return 0
