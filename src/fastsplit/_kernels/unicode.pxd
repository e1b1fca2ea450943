from libc.stdint cimport uint8_t, uint16_t
from libc.string cimport memcpy

cdef enum:
    UNDEFINED = 0xfffe  # In a table of characters.

cdef enum Form:  # How a value stores its content. Text must take the narrowest form that holds it.
    BYTES
    ASCII
    LATIN_1
    UCS_2
    UCS_4
    FORMS

cdef struct Characters:
    const void* data  # In scratch space, with room to spare after it, until the next call.
    Py_ssize_t count
    Form form

cdef struct Spelling:
    uint8_t utf8[3]
    uint8_t length


cdef bint from_utf8(const uint8_t* data, Py_ssize_t length, Characters* out)
cdef bint from_table(const uint8_t* data, Py_ssize_t length, const uint16_t* table, Characters* out)


cdef inline void spell(uint16_t unit, Spelling* out) nogil:
    """One character as UTF-8. It has no branch, so a loop over it is made into vector code."""
    cdef uint8_t high = unit >> 8, low = <uint8_t>unit, middle = unit >> 6
    cdef uint8_t is_long = -(high >= 8), is_ascii = -((high | low >> 7) == 0)
    out.utf8[0] = is_ascii & low | ~is_ascii & (is_long & (0xe0 | high >> 4) | ~is_long & (0xc0 | middle))
    out.utf8[1] = 0x80 | (is_long & middle | ~is_long & low) & 0x3f
    out.utf8[2] = 0x80 | low & 0x3f
    out.length = 2 + is_ascii - is_long


cdef inline Py_ssize_t write(const Spelling* spelling, void* out) nogil:
    """Write the character, and up to three bytes more. Return its length."""
    cdef Py_ssize_t length = spelling.length
    memcpy(out, spelling, 4)
    return length
