"""Converts valid text that is not ASCII between bytes and the forms of `str`.

Mixed text makes a decoder that branches guess wrong at every space and comma. Here each loop does the same
to every byte, 16 at a time.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int8_t, uint8_t, uint16_t, uint32_t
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
    STEP = 64  # Characters that are encoded at a time.

# Scratch space, which the GIL guards.
cdef uint8_t padded[MARGIN + LONGEST + MARGIN]
cdef uint8_t is_last[LONGEST + MARGIN]
cdef uint16_t candidates[LONGEST + MARGIN]
cdef uint16_t units[LONGEST + MARGIN]
cdef uint16_t planes[LONGEST + MARGIN]
cdef uint32_t characters[LONGEST + MARGIN]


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
    cdef Vector byte, back1, back2, back3, continues, later, fourth, high, wrong, wide, astral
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
        back2 = load(at + i - 2)
        continues = <Vector>(<SignedVector>byte < -0x40)  # 10xxxxxx
        fourth = <Vector>(load(at + i - 3) >= 0xf0)
        later = <Vector>(back2 >= 0xe0) | fourth
        wrong |= continues ^ (<Vector>(back1 >= 0xc0) | later)
        wrong |= <Vector>(byte & 0xfe == 0xc0)  # Too long a form of two bytes.
        wrong |= <Vector>(back1 == 0xe0 | <Vector>(byte >= 0xa0) & 0x0d)  # One of three, or a surrogate.
        high = continues & back1 >> 2 & 0x0f | later & back2 << 4
        store_units(candidates + i, byte & 0x7f | continues & back1 << 6, high)
        store(is_last + i, -<Vector>(<SignedVector>load(at + i + 1) >= -0x40))
        wide |= high
        astral |= fourth
    if any_set(wrong):
        return False
    if not any_set(astral):
        count = chosen_backend().select(candidates, is_last, steps, units) - (steps - length)
        return from_units(count, any_set(wide), out)

    for i in range(0, steps, 16):  # Characters of four bytes have five more bits.
        back3 = load(at + i - 3)
        fourth = <Vector>(back3 >= 0xf0)
        back2 = load(at + i - 2)
        high = fourth & (back3 << 2 & 0x3c | back2 >> 4 & 3)
        wrong |= fourth & <Vector>(high - 1 > 15)
        store_units(planes + i, high, zero())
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
                length += write(spellings[i], out + length)
        text += STEP
        count -= STEP
    for i in range(count):
        spell(text[i], spellings)
        length += write(spellings[0], out + length)
    return length
