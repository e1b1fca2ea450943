"""Turns a record's bytes into `bytes` or `str`."""

cimport cython
from libc.stdint cimport uint8_t, uint64_t

from fastsplit._kernels.simd cimport load_word, low_bits
from fastsplit._kernels.unicode cimport Characters, from_table, from_utf8

from fastsplit.errors import DecodeError


cdef extern from "Python.h":
    object PyUnicode_DecodeUTF8(const char* data, Py_ssize_t length, const char* errors)
    object PyUnicode_DecodeCharmap(const char* data, Py_ssize_t length, object table, const char* errors)

cdef uint64_t HIGH_BITS = 0x8080808080808080ULL


@cython.final
@cython.no_gc
cdef class Decoder:
    """Makes `bytes` if `encoding` is None. Otherwise `str`, from UTF-8 or by a single-byte `table`."""

    def __cinit__(self, str encoding, str errors, str table):
        self.encoding = encoding
        self.errors = errors.encode()
        self.table = table
        if table is not None:
            for byte in range(256):
                self.characters[byte] = ord(table[byte])
            self.is_latin_1 = table == bytes(range(256)).decode("latin-1")

    def __dealloc__(self):
        cdef Py_ssize_t i
        for i in range(<Py_ssize_t>(sizeof(self.recent) // sizeof(PyObject*))):
            Py_XDECREF((<PyObject**>self.recent)[i])

    def __reduce__(self):
        return Decoder, (self.encoding, self.errors.decode(), self.table)

    def check_top(self, str path, bytes top):
        """Raise if a file that begins with `top` is plainly in another encoding."""
        if self.encoding == "utf-8" and top[:2] in (b"\xff\xfe", b"\xfe\xff"):
            remedy = 'Pass encoding="utf-16", or read bytes with binary=True'
            raise DecodeError("the file begins with a UTF-16 byte order mark", path, 0, remedy)

    cdef PyObject* decode_valid(self, const uint8_t* data, Py_ssize_t length) except? NULL:
        """The text, or NULL if it is not plainly valid."""
        cdef Characters text
        if is_ascii(data, length):
            return copied(self, data, length, ASCII)
        if self.is_latin_1:
            return copied(self, data, length, LATIN_1)
        if from_utf8(data, length, &text) if self.table is None else from_table(data, length, self.characters, &text):
            return copied(self, text.data, text.count, text.form)
        return NULL

    cdef object decode(self, const uint8_t* data, Py_ssize_t length):
        """The text from Python's own codec, which also decides what becomes of errors."""
        if self.table is None:
            return PyUnicode_DecodeUTF8(<const char*>data, length, self.errors)
        return PyUnicode_DecodeCharmap(<const char*>data, length, self.table, self.errors)


cdef inline bint is_ascii(const uint8_t* data, Py_ssize_t length):
    cdef uint64_t seen = 0
    while length >= 16:
        seen = load_word(data) | load_word(data + 8)
        if seen & HIGH_BITS:
            return False
        data += 16
        length -= 16
    seen = load_word(data) & low_bits(8 * length) | load_word(data + 8) & low_bits(8 * max(length - 8, 0))
    return not seen & HIGH_BITS
