cimport cython
from libc.stdint cimport uint8_t
from libc.string cimport memcpy


cdef extern from "Python.h":
    object PyUnicode_New(Py_ssize_t length, Py_UCS4 widest)
    void* PyUnicode_DATA(object text)
    object PyBytes_FromStringAndSize(const char* data, Py_ssize_t length)


@cython.final
cdef class Decoder:
    cdef readonly str encoding  # None for bytes.
    cdef readonly bytes errors
    cdef str table  # The character for each byte of a single-byte encoding; None for UTF-8.

    cdef object decode(self, const uint8_t* data, Py_ssize_t length)


cdef inline object ascii_text(const uint8_t* data, Py_ssize_t length):
    text = PyUnicode_New(length, 127)
    memcpy(PyUnicode_DATA(text), data, length)
    return text


cdef inline object make_value(Decoder decoder, const uint8_t* data, Py_ssize_t length, bint is_ascii):
    """`length` bytes as `bytes` or `str`. `is_ascii` promises that none has its high bit set."""
    if decoder.encoding is None:
        return PyBytes_FromStringAndSize(<const char*>data, length)
    if is_ascii:
        return ascii_text(data, length)
    return decoder.decode(data, length)
