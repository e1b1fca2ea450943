"""bzip2, split at its blocks, which begin at any bit.

    stream = "BZh" level  { block marker, CRC, data }  end marker, CRC of the blocks' CRCs, padding to a byte
"""

from collections.abc import Iterator

from fastsplit._kernels.bzip2 import HEADER_SIZE, find_marker
from fastsplit.codecs.codec import Block, Blocks, SplittableCompressionCodec, decode_streams
from fastsplit.codecs.input import CompressedInput
from fastsplit.storage.store import Source

_BLOCK_MARKER = bytes.fromhex("314159265359")
_END_MARKER = bytes.fromhex("177245385090")
_LONGEST_BLOCK = 3 << 20  # 900,000 symbols of at most 20 bits, and the tables.
_SEARCH_STEP = 256 << 10


class Bzip2Codec(SplittableCompressionCodec):
    name = "bzip2"
    suffixes = (".bz2", ".bzip2")
    magics = tuple(b"BZh%d" % level for level in range(1, 10))

    def recognises(self, head: bytes) -> bool:
        # Text can begin with the magic, so ask for a marker too, but let a damaged one pass.
        marks = (_BLOCK_MARKER, _END_MARKER)
        allowed = 1 if len(head) >= 10 else 0
        return any(sum(a != b for a, b in zip(head[4:], mark)) <= allowed for mark in marks)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        import bz2

        return decode_streams(input, bz2.BZ2Decompressor, self.magics)

    def blocks(self, source: Source) -> Blocks:
        return _Bzip2Blocks(self, source)


class _Bzip2Blocks(Blocks):
    shift = 22  # A block takes more than 16 bytes, and decodes to less than 64 MiB.

    def find(self, start: int, end: int) -> int | None:
        input, bit = CompressedInput.of(self.source, start), 0
        while input.offset < end and input.peek(1):
            marker = _next_marker(input, bit, min(end - input.offset, _SEARCH_STEP))
            if marker is None:
                input.read(_SEARCH_STEP)
                bit = 0
            elif marker[1]:
                return input.offset + marker[0] // 8
            else:
                bit = marker[0] + 1
        return None

    def walk(self, input: CompressedInput) -> Iterator[Block]:
        if input.offset:
            yield from _walk_stream(input, None)
        while input.peek(1):
            if input.read_exactly(4) not in self.codec.magics:
                raise input.corrupt("no bzip2 stream begins here")
            yield from _walk_stream(input, 0)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        """A block comes out only once its checksum has held."""
        import bz2

        stream = input.read()
        decompressor = bz2.BZ2Decompressor()
        try:
            decoded = decompressor.decompress(stream)
        except OSError:
            yield _salvage(stream)
            raise
        if not decompressor.eof:
            yield _salvage(stream)
            raise input.cut_short()
        yield decoded
        if decompressor.unused_data:
            raise input.corrupt("there is junk after the end of the compressed data")


def _next_marker(input: CompressedInput, bit: int, limit: int) -> tuple[int, bool] | None:
    """The first marker from `bit` in the next `limit` bytes."""
    searched = bit // 8
    while searched < limit:
        step = min(limit - searched, _SEARCH_STEP)
        data = input.peek(step + HEADER_SIZE, searched)
        if marker := find_marker(data, bit - 8 * searched, step):
            return 8 * searched + marker[0], marker[1]
        if len(data) <= step:
            break
        searched += step
    return None


def _walk_stream(input: CompressedInput, stream_crc: int | None) -> Iterator[Block]:
    """The blocks from the marker in the next byte to the stream's end. `stream_crc` is None in mid-stream."""
    marker = _next_marker(input, 0, 1)
    if marker is None:
        if input.peek(6) != _END_MARKER:
            raise input.corrupt("the bzip2 block here is damaged or cut short")
        marker = (0, False)
    while marker[1]:
        bit = marker[0]
        following = _next_marker(input, bit + 48, _LONGEST_BLOCK)
        if following is None:  # Decoding gives what is sound, and finds out what is wrong.
            offset, data = input.offset, input.read(_LONGEST_BLOCK)
            yield Block(offset, (b"BZh9" + _to_bytes(_bits(data, bit, 8 * len(data)), 8 * len(data) - bit),))
            raise input.corrupt("the bzip2 stream has no end")
        data, length = input.peek(following[0] // 8 + 11), following[0] - bit
        crc = _bits(data[:11], bit + 48, bit + 80)
        # Alone in a stream, whose checksum is then the block's own, a block suits any decompressor.
        alone = (_bits(data, bit, following[0]) << 48 | int.from_bytes(_END_MARKER)) << 32 | crc
        yield Block(input.offset, (b"BZh9" + _to_bytes(alone, length + 80),))
        if stream_crc is not None:
            stream_crc = (stream_crc << 1 & 0xFFFFFFFF | stream_crc >> 31) ^ crc
        input.read(following[0] // 8)
        marker = (following[0] % 8, following[1])
    trailer = input.read_exactly((marker[0] + 80 + 7) // 8)
    if stream_crc not in (None, _bits(trailer, marker[0] + 48, marker[0] + 80)):
        raise input.corrupt("the checksum of the bzip2 stream that ends here is wrong")


def _bits(data: bytes, start: int, end: int) -> int:
    return int.from_bytes(data) >> 8 * len(data) - end & (1 << end - start) - 1


def _to_bytes(bits: int, length: int) -> bytes:
    return (bits << -length % 8).to_bytes((length + 7) // 8)


def _salvage(stream: bytes) -> bytes:
    """The first block of a stream that fails, if the fault lies after it.

    The call that meets the fault gives nothing, so find where it does, and stop one byte short.
    """
    import bz2

    sound = 0
    for step in (4096, 1):
        decompressor = bz2.BZ2Decompressor()
        decoded = decompressor.decompress(stream[:sound])
        try:
            while sound < len(stream) and not decoded:
                decoded = decompressor.decompress(stream[sound : sound + step])
                sound += step
            while more := decoded and not decompressor.eof and decompressor.decompress(b""):
                decoded += more
            return decoded
        except OSError:
            if decoded:
                sound -= step
    return b""
