"""The interface of every input format, and all that follows from planning and reading one split."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from fastsplit.jobs import shares
from fastsplit.jobs.counting import Share, count_shares
from fastsplit.jobs.settings import Settings
from fastsplit.readers.batch import RecordBatch
from fastsplit.readers.chained import ChainedRecordReader
from fastsplit.readers.options import parse_count
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import InputSplit
from fastsplit.storage.ahead import core_count

if TYPE_CHECKING:
    from concurrent.futures import Executor

    import pyarrow as pa

T = TypeVar("T")


class InputFormat(ABC):
    """Plans splits, and creates a reader for each."""

    @abstractmethod
    def get_splits(self, num_splits: int | None = None) -> list[Any]:
        """Divide the input. `num_splits` is a goal, not a promise."""

    @abstractmethod
    def create_record_reader(self, split: Any) -> RecordReader:
        """A reader of the split's records."""

    def reader(self) -> RecordReader:
        """One reader of all the input, in order."""
        return ChainedRecordReader(self.get_splits(), self.create_record_reader)

    def records(self) -> Iterator[tuple[Any, Any]]:
        """Every `(key, value)` of the input, in order."""
        return iter(self.reader())

    def values(self) -> Iterator[Any]:
        """Every value of the input, in order."""
        return self.reader().values()

    def batches(self) -> Iterator[RecordBatch]:
        """Every record of the input, in order, many at a time."""
        return self.reader().batches()

    def count(self, workers: int | None = None, *, progress: bool = False) -> int:
        """The number of records, counted on `workers` threads: by default, one for each core."""
        workers = self._default_workers() if workers is None else parse_count("workers", workers, 1)
        return sum(count_shares(self._shares_to_count(workers), workers, progress))

    def map_splits(
        self,
        fn: Callable[[Any], T],
        workers: int | None = None,
        *,
        executor: "Executor | None" = None,
        output_dir: str | os.PathLike[str] | None = None,
        progress: bool = False,
    ) -> list[T]:
        """`fn(reader)` for each split, in split order. Unless a split size is set, there are enough for all workers.

        workers: how many processes to start; by default, one for each core
        executor: any `concurrent.futures` executor, to use in place of them
        output_dir: a folder that keeps each result, so that the same call again does only what is missing
        progress: show a bar on standard error
        """
        from fastsplit.jobs.mapping import map_splits

        return map_splits(self, fn, workers, executor, output_dir, progress)

    def shard(self, index: int, count: int) -> list[Any]:
        """The splits of share `index` of `count`, from 0. The shares are of even size in bytes, together hold
        each record once, and are the same on every machine that sees the same input.
        """
        return self._shard(*shares.parse_shard(index, count))

    def to_arrow(self, *, path: bool = False, position: bool = False) -> "pa.RecordBatchReader":
        """Every record as a stream of Arrow batches. The columns are `value`, `key` if the format's keys are
        text, and `path` and `position` if asked for.
        """
        return self.reader().to_arrow(path=path, position=position)

    def open_split(self, split: InputSplit) -> BinaryIO:
        """A binary file of the split's whole records, delimiters included, for any parser to read."""
        return self.create_record_reader(split).open_bytes()

    def _shard(self, index: int, count: int) -> list[Any]:
        splits = self.get_splits(count * shares.GRAIN if count > 1 else None)
        sizes = [max(split.length, 1) for split in splits]  # Splits that state no length are dealt by number.
        return [splits[piece.item] for piece in shares.share(sizes, lambda _: False, index, count)]

    def _default_workers(self) -> int:
        return core_count()

    def _shares_to_count(self, workers: int) -> list[Share]:
        splits = self.get_splits(workers if workers > 1 else None)
        return [Share(split.length, partial(self.create_record_reader, split)) for split in splits]

    def _has_split_size(self) -> bool:
        """Whether the user has said how large splits are to be."""
        return False

    def _settings(self) -> Settings:
        """What the records depend on."""
        return Settings({"the format": type(self).__qualname__}, {"the format's class": type(self), **vars(self)})

    def _reader_factory(self) -> Callable[[Any], RecordReader]:
        """`create_record_reader`, to be sent to workers."""
        return self.create_record_reader
