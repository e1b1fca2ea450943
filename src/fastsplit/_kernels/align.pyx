"""Aligners find the first record boundary after an arbitrary byte, from the bytes that follow it alone.

Both splits that meet at a byte feed an aligner the same bytes, so they agree on where their records part.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcmp

from fastsplit._kernels.entries cimport LineMatcher
from fastsplit._kernels.finders cimport memmem
from fastsplit._kernels.lines cimport line_end_width
from fastsplit._kernels.simd cimport CR, LF
from fastsplit._kernels.text cimport GRAIN

from fastsplit._kernels.maps import copy

cdef enum:
    FIRST_PIECE = 1 << 10
    LARGEST_PIECE = 1 << 17


cdef class Aligner:
    """Of the bytes fed so far, `settled` lie before the boundary; once `found`, exactly those.

    Two aligners find the same boundary if it lies more than `reach` bytes past where the later one began.
    """

    cdef readonly int64_t settled
    cdef readonly bint found
    cdef readonly Py_ssize_t reach
    cdef bytearray held  # The last bytes fed, as far as they are still needed.
    cdef int64_t base  # How many were fed before those.

    def __cinit__(self, *_):
        self.held = bytearray()
        self.reach = 2

    def feed(self, chunk):
        """Look at the next bytes."""
        cdef Py_ssize_t step, done = 0
        view = memoryview(chunk)
        while done < len(view) and not self.found:
            step = min(max(self.base + len(self.held), <int64_t>FIRST_PIECE), <int64_t>LARGEST_PIECE)
            self.held += copy(view[done:done + step])
            done += step
            self.search(False)
            PyErr_CheckSignals()

    def finish(self):
        """The input has ended, which is a boundary if there was none before."""
        self.search(True)
        if not self.found:
            self.settled, self.found = self.base + len(self.held), True

    cdef int search(self, bint at_end) except -1:
        raise NotImplementedError

    cdef int forget(self, Py_ssize_t length) except -1:
        del self.held[:length]
        self.base += length
        return 0


@cython.final
cdef class DelimiterAligner(Aligner):
    """Stops after the first delimiter that a sequential read is sure to take as well.

    A delimiter that can overlap itself is passed over if another match begins in the `width - 1` bytes
    before it, or could do so in bytes that were not fed.
    """

    cdef bytes delimiter
    cdef Py_ssize_t period  # The least distance between two matches.
    cdef int64_t clear_from

    def __cinit__(self, bytes delimiter not None):
        width = len(delimiter)
        self.delimiter = delimiter
        self.reach = 2 * width
        self.period = width - longest_overlap(delimiter)
        if self.period < width:
            self.clear_from = width - 1

    cdef int search(self, bint at_end) except -1:
        cdef const char* data = self.held
        cdef const char* needle = self.delimiter
        cdef Py_ssize_t size = len(self.held), width = len(self.delimiter), period = self.period
        cdef const char* match = <const char*>memmem(data, size, needle, width)
        while match:
            self.found = self.base + (match - data) >= self.clear_from
            self.settled = self.clear_from = self.base + (match - data) + width
            if self.found:
                return 0
            # In a run of matches, only the bytes that each adds are compared, or the time would grow with the width.
            if data + size - match >= width + period and memcmp(match + width, match + width - period, period) == 0:
                match += period
            else:
                match = <const char*>memmem(match + 1, data + size - match - 1, needle, width)
        self.settled = self.base + size
        return self.forget(max(size - width + 1, 0))


cdef Py_ssize_t longest_overlap(bytes text) except -1:
    """The most bytes, short of all, with which `text` both begins and ends, as Knuth, Morris and Pratt find it."""
    cdef const char* data = text
    cdef Py_ssize_t i, overlap = 0
    cdef list overlaps = [0]  # The answer for each longer start of the text.
    for i in range(1, len(text)):
        while overlap and data[i] != data[overlap]:
            overlap = overlaps[overlap - 1]
        overlap += data[i] == data[overlap]
        overlaps.append(overlap)
    return overlap


@cython.final
cdef class LineAligner(Aligner):
    """Stops after the first line end; given a `matcher`, at the first whole line that it accepts."""

    cdef LineMatcher matcher
    cdef bint passing  # The line that `held` begins in cannot start a record.
    cdef Py_ssize_t searched  # `held` has no line end before this.

    def __cinit__(self, LineMatcher matcher=None):
        self.matcher = matcher
        self.passing = True

    cdef int search(self, bint at_end) except -1:
        cdef const uint8_t* data = self.held  # A bytearray always ends in a spare NUL.
        cdef Py_ssize_t size = len(self.held), start = 0, end = self.searched
        cdef Py_ssize_t limit = size - (size and not at_end and data[size - 1] == CR)
        while True:
            end = line_end(data, end, limit)
            if not self.passing and (
                self.matcher is None
                or (end < limit or at_end and end > start or end - start >= self.matcher.limit)
                and self.tested(data + start, end - start)
            ):
                self.settled, self.found = self.base + start, True
                return 0
            if end == limit:
                break
            start = end = end + line_end_width(data + end)
            self.passing = False
        if self.passing:
            start = end
        self.settled, self.searched = self.base + start, end - start
        return self.forget(start)

    cdef bint tested(self, const uint8_t* line, Py_ssize_t length) except -1:
        self.passing = True
        padded = line[:length] + bytes(GRAIN)
        return self.matcher.matches(padded, length, False)


cdef Py_ssize_t line_end(const uint8_t* data, Py_ssize_t start, Py_ssize_t limit) nogil:
    """The offset of the first CR or LF from `start`, or `limit`."""
    cdef const uint8_t* lf
    cdef const uint8_t* cr
    cdef Py_ssize_t step
    while start < limit:
        step = min(limit - start, 512)  # So that a file with no LF is not searched to its end for each CR.
        lf = <const uint8_t*>memchr(data + start, LF, step)
        cr = <const uint8_t*>memchr(data + start, CR, lf - data - start if lf else step)
        if cr or lf:
            return (cr if cr else lf) - data
        start += step
    return limit
