"""Finds records by number in the segments that `segments.pyx` describes.

The entries and the data may be maps of files that change at any time. So both are copied out under the guard,
no entry is trusted to be in bounds, and a copy becomes a value only if it has the check that was stored for it.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from cpython.number cimport PyIndex_Check
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free

from fastsplit._kernels.digest cimport STEP, digest
from fastsplit._kernels.maps cimport copy_guarded, install_guard
from fastsplit._kernels.segments cimport ENTRY_SIZE, MOST_RECORDS, OFFSET_BITS, SLACK_BITS, record_check
from fastsplit._kernels.simd cimport load_word, prefetch
from fastsplit._kernels.text cimport Decoder, make_value

from fastsplit._kernels.segments import ROW


cdef extern from "Python.h":
    Py_buffer* buffer_of "PyMemoryView_GET_BUFFER"(view)
    long long PyLong_AsLongLongAndOverflow(number, int* overflow) except? -1

cdef enum:
    ON_STACK = 8192  # A longer record is copied to the heap.

cdef struct Segment:
    const uint8_t* entries
    int64_t position, span
    uint32_t file, count, bom, digest

cdef struct Place:  # Of a record: `start` and `end` count from its segment's position.
    int64_t start, end
    uint32_t check


cdef inline int64_t offset_in(uint64_t entry):
    return entry & (1 << OFFSET_BITS) - 1


@cython.final
cdef class Table:
    """The segments that `rows` lists. `pieces` hold their entries, in order, and no segment is cut between two.

    Raises ValueError if they do not fit each other. Methods return None for what is damaged or has changed.
    """

    cdef readonly bytes rows
    cdef readonly int64_t length
    cdef readonly Py_ssize_t segment_count
    cdef readonly list maps  # For each file, a view of all of it or None. Its owner may change the items.
    cdef list pieces
    cdef Segment* segments
    cdef int64_t* firsts  # The number of each segment's first record.
    cdef int64_t gap
    cdef Decoder decoder
    cdef bytes separator

    def __cinit__(self, bytes rows not None, pieces, Py_ssize_t files, int gap, Decoder decoder not None, separator):
        cdef Segment* segment
        cdef Py_ssize_t i, left = 0
        cdef const uint8_t* entries = NULL
        self.rows, self.gap, self.decoder, self.separator = rows, gap, decoder, separator
        self.pieces, self.maps = [memoryview(piece) for piece in pieces if len(piece)], [None] * files
        self.segment_count = len(rows) // ROW.size
        self.segments = <Segment*>calloc(self.segment_count + 1, sizeof(Segment))
        self.firsts = <int64_t*>calloc(self.segment_count + 1, sizeof(int64_t))
        if self.segments == NULL or self.firsts == NULL:
            raise MemoryError
        if len(rows) % ROW.size or gap < 0:
            raise ValueError("its segment table is malformed")
        unused = iter(self.pieces)
        previous = ()
        for i, row in enumerate(ROW.iter_unpack(rows)):
            segment = self.segments + i
            if (row[2], row[0]) <= previous:
                raise ValueError(f"its segment {i} is out of order")
            previous = row[2], row[0]
            if left == 0:
                piece = next(unused, None)
                if piece is not None:
                    entries, left = <const uint8_t*>buffer_of(piece).buf, buffer_of(piece).len
            if row[0] + row[1] >> 63 or row[2] >= files or not 0 < row[3] <= min(<int>MOST_RECORDS, left // ENTRY_SIZE):
                raise ValueError(f"its segment {i} is out of bounds")
            segment.position, segment.span, segment.file, segment.count, segment.bom, segment.digest = row
            segment.entries = entries
            entries += segment.count * ENTRY_SIZE
            left -= segment.count * ENTRY_SIZE
            self.length += segment.count
            self.firsts[i + 1] = self.length
        if left or next(unused, None) is not None:
            raise ValueError("it has entries that belong to no segment")

    def __dealloc__(self):
        free(self.segments)
        free(self.firsts)

    cdef inline Py_ssize_t search(self, int64_t number):
        cdef Py_ssize_t half, low = 0, left = self.segment_count
        while left > 1:  # The only branch is the loop's, which the CPU predicts.
            half = left >> 1
            low += half & -<Py_ssize_t>(self.firsts[low + half] <= number)
            left -= half
        return low

    cdef Segment* segment_at(self, Py_ssize_t index) except NULL:
        if not 0 <= index < self.segment_count:
            raise IndexError(index)
        return self.segments + index

    cdef inline bint place(self, const Segment* segment, Py_ssize_t slot, Place* place):
        """Read a record's entry and the next one's. False if they are gone or make no sense."""
        cdef uint8_t pair[2 * ENTRY_SIZE + 1]
        cdef bint is_last = slot + 1 == segment.count
        cdef uint64_t entry
        if not copy_guarded(pair, segment.entries + slot * ENTRY_SIZE, (2 - is_last) * ENTRY_SIZE):
            return False
        entry = load_word(pair)
        place.start, place.end, place.check = offset_in(entry), segment.span, entry >> OFFSET_BITS + SLACK_BITS
        if not is_last:
            entry = load_word(pair + ENTRY_SIZE)
            place.end = offset_in(entry) - self.gap - <int64_t>(entry >> OFFSET_BITS & (1 << SLACK_BITS) - 1)
        return place.start <= place.end <= segment.span

    cdef object value(self, const Segment* segment, Py_ssize_t slot, Py_buffer* data, int64_t lead):
        """The value of a record, out of `data`, in which its segment begins at `lead`. That may be negative."""
        cdef uint8_t on_stack[ON_STACK + STEP]
        cdef uint8_t* record = on_stack
        cdef Place place
        if not self.place(segment, slot, &place) or lead + place.start < 0 or lead + place.end > data.len:
            return None
        cdef Py_ssize_t length = place.end - place.start, skip = 0 if slot else segment.bom
        if length > ON_STACK:
            on_heap = PyBytes_FromStringAndSize(NULL, length + STEP)
            record = <uint8_t*>PyBytes_AS_STRING(on_heap)
        if not copy_guarded(record, <const uint8_t*>data.buf + (lead + place.start), length):
            return None
        if record_check(record, length, segment.position, slot) != place.check or skip > length:
            return None
        if self.separator is not None:
            skip = length - len(record[skip:length].partition(self.separator)[2])
        return make_value(self.decoder, record + skip, length - skip, False)

    cdef object mapped_value(self, int64_t number):
        """The value of a record, or None unless its file is mapped and all is well."""
        cdef Py_ssize_t index = self.search(number), slot = number - self.firsts[index]
        cdef const Segment* segment = self.segments + index
        view = self.maps[segment.file]
        if type(view) is not memoryview:
            return None
        prefetch(segment.entries + slot * ENTRY_SIZE)  # It arrives during the guard's system call.
        install_guard()
        try:
            return self.value(segment, slot, buffer_of(view), segment.position)
        except UnicodeDecodeError:
            return None

    def find(self, int64_t number):
        """The segment that holds a record, and the record's slot in it."""
        if not 0 <= number < self.length:
            raise IndexError(number)
        cdef Py_ssize_t index = self.search(number)
        return index, number - self.firsts[index]

    def segment(self, Py_ssize_t index):
        """A segment's file, position, first record and count."""
        cdef const Segment* segment = self.segment_at(index)
        return segment.file, segment.position, self.firsts[index], segment.count

    def entries(self, Py_ssize_t index):
        """A copy of a segment's entries, checked against its digest."""
        cdef const Segment* segment = self.segment_at(index)
        cdef uint8_t entries[MOST_RECORDS * ENTRY_SIZE + STEP]
        cdef Py_ssize_t size = segment.count * ENTRY_SIZE
        install_guard()
        if copy_guarded(entries, segment.entries, size) and digest(entries, size, segment.position) == segment.digest:
            return entries[:size]
        return None

    def offsets(self, Py_ssize_t index):
        """The checked offset of each record in a segment, as a sequence."""
        cdef bytes entries = self.entries(index)
        if entries is None:
            return None
        cdef Py_ssize_t slot, count = len(entries) // ENTRY_SIZE
        cdef const uint8_t* source = entries  # The last load takes in the NUL that ends every `bytes`.
        offsets = PyBytes_FromStringAndSize(NULL, count * sizeof(uint32_t))
        cdef uint32_t* target = <uint32_t*>PyBytes_AS_STRING(offsets)
        for slot in range(count):
            target[slot] = offset_in(load_word(source + slot * ENTRY_SIZE))
        return memoryview(offsets).cast("I")

    def extent(self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t stop):
        """The offsets in a segment between which the records of the slots from `first` up to `stop` lie."""
        cdef const Segment* segment = self.segment_at(index)
        cdef Place low, high
        if not 0 <= first < stop <= segment.count:
            raise IndexError(first, stop)
        install_guard()
        if self.place(segment, first, &low) and self.place(segment, stop - 1, &high) and low.start <= high.end:
            return low.start, high.end
        return None

    def values(self, Py_ssize_t index, Py_ssize_t first, Py_ssize_t stop, data, int64_t offset):
        """The values of those slots, out of `data`, which begins at `offset` in the segment."""
        cdef const Segment* segment = self.segment_at(index)
        cdef Py_ssize_t slot
        if not 0 <= first < stop <= segment.count:
            raise IndexError(first, stop)
        view, values = memoryview(data), []
        install_guard()
        for slot in range(first, stop):
            value = self.value(segment, slot, buffer_of(view), -offset)
            if value is None:
                return None
            values.append(value)
        return values


cdef class Lookup:
    """A base class whose `[]` serves mapped files with no Python frame, and leaves all else to `_fetch`."""

    cdef public Table _table

    def __len__(self):
        return 0 if self._table is None else self._table.length

    def __getitem__(self, key):
        cdef Table table = self._table
        cdef int overflow = 0
        cdef int64_t number
        PyErr_CheckSignals()  # The caller may be a loop in C, such as `list(map(...))`.
        if table is not None and PyIndex_Check(key):
            number = PyLong_AsLongLongAndOverflow(key, &overflow)
            if number < 0:
                number += table.length
            if not overflow and 0 <= number < table.length:
                value = table.mapped_value(number)
                if value is not None:
                    return value
        return self._fetch(key)
