"""Converts valid text that is not ASCII between bytes and the forms of `str`.

Mixed text makes a decoder that branches guess wrong at every space and comma. Here each loop does the same
to every byte, 16 at a time.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memcpy, memset

from fastsplit._kernels.simd cimport chosen_backend


cdef extern from "Python.h":
    int PyUnicode_KIND(object text)
    void* PyUnicode_DATA(object text)

cdef extern from "vector.h" nogil:
    ctypedef uint8_t Vector "fs_vector"  # Cython need not know that its operators work on 16 lanes.
    ctypedef int8_t SignedVector "fs_signed_vector"
    Vector zero "fs_vector_zero"()
    Vector load "fs_vector_load"(const void* bytes)
    void store "fs_vector_store"(void* out, Vector vector)
    void store_units "fs_vector_store_units"(uint16_t* out, Vector low, Vector high)
    bint any_set "fs_vector_any"(Vector vector)

ctypedef fused Unit:
    uint8_t
    uint16_t

cdef enum:
    LONGEST = 1 << 16  # Longer records are left to Python's codecs.
    MARGIN = 32
    PIECE = 4096  # Bytes that are validated at a time.
    STEP = 64  # Characters that are encoded at a time.

# Scratch space, which the GIL guards.
cdef uint8_t padded[MARGIN + LONGEST + MARGIN]
cdef uint8_t is_last[LONGEST + MARGIN]
cdef uint16_t candidates[LONGEST + MARGIN]
cdef uint16_t units[LONGEST + MARGIN]
cdef uint16_t planes[LONGEST + MARGIN]
cdef uint32_t characters[LONGEST + MARGIN]


# Each of these looks at 16 bytes of UTF-8 and the three before them, and answers for each of the 16.

cdef inline Vector is_continuation(const uint8_t* at) nogil:
    return <Vector>(<SignedVector>load(at) < -0x40)  # 10xxxxxx


cdef inline Vector is_fourth(const uint8_t* at) nogil:
    return <Vector>(load(at - 3) >= 0xf0)


cdef inline Vector is_later(const uint8_t* at) nogil:
    """Whether it should be the third or the fourth byte of a character."""
    return <Vector>(load(at - 2) >= 0xe0) | is_fourth(at)


cdef inline Vector misfits(const uint8_t* at) nogil:
    cdef Vector byte = load(at), back1 = load(at - 1)
    return (
        is_continuation(at) ^ (<Vector>(back1 >= 0xc0) | is_later(at))
        | <Vector>(byte & 0xfe == 0xc0)  # Too long a form of two bytes.
        | <Vector>(back1 == 0xe0 | <Vector>(byte >= 0xa0) & 0x0d)  # One of three, or a surrogate.
    )


cdef inline Vector plane(const uint8_t* at) nogil:
    """The bits above 16 of a character of four bytes that ends there."""
    return is_fourth(at) & (load(at - 3) << 2 & 0x3c | load(at - 2) >> 4 & 3)


cdef inline Vector has_no_plane(const uint8_t* at) nogil:
    return is_fourth(at) & <Vector>(plane(at) - 1 > 15)


def is_utf8(const uint8_t[::1] data not None, bytes offsets=b""):
    """Whether the bytes are valid, and none of the 32-bit `offsets` into them falls inside a character."""
    cdef uint8_t piece[MARGIN + PIECE + MARGIN]
    cdef uint8_t* at = piece + MARGIN
    cdef const int32_t* bounds = <const int32_t*>PyBytes_AS_STRING(offsets)
    cdef Py_ssize_t i, step = PIECE, done = 0, length = data.shape[0], count = len(offsets) // 4
    cdef Vector wrong = zero()
    cdef bint is_cut = False
    with nogil:
        memset(piece, 0, sizeof(piece))
        while step == PIECE:
            step = min(length - done, <Py_ssize_t>PIECE)
            memcpy(at - 3, at + PIECE - 3, 3)
            memcpy(at, &data[done], step)
            memset(at + step, 0, MARGIN)
            for i in range(0, step + (step < PIECE), 16):
                wrong |= misfits(at + i) | has_no_plane(at + i)
            done += step
        for i in range(count):
            is_cut |= bounds[i] < length and data[bounds[i]] & 0xc0 == 0x80
    return not (is_cut or any_set(wrong))


cdef bint from_table(const uint8_t* data, Py_ssize_t length, const uint16_t* table, Characters* out):
    """Look up each byte's character. False if one has none."""
    cdef Py_ssize_t i
    cdef uint16_t widest = 0
    if length > LONGEST:
        return False
    for i in range(length):
        units[i] = table[data[i]]
    memset(units + length, 0, 32)
    for i in range(whole_steps(length)):
        widest = max(widest, units[i])
    return widest < UNDEFINED and from_units(length, widest > 0xff, out)


cdef bint from_utf8(const uint8_t* data, Py_ssize_t length, Characters* out):
    """False if the text is not valid."""
    if length > LONGEST:
        return False
    cdef uint8_t* at = padded + MARGIN
    cdef Py_ssize_t i, count, steps = whole_steps(length + 1)  # The zero after the text shows a cut character.
    cdef Vector byte, back1, continues, high, wrong, wide, astral
    wrong = zero()
    wide = zero()
    astral = zero()
    memcpy(at, data, length)
    memset(at + length, 0, MARGIN)
    # Work out the character that would end at each byte; then keep those where one does.
    #   bytes       61    E4  B8  AD    D0  B6
    #   candidates  0061  ..  ..  4E2D  ..  0436
    #   is_last     1     0   0   1     0   1
    for i in range(0, steps, 16):
        byte = load(at + i)
        back1 = load(at + i - 1)
        continues = is_continuation(at + i)
        wrong |= misfits(at + i)
        high = continues & back1 >> 2 & 0x0f | is_later(at + i) & load(at + i - 2) << 4
        store_units(candidates + i, byte & 0x7f | continues & back1 << 6, high)
        store(is_last + i, -<Vector>(<SignedVector>load(at + i + 1) >= -0x40))
        wide |= high
        astral |= is_fourth(at + i)
    if any_set(wrong):
        return False
    if not any_set(astral):
        count = chosen_backend().select(candidates, is_last, steps, units) - (steps - length)
        return from_units(count, any_set(wide), out)

    for i in range(0, steps, 16):
        wrong |= has_no_plane(at + i)
        store_units(planes + i, plane(at + i), zero())
    if any_set(wrong):
        return False
    count = chosen_backend().select(candidates, is_last, steps, units) - (steps - length)
    chosen_backend().select(planes, is_last, steps, candidates)
    for i in range(whole_steps(count)):
        characters[i] = units[i] | <uint32_t>candidates[i] << 16
    out[0] = Characters(characters, count, UCS_4)
    return True


cdef inline bint from_units(Py_ssize_t count, bint is_wide, Characters* out):
    cdef Py_ssize_t i
    if is_wide:
        out[0] = Characters(units, count, UCS_2)
        return True
    for i in range(whole_steps(count)):
        is_last[i] = <uint8_t>units[i]
    out[0] = Characters(is_last, count, LATIN_1)
    return True


cdef inline Py_ssize_t whole_steps(Py_ssize_t length) nogil:
    return (length + 15) & ~15


def to_utf8(str text not None):
    """As `text.encode("utf-8", "surrogatepass")`, but without the GIL, so that it can run beside the reader."""
    cdef int width = PyUnicode_KIND(text)
    if width == 4 or text.isascii():
        return text.encode("utf-8", "surrogatepass")
    cdef Py_ssize_t count = len(text)
    encoded = PyBytes_FromStringAndSize(NULL, (width + 1) * count + 3)
    cdef uint8_t* out = <uint8_t*>PyBytes_AS_STRING(encoded)
    cdef const void* data = PyUnicode_DATA(text)
    with nogil:
        if width == 1:
            count = encode_units(<const uint8_t*>data, count, out)
        else:
            count = encode_units(<const uint16_t*>data, count, out)
    return memoryview(encoded)[:count]


cdef Py_ssize_t encode_units(const Unit* text, Py_ssize_t count, uint8_t* out) nogil:
    cdef Spelling spellings[STEP]
    cdef uint8_t narrowed[STEP]
    cdef Py_ssize_t i, length = 0
    cdef Unit seen
    while count >= STEP:
        seen = 0
        for i in range(STEP):
            seen |= text[i]
            narrowed[i] = <uint8_t>text[i]
        if seen < 0x80:
            memcpy(out + length, narrowed, STEP)
            length += STEP
        else:
            for i in range(STEP):
                spell(text[i], spellings + i)
            for i in range(STEP):
                length += write(spellings + i, out + length)
        text += STEP
        count -= STEP
    for i in range(count):
        spell(text[i], spellings)
        length += write(spellings, out + length)
    return length
