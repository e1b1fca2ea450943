ctypedef void (*Work)(void*) nogil

cdef int run_on(object chunk, Work work, void* argument) except -1
cdef void install_guard()
cdef bint copy_guarded(void* target, const void* source, Py_ssize_t length)
