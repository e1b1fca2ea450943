from libc.stdint cimport uint8_t, uint16_t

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


cdef bint from_utf8(const uint8_t* data, Py_ssize_t length, Characters* out)
cdef bint from_table(const uint8_t* data, Py_ssize_t length, const uint16_t* table, Characters* out)


cdef inline Py_ssize_t encode_unit(uint16_t unit, uint8_t* out) nogil:
    """Write one character as UTF-8, and return its length."""
    if unit < 0x80:
        out[0] = <uint8_t>unit
        return 1
    if unit < 0x800:
        out[0], out[1] = 0xc0 | unit >> 6, 0x80 | unit & 0x3f
        return 2
    out[0], out[1], out[2] = 0xe0 | unit >> 12, 0x80 | unit >> 6 & 0x3f, 0x80 | unit & 0x3f
    return 3
