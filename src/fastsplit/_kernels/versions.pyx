"""The versions that tell if a local file has changed, and a file that is held to one.

A version reads `inode:size:mtime:sample`. The sample is a hash of the file's first and last bytes, or 0 if it
was not taken. It is all that can tell a file that only grew from one that was rewritten and is now longer.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport strtoull
from posix.unistd cimport close, pread, usleep

from fastsplit._kernels.simd cimport load_word

import os

from fastsplit.errors import file_changed, input_error


cdef extern from "Python.h":
    const char* PyUnicode_AsUTF8(str text) except NULL


cdef str show(Version version):
    cdef char text[68]
    cdef Py_ssize_t i, at = 68
    cdef uint64_t number
    for i in range(3, -1, -1):
        number = (<uint64_t*>&version)[i]
        while True:
            at -= 1
            text[at] = (<const char*>b"0123456789abcdef")[number & 15]
            number >>= 4
            if number == 0:
                break
        at -= 1
        text[at] = b":"
    return text[at + 1:68].decode("ascii")


cdef Version parse(str text) except *:
    """A text that is no version gives one that fits no file."""
    cdef Version version
    cdef char* rest = <char*>PyUnicode_AsUTF8(text)
    cdef Py_ssize_t i
    for i in range(4):
        (<uint64_t*>&version)[i] = strtoull(rest, &rest, 16)
        rest += rest[0] == b":"
    return version


cdef Py_ssize_t read_at(int descriptor, void* target, Py_ssize_t length, int64_t offset) nogil:
    """Read up to the end of the file. -1 on failure."""
    cdef Py_ssize_t got, done = 0
    while done < length:
        got = pread(descriptor, <char*>target + done, length - done, offset + done)
        if got == 0:
            break
        if got > 0:
            done += got
        elif errno != EINTR:
            return -1
    return done


cdef inline uint64_t stir(uint64_t hash, uint64_t word) nogil:
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL
    return hash ^ hash >> 32


cdef uint64_t mix(uint64_t hash, const uint8_t* data, Py_ssize_t length) nogil:
    cdef uint64_t a = 1, b = 2, c = 3  # Four chains run side by side.
    cdef Py_ssize_t i
    for i in range(0, length - 31, 32):
        hash, a = stir(hash, load_word(data + i)), stir(a, load_word(data + i + 8))
        b, c = stir(b, load_word(data + i + 16)), stir(c, load_word(data + i + 24))
    for i in range(length - length % 32, length):
        hash = stir(hash, data[i])
    return stir(stir(stir(hash, a), b), c)


cdef uint64_t hash_ends(const uint8_t* head, const uint8_t* tail, int64_t size) nogil:
    """Hash a file's first and last `SAMPLE` bytes, which are one run if it is no longer than that."""
    cdef uint64_t hash = mix(1, head, min(size, <int64_t>SAMPLE))
    return (mix(hash, tail, SAMPLE) if size > SAMPLE else hash) | 1


cdef uint64_t take_sample(int descriptor, int64_t size) nogil:
    """The sample of a file's first `size` bytes, or 0 if they cannot be read."""
    cdef uint8_t head[SAMPLE]
    cdef uint8_t tail[SAMPLE]
    cdef Py_ssize_t length = min(size, <int64_t>SAMPLE)
    if read_at(descriptor, head, length, 0) != length:
        return 0
    if size > SAMPLE and read_at(descriptor, tail, SAMPLE, size - SAMPLE) != SAMPLE:
        return 0
    return hash_ends(head, tail, size)


@cython.final
cdef class PinnedFile:
    """A regular file, open as `descriptor`, that is held to `version`, or else to how it is now."""

    cdef readonly str path
    cdef readonly int descriptor
    cdef Version planned, seen

    def __cinit__(self, str path, int descriptor, str version):
        self.path, self.descriptor = path, descriptor
        if version is None:
            self.look(&self.planned)
        else:
            self.planned = parse(version)
        self.seen.inode = ~self.planned.inode
        if version is not None:
            self.verify()
        if self.planned.sample == 0:
            with nogil:
                self.planned.sample = take_sample(descriptor, self.planned.size)

    def __dealloc__(self):
        if self.descriptor >= 0:
            close(self.descriptor)

    @property
    def size(self):
        return self.planned.size

    @property
    def version(self):
        return show(self.planned)

    def close(self):
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            close(descriptor)

    cdef object failure(self, int number):
        return input_error(OSError(number, os.strerror(number)), self.path)

    cdef int look(self, Version* version) except -1:
        cdef Stat status
        if fstat(self.descriptor, &status):
            raise self.failure(errno)
        version[0] = version_of(&status)
        return 0

    def read(self, int64_t offset, int64_t length):
        """Up to `length` bytes from `offset`, as far as the planned size. Call `verify` before trusting them."""
        cdef Py_ssize_t got
        length = max(min(length, <int64_t>self.planned.size - offset), 0)
        data = PyBytes_FromStringAndSize(NULL, length)
        cdef char* target = PyBytes_AS_STRING(data)
        with nogil:
            got = read_at(self.descriptor, target, length, offset)
        if got < 0:
            raise self.failure(errno)
        if got < length:
            raise file_changed(self.path, "it was truncated")
        return data

    cpdef verify(self):
        """Raise unless the file still begins with the bytes that were planned."""
        cdef Version now, planned = self.planned
        cdef int waited = 0
        self.look(&now)
        if same(now, self.seen):
            return
        # An append sets the time before the size, so give one that is under way a moment to finish.
        while now.size == planned.size and now.mtime != planned.mtime and waited < 200:
            with nogil:
                usleep(1000)
            self.look(&now)
            waited += 1
        if now.inode != planned.inode:
            raise file_changed(self.path, "it was replaced")
        if now.size < planned.size:
            raise file_changed(self.path, f"it was truncated from {planned.size} to {now.size} bytes")
        if now.size == planned.size and now.mtime != planned.mtime:
            raise file_changed(self.path, "it was rewritten")
        if planned.sample and planned.sample != take_sample(self.descriptor, planned.size):
            raise file_changed(self.path, "it was rewritten")
        if not planned.sample and now.size > planned.size > 0:
            raise file_changed(self.path, "it was appended to or rewritten, after a long time at rest")
        self.seen = now
