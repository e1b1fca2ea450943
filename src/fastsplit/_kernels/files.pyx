"""System calls on local files, in bulk and without the GIL, and the versions that tell if a file has changed.

A version reads `inode:size:mtime:sample`. The sample is a hash of the file's first and last bytes, or 0 if it
was not taken. It is all that can tell a file that only grew from one that was rewritten and is now longer.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport EINTR, errno
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, strtoull
from libc.string cimport memcpy, strncmp, strrchr
from posix.fcntl cimport O_NONBLOCK, O_RDONLY
from posix.unistd cimport close, pread, usleep

from fastsplit._kernels.simd cimport load_word

import os

from fastsplit.errors import ConfigError, file_changed, input_error


cdef extern from "<fcntl.h>" nogil:
    enum:
        AT_FDCWD
        O_CLOEXEC
        O_DIRECTORY
    int openat(int directory, const char* path, int flags)

cdef extern from "<sys/stat.h>" nogil:
    cdef struct timespec:
        int64_t tv_sec, tv_nsec
    cdef struct Stat "stat":
        uint64_t st_ino
        int64_t st_size, st_blocks
        int st_mode
        timespec st_mtim
    int fstat(int descriptor, Stat* status)
    int fstatat(int directory, const char* path, Stat* status, int flags)
    bint S_ISREG(int mode)

cdef extern from "Python.h":
    bytes PyUnicode_EncodeFSDefault(str path)
    const char* PyUnicode_AsUTF8(str text) except NULL

cdef enum:
    SAMPLE = 4096  # Bytes hashed at each end of a file.
    READING = O_RDONLY | O_CLOEXEC | O_NONBLOCK  # Opening a pipe must not wait.

cdef struct Version:
    uint64_t inode, size, mtime, sample


cdef inline Version version_of(const Stat* status) nogil:
    cdef Version version
    version.inode, version.size, version.sample = status.st_ino, status.st_size, 0
    version.mtime = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec
    return version


cdef inline bint same(Version a, Version b) nogil:
    return a.inode == b.inode and a.size == b.size and a.mtime == b.mtime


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


cdef struct Entry:
    int directory  # `path` counts from it.
    const char* path
    int error, mode
    Version version
    char* content


cdef Entry* new_entries(list encoded) except NULL:
    cdef Py_ssize_t i
    cdef Entry* entries = <Entry*>calloc(len(encoded) + 1, sizeof(Entry))
    if entries == NULL:
        raise MemoryError
    for i in range(len(encoded)):
        entries[i].directory, entries[i].path = AT_FDCWD, PyBytes_AS_STRING(encoded[i])
    return entries


cdef void share_directory(Entry* entries, Py_ssize_t count) nogil:
    """Open the first path's directory, so that the kernel need not walk to it for each file in it."""
    cdef char directory[4096]
    cdef const char* slash = strrchr(entries[0].path, b"/") if count > 2 else NULL
    cdef Py_ssize_t i, length = slash + 1 - entries[0].path if slash else 0
    if not 0 < length < 4096:
        return
    memcpy(directory, entries[0].path, length)
    directory[length] = 0
    cdef int descriptor = openat(AT_FDCWD, directory, READING | O_DIRECTORY)
    for i in range(count if descriptor >= 0 else 0):
        if strncmp(entries[i].path, directory, length) == 0 and entries[i].path[length] != b"/":
            entries[i].directory = descriptor
            entries[i].path += length


cdef void free_entries(Entry* entries) nogil:
    if entries[0].path and entries[0].directory != AT_FDCWD:
        close(entries[0].directory)
    free(entries)


cdef list encode(paths):
    encoded = [PyUnicode_EncodeFSDefault(path) for path in paths]
    if b"\0" in b"".join(encoded):
        raise ConfigError("a path contains a NUL character")
    return encoded


def examine(list paths, int64_t active_since, int64_t large):
    """Lists of the paths' sizes and versions, following links. For anything but a regular file the version is
    None, and in place of the size stands its mode, or the negated `errno` of the failure.

    A file is sampled if it was modified after `active_since`, in seconds, or has `large` bytes or more.
    """
    cdef list encoded = encode(paths), sizes = [], versions = []
    cdef Entry* entries = new_entries(encoded)
    cdef Py_ssize_t i, count = len(encoded)
    try:
        with nogil:
            share_directory(entries, count)
            for i in range(count):
                examine_one(entries + i, active_since, large)
        for i in range(count):
            is_file = S_ISREG(entries[i].mode)
            sizes.append(<int64_t>entries[i].version.size if is_file else -entries[i].error or entries[i].mode)
            versions.append(show(entries[i].version) if is_file else None)
        return sizes, versions
    finally:
        free_entries(entries)


cdef void examine_one(Entry* entry, int64_t active_since, int64_t large) nogil:
    cdef Stat status
    cdef int descriptor
    if fstatat(entry.directory, entry.path, &status, 0):
        entry.error = errno
        return
    entry.mode, entry.version = status.st_mode, version_of(&status)
    if S_ISREG(status.st_mode) and (status.st_mtim.tv_sec > active_since or status.st_size >= large):
        descriptor = openat(entry.directory, entry.path, READING)
        if descriptor >= 0:
            entry.version.sample = take_sample(descriptor, status.st_size)
            close(descriptor)


def load(list splits, uint64_t largest):
    """For each split that is all of a local file of up to `largest` bytes, its content; for others None.

    None also stands for any file that is not readable and just as its version says.
    """
    cdef list encoded = encode([split.path for split in splits]), contents = [None] * len(splits)
    cdef Entry* entries = new_entries(encoded)
    cdef Py_ssize_t i, count = len(encoded)
    try:
        for i in range(count):
            split = splits[i]
            if entries[i].path[0] == b"/" and not (split.start or split.first) and split.stop is None:
                entries[i].version = parse(split.version or "")
                if 0 < entries[i].version.size <= largest and entries[i].version.size == split.length:
                    contents[i] = PyBytes_FromStringAndSize(NULL, entries[i].version.size)
                    entries[i].content = PyBytes_AS_STRING(contents[i])
        with nogil:
            share_directory(entries, count)
            for i in range(count):
                entries[i].error = entries[i].content != NULL and not load_one(entries + i)
        return [None if entries[i].error else contents[i] for i in range(count)]
    finally:
        free_entries(entries)


cdef bint load_one(Entry* entry) nogil:
    cdef Stat status
    cdef int64_t size = entry.version.size
    cdef const uint8_t* content = <const uint8_t*>entry.content
    cdef int descriptor = openat(entry.directory, entry.path, READING)
    if descriptor < 0:
        return False
    cdef bint intact = (
        read_at(descriptor, entry.content, size, 0) == size
        and fstat(descriptor, &status) == 0
        and same(version_of(&status), entry.version)
        and status.st_blocks > 0  # Files that the kernel makes up have none, and lie about their size.
    )
    close(descriptor)
    return intact and entry.version.sample in (0, hash_ends(content, content + size - SAMPLE, size))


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
