# The check that an index stores for each record. It guards against accidents, not forgery, and being part of the
# file format it must not change.

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from fastsplit._kernels.simd cimport load_word


cdef extern from *:
    ctypedef unsigned long long Product "unsigned __int128"

cdef enum:
    STEP = 32  # As many bytes past the end of the data must be readable.


cdef inline uint64_t fold(uint64_t a, uint64_t b) nogil:
    """Every bit of either number reaches most bits of the result."""
    cdef Product product = <Product>a * b
    return <uint64_t>product ^ <uint64_t>(product >> 64)


cdef inline uint64_t absorb(uint64_t state, uint64_t a, uint64_t b, uint64_t c, uint64_t d) nogil:
    # The keys are the first words of the SHA-512 of "fastsplit", made odd where they multiply.
    cdef uint64_t first = fold(a ^ 0xea3ad90600adedb3ULL, b ^ 0x7e1651fb11eb3794ULL)
    return state * 0xd254b15e7fc67fefULL + first + fold(c ^ 0x3cfc6b2d58c576efULL, d ^ 0x1f51b9e697d43ad7ULL)


cdef inline uint32_t digest(const uint8_t* data, size_t length, uint64_t seed) nogil:
    cdef uint64_t state = seed * 0xe14edb6f60ac0bf3ULL + length
    while length > STEP:
        state = absorb(state, load_word(data), load_word(data + 8), load_word(data + 16), load_word(data + 24))
        data += STEP
        length -= STEP
    # Bytes past the end count as zeros.
    cdef const uint8_t* keep = <const uint8_t*>(
        b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
        b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
        b"\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
    ) + (STEP - length)
    state = absorb(
        state,
        load_word(data) & load_word(keep),
        load_word(data + 8) & load_word(keep + 8),
        load_word(data + 16) & load_word(keep + 16),
        load_word(data + 24) & load_word(keep + 24),
    )
    return <uint32_t>(state ^ state >> 32)
