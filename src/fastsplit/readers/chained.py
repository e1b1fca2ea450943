"""Readers made of other readers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar

from fastsplit.errors import ReaderStateError
from fastsplit.readers import arrow
from fastsplit.readers.batch import RecordBatch
from fastsplit.readers.failures import repeating_failure
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")


class ChainedRecordReader(RecordReader):
    """Reads `splits` in turn, each through `create_reader(split)`. One reader is open at a time."""

    def __init__(self, splits: Sequence[InputSplit], create_reader: Callable[[Any], RecordReader]) -> None:
        self._splits = splits
        self._create_reader = create_reader
        self._number = 0
        self._reader: RecordReader | None = None
        self._length = sum(split.length for split in splits)
        self._length_before = self._skipped_before = 0
        self._closed = False
        self._undelivered: InputSplit | None = None

    def _each(self, read: Callable[[RecordReader], T]) -> Iterator[T]:
        """`read` of the open reader, and then of each later one as the one before it is used up."""
        given = -1

        def advance() -> T:
            nonlocal given
            if self._closed:
                raise ReaderStateError("the reader is closed", remedy="Create a new one")
            if self._reader is not None and given == self._number:
                self._reader.close()
                self._skipped_before += self._reader.skipped
                self._length_before += self._splits[given].length
                self._reader, self._number = None, given + 1
            if self._number == len(self._splits):
                raise StopIteration
            if self._reader is None:
                self._reader = self._create_reader(self._splits[self._number])
            given = self._number
            return read(self._reader)

        return iter(advance, object())

    def _joined(self, read: Callable[[RecordReader], Iterator[T]]) -> Iterator[T]:
        return repeating_failure(self._each(read), chain.from_iterable)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return self._joined(RecordReader._shared_pairs)

    def values(self) -> Iterator[Any]:
        return self._joined(lambda reader: reader.values())

    def batches(self) -> Iterator[RecordBatch]:
        return self._joined(lambda reader: reader.batches())

    def count(self) -> int:
        before = None
        with suppress(Exception):  # Not every reader can resume.
            before = self.remaining()
        try:
            return sum(self._each(lambda reader: reader.count()))
        except BaseException:
            self._undelivered = before  # What was counted before the failure has reached no one.
            self.close()
            raise

    def to_arrow(self, *, path: bool = False, position: bool = False) -> "pa.RecordBatchReader":
        return arrow.concatenate(self._each(lambda reader: reader.to_arrow(path=path, position=position)))

    def remaining(self) -> InputSplit:
        if self._undelivered is not None:
            return self._undelivered
        splits = list(self._splits[self._number :])
        if self._reader is not None:
            splits[0] = self._reader.remaining()
        return CombineFileSplit(part for split in splits for part in split.parts)

    def close(self) -> None:
        self._closed = True
        if self._reader is not None:
            self._reader.close()

    @property
    def path(self) -> str | None:  # type: ignore[override]
        if self._reader is not None and self._reader.path is not None:
            return self._reader.path
        parts = self._splits[min(self._number, len(self._splits) - 1)].parts if self._splits else ()
        return parts[0].path if parts else None

    @property
    def skipped(self) -> int:  # type: ignore[override]
        return self._skipped_before + (0 if self._reader is None else self._reader.skipped)

    @property
    def progress(self) -> float:  # type: ignore[override]
        if self._number == len(self._splits):
            return 1.0
        within = 0.0 if self._reader is None else self._reader.progress * self._splits[self._number].length
        return (self._length_before + within) / max(self._length, 1)


class CombineFileRecordReader(ChainedRecordReader):
    """Reads a combined split, each part through `create_reader(part)`, which takes a `FileSplit`."""

    def __init__(self, split: InputSplit, create_reader: Callable[[FileSplit], RecordReader]) -> None:
        super().__init__(split.parts, create_reader)
        self.split = split
