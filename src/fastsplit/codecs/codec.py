"""What a codec provides, and the parts that several share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from fastsplit.codecs.input import PIECE, CompressedInput
from fastsplit.errors import CorruptDataError
from fastsplit.storage.store import Buffer, Source

HEAD_SIZE = 64  # How much of a file `CompressionCodec.recognises` is shown.
DECODED_PIECE = 2 << 20  # The most that one call to a decompressor may give.
_LONGEST_MAGIC = 6


class CompressionCodec(ABC):
    """A way to decode files. Import the library that does so inside `decode`, to keep imports quick."""

    name: str
    suffixes: tuple[str, ...] = ()  # In lower case, with the dot.
    magics: tuple[bytes, ...] = ()  # Its files begin with one of these. If there are none, the suffix decides.
    splittable_form = "recompress it with bgzip, pzstd, xz -T0 or bzip2"  # Advice for a file that is one split.

    def recognises(self, head: bytes) -> bool:
        """Whether a file that begins with `head`, and so with one of `magics`, is this codec's."""
        return True

    @abstractmethod
    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        """Yield the decoded bytes of all of `input`, in pieces of bounded size. Raise if it is damaged."""

    def blocks(self, source: Source) -> "Blocks":
        """The structure of one file."""
        return Blocks(self, source)

    def __repr__(self) -> str:
        return f"<{self.name} codec>"


class SplittableCompressionCodec(CompressionCodec):
    """A codec whose files can consist of blocks that decode alone."""

    @abstractmethod
    def blocks(self, source: Source) -> "Blocks":
        """The structure of one file, as a subclass of `Blocks`."""


class Block(NamedTuple):
    offset: int
    pieces: Iterable[Buffer]  # They may be read from the walk's input, so use them up before the next block.


class Blocks:
    """The blocks of one file. In this base the whole file is one.

    A byte's position is its block's offset shifted left by `shift`, plus its offset in the decoded block.
    So that positions increase, no block may decode to more than `2**shift` times its size.
    """

    shift = 16

    def __init__(self, codec: CompressionCodec, source: Source) -> None:
        self.codec = codec
        self.source = source

    def find(self, start: int, end: int) -> int | None:
        """The offset of the first block that begins at or after `start` and before `end`."""
        return 0 if start == 0 else None

    def walk(self, input: CompressedInput) -> Iterator[Block]:
        """The blocks from `input`, which stands at 0 or at an offset that `find` gave, to the end."""
        yield Block(0, input.rest())

    def decode(self, input: CompressedInput) -> Iterator[bytes]:
        """Decode the pieces of one block."""
        return self.codec.decode(input)

    def has_several(self) -> bool:
        first = self.find(0, self.source.size)
        return first is not None and self.find(first + 1, self.source.size) is not None

    def position_of(self, offset: int) -> int:
        """The position at which a block at `offset` would begin."""
        return offset << self.shift

    def offset_of(self, position: int) -> int:
        """An offset within the compressed bytes of the block that holds `position`."""
        return position >> self.shift


class ChainedBlocks(Blocks):
    """Blocks that begin with `magic` and say where the next one begins.

    The magic alone proves nothing: data that is stored uncompressed can hold whole blocks. But such data is
    broken up every `longest_stored` bytes, so a chain that runs further than that is the true one.
    """

    magic: bytes
    longest_stored: int

    def find(self, start: int, end: int) -> int | None:
        look_back = 2 * self.longest_stored
        while look_back < start:
            candidate = self._search(start - look_back, end)
            if candidate is None:
                return None
            try:
                if candidate + self.longest_stored <= start or self._is_long(candidate):
                    return self._follow(candidate, start, end)
            except CorruptDataError:
                pass  # No block after all, or real damage, which the walk from the top will report.
            look_back *= 4
        return self._follow(0, start, end)

    def _search(self, start: int, end: int) -> int | None:
        input = CompressedInput.of(self.source, start)
        while input.offset < end and (data := input.peek(self.longest_stored + len(self.magic))):
            if (at := data.find(self.magic)) >= 0:
                return input.offset + at if input.offset + at < end else None
            input.read(self.longest_stored)
        return None

    def _is_long(self, offset: int) -> bool:
        input = CompressedInput.of(self.source, offset)
        for _ in next(self.walk(input)).pieces:
            if input.offset > offset + PIECE:
                break
        return input.offset > offset + self.longest_stored

    def _follow(self, offset: int, start: int, end: int) -> int | None:
        input = CompressedInput.of(self.source, offset)
        for block in self.walk(input):
            if block.offset >= start:
                return block.offset if block.offset < end else None
            if any(input.offset >= end for _ in block.pieces):
                break
        return None


class Decompressor(Protocol):
    """The interface of `bz2.BZ2Decompressor`."""

    @property
    def eof(self) -> bool:
        ...

    @property
    def needs_input(self) -> bool:
        ...

    @property
    def unused_data(self) -> bytes:
        ...

    def decompress(self, data: Buffer, max_length: int, /) -> bytes:
        ...


def decode_streams(
    input: CompressedInput, new: Callable[[], Decompressor], magics: tuple[bytes, ...], padding: int = 0
) -> Iterator[bytes]:
    """Decode streams that follow one another, each with a `new` decompressor."""
    for step in stream_starts(input, magics, padding):
        yield from decode_stream(input, new(), step)


def stream_starts(input: CompressedInput, magics: tuple[bytes, ...], padding: int = 0) -> Iterator[int]:
    """Pause at the start of each stream, with a good first step for it, until it has been read.

    Zeros in multiples of `padding` may follow a stream; anything else must begin with one of `magics`.
    """
    step = 64 << 10
    while True:
        start = input.offset
        yield step
        step = max(input.offset - start, 1024)  # Unused input is copied, so tiny streams get tiny steps.
        following = input.peek(_LONGEST_MAGIC)
        if padding and following[:1] == b"\0":
            if _skip_zeros(input) % padding:
                raise input.corrupt("the padding after a stream has the wrong length")
            following = input.peek(_LONGEST_MAGIC)
        if not following:
            return
        if not any(magic.startswith(following[: len(magic)]) for magic in magics):
            raise input.corrupt("there is junk after the end of the compressed data")


def decode_stream(input: CompressedInput, decompressor: Decompressor, step: int) -> Iterator[bytes]:
    """Decode one stream. When its last piece comes, which may be empty, `input` stands just after it."""
    while not decompressor.eof:
        wanted = decompressor.needs_input
        data = input.read_some(step) if wanted else b""
        decoded = decompressor.decompress(data, min(16 * step, DECODED_PIECE))
        if decompressor.eof:
            input.unread(len(decompressor.unused_data))
        elif wanted and not data and not decoded:
            raise input.cut_short()
        yield decoded
        # A call that meets damage gives nothing, so steps start small and lose little of a short file.
        step = min(2 * step, PIECE // 4)


def _skip_zeros(input: CompressedInput) -> int:
    start = input.offset
    while piece := input.read_some(4096):
        if rest := bytes(piece).lstrip(b"\0"):
            input.unread(len(rest))
            break
    return input.offset - start
