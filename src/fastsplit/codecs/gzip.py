"""The deflate family: gzip, its blocked form BGZF, and Hadoop's `.deflate`."""

import re
from collections.abc import Iterator

from fastsplit.codecs.codec import (
    Block,
    Blocks,
    ChainedBlocks,
    CompressionCodec,
    Decompressor,
    SplittableCompressionCodec,
    decode_streams,
)
from fastsplit.codecs.input import PIECE, CompressedInput
from fastsplit.errors import CorruptDataError
from fastsplit.storage.store import Source

_BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00(..)", re.DOTALL)
_BGZF_HEADER_SIZE = 18


def _inflater(wbits: int) -> Decompressor:
    from zlib_ng import zlib_ng

    return zlib_ng._ZlibDecompressor(wbits)  # type: ignore[no-untyped-call]


class GzipCodec(CompressionCodec):
    name = "gzip"
    suffixes: tuple[str, ...] = (".gz", ".gzip")
    magics: tuple[bytes, ...] = (b"\x1f\x8b",)
    splittable_form = "recompress it with bgzip, whose files are still gzip"

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        return decode_streams(input, lambda: _inflater(31), GzipCodec.magics, padding=1)


class DeflateCodec(CompressionCodec):
    """Despite Hadoop's name for it, a zlib stream (RFC 1950)."""

    name = "deflate"
    suffixes = (".deflate",)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        first_bytes = tuple(bytes([window << 4 | 8]) for window in range(8))
        return decode_streams(input, lambda: _inflater(15), first_bytes)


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

    def walk(self, input: CompressedInput) -> Iterator[Block]:
        following = input.peek(_BGZF_HEADER_SIZE)
        while header := _BGZF_HEADER.match(following):
            offset, size = input.offset, int.from_bytes(header[1], "little") + 1
            data = input.read(max(size, _BGZF_HEADER_SIZE))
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


def _with_plain_members(block: bytes, input: CompressedInput) -> Iterator[bytes]:
    """A block and what stands between it and the next: `cat` joins BGZF and ordinary gzip alike."""
    yield block
    while data := input.peek(PIECE + _BGZF_HEADER_SIZE):
        header = _BGZF_HEADER.search(data)
        yield input.read(header.start() if header else PIECE)
        if header:
            return
