from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastsplit._kernels.simd cimport Backend, lowest_bit
from fastsplit._kernels.window cimport Window


cdef extern from "string.h" nogil:
    void* memmem(const void* haystack, size_t length, const void* needle, size_t width)

cdef enum:
    STRIP_BLOCKS = 64  # Bytes are copied and searched a strip at a time, so that they stay in the L1 cache.
    STRIP = 64 * STRIP_BLOCKS
    LOOK_BACK = 1 << 16  # How far to look for the last delimiter, before giving up on counting in place.


cdef class Finder:
    cdef const Backend* backend
    cdef Py_ssize_t scanned  # No delimiter that has yet to be found begins before this offset.
    cdef const uint8_t* upcoming  # The next strip, to prefetch: the hardware stops looking ahead at each page's end.
    cdef bint drops_bom
    cdef bint drops_empty

    cdef void find(self, Window window) nogil
    cdef int review(self, Window window, bint at_end) except -1
    cdef int finish(self, Window window, Py_ssize_t bom) except -1
    cdef void shift(self, Py_ssize_t dropped)
    cdef Py_ssize_t settled(self)
    cdef str overlong_remedy(self, bint is_open)
    cdef Py_ssize_t count_whole(self, const uint8_t* data, Py_ssize_t* length) nogil


cdef inline int64_t* append_bits(int64_t* out, uint64_t mask, int64_t base) nogil:
    """Write `base` plus the index of each set bit. May write two slots more than it keeps."""
    # Most blocks end up to two records. Taking those without a branch saves a misprediction a record.
    cdef uint64_t top = (<uint64_t>1) << 63, rest = mask & mask - 1
    out[0], out[1] = base + lowest_bit(mask | top), base + lowest_bit(rest | top)
    out += (mask != 0) + (rest != 0)
    mask = rest & rest - 1
    while mask:
        out[0] = base + lowest_bit(mask)
        out += 1
        mask &= mask - 1
    return out


cdef inline void end_record(Window window, Py_ssize_t end, Py_ssize_t next_start) nogil:
    window.ends[window.count] = end
    window.count += 1
    window.starts[window.count] = next_start


cdef inline int64_t* collect(int64_t* out, const uint64_t* masks, Py_ssize_t length, int64_t base) nogil:
    cdef Py_ssize_t i, blocks = (length + 63) // 64
    cdef uint64_t a, b, c, d
    for i in range(0, blocks - 3, 4):
        a, b, c, d = masks[i], masks[i + 1], masks[i + 2], masks[i + 3]
        if a | b | c | d:  # Within a long record there is nothing to do.
            out = append_bits(append_bits(out, a, base + 64 * i), b, base + 64 * i + 64)
            out = append_bits(append_bits(out, c, base + 64 * i + 128), d, base + 64 * i + 192)
    for i in range(blocks & ~3, blocks):
        out = append_bits(out, masks[i], base + 64 * i)
    return out
