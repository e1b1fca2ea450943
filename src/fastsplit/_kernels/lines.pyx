"""Finds and counts lines."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastsplit._kernels.finders cimport LOOK_BACK, STRIP, STRIP_BLOCKS, collect, end_record
from fastsplit._kernels.simd cimport COUNT_BLOCKS, Backend, low_bits, popcount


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
