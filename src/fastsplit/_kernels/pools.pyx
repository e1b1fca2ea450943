"""A pool of values to draw from in any order.

A pool is far larger than the cache, and as Python objects its values would cost several misses each. So text and
bytes are packed into one buffer that every filling reuses, and become objects again as they are drawn.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from fastsplit._kernels.simd cimport prefetch

from itertools import islice

import numpy as np


cdef extern from "Python.h":
    object PyUnicode_New(Py_ssize_t length, uint32_t widest)
    void* PyUnicode_DATA(text)
    Py_ssize_t PyUnicode_GET_LENGTH(text)
    uint32_t PyUnicode_MAX_CHAR_VALUE(text)
    int PyUnicode_KIND(text)
    bint PyUnicode_IS_COMPACT(text)

cdef enum:
    AHEAD = 12  # Values are fetched this many draws before their turn.
    BYTES = 0
    OTHER = 1

cdef struct Header:  # The value's content follows it.
    Py_ssize_t length  # For OTHER, its place among the objects.
    uint32_t form  # BYTES, OTHER, or the widest character that a text may hold.


@cython.final
cdef class Pool:
    """An iterator over the values of the latest `fill`, in the order of `arrange`."""

    cdef char* packed
    cdef Py_ssize_t size, capacity
    cdef list objects
    cdef int64_t[::1] offsets
    cdef Py_ssize_t count, drawn

    def __dealloc__(self):
        free(self.packed)

    def fill(self, values, Py_ssize_t count):
        """Replace the content with the next `count` of `values`."""
        self.size = self.count = self.drawn = 0
        self.objects, self.offsets = [], np.empty(count, np.int64)
        for value in islice(values, count):
            self.offsets[self.count] = self.size
            if type(value) is str and PyUnicode_IS_COMPACT(value):
                self.add(
                    PyUnicode_MAX_CHAR_VALUE(value), PyUnicode_DATA(value), PyUnicode_GET_LENGTH(value),
                    PyUnicode_KIND(value),
                )
            elif type(value) is bytes:
                self.add(BYTES, PyBytes_AS_STRING(value), PyBytes_GET_SIZE(value), 1)
            else:
                self.add(OTHER, b"", len(self.objects), 0)
                self.objects.append(value)
            self.count += 1

    cdef inline int add(self, uint32_t form, const void* content, Py_ssize_t length, Py_ssize_t width) except -1:
        cdef Py_ssize_t end = self.size + sizeof(Header) + (length * width + 7 & ~7)
        cdef void* grown
        if end > self.capacity:
            grown = realloc(self.packed, 2 * end)
            if grown == NULL:
                raise MemoryError
            self.packed, self.capacity = <char*>grown, 2 * end
        cdef Header* header = <Header*>(self.packed + self.size)
        header.length, header.form = length, form
        memcpy(header + 1, content, length * width)
        self.size = end
        return 0

    def arrange(self, order):
        """Keep the values with the numbers in `order`, in that order."""
        self.offsets = np.asarray(self.offsets)[:self.count][order]
        self.count, self.drawn = len(self.offsets), 0

    def __iter__(self):
        return self

    def __next__(self):
        cdef const char* coming
        if self.drawn == self.count:
            raise StopIteration
        if self.drawn + AHEAD < self.count:
            coming = self.packed + self.offsets[self.drawn + AHEAD]
            prefetch(coming)
            prefetch(coming + 64)
            prefetch(coming + 128)
        cdef const Header* header = <const Header*>(self.packed + self.offsets[self.drawn])
        self.drawn += 1
        if header.form == OTHER:
            return self.objects[header.length]
        if header.form == BYTES:
            return PyBytes_FromStringAndSize(<const char*>(header + 1), header.length)
        text = PyUnicode_New(header.length, header.form)
        memcpy(PyUnicode_DATA(text), header + 1, header.length * PyUnicode_KIND(text))
        return text
