"""Finds the rows of a CSV file as Python's `csv` module does: a line end inside quotes ends nothing."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcmp, memset

from fastsplit._kernels.finders cimport STRIP_BLOCKS, Finder
from fastsplit._kernels.lines cimport LineFinder
from fastsplit._kernels.simd cimport CR, LF, low_bits, lowest_bit
from fastsplit._kernels.window cimport Window, position_at

from fastsplit.errors import ConfigError, CorruptDataError

cdef enum Before:  # What a byte means for a quote that follows it.
    TEXT
    ENDS_FIELD
    MAY_END_FIELD  # One of several separators, when the file does not show which is its own.

cdef enum:
    NOWHERE = -8


@cython.final
cdef class RowFinder(LineFinder):
    """Only quotes and escapes change the state, so this steps from one to the next and skips all between.

    Given several `separators`, it finds the rows that are the same under each and stops at any other.
    With `multiline` false it stops at a row of several lines. `escape` is -1 if there is none.
    """

    cdef uint8_t meaning[256]
    cdef uint8_t quote
    cdef int escape
    cdef bint multiline

    cdef bint quoted, in_doubt, stopped
    cdef uint8_t previous  # The byte before `scanned`, which may have left the window.
    cdef Py_ssize_t top, closed_at, escaped_at  # The offsets of the file's top and the last such bytes.
    cdef Py_ssize_t opened_at  # The offset of the last opening quote, until `review` makes it `opening`.
    cdef object opening

    def __cinit__(self, bytes separators, uint8_t quote, int escape, bint multiline, bint at_top):
        memset(self.meaning, TEXT, 256)
        for separator in separators:
            self.meaning[separator] = ENDS_FIELD if len(separators) == 1 else MAY_END_FIELD
        self.meaning[LF] = self.meaning[CR] = ENDS_FIELD
        self.quote, self.escape, self.multiline = quote, escape, multiline
        self.previous = LF
        self.top = 0 if at_top else NOWHERE
        self.closed_at = self.escaped_at = self.opened_at = NOWHERE
        self.drops_empty = True

    cdef void find(self, Window window) nogil:
        cdef uint64_t ends[STRIP_BLOCKS + 1]
        cdef uint64_t events[STRIP_BLOCKS + 1]
        cdef uint64_t escapes[STRIP_BLOCKS + 1]
        cdef Py_ssize_t i, length, blocks
        if self.stopped:
            return
        length = self.line_masks(window, ends)
        blocks = (length + 63) // 64
        if blocks == 0:
            return
        self.backend.match(window.data + self.scanned, blocks, self.quote, events, self.upcoming)
        if self.escape >= 0:
            self.backend.match(window.data + self.scanned, blocks, self.escape, escapes, self.upcoming)
            for i in range(blocks):
                events[i] |= escapes[i]
        events[blocks - 1] &= low_bits(length - 64 * (blocks - 1))
        for i in range(blocks):
            if self.stopped:
                ends[i] = 0
            elif events[i] or self.quoted or self.escape >= 0:
                ends[i] = self.row_ends(window.data, self.scanned + 64 * i, events[i], ends[i])
        self.previous = window.data[self.scanned + length - 1]
        self.end_lines(window, ends, length)

    cdef inline uint64_t row_ends(self, const uint8_t* data, Py_ssize_t base, uint64_t events, uint64_t ends) nogil:
        """Those of one block's line `ends` that end a row."""
        # bytes   a , " b LF " LF
        # hidden  . . 1 1  1 .  .
        cdef uint64_t rest, hidden = ~(<uint64_t>0) if self.quoted else 0
        cdef uint64_t escaped = self.escaped_at == base
        cdef uint64_t faults = 0
        cdef Py_ssize_t at
        cdef uint8_t before
        while events:
            at = base + lowest_bit(events)
            rest = events | -events  # This byte and all after it.
            events &= events - 1
            if at == self.escaped_at:
                continue
            if data[at] != self.quote:
                if at != self.closed_at + 1:
                    self.escaped_at = at + 1
                    escaped |= (rest & -rest) << 1
                continue
            before = self.meaning[data[at - 1] if at > self.scanned else self.previous]
            if self.quoted:
                self.closed_at = at
                if self.in_doubt:
                    # Under another separator, the field's line ends count, and this quote may open one.
                    faults = ends & ~rest & self.since_opening(base) | (rest if before == MAY_END_FIELD else 0)
            elif at != self.closed_at + 1:  # Not the second of a doubled quote.
                if (before == TEXT or at - 1 == self.escaped_at) and not self.follows_bom(data, at):
                    continue  # An inch mark.
                self.opened_at, self.in_doubt = at, before == MAY_END_FIELD
            self.quoted = not self.quoted
            hidden ^= rest
            if faults:
                break
        if self.quoted and self.in_doubt:
            faults |= ends & self.since_opening(base)
        hidden |= escaped
        if not self.multiline:
            faults |= ends & hidden
        if faults:
            self.stopped = True
            hidden |= faults | -faults
        return ends & ~hidden

    cdef inline uint64_t since_opening(self, Py_ssize_t base) nogil:
        return ~low_bits(max(self.opened_at - base, 0))

    cdef inline bint follows_bom(self, const uint8_t* data, Py_ssize_t at) nogil:
        return at == 3 and self.top == 0 and memcmp(data, b"\xef\xbb\xbf", 3) == 0

    cdef void shift(self, Py_ssize_t dropped):
        self.scanned -= dropped
        self.top -= dropped
        self.closed_at -= dropped
        self.escaped_at -= dropped

    cdef int review(self, Window window, bint at_end) except -1:
        if self.opened_at >= 0:
            self.opening, self.opened_at = position_at(window, self.opened_at), NOWHERE
        if not self.stopped or window.count:
            return 0
        row = position_at(window, 0)
        if self.multiline or self.in_doubt:
            problem = "where this row ends depends on the separator, and the top of the file does not show it"
            raise ConfigError(problem, window.path, row, "Name it with sep=")
        raise ConfigError("this row runs over several lines", window.path, row, "Use multiline=True")

    cdef int finish(self, Window window, Py_ssize_t bom) except -1:
        if self.stopped:
            return 0
        if self.quoted:
            remedy = "Check quotechar= and escapechar=, or whether the file was cut short"
            raise CorruptDataError("the quote that opens here is never closed", window.path, self.opening, remedy)
        if self.escaped_at == self.scanned:  # A last CR is part of the row.
            return Finder.finish(self, window, bom)
        return LineFinder.finish(self, window, bom)

    cdef str overlong_remedy(self, bint is_open):
        if is_open and self.quoted:  # Skipping would lose every row up to the next quote.
            return f"The quote at offset {self.opening} is not closed by then: check it, or raise max_record_length="
        return "Check the row's quotes, or raise max_record_length="

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        return 0
