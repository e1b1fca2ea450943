"""The index as its users see it."""

import operator
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Self, TypeVar

from fastsplit._kernels.lookup import Lookup, Table
from fastsplit.codecs import CompressionCodec, CompressionCodecFactory
from fastsplit.errors import ConfigError, FileChangedError, RecordNotFoundError, undecodable
from fastsplit.formats.base import InputFormat
from fastsplit.formats.file import Paths
from fastsplit.formats.text import TextInputFormat
from fastsplit.index import saved
from fastsplit.index.access import Access
from fastsplit.index.building import survey
from fastsplit.index.saved import Description, Saved, Segment
from fastsplit.readers.framing import Framing
from fastsplit.readers.options import parse_count
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit

T = TypeVar("T")


class LineIndex(Lookup):
    """A read-only sequence of the values of a format's records, at seven bytes a record.

    Make one with `build` or `load`. Every value is checked as it is read: it is the one that was indexed, or
    the lookup raises. Threads and processes can share an index, and a saved one pickles as little but its path.
    """

    def __init__(self, origin: Saved | None, description: Description, table: Table) -> None:
        self._origin = origin
        self._description = description
        self._access = Access(description.files, description.framing, table.maps)
        self._table = table

    @classmethod
    def build(
        cls, paths: Paths | InputFormat, *, save_to: str | os.PathLike[str] | None = None, **options: Any
    ) -> Self:
        """Index the lines of `paths`, with the options of `TextInputFormat`, or the records of a ready format.

        The index is held in memory until it is saved. With `save_to` it goes to that file as it is made.
        """
        if isinstance(paths, InputFormat) and options:
            raise ConfigError(f"{next(iter(options))}= has no effect on a ready format", remedy="Pass it to the format")
        description, segments = survey(paths if isinstance(paths, InputFormat) else TextInputFormat(paths, **options))
        with closing(segments):
            if save_to is None:
                return cls._from_segments(description, list(segments))
            path = saved.local_path(save_to)
            saved.write(path, description, segments)
        return cls(*saved.read(path, description.framing))

    @classmethod
    def _from_segments(cls, description: Description, segments: list[Segment]) -> Self:
        rows = b"".join(row for row, _ in segments)
        return cls(None, description, description.table(rows, (entries for _, entries in segments)))

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        storage_options: Mapping[str, Any] | None = None,
        urls: Iterable[str] = (),
        codec: CompressionCodec | CompressionCodecFactory | None = None,
        mmap: bool = True,
    ) -> Self:
        """Map a saved index. Raise if one of its files has changed since, even if it only grew.

        The file holds no secrets, so give `storage_options` again, and as `urls` those that had a login or a query.
        Of a codec it holds the name, so give `codec` again if it is not a registered one.
        """
        access = {"storage_options": storage_options, "mmap": mmap} | ({"codec": codec} if codec else {})
        index = cls(*saved.read(saved.local_path(path), access))
        for url in [urls] if isinstance(urls, str) else urls:
            index._description.framing.stores.of(url).absolute(url)  # The store keeps the secret.
        with _as_stale_index():
            index._description.check_unchanged()
        return index

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to `path`, which it replaces in one step, and use that file from now on."""
        name = saved.local_path(path)
        saved.write(name, self._description, self._segments())
        self.close()
        LineIndex.__init__(self, *saved.read(name, self._description.framing))

    def _segments(self) -> Iterator[Segment]:
        table = self._table
        size = len(table.rows) // max(table.segment_count, 1)
        for segment in range(table.segment_count):
            yield table.rows[segment * size : (segment + 1) * size], self._sound(table.entries(segment))

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            return self._from_segments, (self._description, list(self._segments()))
        return self._reopen, (self._origin, self._description.framing)

    @classmethod
    def _reopen(cls, origin: Saved, framing: Framing) -> Self:
        index = cls(*saved.read(origin.path, framing))
        if index._origin != origin:
            raise FileChangedError("the index was replaced by another", origin.path, None, "Load it again")
        return index

    def __repr__(self) -> str:
        return f"<LineIndex of {len(self)} records in {len(self._description.files)} files>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the data files and the decoded blocks. A later lookup opens what it needs again."""
        self._access.close()

    @property
    def paths(self) -> list[str]:
        """The files that the index covers, in order."""
        return [file.path for file in self._description.files]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._runs(0, len(self)))

    def _fetch(self, key: Any) -> Any:
        """Every lookup that the kernel does not serve from a map, among them those that fail."""
        if isinstance(key, slice):
            numbers = range(len(self))[key]
            if numbers.step != 1:
                return [self[number] for number in numbers]
            return list(chain.from_iterable(self._runs(numbers.start, numbers.stop)))
        number = operator.index(key)
        if not -len(self) <= number < len(self):
            raise RecordNotFoundError(f"there is no record {number} among {len(self)}")
        segment, slot = self._table.find(number % len(self))
        return self._values(segment, slot, slot + 1)[0]

    def _runs(self, start: int, stop: int) -> Iterator[list[Any]]:
        while start < stop:
            segment, slot = self._table.find(start)
            values = self._values(segment, slot, min(slot + stop - start, self._table.segment(segment)[3]))
            start += len(values)
            yield values

    def _values(self, segment: int, first: int, stop: int) -> list[Any]:
        """The values in a segment's slots from `first` up to `stop`, from one read."""
        table = self._table
        file, position, number, _ = table.segment(segment)
        path = self._description.files[file].path
        start, end = self._sound(table.extent(segment, first, stop))
        with _as_stale_index():
            data = self._access.read(file, position + start, end - start)
        try:
            values = table.values(segment, first, stop, data, start)
        except UnicodeDecodeError as error:
            if stop > first + 1:  # Singly, the error can say which record it is.
                return [self._values(segment, slot, slot + 1)[0] for slot in range(first, stop)]
            problem = f"byte {error.object[error.start]:#04x}, in record {number + first}, is not valid text"
            raise undecodable(path, position + start, problem) from error
        if values is None:
            self._sound(table.entries(segment))
            problem = "the file changed: a record is not the one that was indexed"
            raise FileChangedError(problem, path, position + start, saved.REBUILD)
        return values

    def _sound(self, result: T | None) -> T:
        if result is None:
            raise saved.damaged(self._origin and self._origin.path, "it was cut short or overwritten")
        return result

    def _offsets(self, segment: int) -> Sequence[int]:
        return self._sound(self._table.offsets(segment))

    def locate(self, path: str | os.PathLike[str], key: int) -> int:
        """The number of the record whose position in `path` is `key`. For a file listed twice, the first."""
        name, key = os.fsdecode(path), parse_count("key", key)
        name = self._description.framing.stores.of(name).absolute(name)
        file = self._file_numbers.get(name)
        if file is None:
            raise RecordNotFoundError("the index does not cover this file", name, None, "Name one of index.paths")
        table = self._table
        segment = bisect_right(range(table.segment_count), (file, key), key=lambda at: table.segment(at)[:2]) - 1
        if segment >= 0:
            found, position, first, count = table.segment(segment)
            offsets = self._offsets(segment)
            slot = bisect_left(offsets, key - position)
            if found == file and slot < count and position + offsets[slot] == key:
                return first + slot
        raise RecordNotFoundError("no record begins here", name, key, "Pass a key that a reader gave")

    @cached_property
    def _file_numbers(self) -> dict[str, int]:
        return {path: number for number, path in reversed(list(enumerate(self.paths)))}

    def splits(self, count: int) -> list[InputSplit]:
        """Exactly `count` splits, in order, whose numbers of records differ by at most one.

        Read them with the format, or the options, that the index was built with.
        """
        count = parse_count("count", count, 1)
        edges = [len(self) * share // count for share in range(count + 1)]
        with _as_stale_index():
            shares = [list(self._parts(start, stop)) for start, stop in pairwise(edges)]
        return [parts[0] if len(parts) == 1 else CombineFileSplit(parts) for parts in shares]

    def _parts(self, start: int, stop: int) -> Iterator[FileSplit]:
        """A split for each file's share of the records from `start` up to `stop`."""
        table = self._table
        while start < stop:
            file = table.segment(table.find(start)[0])[0]
            top, bottom = self._records_of(file)
            whole = self._description.files[file]
            first = self._position(start) if start > top else 0
            end = self._position(stop) if stop < bottom else None
            if first or end is not None:
                with self._access.opened(file) as opened:
                    low = opened.content.offset_of(first) if first else 0
                    high = whole.length if end is None else opened.content.offset_of(end)
                yield FileSplit(whole.path, low, high - low, version=whole.version, first=first, stop=end)
            else:
                yield whole
            start = bottom

    def _records_of(self, file: int) -> tuple[int, int]:
        """The numbers of a file's first record and of the one after its last."""
        table, segments = self._table, range(self._table.segment_count)
        low, high = (bisect_left(segments, edge, key=lambda at: table.segment(at)[0]) for edge in (file, file + 1))
        return table.segment(low)[2], sum(table.segment(high - 1)[2:])

    def _position(self, number: int) -> int:
        segment, slot = self._table.find(number)
        return self._table.segment(segment)[1] + self._offsets(segment)[slot]


@contextmanager
def _as_stale_index() -> Iterator[None]:
    """The remedy for a changed file is a new index here, not a new plan."""
    try:
        yield
    except FileChangedError as error:
        error.remedy = saved.REBUILD
        raise
