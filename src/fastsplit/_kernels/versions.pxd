from libc.stdint cimport int64_t, uint8_t, uint64_t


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

cdef enum:
    SAMPLE = 4096  # Bytes hashed at each end of a file.

cdef struct Version:
    uint64_t inode, size, mtime, sample


cdef str show(Version version)
cdef Version parse(str text) except *
cdef Py_ssize_t read_at(int descriptor, void* target, Py_ssize_t length, int64_t offset) nogil
cdef uint64_t hash_ends(const uint8_t* head, const uint8_t* tail, int64_t size) nogil
cdef uint64_t take_sample(int descriptor, int64_t size) nogil


cdef inline Version version_of(const Stat* status) nogil:
    cdef Version version
    version.inode, version.size, version.sample = status.st_ino, status.st_size, 0
    version.mtime = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec
    return version


cdef inline bint same(Version a, Version b) nogil:
    return a.inode == b.inode and a.size == b.size and a.mtime == b.mtime
