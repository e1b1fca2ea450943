"""Finds records of several lines, each running from a line that matches a pattern to the next such line."""

cimport cython
from libc.stdint cimport uint8_t

from fastsplit._kernels.finders cimport end_record
from fastsplit._kernels.lines cimport LineFinder
from fastsplit._kernels.text cimport make_value
from fastsplit._kernels.window cimport Window


@cython.final
cdef class LineMatcher:
    """Tests lines with `match`, after `decoder`. It sees no more of a line than `limit` bytes.

    `prefix` holds 128 flags for each of the first characters of a match: whether that ASCII character can
    stand there. It rules out most lines with no call; if `prefix_decides`, it also rules them in.
    """

    def __cinit__(self, match, Decoder decoder not None, limit, bytes prefix not None, bint prefix_decides):
        self.match, self.decoder, self.limit = match, decoder, limit
        self.prefix, self.prefix_length, self.prefix_decides = prefix, len(prefix) // 128, prefix_decides

    def __reduce__(self):
        return LineMatcher, (self.match, self.decoder, self.limit, self.prefix, self.prefix_decides)

    cdef bint matches(self, const uint8_t* line, Py_ssize_t length, bint is_ascii) except -1:
        cdef const char* allowed = self.prefix
        cdef Py_ssize_t i
        length = min(length, self.limit)
        if length < self.prefix_length:
            return False
        for i in range(self.prefix_length):
            if line[i] >= 0x80:
                break
            if not allowed[128 * i + line[i]]:
                return False
        else:
            if self.prefix_decides:
                return True
        return self.match(make_value(self.decoder, line, length, is_ascii)) is not None


@cython.final
cdef class EntryFinder(LineFinder):
    """Finds lines, then joins each that does not match to the one before."""

    cdef LineMatcher matcher
    cdef Py_ssize_t line_start  # Of the line that has not ended yet.
    cdef Py_ssize_t last_end  # Of the line before it.
    cdef bint placed  # That line is known to belong to the open record.
    cdef bint has_lines

    def __cinit__(self, LineMatcher matcher not None):
        self.matcher = matcher
        self.placed = True

    cdef int review(self, Window window, bint at_end) except -1:
        cdef Py_ssize_t i, end, next_start, lines = window.count
        window.count = 0
        for i in range(lines):
            end, next_start = window.ends[i], window.starts[i + 1]
            self.place(window, end)
            self.last_end, self.line_start, self.placed, self.has_lines = end, next_start, False, True
        if at_end and self.has_lines:
            end_record(window, self.last_end, window.size)
        elif self.scanned - self.line_start >= self.matcher.limit:
            self.place(window, self.scanned)
        return 0

    cdef inline int place(self, Window window, Py_ssize_t end) except -1:
        cdef Py_ssize_t start = self.line_start
        if not self.placed and self.matcher.matches(window.data + start, end - start, window.is_ascii):
            end_record(window, self.last_end, start)
        self.placed = True
        return 0

    cdef int finish(self, Window window, Py_ssize_t bom) except -1:
        if window.size > self.line_start:
            if self.line_start < 0:  # The line's first bytes went with an overlong record.
                end_record(window, self.scanned, window.size)
            else:
                LineFinder.finish(self, window, bom)
        return 0

    cdef void shift(self, Py_ssize_t dropped):
        self.scanned -= dropped
        self.line_start -= dropped
        self.last_end -= dropped

    cdef Py_ssize_t settled(self):
        return self.scanned if self.placed else self.last_end

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        return 0
