"""The base of the built-in formats. Their records do not depend on the plan, so each job can have its best one."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar

from fastsplit._kernels.planned import planned_split
from fastsplit.codecs.content import Content
from fastsplit.errors import FastsplitError
from fastsplit.formats.file import FileInputFormat, whole_file
from fastsplit.jobs.counting import Share
from fastsplit.readers import arrow
from fastsplit.readers.reader import RecordReader
from fastsplit.readers.scanning import ScanningRecordReader
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.runs import in_runs

if TYPE_CHECKING:
    import pyarrow as pa

SMALL_FILE = 1 << 20  # Not worth a thread of its own.
ARROW_PART = 8 << 20  # A thread packs this much of a plain file at a time.


class ScanningInputFormat(FileInputFormat):
    """The base of the formats whose records the scanner finds."""

    _reader_class: ClassVar[type[ScanningRecordReader]] = ScanningRecordReader
    _plans_by_scanning: ClassVar[bool] = False

    def create_record_reader(self, split: InputSplit) -> RecordReader:
        return self._reader_class.framed(split, self._framing)

    def _is_stock(self) -> bool:
        """Whether no subclass has a say in the records, so that they do not depend on the plan."""
        kind = type(self)
        return (
            kind.create_record_reader is ScanningInputFormat.create_record_reader
            and kind.get_splits is FileInputFormat.get_splits
        )

    def _whole_files(self) -> list[FileSplit]:
        """The input in the order of its splits, but uncut."""
        return list(map(whole_file, self.list_status()))

    def reader(self) -> RecordReader:
        if not self._is_stock():
            return super().reader()
        # With no reader for each split in between, the caller's loop calls the kernel directly.
        return self.create_record_reader(CombineFileSplit(self._whole_files()))

    def to_arrow(self, *, path: bool = False, position: bool = False) -> "pa.RecordBatchReader":
        if not self._is_stock() or self._framing.threads == 1:
            return super().to_arrow(path=path, position=position)

        def job(split: InputSplit, inline: bool = False) -> Job[arrow.Packed]:
            return Job(self._reader_class.framed(split, self._framing)._packed_runs(), inline=inline)

        def jobs(files: list[FileSplit]) -> Iterator[Job[arrow.Packed]]:
            for are_large, some in groupby(files, self._is_large_and_plain):
                if are_large:
                    yield from (job(part) for file in some for part in self._cut(file, ARROW_PART))
                else:  # Their reader has threads of its own.
                    yield job(CombineFileSplit(some), inline=True)

        runs = run_ahead(jobs(self._whole_files()), self._framing.threads, lambda run: len(run.data) + len(run.offsets))
        return arrow.to_reader(runs, self._framing, path, position)

    def _is_large_and_plain(self, file: FileSplit) -> bool:
        if file.length < 2 * ARROW_PART or file.path[0] != "/" or self._plans_by_scanning:
            return False
        try:
            with self._framing.open(file) as content:
                return type(content) is Content
        except FastsplitError:
            return False  # Reading it raises this in its turn.

    def _cut(self, file: FileSplit, size: int) -> list[FileSplit]:
        """A whole file in parts of `size`, if it can be cut without a scan."""
        if file.length <= size or self._plans_by_scanning or not self.is_splitable(file.path):
            return [file]
        starts = range(0, file.length, size)
        return [planned_split(file.path, at, min(at + size, file.length), (), file.version) for at in starts]

    def _default_workers(self) -> int:
        return self._framing.threads

    def _reader_factory(self) -> Callable[[Any], RecordReader]:
        if not self._is_stock():
            return super()._reader_factory()
        return partial(self._reader_class.framed, framing=self._framing)  # The list of paths may be long.

    def _shares_to_count(self, workers: int) -> list[Share]:
        if not self._is_stock():
            return super()._shares_to_count(workers)
        if workers == 1 or self._plans_by_scanning:
            parts = self._whole_files()
        else:  # Only the large files need a plan, and none need packing.
            files = self.list_status()
            small = min(self._goal(files, None), SMALL_FILE)
            large = [file for file in files if file.size > small]
            parts = FileInputFormat._plan(self, large, workers) if large else []
            parts += [whole_file(file) for file in files if file.size <= small]
        # Small files are counted in runs, through one reader each.
        size = min(max(sum(part.length for part in parts) // workers, SMALL_FILE), 8 * SMALL_FILE)
        runs = list(in_runs(parts, attrgetter("length"), size)) if workers > 1 else [parts]
        threads = max(workers // max(len(runs), 1), 1)
        create = partial(self._reader_class.framed, framing=self._framing, threads=threads)
        return [Share(split.length, partial(create, split)) for split in map(CombineFileSplit, runs)]
