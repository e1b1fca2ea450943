cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastsplit._kernels.simd cimport Backend, lowest_bit
from fastsplit._kernels.text cimport Decoder
from fastsplit._kernels.window cimport Window

cdef enum:
    STRIP_BLOCKS = 64  # Bytes are copied and searched a strip at a time, so that they stay in the L1 cache.
    STRIP = 64 * STRIP_BLOCKS


@cython.final
cdef class Rules:
    cdef readonly Decoder decoder
    cdef readonly int64_t max_length
    cdef readonly bint skip_overlong
    cdef readonly Py_ssize_t window_size
    cdef public bytes separator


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


@cython.final
cdef class Scanner:
    cdef Finder finder
    cdef Rules rules
    cdef object chunks, verify
    cdef readonly str path
    cdef public object key  # Of every record, if not its position.
    cdef public object header  # What stands above the records, for the reader to tell.
    cdef readonly Py_ssize_t skipped

    cdef object chunk
    cdef Py_buffer view
    cdef int64_t chunk_position
    cdef Py_ssize_t consumed  # How much of the chunk has been copied or counted.
    cdef Py_ssize_t no_leap_before

    cdef Window window, spare
    cdef Py_ssize_t open_at  # Where the open record begins in a window that has been given out, else -1.
    cdef bint at_top, at_end, discarding
    cdef bint skipping  # The open record is not wanted, so it may be of any length.
    cdef object error

    cdef inline Py_ssize_t short_step(self)
    cdef bint next_chunk(self) except -1
    cdef int turn_window(self) except -1
    cdef int fill(self, Py_ssize_t most) except -1
    cdef bint advance(self, Py_ssize_t step) except -1
    cdef int curb_open_record(self) except -1
    cdef int vet(self) except -1
    cdef object too_long(self, Py_ssize_t record)
    cdef Window next_window(self, Py_ssize_t step)
    cdef Py_ssize_t leap(self, Finder counter) except -1
    cdef Window window_before_leap(self)
    cdef Py_ssize_t count_some(self) except -1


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
