"""The deflate family: gzip, its blocked form BGZF, and Hadoop's `.deflate`."""

import re
import struct
from collections.abc import Callable, Iterator
from functools import cache

from fastsplit.codecs.codec import (
    Block,
    Blocks,
    ChainedBlocks,
    CompressionCodec,
    Decompressor,
    SplittableCompressionCodec,
    decode_stream,
    decode_streams,
    stream_starts,
)
from fastsplit.codecs.input import PIECE, CompressedInput
from fastsplit.errors import CorruptDataError
from fastsplit.storage.store import Buffer, Source

_HAS_HEADER_CRC, _HAS_EXTRA, _HAS_TEXTS = 2, 4, 8 | 16  # The texts are a name and a comment.
_TRAILER = struct.Struct("<II")
_BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(..)", re.DOTALL)
_BGZF_HEADER_SIZE = 18


@cache
def _libraries() -> tuple[Callable[[int], Decompressor], Callable[[bytes, int], int]]:
    """The fastest inflater that lets go of the GIL, and a checksum ten times as fast as that library's own."""
    from isal.isal_zlib import crc32
    from zlib_ng.zlib_ng import _ZlibDecompressor

    return _ZlibDecompressor, crc32


class GzipCodec(CompressionCodec):
    """Members of a header, a deflate stream, and the CRC-32 and size of the content (RFC 1952)."""

    name = "gzip"
    suffixes: tuple[str, ...] = (".gz", ".gzip")
    magics: tuple[bytes, ...] = (b"\x1f\x8b",)
    splittable_form = "recompress it with bgzip, whose files are still gzip"

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        new_inflater, crc32 = _libraries()
        for step in stream_starts(input, GzipCodec.magics, padding=1):
            _skip_header(input)
            inflater, crc, size = new_inflater(-15), 0, 0
            for decoded in decode_stream(input, inflater, step):
                crc, size = crc32(decoded, crc), size + len(decoded)
                trailer = input.read(8) if inflater.eof else b""
                if len(trailer) == 8 and trailer != _TRAILER.pack(crc, size & 0xFFFFFFFF):
                    raise input.corrupt("the checksum of the gzip member that ends here is wrong")
                yield decoded
            if len(trailer) < 8:
                raise input.cut_short()


def _skip_header(input: CompressedInput) -> None:
    header = input.read_exactly(10)
    flags = header[3]
    if not header.startswith(b"\x1f\x8b\x08") or flags >> 5:
        input.unread(10)
        raise input.corrupt("no gzip member begins here")
    if flags & _HAS_EXTRA:
        input.read_exactly(int.from_bytes(input.read_exactly(2), "little"))
    for _ in range((flags & _HAS_TEXTS).bit_count()):
        while input.read_exactly(input.peek(256).find(0) + 1 or 256)[-1]:
            pass
    if flags & _HAS_HEADER_CRC:
        input.read_exactly(2)


class DeflateCodec(CompressionCodec):
    """Despite Hadoop's name for it, a zlib stream (RFC 1950)."""

    name = "deflate"
    suffixes = (".deflate",)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        first_bytes = tuple(bytes([window << 4 | 8]) for window in range(8))
        return decode_streams(input, lambda: _libraries()[0](15), first_bytes)


class BgzfCodec(GzipCodec, SplittableCompressionCodec):
    """gzip members of at most 64 KiB, each with its size in its header (SAM specification, 4.1)."""

    name = "bgzf"
    suffixes = (".bgz", ".bgzf")
    magics = (b"\x1f\x8b\x08\x04",)

    def recognises(self, head: bytes) -> bool:
        return _BGZF_HEADER.match(head) is not None

    def blocks(self, source: Source) -> Blocks:
        return _BgzfBlocks(self, source)


class _BgzfBlocks(ChainedBlocks):
    shift = 16  # htslib's virtual offsets.
    magic = BgzfCodec.magics[0]
    longest_stored = 1 << 16

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        """A sound block takes one call. All else goes the general way, which knows what to say about it."""
        new_inflater, crc32 = _libraries()
        size = input.at_hand()
        if input.at_hand(size + 1) == size:
            inflater = new_inflater(-15)
            decoded = inflater.decompress(input.read_some(size)[_BGZF_HEADER_SIZE:], self.longest_stored + 1)
            if inflater.unused_data == _TRAILER.pack(crc32(decoded, 0), len(decoded)):
                return iter((decoded,))
            input.unread(size)
            if int.from_bytes(input.peek(2, _BGZF_HEADER_SIZE - 2), "little") < size:
                return iter(list(self.codec.decode(input)))  # It is not cut short, so none of it is to be trusted yet.
        return self.codec.decode(input)

    def walk(self, input: CompressedInput) -> Iterator[Block]:
        following = input.peek(_BGZF_HEADER_SIZE)
        while header := _BGZF_HEADER.match(following):
            offset, size = input.offset, max(int.from_bytes(header[1], "little") + 1, _BGZF_HEADER_SIZE)
            data = input.read_some(size, size)
            following = input.peek(_BGZF_HEADER_SIZE)
            if following.startswith((b"\x1f\x8b", b"\0")) and not _BGZF_HEADER.match(following):
                yield Block(offset, _with_plain_members(data, input))
                following = input.peek(_BGZF_HEADER_SIZE)
            else:
                yield Block(offset, (data,))
                if not following and data[-4:] != bytes(4):
                    remedy = 'Copy the file again; if it was written without that block, pass codec="gzip"'
                    problem = "the file is cut short: it lacks BGZF's empty last block"
                    raise CorruptDataError(problem, input.path, input.offset, remedy)
        if following:
            raise input.corrupt("no BGZF block begins here")


def _with_plain_members(block: Buffer, input: CompressedInput) -> Iterator[Buffer]:
    """A block and what stands between it and the next: `cat` joins BGZF and ordinary gzip alike."""
    yield block
    while data := input.peek(PIECE + _BGZF_HEADER_SIZE):
        header = _BGZF_HEADER.search(data)
        yield input.read(header.start() if header else PIECE)
        if header:
            return
