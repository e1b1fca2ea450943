cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp

from fastsplit._kernels.simd cimport load_word, lowest_bit, word_equals
from fastsplit._kernels.text cimport Decoder, adopt, quick_value

cdef enum:
    PADDING = 128  # Readable bytes past a window's end, so that whole blocks can be loaded.


@cython.final
@cython.no_gc
cdef class Window:
    # Offsets count from `data`; positions are keys, which count in the file.
    # Record i is data[starts[i]:ends[i]], and starts[count] begins the record that is still open.
    cdef uint8_t* data
    cdef Py_ssize_t size, capacity
    cdef int64_t* starts
    cdef int64_t* ends
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t slots
    cdef readonly bint is_ascii
    cdef readonly bint is_last  # True only if it is known that no record follows.
    cdef Py_ssize_t bom  # The length of a byte order mark just before starts[0], where its key points.

    # Positions run on with the offsets from each mark. They jump only where a compressed block begins.
    cdef Py_ssize_t mark_offset
    cdef int64_t mark_position
    cdef list earlier_marks

    cdef list gaps  # The (start, end) of each overlong record that was left out, or None.

    cdef readonly Decoder decoder
    cdef readonly str path
    cdef readonly bytes separator  # Cuts each record into key and value; None if the key is its position.
    cdef readonly object key  # The key of every record, or None.

    cdef int reserve(self, Py_ssize_t size) except -1
    cdef bint reserve_records(self, Py_ssize_t more) nogil
    cdef int mark(self, int64_t position) except -1
    cdef int carry_from(self, Window other, Py_ssize_t offset) except -1
    cdef void drop(self, Py_ssize_t records)
    cdef int64_t earlier_position(self, Py_ssize_t offset) except -1
    cdef object decode(self, Py_ssize_t record, Py_ssize_t start, Py_ssize_t end)


cdef inline int64_t position_at(Window window, Py_ssize_t offset) except -1:
    if offset >= window.mark_offset:
        return window.mark_position + (offset - window.mark_offset)
    return window.earlier_position(offset)


cdef inline int64_t record_position(Window window, Py_ssize_t record) except -1:
    return position_at(window, window.starts[record] - (0 if record else window.bom))


cdef inline PyObject* quick_field(Window window, Py_ssize_t start, Py_ssize_t end) except? NULL:
    cdef PyObject* decoder = <PyObject*>window.decoder  # Borrowed.
    return quick_value(<Decoder>decoder, window.data + start, end - start, window.is_ascii)


cdef inline object field(Window window, Py_ssize_t record, Py_ssize_t start, Py_ssize_t end):
    """The bytes from `start` to `end`, which lie in `record`, as a value."""
    cdef PyObject* value = quick_field(window, start, end)
    return adopt(value) if value else window.decode(record, start, end)


cdef inline Py_ssize_t key_end(Window window, Py_ssize_t record):
    """Where the record's first separator begins, or its end if it has none."""
    cdef const char* separator = PyBytes_AS_STRING(window.separator)
    cdef Py_ssize_t width = PyBytes_GET_SIZE(window.separator)
    cdef const uint8_t* found = window.data + window.starts[record]
    cdef const uint8_t* last = window.data + window.ends[record] - width
    cdef uint64_t near, far
    if width == 1:  # Most keys are so short that calling `memchr` costs more than the search.
        near, far = word_equals(load_word(found), separator[0]), word_equals(load_word(found + 8), separator[0])
        if near | far:
            return min(window.starts[record] + lowest_bit(near or far) // 8 + 8 * (near == 0), window.ends[record])
    while found <= last:
        found = <const uint8_t*>memchr(found, separator[0], last - found + 1)
        if found == NULL:
            break
        if width == 1 or memcmp(found, separator, width) == 0:
            return found - window.data
        found += 1
    return window.ends[record]


cdef inline Py_ssize_t after_separator(Window window, Py_ssize_t record, Py_ssize_t key_end):
    return min(key_end + PyBytes_GET_SIZE(window.separator), window.ends[record])


cdef inline Py_ssize_t value_start(Window window, Py_ssize_t record):
    if window.separator is None:
        return window.starts[record]
    return after_separator(window, record, key_end(window, record))


cdef inline object record_value(Window window, Py_ssize_t record):
    return field(window, record, value_start(window, record), window.ends[record])
