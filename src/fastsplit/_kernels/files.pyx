"""Examines and loads local files in bulk, with the GIL let go once for them all."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.errno cimport errno
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, strncmp, strrchr
from posix.fcntl cimport O_NONBLOCK, O_RDONLY
from posix.unistd cimport close

from fastsplit._kernels.versions cimport (
    S_ISREG, SAMPLE, Stat, Version, fstat, fstatat, hash_ends, parse, read_at, same, show, take_sample, version_of
)

from fastsplit.errors import ConfigError


cdef extern from "<fcntl.h>" nogil:
    enum:
        AT_FDCWD
        O_CLOEXEC
        O_DIRECTORY
    int openat(int directory, const char* path, int flags)

cdef extern from "Python.h":
    bytes PyUnicode_EncodeFSDefault(str path)

cdef enum:
    READING = O_RDONLY | O_CLOEXEC | O_NONBLOCK  # Opening a pipe must not wait.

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
    if not intact or entry.version.sample == 0:
        return intact
    return entry.version.sample == hash_ends(content, content + size - SAMPLE, size)
