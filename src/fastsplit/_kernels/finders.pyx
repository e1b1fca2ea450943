"""Finders for records that end at a line end, at a delimiter, after a fixed length, or with the file."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fastsplit._kernels.scanner cimport STRIP, STRIP_BLOCKS, append_bits, end_record
from fastsplit._kernels.simd cimport COUNT_BLOCKS, Backend, load_word, low_bits, lowest_bit, popcount, prefetch
from fastsplit._kernels.window cimport record_position

from fastsplit.errors import TruncatedRecordError

cdef enum:
    LOOK_BACK = 1 << 16  # How far to look for the last delimiter, before giving up on counting in place.
    LONG_DELIMITER = 256  # Comparing a longer one at each near match would cost more than a proper search.


cdef class LineFinder(Finder):
    """Records end at LF, CR or CRLF."""

    cdef void find(self, Window window) nogil:
        cdef uint64_t masks[STRIP_BLOCKS + 1]
        self.end_lines(window, masks, self.line_masks(window, masks))

    cdef Py_ssize_t line_masks(self, Window window, uint64_t* masks) nogil:
        """Mark every CR and LF from `scanned` on. Return how many bytes the masks cover.

        A CR in the last byte is left for the next call, which can see whether an LF follows.
        """
        cdef Py_ssize_t length = window.size - self.scanned - (window.data[window.size - 1] == CR)
        cdef Py_ssize_t blocks = (length + 63) // 64
        if self.backend.line_ends(window.data + self.scanned, blocks, masks, self.upcoming):
            window.is_ascii = False
        if blocks:
            masks[blocks - 1] &= low_bits(length - 64 * (blocks - 1))
        return length

    cdef void end_lines(self, Window window, const uint64_t* masks, Py_ssize_t length) nogil:
        """End a record at each marked byte, except for the LF of a CRLF."""
        cdef const uint8_t* data = window.data
        cdef int64_t* ends = window.ends
        cdef int64_t* starts = window.starts
        cdef Py_ssize_t i, end, start, count = window.count
        cdef Py_ssize_t found = collect(ends + count, masks, length, self.scanned) - ends
        cdef uint8_t seen = LF
        for i in range(count, found):
            starts[i + 1] = ends[i] + 1
            seen |= data[ends[i]]
        if seen == LF:
            count = found
        else:
            start = starts[count]
            for i in range(count, found):
                end = ends[count] = ends[i]
                count += end >= start
                start = starts[count] = end + line_end_width(data + end)
        window.count = count
        self.scanned += length

    cdef int finish(self, Window window, Py_ssize_t bom) except -1:
        if self.scanned < window.size:  # The last byte is a CR.
            end_record(window, self.scanned, window.size)
            self.scanned = window.size
        return Finder.finish(self, window, bom)

    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil:
        cdef Py_ssize_t end = length[0] - 1  # The last byte may be half of a CRLF.
        cdef Py_ssize_t least = max(end - LOOK_BACK, 0)
        while end > least and data[end - 1] != LF and not (data[end - 1] == CR and data[end] != LF):
            end -= 1
        if end <= least:
            return 0
        length[0] = end
        return count_lines(self.backend, data, end)


cdef inline int64_t* collect(int64_t* out, const uint64_t* masks, Py_ssize_t length, int64_t base) nogil:
    cdef Py_ssize_t i, blocks = (length + 63) // 64
    cdef uint64_t a, b, c, d
    for i in range(0, blocks - 3, 4):
        a, b, c, d = masks[i], masks[i + 1], masks[i + 2], masks[i + 3]
        if a | b | c | d:  # Within a long record there is nothing to do.
            out = append_bits(append_bits(out, a, base + 64 * i), b, base + 64 * i + 64)
            out = append_bits(append_bits(out, c, base + 64 * i + 128), d, base + 64 * i + 192)
    for i in range(blocks & ~3, blocks):
        out = append_bits(out, masks[i], base + 64 * i)
    return out


cdef Py_ssize_t count_lines(const Backend* backend, const uint8_t* data, Py_ssize_t length) nogil:
    cdef uint64_t ends[COUNT_BLOCKS]
    cdef uint64_t crs[COUNT_BLOCKS]
    cdef uint64_t after_cr = 0
    cdef bint saw_cr = False
    cdef Py_ssize_t i, blocks, found, done = 0, total = 0
    while length - done >= 64:
        blocks = min((length - done) // 64, <Py_ssize_t>COUNT_BLOCKS)
        found = -1 if saw_cr else backend.count_lf(data + done, blocks)
        if found < 0:
            found, saw_cr = 0, True
            backend.line_ends(data + done, blocks, ends, data + done + STRIP)
            backend.match(data + done, blocks, CR, crs, data + done + STRIP)
            for i in range(blocks):
                # bytes    a CR LF b LF
                # counted  .  1  . .  1    An LF after a CR is dropped, so that CRLF counts once.
                found += popcount(crs[i] | ends[i] & ~(crs[i] << 1 | after_cr))
                after_cr = crs[i] >> 63
        total += found
        done += 64 * blocks
    for i in range(done, length):
        total += data[i] == CR or data[i] == LF and not after_cr
        after_cr = data[i] == CR
    return total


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
