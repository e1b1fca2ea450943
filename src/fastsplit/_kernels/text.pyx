"""Turns a record's bytes into `bytes` or `str`."""

cimport cython
from libc.stdint cimport uint8_t

from fastsplit.errors import DecodeError


cdef extern from "Python.h":
    object PyUnicode_DecodeUTF8(const char* data, Py_ssize_t length, const char* errors)
    object PyUnicode_DecodeCharmap(const char* data, Py_ssize_t length, object table, const char* errors)


@cython.final
@cython.no_gc
cdef class Decoder:
    """Makes `bytes` if `encoding` is None. Otherwise `str`, from UTF-8 or by a single-byte `table`."""

    def __cinit__(self, str encoding, str errors, str table):
        self.encoding = encoding
        self.errors = errors.encode()
        self.table = table

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(CLASSES * RING):
            Py_XDECREF(self.recent[i // RING][i % RING])

    def __reduce__(self):
        return Decoder, (self.encoding, self.errors.decode(), self.table)

    def check_top(self, str path, bytes top):
        """Raise if a file that begins with `top` is plainly in another encoding."""
        if self.encoding == "utf-8" and top[:2] in (b"\xff\xfe", b"\xfe\xff"):
            remedy = 'Pass encoding="utf-16", or read bytes with binary=True'
            raise DecodeError("the file begins with a UTF-16 byte order mark", path, 0, remedy)

    cdef object decode(self, const uint8_t* data, Py_ssize_t length):
        if self.table is None:
            return PyUnicode_DecodeUTF8(<const char*>data, length, self.errors)
        return PyUnicode_DecodeCharmap(<const char*>data, length, self.table, self.errors)
