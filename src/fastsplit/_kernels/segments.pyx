"""Writes an index's segments: runs of records that lie side by side in one file, with an entry for each.

    bytes   | record 0 | gap slack | record 1 | gap slack | record 2 |
            ^ position             ^ position + offset               ^ position + span

    entry   bits 0-21 offset, 22-23 the slack before the record, 24-55 a check of its bytes

The gap is the usual delimiter's length, and the same for a whole index. A record that no entry could describe,
such as the first in a compressed block, begins a new segment.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastsplit._kernels.digest cimport STEP, digest
from fastsplit._kernels.simd cimport load_word
from fastsplit._kernels.window cimport Window

import struct

ROW = struct.Struct("<QQIIII")  # A segment's position, span, file, count, byte order mark length and digest.


@cython.final
cdef class SegmentWriter:
    """Takes the windows of one file, or of a part of it, in order. A segment comes as `(row, entries)`."""

    cdef Py_ssize_t file, gap, count, bom
    cdef int64_t position, end
    cdef uint8_t entries[MOST_RECORDS * ENTRY_SIZE + STEP]

    def __cinit__(self, Py_ssize_t file, Py_ssize_t gap):
        self.file, self.gap = file, gap

    def add(self, Window window not None):
        """Enter the window's records, and return the segments that they complete."""
        cdef bytes packed = window.packed_positions()
        cdef const int64_t* positions = <const int64_t*>PyBytes_AS_STRING(packed)
        cdef Py_ssize_t record = 0
        segments = []
        while record < window.count:
            if self.count == 0:
                self.position, self.bom = positions[record], 0 if record else window.bom
                self.end = self.position - self.gap
            with nogil:
                record = self.enter(window, positions, record)
            if record < window.count:
                segments += self.finish()
        return segments

    cdef Py_ssize_t enter(self, Window window, const int64_t* positions, Py_ssize_t record) nogil:
        """Enter records from `record` on. Return the first that does not fit the open segment."""
        cdef const uint8_t* data = window.data
        cdef const int64_t* starts = window.starts
        cdef const int64_t* ends = window.ends
        cdef int64_t position = self.position, end = self.end
        cdef Py_ssize_t start, length, count = self.count, gap = self.gap, bom = 0 if record else window.bom
        cdef Py_ssize_t stop = min(window.count, record + MOST_RECORDS - count)
        cdef uint64_t offset, slack, entry
        while record < stop:
            offset, slack = positions[record] - position, positions[record] - end - gap
            if offset >> OFFSET_BITS | slack >> SLACK_BITS:
                break
            start = starts[record] - bom
            length = ends[record] - start
            entry = record_check(data + start, length, position, count)
            entry = (entry << SLACK_BITS | slack) << OFFSET_BITS | offset
            entry = load_word(<const uint8_t*>&entry)  # Little-endian on any CPU.
            memcpy(self.entries + count * ENTRY_SIZE, &entry, 8)
            end, bom = positions[record] + length, 0
            count += 1
            record += 1
        self.count, self.end = count, end
        return record

    def finish(self):
        """Close the open segment, and return it in a list, which is empty if there was none."""
        cdef Py_ssize_t count = self.count, size = count * ENTRY_SIZE
        cdef uint64_t check
        if count == 0:
            return []
        with nogil:
            check = digest(self.entries, size, self.position)
        self.count = 0
        row = ROW.pack(self.position, self.end - self.position, self.file, count, self.bom, check)
        return [(row, self.entries[:size])]
