"""Memory maps, and the only safe way to read one.

A file can shrink under its map, so a view of a `Map` may be sliced and passed around,
but only `run_on`, `copy` and `copy_guarded` may touch its bytes.
"""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.exc cimport PyErr_SetFromErrno
from libc.stdint cimport int64_t
from libc.string cimport memcpy
from posix.mman cimport MAP_FAILED, MAP_SHARED, PROT_READ, mmap, munmap
from posix.unistd cimport _SC_PAGESIZE, sysconf

from fastsplit.errors import file_changed


cdef extern from "guard.h" nogil:
    int fs_guard_init()
    void fs_guard_install()
    int fs_guarded(Work work, void* argument)


if fs_guard_init():
    raise MemoryError


cdef class Map:
    """A read-only buffer over `length` bytes of a file from `start`, unmapped when its last view goes."""

    cdef char* address
    cdef Py_ssize_t lead  # Bytes between the page boundary and `start`.
    cdef Py_ssize_t length
    cdef str path

    def __cinit__(self, str path, int descriptor, int64_t start, Py_ssize_t length):
        cdef void* address
        self.path = path
        self.lead = start % sysconf(_SC_PAGESIZE)
        self.length = length
        with nogil:
            address = mmap(NULL, self.lead + length, PROT_READ, MAP_SHARED, descriptor, start - self.lead)
        if address == MAP_FAILED:
            PyErr_SetFromErrno(OSError)
        self.address = <char*>address

    def __dealloc__(self):
        if self.address:
            with nogil:
                munmap(self.address, self.lead + self.length)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.address + self.lead, self.length, True, flags)


cdef int run_on(object chunk, Work work, void* argument) except -1:
    """Run `work`, which reads `chunk`, without the GIL. Raise if the file under a mapped chunk has gone."""
    cdef int faulted
    owner = chunk.obj if type(chunk) is memoryview else None
    if type(owner) is not Map:
        with nogil:
            work(argument)
        return 0
    fs_guard_install()
    with nogil:
        faulted = fs_guarded(work, argument)
    if faulted:
        raise file_changed((<Map>owner).path, "it was truncated, or its device failed, during the read")
    return 0


cdef struct Copy:
    Py_buffer source
    char* target


cdef void copy_bytes(void* argument) nogil:
    cdef Copy* job = <Copy*>argument
    memcpy(job.target, job.source.buf, job.source.len)


def copy(chunk):
    """The bytes of any chunk, mapped or not."""
    cdef Copy job
    if type(chunk) is bytes:
        return chunk
    PyObject_GetBuffer(chunk, &job.source, PyBUF_SIMPLE)
    try:
        result = PyBytes_FromStringAndSize(NULL, job.source.len)
        job.target = PyBytes_AS_STRING(result)
        run_on(chunk, copy_bytes, &job)
    finally:
        PyBuffer_Release(&job.source)
    return result


cdef void install_guard():
    fs_guard_install()


cdef bint copy_guarded(void* target, const void* source, Py_ssize_t length):
    """A small copy out of a map, with no system call. False if the file under it has gone.

    No Python code may have run since `install_guard`, as any could replace the handler.
    """
    cdef Copy job
    job.target, job.source.buf, job.source.len = <char*>target, <void*>source, length
    return not fs_guarded(copy_bytes, &job)
