"""Finds bzip2's 48-bit markers, which begin at any bit. Bits count from the top of the first byte."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastsplit._kernels.simd cimport popcount

cdef uint64_t BLOCK = 0x314159265359ULL
cdef uint64_t END = 0x177245385090ULL

# For each byte, the shifts at which it would be the second byte that a marker touches.
cdef uint8_t shifts[256]
cdef int shift
for shift in range(8):
    shifts[BLOCK >> 32 + shift & 0xff] |= 1 << shift
    shifts[END >> 32 + shift & 0xff] |= 1 << shift

cdef struct Bits:
    const uint8_t* data
    int64_t at, size  # Reading past `size` gives zeros, and leaves `at` beyond it.


cdef inline uint64_t take(Bits* bits, int count) nogil:
    cdef uint64_t value = 0
    for _ in range(count):
        value <<= 1
        if bits.at < bits.size:
            value |= bits.data[bits.at >> 3] >> 7 - (bits.at & 7) & 1
        bits.at += 1
    return value


cdef bint begins_block(Bits* bits) nogil:
    """Whether a well-formed block header follows. It tells a marker from the same bits inside the data."""
    cdef int symbols = 2, tables, selectors, length, i
    bits.at += 33  # The checksum, and a flag.
    if take(bits, 24) > 900000:
        return False
    for _ in range(popcount(take(bits, 16))):
        symbols += popcount(take(bits, 16))
    tables, selectors = take(bits, 3), take(bits, 15)
    if symbols == 2 or not 2 <= tables <= 6 or selectors == 0:
        return False
    for _ in range(selectors):
        i = 0
        while take(bits, 1):
            i += 1
            if i == tables:
                return False
    for _ in range(tables):
        length = take(bits, 5)
        for i in range(symbols):
            while 1 <= length <= 20 and take(bits, 1):
                length += -1 if take(bits, 1) else 1
            if not 1 <= length <= 20:
                return False
    return bits.at <= bits.size


cdef bint ends_stream(Bits* bits) nogil:
    """Whether a checksum follows, and then the end of the data or another stream."""
    bits.at = (bits.at + 32 + 7) & ~7
    return bits.at == bits.size or take(bits, 24) == 0x425a68


def find_marker(bytes data not None, int64_t first_bit, Py_ssize_t limit):
    """The first true marker from `first_bit` that begins before byte `limit`, as `(bit, begins a block)`.

    `data` must run to the end of the file, or at least `HEADER_SIZE` bytes past `limit`. None if there is none.
    """
    cdef Bits bits
    cdef Py_ssize_t i
    cdef int64_t found = -1
    cdef uint64_t marker = 0
    cdef int shift
    bits.data, bits.size = data, 8 * len(data)
    limit = min(limit, len(data) - 5)
    with nogil:
        for i in range(max(first_bit, 0) >> 3, limit):
            if shifts[bits.data[i + 1]] == 0:
                continue
            for shift in range(8):
                bits.at = 8 * i + shift
                if shifts[bits.data[i + 1]] >> shift & 1 and bits.at >= first_bit and agrees(&bits, i, shift):
                    marker = take(&bits, 48)
                    if marker == BLOCK and begins_block(&bits) or marker == END and ends_stream(&bits):
                        found = 8 * i + shift
                        break
            if found >= 0:
                break
    return None if found < 0 else (found, marker == BLOCK)


cdef inline bint agrees(const Bits* bits, Py_ssize_t i, int shift) nogil:
    """A quick test of the next byte as well."""
    return bits.data[i + 2] == BLOCK >> 24 + shift & 0xff or bits.data[i + 2] == END >> 24 + shift & 0xff


HEADER_SIZE = 1 << 15  # Room for the most selectors and the longest code tables.
