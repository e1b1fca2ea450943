cimport cython
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject
from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy, memset

from fastsplit._kernels.unicode cimport ASCII, BYTES, FORMS, LATIN_1, UCS_2, UCS_4, Form


cdef extern from "Python.h":
    PyObject* new_reference "Py_NewRef"(object value)
    object adopt "(PyObject*)"(PyObject* new_reference)
    PyObject* new_text "PyUnicode_New"(Py_ssize_t length, Py_UCS4 widest) except NULL
    PyObject* new_bytes "PyBytes_FromStringAndSize"(const char* data, Py_ssize_t length) except NULL
    char* PyBytes_AS_STRING(PyObject* value)
    void Py_SET_SIZE(PyObject* value, Py_ssize_t length)

    ctypedef struct TextState:
        unsigned int interned
    ctypedef struct PyASCIIObject:
        Py_ssize_t length, hash
        TextState state
        void* wstr
    ctypedef struct PyCompactUnicodeObject:
        char* utf8
        Py_ssize_t wstr_length
    ctypedef struct PyBytesObject:
        Py_ssize_t ob_shash

cdef enum:
    GRAIN = 16  # Python's allocator rounds sizes up to this, so a value's room can be too, at no cost.
    CLASSES = 28  # Up to the largest value that it serves.
    RING = 8  # Enough that a loop has let go of a value by the time its slot comes round.


@cython.final
@cython.no_gc
cdef class Decoder:
    cdef readonly str encoding  # None for bytes.
    cdef readonly bytes errors
    cdef str table  # The character for each byte of a single-byte encoding; None for UTF-8.
    cdef uint16_t characters[256]  # The same, for quick use.
    cdef bint is_latin_1
    cdef PyObject* recent[<int>FORMS][CLASSES][RING]
    cdef size_t turn

    cdef PyObject* decode_valid(self, const uint8_t* data, Py_ssize_t length) except? NULL
    cdef object decode(self, const uint8_t* data, Py_ssize_t length)


# What runs for each record returns a bare new reference. Were it an `object`, Cython would count references to
# it at every step, each waiting on the one before, and that costs as much as filling it.

cdef inline PyObject* quick_value(Decoder decoder, const uint8_t* data, Py_ssize_t length, bint is_ascii) except? NULL:
    """`length` bytes as `bytes` or `str`. `is_ascii` promises that none has its high bit set.

    `GRAIN` bytes past them must be readable. NULL with no error means that only `decoder.decode` can make the text.
    """
    if decoder.encoding is None:
        return copied(decoder, data, length, BYTES)
    if is_ascii:
        return copied(decoder, data, length, ASCII)
    return decoder.decode_valid(data, length)


cdef inline object make_value(Decoder decoder, const uint8_t* data, Py_ssize_t length, bint is_ascii):
    """The same as an object, decoded by whatever means it takes."""
    cdef PyObject* value = quick_value(decoder, data, length, is_ascii)
    return adopt(value) if value else decoder.decode(data, length)


cdef inline PyObject* copied(Decoder decoder, const void* data, Py_ssize_t length, Form form) except NULL:
    """A value of `length` characters or bytes.

    Allocating and freeing is half the cost of a short line. So, as `enumerate` does with its tuple, this refills
    a recent value that nothing refers to any more. No one can see it change.
    """
    cdef int shift = (form >= UCS_2) + (form == UCS_4)
    cdef Py_ssize_t size = length << shift, room = (size | GRAIN - 1) + 1  # With the NUL after it.
    cdef PyObject** slot
    cdef PyObject* value
    if length == 0:
        return new_reference(b"") if form == BYTES else new_reference("")
    if room > CLASSES * GRAIN:
        value = new_value(length, form)
        memcpy(content(value, form), data, size)
        return value
    decoder.turn += 1
    slot = &decoder.recent[<int>form][<size_t>size // GRAIN][decoder.turn % RING]
    value = slot[0]
    if value == NULL or value.ob_refcnt > 1 or form != BYTES and is_remembered(<PyCompactUnicodeObject*>value, form):
        value = new_value((room >> shift) - 1, form)
        Py_XDECREF(slot[0])
        slot[0] = value
    Py_XINCREF(value)
    copy_grains(content(value, form), <const uint8_t*>data, room)
    memset(content(value, form) + size, 0, 1 << shift)
    if form == BYTES:
        Py_SET_SIZE(value, length)
        (<PyBytesObject*>value).ob_shash = -1
    else:
        (<PyASCIIObject*>value).length, (<PyASCIIObject*>value).hash = length, -1
        if form == UCS_4:
            (<PyCompactUnicodeObject*>value).wstr_length = length
    return value


cdef inline PyObject* new_value(Py_ssize_t length, Form form) except NULL:
    if form == BYTES:
        return new_bytes(NULL, length)
    return new_text(length, 0x7f if form == ASCII else 0xff if form == LATIN_1 else 0xffff + (form == UCS_4))


cdef inline bint is_remembered(const PyCompactUnicodeObject* text, Form form):
    """Whether the interpreter knows of the text, or has a copy of it, without counting a reference."""
    cdef const PyASCIIObject* base = <const PyASCIIObject*>text
    return base.state.interned or form != UCS_4 and base.wstr != NULL or form != ASCII and text.utf8 != NULL


cdef inline char* content(PyObject* value, Form form):
    if form == BYTES:
        return PyBytes_AS_STRING(value)
    return <char*>(<PyASCIIObject*>value + 1) if form == ASCII else <char*>(<PyCompactUnicodeObject*>value + 1)


cdef inline void copy_grains(char* target, const uint8_t* source, Py_ssize_t size):
    """Two copies of a fixed size, which overlap as needed, take few branches."""
    if size <= 32:
        memcpy(target, source, 16)
        memcpy(target + size - 16, source + size - 16, 16)
    elif size <= 64:
        memcpy(target, source, 32)
        memcpy(target + size - 32, source + size - 32, 32)
    elif size <= 128:
        memcpy(target, source, 64)
        memcpy(target + size - 64, source + size - 64, 64)
    else:
        memcpy(target, source, size)
