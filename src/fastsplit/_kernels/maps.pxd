ctypedef void (*Work)(void*) nogil

cdef int run_on(object chunk, Work work, void* argument) except -1
