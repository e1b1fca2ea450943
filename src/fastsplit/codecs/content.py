"""A file's content: its decoded bytes, each at a position, whatever the codec."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

from fastsplit.codecs.codec import Block, CompressionCodec
from fastsplit.codecs.input import CompressedInput, corrupt
from fastsplit.errors import CorruptDataError, FastsplitError
from fastsplit.storage.ahead import Job, failing, run_ahead, thread_count
from fastsplit.storage.heap import keep_freed_memory
from fastsplit.storage.runs import in_runs
from fastsplit.storage.store import Buffer, Source

Chunk: TypeAlias = tuple[int, Buffer]  # The position of its first byte, and at least one byte.
Chunks: TypeAlias = Generator[Chunk | None, None, None]
_Decoded: TypeAlias = tuple[int, bytes, int]  # A chunk, and how far into the file it has read.

JOB_SIZE = 256 << 10  # Small blocks go to a thread in groups of this many compressed bytes.
LARGEST_HELD = 16 << 20  # A larger block is decoded as it is read, and so not beside the next.
BUNDLE_SIZE = 512 << 10  # Decoded bytes pass between threads this many at a time.
SMALL_FILE = 128 << 10  # Not worth a thread.


class Content:
    """The content of a plain file, where positions are offsets."""

    codec: CompressionCodec | None = None

    def __init__(self, source: Source) -> None:
        self.source = source
        self._reads: list[Chunks] = []

    def read(self, start: int, end: int) -> Chunks:
        """The chunks that the file's bytes from `start` to `end` stand for, then None, then those after.

        The last are read only on demand. If `start` is before `end` and stands for the same place, there
        may be nothing at all.
        """
        self._reads.append(self._read(start, end))
        return self._reads[-1]

    def _read(self, start: int, end: int) -> Chunks:
        for data in self.source.chunks(start, end):
            yield start, data
            start += len(data)
        yield None
        for data in self.source.chunks_after(end):
            yield end, data
            end += len(data)

    def top(self) -> bytes:
        """The first few bytes."""
        return self.source.head(2)

    def is_splitable(self) -> bool:
        return not self.source.is_stream

    def position_of(self, offset: int) -> int:
        """A position that stands for `offset`. It never falls as the offset rises."""
        return offset

    def offset_of(self, position: int) -> int:
        """An offset within the file's bytes that `position` comes from."""
        return position

    def entry_for(self, position: int) -> int:
        """An offset to `read` from that reaches `position` soon."""
        return position

    def offset_reached(self, position: int) -> int:
        """How far into the file a reader is that has come to `position`."""
        return position

    def end_reads(self) -> None:
        """Stop every `read`, and with it any thread."""
        while self._reads:
            self._reads.pop().close()

    def __enter__(self) -> "Content":
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        try:
            self.end_reads()
        finally:
            self.source.close()


class CompressedContent(Content):
    """An offset stands for the start of the first block at or after it. The first block counts as at 0."""

    codec: CompressionCodec

    def __init__(self, source: Source, codec: CompressionCodec, threads: int | None) -> None:
        super().__init__(source)
        self.codec = codec
        self._blocks = codec.blocks(source)
        self._threads = thread_count(threads) if source.size > SMALL_FILE else 1
        self._reached = 0
        keep_freed_memory()

    def top(self) -> bytes:
        try:
            return next((bytes(data[:2]) for _, data in filter(None, self._read(0, 0))), b"")
        except CorruptDataError:
            return b""  # That is for the first split to report.

    def is_splitable(self) -> bool:
        try:
            return not self.source.is_stream and self._blocks.has_several()
        except CorruptDataError:
            return False  # Reading it as one split gives the records before the damage, and then the error.

    def position_of(self, offset: int) -> int:
        return self._blocks.position_of(offset)

    def offset_of(self, position: int) -> int:
        return self._blocks.offset_of(position)

    def entry_for(self, position: int) -> int:
        within, look_back = min(self.offset_of(position), self.source.size), 0
        while look_back < within:
            if self._find(within - look_back, within + 1) is not None:
                return within - look_back
            look_back = 4 * look_back or 16
        return 0

    def offset_reached(self, position: int) -> int:
        return self._reached

    def _find(self, start: int, end: int) -> int | None:
        if start == 0:
            return 0
        first = self._blocks.find(0, self.source.size)
        return None if first is None else self._blocks.find(max(start, first + 1), end)

    def _read(self, start: int, end: int) -> Chunks:
        entry = self._find(start, end if start < end else self.source.size)
        if entry is None:
            return
        blocks = self._blocks.walk(CompressedInput.of(self.source, entry, end))
        if entry == 0:
            blocks = (block if index else block._replace(offset=0) for index, block in enumerate(blocks))
        beyond: list[Block] = []

        def inside() -> Iterator[Block]:
            for block in blocks:
                if block.offset >= end:
                    beyond.append(block)
                    return
                yield block

        decoded = run_ahead(self._jobs(inside()), self._threads, _size_of)
        try:
            for position, data, reached in chain.from_iterable(decoded):
                self._reached = reached
                yield position, data
        finally:
            decoded.close()
        yield None
        for position, data, _ in self._decode(chain(beyond, blocks)):
            yield position, data

    def _jobs(self, blocks: Iterator[Block]) -> Iterator[Job[list[_Decoded]]]:
        """Group the blocks into jobs that have their compressed bytes in hand, as far as they are small."""
        if self._threads == 1:
            yield Job([each] for each in self._decode(blocks))
            return
        is_stream = self.source.is_stream
        group: list[Block] = []
        size = 0
        try:
            for offset, pieces in blocks:
                # A live stream may be all one block, whose first records should not wait for the rest.
                pieces, held = _hold(pieces, 0 if is_stream and offset == 0 else LARGEST_HELD)
                group.append(Block(offset, pieces))
                size += JOB_SIZE if held is None else held
                if size >= JOB_SIZE:
                    yield self._job(group, holds_input=held is None)
                    group, size = [], 0
        except FastsplitError as error:
            yield self._job(chain(group, failing(error)))
        else:
            if group:
                yield self._job(group)

    def _job(self, blocks: Iterable[Block], holds_input: bool = False) -> Job[list[_Decoded]]:
        inline = holds_input and self.source.is_stream
        bundles = in_runs(self._decode(blocks), lambda chunk: len(chunk[1]), 0 if inline else BUNDLE_SIZE)
        return Job(bundles, holds_input, inline)

    def _decode(self, blocks: Iterable[Block]) -> Iterator[_Decoded]:
        for offset, pieces in blocks:
            input = CompressedInput(pieces, self.source.path, offset)
            position = self._blocks.position_of(offset)
            try:
                for data in self._blocks.decode(input):
                    if data:
                        yield position, data, input.offset
                        position += len(data)
            except (FastsplitError, MemoryError, ImportError):
                raise
            except Exception as error:  # Each library has errors of its own.
                problem = f"the {self.codec.name} data before this offset is damaged ({error})"
                raise corrupt(problem, input.path, min(input.offset, self.source.size)) from error


def _size_of(bundle: list[_Decoded]) -> int:
    return sum(len(data) for _, data, _ in bundle)


def _hold(pieces: Iterable[Buffer], most: int) -> tuple[Iterable[Buffer], int | None]:
    """Read `pieces` now. Return them again, and their size, or None if it is over `most` and some are left."""
    held: deque[Buffer] = deque()
    again = (held.popleft() for _ in iter(held.__len__, 0))
    rest, size = iter(pieces), 0
    try:
        for piece in rest:
            held.append(piece)
            size += len(piece)
            if size > most:
                return chain(again, rest), None
    except FastsplitError as error:
        return chain(again, failing(error)), None
    return again, size
