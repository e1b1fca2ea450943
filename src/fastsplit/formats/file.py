"""Lists files and cuts them into splits, as Hadoop's `FileInputFormat` does."""

import copy
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any, BinaryIO, ClassVar, Self, TypeAlias

from fastsplit._kernels.planned import planned_split
from fastsplit.codecs import CompressionCodec
from fastsplit.errors import ConfigError
from fastsplit.formats.base import InputFormat
from fastsplit.formats.locality import Racks, Topology, split_hosts
from fastsplit.jobs.settings import Settings
from fastsplit.jobs.shares import Piece, share
from fastsplit.readers.framing import Framing, LineFraming
from fastsplit.readers.options import Size, parse_count, parse_size
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import FileSplit, StreamSplit
from fastsplit.storage import overlap
from fastsplit.storage.listing import PathFilter, list_files
from fastsplit.storage.store import END, BlockLocation, FileStatus, Kind
from fastsplit.storage.streams import stream_status

Input: TypeAlias = str | bytes | os.PathLike[str] | BinaryIO
Paths: TypeAlias = Input | Iterable[Input]

SLOP = 1.1  # A file's last split may be this much larger than the others.
_PATH_TYPES = (str, bytes, os.PathLike)
_ACCESS_OPTIONS = ("mmap", "threads", "storage_options")  # They say how to get at the records, not what those are.


class FileInputFormat(InputFormat):
    """The base of formats that read files. A subclass supplies `create_record_reader`.

    `paths` is a file, directory, glob or URL, a binary file object, "-" for standard input, or a list of them.
    The other options are described at `TextInputFormat`.
    """

    _framing_class: ClassVar[Callable[..., Framing]] = LineFraming

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hasattr(cls, "is_splittable"):
            raise TypeError(f"{cls.__name__}.is_splittable is never called: Hadoop's spelling is is_splitable")

    def __init__(
        self,
        paths: Paths,
        *,
        min_split_size: Size = 1,
        max_split_size: Size | None = None,
        block_size: Size | None = None,
        recursive: bool = False,
        path_filter: PathFilter | None = None,
        topology: Racks | None = None,
        **options: Any,
    ) -> None:
        self._framing = type(self)._framing_class(**options)
        self._options = options and {name: value for name, value in options.items() if name not in _ACCESS_OPTIONS}
        self._inputs = [self._resolve(item) for item in _as_list(paths)]
        self.min_split_size = parse_size("min_split_size", min_split_size)
        self.max_split_size = None if max_split_size is None else parse_size("max_split_size", max_split_size)
        self.block_size = None if block_size is None else parse_size("block_size", block_size)
        self.recursive = recursive
        if path_filter is not None and not callable(path_filter):
            raise ConfigError(f"path_filter must be a function of a path, got {path_filter!r}")
        self.path_filter = path_filter
        self._topology = Topology(topology)

    @classmethod
    def from_conf(cls, conf: Mapping[str, Any], **options: Any) -> Self:
        """The format that Hadoop's settings describe, under their old or new names. `options` prevail over them.

        An input setting that cannot be honoured raises `ConfigError`. The rest of a job's are passed over.
        """
        from fastsplit.formats.conf import options_from

        options = options_from(conf, cls.__mro__, cls._framing_class is LineFraming, options)
        return cls(options.pop("paths"), **options)

    def _resolve(self, item: Any) -> str | FileStatus:
        if not isinstance(item, _PATH_TYPES):
            if not hasattr(item, "read"):
                raise ConfigError(f"expected a path or a binary file object, got {item!r}")
            return stream_status(item)
        path = item if isinstance(item, str) else os.fsdecode(item)
        if not path or "\0" in path:
            raise ConfigError(f"{path!r} is not a path")
        return self._framing.stores.of(path).absolute(path)

    def list_status(self) -> list[FileStatus]:
        """The input files, in the order of `paths` and then by name."""
        files, inputs = [], self._inputs
        if len(inputs) > 1 and self._framing.stores.remote:
            inputs = overlap.examined(self._framing.stores, inputs, self.path_filter)
        for item in inputs:
            if isinstance(item, str):
                files += list_files(self._framing.stores.of(item), item, self.recursive, self.path_filter)
            else:
                files.append(item)
        _log("Total input files to process: %d", len(files))
        return files

    def is_splitable(self, path: str) -> bool:
        """Whether a file may be cut. It is asked only of files that are large enough for it to matter."""
        if (known := overlap.recall(self.is_splitable, path)) is not None:
            return known
        with self._framing.open(FileSplit(path, 0, 0)) as content:
            return content.is_splitable()

    def block_locations(self, file: FileStatus) -> Sequence[BlockLocation]:
        """Where a file's bytes are kept, in order. By default its store says."""
        return self._framing.stores.of(file.path).block_locations(file)

    def get_codec(self, path: str) -> CompressionCodec | None:
        """The codec that a file is read with, or None if it is plain."""
        with self._framing.open(FileSplit(path, 0, 0)) as content:
            return content.codec

    def compute_split_size(self, *, goal_size: int, min_size: int, block_size: int) -> int:
        """The size of one file's splits."""
        return max(min_size, min(goal_size, block_size))

    def get_splits(self, num_splits: int | None = None) -> list[Any]:
        """Plan as Hadoop's `mapreduce` API does or, given `num_splits`, as its `mapred` API does."""
        if num_splits is not None:
            num_splits = parse_count("num_splits", num_splits)
        splits = self._plan(self.list_status(), num_splits)
        _log("Number of splits: %d", len(splits))
        return splits

    def _plan(self, files: list[FileStatus], num_splits: int | None) -> list[Any]:
        goal = self._goal(files, num_splits)
        with self._asked_ahead(files, lambda file: file.size / self._split_size(goal, file.block_size) > SLOP):
            return [split for file in files for split in self._split_file(file, goal, num_splits is not None)]

    def _asked_ahead(
        self, files: list[FileStatus], is_large: Callable[[FileStatus], bool]
    ) -> AbstractContextManager[None]:
        """A context in which the remote files' locations are known, and whether the large ones may be cut."""
        if len(files) < 2 or not self._framing.stores.remote:
            return nullcontext()
        is_stock = all(getattr(type(self), n) is getattr(FileInputFormat, n) for n in ("is_splitable", "_split_file"))
        return overlap.asked_ahead(self._framing.stores, files, self.is_splitable, lambda f: is_stock and is_large(f))

    def _goal(self, files: list[FileStatus], num_splits: int | None) -> int:
        goal = END if self.max_split_size is None else self.max_split_size
        return goal if num_splits is None else min(goal, sum(file.size for file in files) // max(num_splits, 1))

    def _split_size(self, goal: int, stored_block_size: int) -> int:
        block_size = stored_block_size if self.block_size is None else self.block_size
        size = self.compute_split_size(goal_size=goal, min_size=max(self.min_split_size, 1), block_size=block_size)
        if size < 1:
            raise ConfigError(f"compute_split_size must return at least 1, got {size}")
        return size

    def _split_file(self, file: FileStatus, goal: int, ranked: bool) -> list[FileSplit]:
        size = self._split_size(goal, file.block_size)
        starts = [0]
        if file.size / size > SLOP and self.is_splitable(file.path):
            while (file.size - starts[-1]) / size > SLOP:
                starts.append(starts[-1] + size)
        return self._splits_at(file, starts, ranked)

    def _splits_at(self, file: FileStatus, starts: list[int], ranked: bool = True) -> list[FileSplit]:
        """The file's splits that begin at `starts`. Their hosts are `ranked`, or those of their first bytes."""
        if file.kind is Kind.STREAM:
            return [whole_file(file)]
        ends = [*starts[1:], file.size]
        hosts = split_hosts(self.block_locations(file), starts, ends, self._topology if ranked else None)
        return [
            planned_split(file.path, start, end, near, file.version) for start, end, near in zip(starts, ends, hosts)
        ]

    def _shard(self, index: int, count: int) -> list[Any]:
        """Cut the files just where the shares meet, unless a subclass or an option has a say in where."""
        planners = ("get_splits", "compute_split_size", "_plan", "_split_file")
        if self.min_split_size > 1 or any(getattr(type(self), n) is not getattr(FileInputFormat, n) for n in planners):
            return super()._shard(index, count)
        files = self.list_status()
        can_cut = cache(lambda item: self.is_splitable(files[item].path))
        most = max(min(size for size in (self.max_split_size, self.block_size, END) if size is not None), 1)

        def splits_of(piece: Piece) -> list[FileSplit]:
            file, length = files[piece.item], piece.end - piece.start
            starts = range(piece.start, piece.end, most) if length > most and can_cut(piece.item) else [piece.start]
            after = [piece.end] if piece.end < file.size else []
            splits = self._splits_at(file, sorted({0, *starts, *after}))
            return splits[piece.start > 0 :][: len(starts)]

        pieces = share([file.size for file in files], can_cut, index, count)
        with self._asked_ahead([files[piece.item] for piece in pieces], lambda file: file.size > most):
            return [split for piece in pieces for split in splits_of(piece)]

    def _has_split_size(self) -> bool:
        return self.max_split_size is not None or self.block_size is not None

    def _settings(self) -> Settings:
        shown, attributes = super()._settings()
        for name in ("_framing", "_options", "_inputs", "_topology", "recursive", "path_filter"):
            del attributes[name]  # The options and the splits tell all that matters of these.
        sizes = {name: attributes.pop(name) for name in ("min_split_size", "max_split_size", "block_size")}
        return Settings(shown | sizes | self._options, attributes)

    def _reader_factory(self) -> Callable[[Any], RecordReader]:
        if all(isinstance(item, str) for item in self._inputs):
            return self.create_record_reader
        portable = copy.copy(self)  # File objects stay behind.
        portable._inputs = [item for item in self._inputs if isinstance(item, str)]
        return portable.create_record_reader


def whole_file(file: FileStatus) -> FileSplit:
    """A split of all of a file, with no hosts."""
    if file.version is None and file.kind is Kind.STREAM:
        return StreamSplit(file.path, file.file)
    return planned_split(file.path, 0, file.size, (), file.version)


def _log(message: str, number: int) -> None:
    if logging := sys.modules.get("logging"):  # It is slow to import, and until someone has, no one listens.
        logging.getLogger("fastsplit").info(message, number)


def _as_list(paths: Any) -> list[Any]:
    if isinstance(paths, _PATH_TYPES) or hasattr(paths, "read") or not isinstance(paths, Iterable):
        return [paths]
    if isinstance(paths, set | frozenset):  # Their order differs from one process to the next.
        return sorted(paths, key=str)
    return list(paths)
