"""The readers that run on the scanner."""

import io
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self, TypeVar

from fastsplit._kernels.cursor import Cursor, Pairs, Values
from fastsplit.codecs.content import Content
from fastsplit.errors import ConfigError, ReaderStateError
from fastsplit.readers import arrow
from fastsplit.readers.batch import RecordBatch
from fastsplit.readers.framing import Framing, LineFraming
from fastsplit.readers.parts import Parts
from fastsplit.readers.raw import RawRecords
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit

if TYPE_CHECKING:
    import pyarrow as pa


T = TypeVar("T")


class _Place(NamedTuple):
    """Where a reader stands."""

    number: int  # Of the part.
    position: int | None  # Of its next record, if it has given any.
    content: Content | None


class ScanningRecordReader(RecordReader):
    """Reads the parts of any split through a framing. Files open as their turn comes."""

    _failed_at: _Place | None = None

    @classmethod
    def framed(cls, split: InputSplit, framing: Framing, threads: int | None = None) -> Self:
        """A reader over a format's ready-made framing. `threads` applies if the framing sets none."""
        reader = cls.__new__(cls)
        reader._attach(split, framing, threads)
        return reader

    def _attach(self, split: InputSplit, framing: Framing, threads: int | None = None) -> None:
        if not isinstance(split, InputSplit):
            raise ConfigError(f"expected a split, got {split!r}", remedy="Take one from get_splits()")
        self.split = split
        self._parts = Parts(split.parts, framing, threads)
        self._cursor = Cursor(self._parts.scanners())

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return Pairs(self._cursor)

    def values(self) -> Iterator[Any]:
        return Values(self._cursor)

    def batches(self) -> Iterator[RecordBatch]:
        return map(RecordBatch, iter(self._cursor.next_window, None))

    def _pairs_by_window(self) -> Iterator[Iterator[tuple[Any, Any]]]:
        """The pairs in runs, none of which waits for input."""
        pairs, cursor = iter(self), self._cursor
        for first in pairs:
            assert cursor.window is not None
            yield chain([first], islice(pairs, cursor.window.count - cursor.index))

    def to_arrow(self, *, path: bool = False, position: bool = False) -> "pa.RecordBatchReader":
        return arrow.to_reader(self._packed_runs(), self._parts.framing, path, position, self._attempt)

    def _packed_runs(self) -> Iterator[arrow.Packed]:
        return arrow.packed_runs(self._cursor, self._parts.framing)

    def count(self) -> int:
        """Pass over the remaining records and return their number. Their text is not decoded."""
        return self._attempt(self._cursor.count)

    def _attempt(self, step: Callable[[], T]) -> T:
        """Take a step over many records. If it fails, none of them was delivered, and the reader ends there."""
        place = self._place()
        try:
            return step()
        except (StopIteration, ReaderStateError):
            raise
        except BaseException as error:
            self._failed_at = place
            self._cursor.close(error)
            raise

    def close(self) -> None:
        self._cursor.close()

    @property
    def path(self) -> str | None:  # type: ignore[override]
        parts = self._parts.parts
        return parts[min(self._cursor.number, len(parts) - 1)].path if parts else None

    @property
    def skipped(self) -> int:  # type: ignore[override]
        return self._cursor.skipped

    @property
    def progress(self) -> float:  # type: ignore[override]
        """The share of the split's bytes that has been read, from 0 to 1. A stream's is 0 until it ends."""
        number, parts, content = self._cursor.number, self._parts.parts, self._parts.content
        if number == len(parts):
            return 1.0
        done = self._lengths_before[number]
        position = self._position() or 0  # `count` keeps no window, but a codec knows how far it has read.
        reached = position if content is None else content.offset_reached(position)
        done += min(max(reached - parts[number].start, 0), parts[number].length)
        return done / self.split.length if done else 0.0

    @cached_property
    def _lengths_before(self) -> list[int]:
        return [0, *accumulate(part.length for part in self._parts.parts)]

    def _position(self) -> int | None:
        """That of the next record of the open part, or None if the part has given no record yet."""
        window = self._cursor.window
        return None if window is None else window.position(self._cursor.index)

    def _place(self) -> _Place:
        if self._failed_at is not None:
            return self._failed_at
        cursor = self._cursor
        if cursor.window is not None and cursor.window.is_last and cursor.index == cursor.window.count:
            return _Place(cursor.number + 1, None, None)
        return _Place(cursor.number, self._position(), self._parts.content)

    def remaining(self) -> InputSplit:
        number, first, content = self._place()
        parts = list(self._parts.parts[number:])
        is_stream = any(each is not None and each.source.is_stream for each in (content, self._parts.content))
        if parts and is_stream:
            raise ReaderStateError("a stream cannot be resumed", self.path, None, "Save it to a file first")
        if first is not None:
            part = parts[0]
            start = min(max(first if content is None else content.offset_of(first), part.start), part.end)
            version = part.version if content is None else content.source.version
            parts[0] = part._replace(start=start, length=part.end - start, version=version, first=first)
        if is_stream or not isinstance(self.split, FileSplit):
            return CombineFileSplit(parts, self.split.hosts)
        return parts[0] if parts else FileSplit(self.split.path, self.split.end, 0, first=1, stop=1)

    def open_bytes(self) -> BinaryIO:
        return io.BufferedReader(RawRecords(self._cursor, self._parts), 1 << 16)


class LineRecordReader(ScanningRecordReader):
    """Reads lines, or records that end at `delimiter`, keyed by their positions.

    `options` are the reading options of `TextInputFormat`.
    """

    def __init__(self, split: InputSplit, *, delimiter: str | bytes | None = None, **options: Any) -> None:
        self._attach(split, LineFraming(delimiter=delimiter, **options))
