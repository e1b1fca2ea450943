"""A window: a private copy of a bounded run of decoded bytes, and the bounds of the records in it."""

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.list cimport PyList_New, PyList_SET_ITEM
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport free, realloc
from libc.string cimport memmove

from fastsplit.errors import undecodable


@cython.final
@cython.no_gc
cdef class Window:
    """As a buffer, the bytes up to the end of the last whole record and its delimiter."""

    def __cinit__(self):
        if not self.reserve_records(14):
            raise MemoryError
        self.starts[0] = 0
        self.is_ascii = True

    def __dealloc__(self):
        free(self.data)
        free(self.starts)
        free(self.ends)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.starts[self.count], True, flags)

    cdef int reserve(self, Py_ssize_t size) except -1:
        """Make room for `size` bytes. Growth is geometric, so a long record takes linear time."""
        cdef void* grown
        if size > self.capacity or self.data == NULL:
            size = max(size + size // 16, 2 * self.capacity)
            grown = realloc(self.data, size + PADDING)
            if grown == NULL:
                raise MemoryError
            self.data, self.capacity = <uint8_t*>grown, size
        return 0

    cdef bint reserve_records(self, Py_ssize_t more) nogil:
        """Make room for `more` records. False if memory has run out."""
        cdef Py_ssize_t slots = self.count + more + 2
        cdef void* grown
        if slots > self.slots:
            slots = max(slots, 2 * self.slots)
            grown = realloc(self.starts, slots * sizeof(int64_t))
            if grown == NULL:
                return False
            self.starts = <int64_t*>grown
            grown = realloc(self.ends, slots * sizeof(int64_t))
            if grown == NULL:
                return False
            self.ends, self.slots = <int64_t*>grown, slots
        return True

    cdef int mark(self, int64_t position) except -1:
        """Say that the next byte to be appended is at `position`."""
        if position != position_at(self, self.size):
            if self.size > max(self.mark_offset, 0):
                if self.earlier_marks is None:
                    self.earlier_marks = []
                self.earlier_marks.append((self.mark_offset, self.mark_position))
            self.mark_offset, self.mark_position = self.size, position
        return 0

    cdef int carry_from(self, Window other, Py_ssize_t offset) except -1:
        """Start afresh with the bytes of `other`, which may be this window, from `offset` on."""
        cdef Py_ssize_t i, size = other.size - offset
        cdef uint8_t high_bits = 0
        self.reserve(size)
        memmove(self.data, other.data + offset, size)
        if not other.is_ascii:
            for i in range(size):
                high_bits |= self.data[i]
        self.is_ascii = high_bits < 0x80
        marks = None
        if offset < other.mark_offset:
            marks = [(0, other.earlier_position(offset))]
            marks += [(at - offset, position) for at, position in other.earlier_marks if at > offset]
        self.earlier_marks = marks
        self.mark_offset, self.mark_position = other.mark_offset - offset, other.mark_position
        self.size = size
        self.count = self.bom = self.starts[0] = 0
        self.gaps = None
        return 0

    cdef void drop(self, Py_ssize_t records):
        """Forget the first `records` records."""
        if records:
            self.count -= records
            memmove(self.starts, self.starts + records, (self.count + 1) * sizeof(int64_t))
            memmove(self.ends, self.ends + records, self.count * sizeof(int64_t))
            self.bom = 0

    cdef int64_t earlier_position(self, Py_ssize_t offset) except -1:
        for at, position in reversed(self.earlier_marks):
            if at <= offset:
                break
        return position + offset - at

    cdef object decode(self, Py_ssize_t record, Py_ssize_t start, Py_ssize_t end):
        try:
            return self.decoder.decode(self.data + start, end - start)
        except UnicodeDecodeError as error:
            byte, key = error.object[error.start], record_position(self, record)
            problem = f"byte {byte:#04x}, in the record at offset {key}, is not valid {self.decoder.encoding}"
            raise undecodable(self.path, position_at(self, start + error.start), problem) from error

    def position(self, Py_ssize_t record):
        """The position of a record; for `count`, that of the record after the last."""
        if not 0 <= record <= self.count:
            raise IndexError(record)
        return record_position(self, record)

    @property
    def is_open_ended(self):
        """Whether the last record has no delimiter after it."""
        return self.count > 0 and self.ends[self.count - 1] == self.starts[self.count]

    def value(self, Py_ssize_t record):
        """The value of one record."""
        if not 0 <= record < self.count:
            raise IndexError(record)
        return record_value(self, record)

    def values(self):
        """Every record's value."""
        cdef Py_ssize_t i
        values = PyList_New(self.count)
        for i in range(self.count):
            value = record_value(self, i)
            Py_INCREF(value)
            PyList_SET_ITEM(values, i, value)
        return values

    def keys(self):
        """The text before the separator in every record."""
        cdef Py_ssize_t i
        if self.separator is None:
            raise ValueError("these records have no separator")
        return [field(self, i, self.starts[i], key_end(self, i)) for i in range(self.count)]

    def packed_starts(self):
        """The offset of every value, as native 64-bit integers."""
        cdef Py_ssize_t i
        packed = PyBytes_FromStringAndSize(<char*>self.starts, self.count * sizeof(int64_t))
        if self.separator is not None:
            for i in range(self.count):
                (<int64_t*>PyBytes_AS_STRING(packed))[i] = value_start(self, i)
        return packed

    def packed_key_ends(self):
        """The offset just past every key, as native 64-bit integers."""
        cdef Py_ssize_t i
        packed = self.packed_ends()
        if self.separator is not None:
            for i in range(self.count):
                (<int64_t*>PyBytes_AS_STRING(packed))[i] = key_end(self, i)
        return packed

    def packed_ends(self):
        """The offset just past every value, as native 64-bit integers."""
        return PyBytes_FromStringAndSize(<char*>self.ends, self.count * sizeof(int64_t))

    def packed_positions(self):
        """The position of every record, as native 64-bit integers."""
        cdef Py_ssize_t i, count = self.count
        cdef int64_t shift = self.mark_position - self.mark_offset
        cdef const int64_t* starts = self.starts
        packed = PyBytes_FromStringAndSize(NULL, count * sizeof(int64_t))
        cdef int64_t* positions = <int64_t*>PyBytes_AS_STRING(packed)
        for i in range(count):
            positions[i] = starts[i] + shift
        for i in range(count):
            positions[i] = record_position(self, i)
            if starts[i] >= self.mark_offset:
                break
        return packed

    def raw(self):
        """Views of the records as they stand in the file, delimiters included."""
        data = memoryview(self)
        start, views = self.starts[0], []
        for gap_start, gap_end in self.gaps or ():
            if gap_start >= start:
                views.append(data[start:gap_start])
                start = gap_end
        return [*views, data[start:]]
