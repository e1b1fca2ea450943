cimport cython
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.stdint cimport uint8_t
from libc.string cimport memcpy


cdef extern from "Python.h":
    object PyUnicode_New(Py_ssize_t length, Py_UCS4 widest)
    object PyBytes_FromStringAndSize(const char* data, Py_ssize_t length)
    char* PyBytes_AS_STRING(PyObject* value)
    void Py_SET_SIZE(PyObject* value, Py_ssize_t length)

    ctypedef struct TextState:
        unsigned int interned
    ctypedef struct PyASCIIObject:
        Py_ssize_t length, hash
        TextState state
        void* wstr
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
    cdef PyObject* recent[CLASSES][RING]
    cdef size_t turn

    cdef object decode(self, const uint8_t* data, Py_ssize_t length)


cdef inline object make_value(Decoder decoder, const uint8_t* data, Py_ssize_t length, bint is_ascii):
    """`length` bytes as `bytes` or `str`. `is_ascii` promises that none has its high bit set.

    `GRAIN` bytes past them must be readable.
    """
    if decoder.encoding is None:
        return copied(decoder, data, length, False)
    if is_ascii:
        return copied(decoder, data, length, True)
    return decoder.decode(data, length)


cdef inline object copied(Decoder decoder, const uint8_t* data, Py_ssize_t length, bint as_text):
    """Allocating and freeing is half the cost of a short line. So, as `enumerate` does with its tuple,
    refill a recent value that nothing refers to any more. No one can see it change.
    """
    cdef PyObject** slot
    cdef PyObject* value
    cdef Py_ssize_t room = length | GRAIN - 1
    if not 0 < length < CLASSES * GRAIN:
        whole = PyUnicode_New(length, 127) if as_text else PyBytes_FromStringAndSize(NULL, length)
        memcpy(content(<PyObject*>whole, as_text), data, length)
        return whole
    decoder.turn += 1
    slot = &decoder.recent[length // GRAIN][decoder.turn % RING]
    value = slot[0]
    if value == NULL or value.ob_refcnt > 1 or as_text and is_remembered(<PyASCIIObject*>value):
        new = PyUnicode_New(room, 127) if as_text else PyBytes_FromStringAndSize(NULL, room)
        Py_XDECREF(value)
        Py_INCREF(new)
        value = slot[0] = <PyObject*>new
    copy_grains(content(value, as_text), data, room + 1)
    content(value, as_text)[length] = 0
    if as_text:
        (<PyASCIIObject*>value).length, (<PyASCIIObject*>value).hash = length, -1
    else:
        Py_SET_SIZE(value, length)
        (<PyBytesObject*>value).ob_shash = -1
    return <object>value


cdef inline bint is_remembered(const PyASCIIObject* text):
    """Whether the interpreter knows of the text, or has a copy of it, without counting a reference."""
    return text.state.interned or text.wstr != NULL


cdef inline char* content(PyObject* value, bint as_text):
    return <char*>(<PyASCIIObject*>value + 1) if as_text else PyBytes_AS_STRING(value)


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
