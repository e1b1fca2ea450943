"""xz, split at the blocks that its indexes list.

    stream = header (12 bytes)  blocks  index  footer (12 bytes)  zeros
"""

import struct
from binascii import crc32
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import ClassVar, NamedTuple

from fastsplit.codecs.codec import Block, Blocks, SplittableCompressionCodec, decode_streams
from fastsplit.codecs.input import PIECE, CompressedInput
from fastsplit.storage.store import Buffer, Source

_MAGIC = b"\xfd7zXZ\0"
_LARGEST_INDEX = 4 << 20  # Terabytes in xz's usual blocks. A file that claims more is read as one run.


class _Entry(NamedTuple):
    offset: int
    size: int  # Without the padding to a multiple of 4.
    decoded_size: int
    flags: bytes


class _Table(NamedTuple):
    entries: list[_Entry]
    offsets: list[int]
    positions: list[int]  # Of each block, and of the end.

    @staticmethod
    def of(entries: list[_Entry]) -> "_Table":
        positions = accumulate((entry.decoded_size for entry in entries), initial=0)
        return _Table(entries, [entry.offset for entry in entries], list(positions))


class XzCodec(SplittableCompressionCodec):
    name = "xz"
    suffixes = (".xz",)
    magics = (_MAGIC,)
    splittable_form = "recompress it with xz -T0"
    _latest: ClassVar[tuple[object, _Table]] = None, _Table.of([])  # The file that was opened last.

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        import lzma

        return decode_streams(input, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), self.magics, padding=4)

    def blocks(self, source: Source) -> Blocks:
        # Read from the top, a damaged file gives what is sound and then says what is wrong.
        if source.is_stream:
            return Blocks(self, source)
        # Each split needs the whole table, so reading it anew for each would take quadratic time.
        file, table = XzCodec._latest
        if source.version is None or file != (source.path, source.version):
            table = _Table.of(_read_indexes(source))
            XzCodec._latest = (source.path, source.version), table
        return _IndexedBlocks(self, source, table) if len(table.entries) > 1 else Blocks(self, source)


class _IndexedBlocks(Blocks):
    """Positions are offsets in the decoded text, which the index gives for every block."""

    def __init__(self, codec: XzCodec, source: Source, table: _Table) -> None:
        super().__init__(codec, source)
        self._entries, self._offsets, self._positions = table

    def find(self, start: int, end: int) -> int | None:
        index = bisect_left(self._offsets, start)
        return self._offsets[index] if index < bisect_left(self._offsets, end) else None

    def walk(self, input: CompressedInput) -> Iterator[Block]:
        for index in range(bisect_left(self._offsets, input.offset), len(self._entries)):
            entry = self._entries[index]
            yield Block(entry.offset, _alone_in_a_stream(input, entry))

    def position_of(self, offset: int) -> int:
        return self._positions[bisect_left(self._offsets, offset)]

    def offset_of(self, position: int) -> int:
        return self._offsets[min(bisect_right(self._positions, position), len(self._offsets)) - 1]


def _alone_in_a_stream(input: CompressedInput, entry: _Entry) -> Iterator[Buffer]:
    input.read_exactly(entry.offset - input.offset)
    yield _header(entry.flags)
    end = entry.offset + _padded(entry.size)
    while input.offset < end:
        yield input.read_some(min(end - input.offset, PIECE)) or input.read_exactly(1)
    index = b"\0\x01" + _varint(entry.size) + _varint(entry.decoded_size)
    index = index.ljust(_padded(len(index)), b"\0")
    yield index + _crc(index) + _footer(len(index) + 4, entry.flags)


def _read_indexes(source: Source) -> list[_Entry]:
    """Every block of every stream, found from the end backwards; none if anything does not add up."""
    streams: list[list[_Entry]] = []
    end = source.size
    while end > 0:
        tail = source.read(max(end - 4096, 0), min(end, 4096))
        if zeros := (len(tail) - len(tail.rstrip(b"\0"))) // 4 * 4:
            end -= zeros
            continue
        footer = tail[-12:]
        flags, index_size = footer[8:10], 4 * (int.from_bytes(footer[4:8], "little") + 1)
        index_start = end - 12 - index_size
        if index_start < 12 or index_size > _LARGEST_INDEX or footer != _footer(index_size, flags):
            return []
        index = source.read(index_start, index_size)
        numbers = list(_varints(index[:-4]))
        if index[-4:] != _crc(index[:-4]) or len(numbers) < 2 or len(numbers) < 2 + 2 * numbers[1]:
            return []
        sizes, decoded_sizes = (numbers[first : 2 + 2 * numbers[1] : 2] for first in (2, 3))
        end = index_start - sum(map(_padded, sizes)) - 12
        if end < 0 or 0 in sizes or source.read(end, 12) != _header(flags):
            return []
        offsets = accumulate(map(_padded, sizes), initial=end + 12)
        streams.append([_Entry(*fields, flags) for fields in zip(offsets, sizes, decoded_sizes)])
    return [entry for stream in reversed(streams) for entry in stream]


def _header(flags: bytes) -> bytes:
    return _MAGIC + flags + _crc(flags)


def _footer(index_size: int, flags: bytes) -> bytes:
    fields = struct.pack("<I", index_size // 4 - 1) + flags
    return _crc(fields) + fields + b"YZ"


def _crc(data: bytes) -> bytes:
    return struct.pack("<I", crc32(data))


def _padded(size: int) -> int:
    return size + -size % 4


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _varints(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80 or shift == 63:
            yield number
            number = shift = 0
