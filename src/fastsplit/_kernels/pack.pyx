"""Packs a window's values into one buffer, for Arrow or for output."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy

from fastsplit._kernels.unicode cimport UNDEFINED, Spelling, spell, write
from fastsplit._kernels.window cimport Window

from fastsplit.errors import RecordTooLongError

cdef enum:
    STEP = 32  # Whole steps are copied, past a value's end too: that beats an exact `memcpy` on short ones.


cdef inline void copy_over(char* target, const uint8_t* source, Py_ssize_t length) nogil:
    """Both buffers must have `4 * STEP` bytes to spare."""
    if length <= STEP:
        memcpy(target, source, STEP)
    elif length <= 4 * STEP:
        memcpy(target, source, 4 * STEP)
    else:
        memcpy(target, source, length)


cdef void spell_table(const uint16_t* characters, Spelling* spellings):
    cdef int byte
    for byte in range(256):
        spell(characters[byte], spellings + byte)
        if characters[byte] == UNDEFINED:
            spellings[byte].utf8[0] = 0xff


cdef inline Py_ssize_t respell(char* target, const uint8_t* source, Py_ssize_t length, const Spelling* spellings) nogil:
    cdef Py_ssize_t i, at = 0
    for i in range(length):
        at += write(spellings + source[i], target + at)
    return at


def pack(list windows not None, bytes terminator not None, bint keys):
    """The values, or the keys, of some windows of one reader, each followed by `terminator`; and the 32-bit
    offsets of their bounds.

    Text in a single-byte encoding becomes UTF-8. A byte that has no character becomes one that is not valid.
    """
    cdef Window window = windows[0]
    cdef Spelling spellings[256]
    cdef bint may_recode = window.decoder.table is not None and window.decoder.encoding is not None
    cdef Py_ssize_t count = 0, most = 0
    if may_recode:
        spell_table(window.decoder.characters, spellings)
    for window in windows:
        count += window.count
        most += window.starts[window.count] * (3 if may_recode else 1) + window.count * len(terminator)
    if most > INT32_MAX:
        raise RecordTooLongError("a batch of over 2 GiB cannot be packed", window.path, window.position(0))
    data = PyBytes_FromStringAndSize(NULL, most + 4 * STEP)
    packed_offsets = PyBytes_FromStringAndSize(NULL, (count + 1) * sizeof(int32_t))
    cdef int32_t* offsets = <int32_t*>PyBytes_AS_STRING(packed_offsets)
    cdef const Spelling* recoding
    offsets[0] = 0
    for window in windows:
        recoding = &spellings[0] if may_recode and not window.is_ascii else NULL
        append(window, keys, recoding, terminator, PyBytes_AS_STRING(data), offsets)
        offsets += window.count
    return memoryview(data)[:offsets[0]], packed_offsets


cdef int append(
    Window window, bint keys, const Spelling* spellings, bytes terminator, char* target, int32_t* offsets
) except -1:
    """Write one window's fields from `offsets[0]` on, and the offset after each."""
    cdef const int64_t* starts = window.starts
    cdef const int64_t* ends = window.ends
    if window.separator is not None:
        bounds = window.packed_key_ends() if keys else window.packed_starts()
        if keys:
            ends = <const int64_t*>PyBytes_AS_STRING(bounds)
        else:
            starts = <const int64_t*>PyBytes_AS_STRING(bounds)
    cdef Py_ssize_t i, length, at = offsets[0], count = window.count, width = len(terminator)
    cdef const uint8_t* source = window.data
    cdef const char* ending = terminator
    with nogil:
        for i in range(count):
            length = ends[i] - starts[i]
            if spellings:
                length = respell(target + at, source + starts[i], length, spellings)
            else:
                copy_over(target + at, source + starts[i], length)
            at += length
            if width == 1:
                target[at] = ending[0]
            elif width:
                memcpy(target + at, ending, width)
            at += width
            offsets[i + 1] = at
    return 0


def is_terminated_by(Window window not None, uint8_t terminator):
    """Whether the window already holds just its values, each followed by that one byte."""
    cdef Py_ssize_t i
    cdef int64_t differs = window.separator is not None
    with nogil:
        for i in range(window.count):
            differs |= window.starts[i + 1] - window.ends[i] - 1 | window.data[window.ends[i]] ^ terminator
    return not differs
