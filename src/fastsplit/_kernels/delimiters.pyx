"""Finds and counts records that end at a delimiter of the user's."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastsplit._kernels.finders cimport LOOK_BACK, STRIP, STRIP_BLOCKS, Finder, collect, end_record, memmem
from fastsplit._kernels.simd cimport COUNT_BLOCKS, Backend, load_word, low_bits, lowest_bit, popcount
from fastsplit._kernels.window cimport Window

cdef enum:
    LONG_DELIMITER = 256  # Comparing a longer one at each near match would cost more than a proper search.


@cython.final
cdef class DelimiterFinder(Finder):
    """Records end at `delimiter`. Matches are leftmost and do not overlap."""

    cdef bytes delimiter
    cdef const uint8_t* needle
    cdef Py_ssize_t width
    cdef uint64_t head, head_mask  # The first eight bytes, to compare as one word.

    def __cinit__(self, bytes delimiter not None):
        cdef uint8_t head[8]
        self.delimiter = delimiter
        self.needle = delimiter
        self.width = len(delimiter)
        if self.width == 0:
            raise ValueError("empty delimiter")
        memset(head, 0, 8)
        memcpy(head, self.needle, min(self.width, 8))
        self.head, self.head_mask = load_word(head), low_bits(8 * self.width)

    cdef void find(self, Window window) nogil:
        cdef uint64_t masks[STRIP_BLOCKS]
        cdef uint64_t lasts[STRIP_BLOCKS]
        cdef uint64_t mask
        cdef const uint8_t* data = window.data
        cdef int64_t* ends = window.ends
        cdef int64_t* starts = window.starts
        cdef Py_ssize_t width = self.width, count = window.count, start = starts[count]
        cdef Py_ssize_t length = window.size - (width - 1) - self.scanned  # Places where a match can begin.
        cdef Py_ssize_t i, at, base, blocks = (length + 63) // 64
        cdef bint non_ascii
        cdef uint8_t last
        if length <= 0:
            window.is_ascii = False
            return
        non_ascii = self.backend.match(data + self.scanned, blocks, self.needle[0], masks, self.upcoming)
        masks[blocks - 1] &= low_bits(length - 64 * (blocks - 1))
        if width == 1:
            window.count = collect(ends + count, masks, length, self.scanned) - ends
            for i in range(count, window.count):
                starts[i + 1] = ends[i] + 1
        elif width > LONG_DELIMITER:
            self.find_long(window, masks, blocks)
            start = starts[window.count]
        else:
            # A candidate has the right first and last bytes; only those are compared in full.
            last = self.needle[width - 1]
            non_ascii |= self.backend.match(data + self.scanned + width - 1, blocks, last, lasts, self.upcoming)
            for i in range(blocks):
                mask, base = masks[i] & lasts[i], self.scanned + 64 * i
                while mask:
                    at = base + lowest_bit(mask)
                    mask &= mask - 1
                    if at >= start and self.matches(data + at):
                        ends[count] = at
                        count += 1
                        start = starts[count] = at + width
            window.count = count
        if non_ascii or width > 64:
            window.is_ascii = False
        self.scanned = max(self.scanned + length, start)

    cdef void find_long(self, Window window, const uint64_t* firsts, Py_ssize_t blocks) nogil:
        """`memmem` is slow to set up, so it is called only where the delimiter's first eight bytes stand."""
        cdef const uint8_t* found
        cdef uint64_t mask
        cdef Py_ssize_t i, at
        for i in range(blocks):
            mask = firsts[i]
            while mask:
                at = self.scanned + 64 * i + lowest_bit(mask)
                mask &= mask - 1
                if at >= window.starts[window.count] and load_word(window.data + at) == self.head:
                    found = <const uint8_t*>memmem(window.data + at, window.size - at, self.needle, self.width)
                    if found == NULL:
                        return
                    end_record(window, found - window.data, found - window.data + self.width)

    cdef inline bint matches(self, const uint8_t* at) nogil:
        if load_word(at) & self.head_mask != self.head:
            return False
        return self.width <= 9 or memcmp(at + 8, self.needle + 8, self.width - 9) == 0

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        cdef Py_ssize_t end = length[0], least = max(end - LOOK_BACK, 0)
        if self.width > 1:
            return 0
        while end > least and data[end - 1] != self.needle[0]:
            end -= 1
        if end == least:
            return 0
        length[0] = end
        return count_bytes(self.backend, data, end, self.needle[0])


cdef Py_ssize_t count_bytes(const Backend* backend, const uint8_t* data, Py_ssize_t length, uint8_t byte) nogil:
    cdef uint64_t masks[COUNT_BLOCKS]
    cdef Py_ssize_t i, blocks, done = 0, total = 0
    while length - done >= 64:
        blocks = min((length - done) // 64, <Py_ssize_t>COUNT_BLOCKS)
        backend.match(data + done, blocks, byte, masks, data + done + STRIP)
        for i in range(blocks):
            total += popcount(masks[i])
        done += 64 * blocks
    for i in range(done, length):
        total += data[i] == byte
    return total
