"""Zstandard (RFC 8878), split at its frames."""

from collections.abc import Callable, Iterator
from itertools import islice

from fastsplit.codecs.codec import DECODED_PIECE, Block, Blocks, ChainedBlocks, SplittableCompressionCodec
from fastsplit.codecs.input import PIECE, CompressedInput, corrupt, cut_short
from fastsplit.errors import CorruptDataError
from fastsplit.storage.store import Buffer, Source

SKIPPABLE_MAGICS = tuple(bytes([first, 0x2A, 0x4D, 0x18]) for first in range(0x50, 0x60))  # Shared with LZ4.

_MAGIC = b"\x28\xb5\x2f\xfd"
_PZSTD_PREFIX = SKIPPABLE_MAGICS[0] + b"\x04\0\0\0"  # pzstd puts a frame's size before it.
_SEEK_TABLE_END = b"\xb1\xea\x92\x8f"
_LONGEST_BLOCK = 128 << 10  # Of the blocks inside a frame, which do not decode alone.


class ZstdCodec(SplittableCompressionCodec):
    name = "zstd"
    suffixes = (".zst", ".zstd")
    magics = (_MAGIC, *SKIPPABLE_MAGICS)
    splittable_form = "recompress it with pzstd, whose files are still zstd"

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        for frame in _frames(input):
            yield from _decode_frame(CompressedInput(frame.pieces, input.path, frame.offset))

    def blocks(self, source: Source) -> Blocks:
        return _Frames(self, source)


class _Frames(ChainedBlocks):
    shift = 15  # Four bytes decode to at most 128 KiB.
    magic = _MAGIC
    longest_stored = _LONGEST_BLOCK

    def walk(self, input: CompressedInput) -> Iterator[Block]:
        return _frames(input)

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        return _decode_frame(input)

    def has_several(self) -> bool:
        """Hop over the first frame, unless something says sooner that it is not the only one."""
        import zstandard

        source = self.source
        first = self.find(0, source.size)
        if first is None:
            return False
        head, tail = source.read(0, 18), source.read(max(source.size - 9, 0), 9)
        if head.startswith(_PZSTD_PREFIX):
            return first + int.from_bytes(head[8:12], "little") < source.size
        if tail.endswith(_SEEK_TABLE_END):
            return int.from_bytes(tail[:4], "little") > 1
        ends = _block_ends(source.read, first, source.path)
        *_, end = islice(ends, source.cheap_reads)
        if next(ends, None) is None:
            return any(True for _ in _frames(CompressedInput.of(source, end)))
        # A frame is never much larger than its content.
        return bool(0 <= zstandard.frame_content_size(source.read(first, 18)) < source.size * 0.99)


def _frames(input: CompressedInput) -> Iterator[Block]:
    while magic := input.peek(4):
        if magic == _MAGIC:
            yield Block(input.offset, _frame_pieces(input))
        elif magic in SKIPPABLE_MAGICS:
            if skip_frame(input) == _PZSTD_PREFIX and not input.peek(1):
                raise input.cut_short()
        else:
            raise input.corrupt("no zstd frame begins here")


def skip_frame(input: CompressedInput) -> bytes:
    """Pass over a skippable frame, and return its header."""
    header = input.read_exactly(8)
    end = input.offset + int.from_bytes(header[4:], "little")
    while input.offset < end:
        input.read_exactly(min(end - input.offset, PIECE))
    return header


def _block_ends(read: Callable[[int, int], bytes], offset: int, path: str) -> Iterator[int]:
    """Where each block of the frame at `offset` ends, the last with the checksum, from the headers alone."""
    flags, sound = int.from_bytes(read(offset + 4, 1)), offset
    one_segment, has_checksum = flags >> 5 & 1, flags >> 2 & 1
    offset += 6 - one_segment + (0, 1, 2, 4)[flags & 3] + (one_segment, 2, 4, 8)[flags >> 6]
    is_last = 0
    while not is_last:
        if len(header := read(offset, 3)) < 3:
            raise cut_short(path, sound)
        sound = offset
        size, rest = divmod(int.from_bytes(header, "little"), 8)
        kind, is_last = divmod(rest, 2)
        if kind == 3 or size > _LONGEST_BLOCK:
            raise corrupt("the header of a zstd block is damaged", path, offset)
        offset += 3 + (1 if kind == 1 else size) + 4 * (is_last and has_checksum)
        yield offset


def _frame_pieces(input: CompressedInput) -> Iterator[Buffer]:
    def read(offset: int, length: int) -> bytes:
        return input.peek(length, offset - input.offset)

    end = input.offset
    try:
        for end in _block_ends(read, input.offset, input.path):
            while input.offset < end and 0 < input.at_hand() <= end - input.offset:
                yield input.read_some(end - input.offset)
    except CorruptDataError:
        yield input.read_some(end - input.offset, 0)
        raise
    yield input.read_some(end - input.offset, 0)
    if input.offset < end:
        raise input.cut_short()


class _Feed:
    """Hands the library its input. An error waits here, or the call that met it would lose its output."""

    def __init__(self, input: CompressedInput) -> None:
        self._input = input
        self.error: Exception | None = None

    def read(self, length: int) -> Buffer:
        try:
            return self._input.read_some(length)
        except Exception as error:
            self.error = error
            return b""


def _decode_frame(input: CompressedInput) -> Iterator[bytes]:
    """The library ends silently where its input does, so `input` itself must raise if it is cut short."""
    import zstandard

    feed = _Feed(input)
    decompressor = zstandard.ZstdDecompressor(max_window_size=2**31)  # As `zstd --long=31` needs.
    reader = decompressor.stream_reader(feed, read_size=PIECE)  # type: ignore[arg-type]
    step = _LONGEST_BLOCK
    while decoded := reader.read(step):
        yield decoded
        step = min(2 * step, DECODED_PIECE)
    if feed.error is not None:
        raise feed.error
