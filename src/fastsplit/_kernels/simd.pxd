from libc.stdint cimport uint8_t, uint16_t, uint64_t


cdef extern from "simd.h" nogil:
    enum:
        COUNT_BLOCKS "FS_COUNT_BLOCKS"

    ctypedef struct Backend "fs_backend":
        const char* name
        int (*match)(const uint8_t*, size_t blocks, uint8_t wanted, uint64_t* masks, const uint8_t* ahead) nogil
        int (*line_ends)(const uint8_t*, size_t blocks, uint64_t* masks, const uint8_t* ahead) nogil
        int (*count_lf)(const uint8_t*, size_t blocks) nogil
        size_t (*select)(const uint16_t* units, const uint8_t* keep, size_t length, uint16_t* out) nogil

    const Backend* fs_backends()
    uint64_t load_word "fs_load_word"(const uint8_t*)
    uint64_t word_equals "fs_word_equals"(uint64_t word, uint8_t byte)

    int lowest_bit "__builtin_ctzll"(uint64_t)
    int popcount "__builtin_popcountll"(uint64_t)
    void prefetch "__builtin_prefetch"(const void*)

cdef enum:
    LF = 10
    CR = 13


cdef const Backend* chosen_backend() nogil


cdef inline uint64_t low_bits(Py_ssize_t count) nogil:
    """A mask of the lowest `count` bits, for a count of 0 or more."""
    return ~(<uint64_t>0) if count >= 64 else ((<uint64_t>1) << count) - 1
