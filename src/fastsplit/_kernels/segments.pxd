from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from fastsplit._kernels.digest cimport digest

cdef enum:
    ENTRY_SIZE = 7
    OFFSET_BITS = 22
    SLACK_BITS = 2
    MOST_RECORDS = 8192  # In a segment. Its digest then takes a few microseconds.


cdef inline uint32_t record_check(const uint8_t* data, Py_ssize_t length, int64_t position, uint64_t slot) nogil:
    """The position and the slot in the segment count too, so that a sound entry fails in another's place."""
    return digest(data, length, <uint64_t>position * MOST_RECORDS + slot)
