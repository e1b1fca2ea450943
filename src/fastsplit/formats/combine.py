"""Formats whose splits hold several files, or pieces of them."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import groupby, pairwise
from typing import Any

from fastsplit._kernels.planned import planned_split
from fastsplit.errors import ConfigError
from fastsplit.formats.base import InputFormat
from fastsplit.formats.file import FileInputFormat, Paths, whole_file
from fastsplit.formats.packing import Packer
from fastsplit.formats.text import TextInputFormat
from fastsplit.readers.options import Size, parse_size
from fastsplit.splits import CombineFileSplit, FileSplit
from fastsplit.storage.listing import PathFilter
from fastsplit.storage.local import HOSTS
from fastsplit.storage.store import END, BlockLocation, FileStatus, Kind

_NOWHERE = BlockLocation(0, 0, ())
_LOCAL = BlockLocation(0, END, HOSTS)


class CombineFileInputFormat(FileInputFormat):
    """The base of formats that pack files into `CombineFileSplit`s, by node and then by rack, as Hadoop does.
    A subclass supplies `create_record_reader`, most simply as a `CombineFileRecordReader`.

    max_split_size: a split is complete once it holds this much; 0 sets no bound. By default it is the block
        size, or the input's size over `num_splits` if that is less
    min_split_size_per_node, min_split_size_per_rack: what is left on a node or in a rack is a split of its own
        if it reaches this size, and otherwise joins what is left elsewhere
    pools: functions of a path. A file joins the first pool that accepts it, and no split mixes pools.
        Files in none come last
    """

    def __init__(
        self,
        paths: Paths,
        *,
        min_split_size_per_node: Size = 0,
        min_split_size_per_rack: Size = 0,
        pools: Iterable[PathFilter] = (),
        **options: Any,
    ) -> None:
        super().__init__(paths, **options)
        self.min_split_size_per_node = parse_size("min_split_size_per_node", min_split_size_per_node)
        self.min_split_size_per_rack = parse_size("min_split_size_per_rack", min_split_size_per_rack)
        names = ("min_split_size_per_node", "min_split_size_per_rack", "max_split_size")
        for smaller, larger in pairwise(name for name in names if getattr(self, name)):
            if getattr(self, smaller) > getattr(self, larger):
                raise ConfigError(f"{smaller} ({getattr(self, smaller)}) is over {larger} ({getattr(self, larger)})")
        if not isinstance(pools, Iterable) or not all(map(callable, pools := list(pools))):
            raise ConfigError("pools must be a list of functions, each of which says whether it takes a path")
        self.pools = list(pools)

    def compute_split_size(self, *, goal_size: int, min_size: int, block_size: int) -> int:
        """The size at which a split is complete."""
        if self.max_split_size is not None:
            return self.max_split_size or END
        least = max(min_size, self.min_split_size_per_node, self.min_split_size_per_rack)
        return super().compute_split_size(goal_size=goal_size, min_size=least, block_size=block_size)

    def _plan(self, files: list[FileStatus], num_splits: int | None) -> list[Any]:
        if not files:
            return []
        size = self._split_size(self._goal(files, num_splits), max(file.block_size for file in files))
        packer = Packer(size, self.min_split_size_per_node, self.min_split_size_per_rack, self._topology)
        splits = []
        for pool in self._pooled(files):
            for are_streams, run in groupby(pool, lambda file: file.kind is Kind.STREAM):
                some = list(run)
                if are_streams:  # Their sizes are unknown.
                    splits += [CombineFileSplit([whole_file(stream)]) for stream in some]
                else:
                    with self._asked_ahead(some, lambda file: file.size > size):
                        splits += packer.pack(self._pieces(some, size))
        return splits

    def _pooled(self, files: list[FileStatus]) -> list[list[FileStatus]]:
        if not self.pools:
            return [files]
        pools: list[list[FileStatus]] = [[] for _ in range(len(self.pools) + 1)]
        for file in files:
            pools[next((i for i, accepts in enumerate(self.pools) if accepts(file.path)), -1)].append(file)
        return pools

    def _pieces(self, files: list[FileStatus], size: int) -> Iterator[tuple[FileSplit, BlockLocation]]:
        """The files in pieces of at most `size` where they can be cut, each with the block that it lies in."""
        is_local = self._are_local(files)
        for file in files:
            if is_local and 0 < file.size <= size:
                yield whole_file(file), _LOCAL
                continue
            blocks = self.block_locations(file) or [_NOWHERE]
            if (len(blocks) == 1 and file.size <= size) or not file.size or not self.is_splitable(file.path):
                yield whole_file(file), blocks[0]
                continue
            for block, start, end in _tiles(blocks, file.size):
                while start < end:
                    left = end - start
                    length = left // 2 if size < left < 2 * size else min(left, size)  # Halves leave no sliver.
                    yield planned_split(file.path, start, start + length, (), file.version), block
                    start += length

    def _are_local(self, files: list[FileStatus]) -> bool:
        """Whether the files are sure to be on this host alone. With very many, asking about each is slow."""
        is_located_by_store = type(self).block_locations is FileInputFormat.block_locations
        return is_located_by_store and all(file.path[0] == "/" for file in files)

    def _shard(self, index: int, count: int) -> list[Any]:
        """Even shares may need splits well below `max_split_size`, so here it is only a ceiling."""
        finer = copy(self)
        if self.max_split_size is not None:
            finer.min_split_size, finer.max_split_size, finer.block_size = 1, None, self.max_split_size or END
        return InputFormat._shard(finer, index, count)

    def _whole_files(self) -> list[FileSplit]:
        """The input in the order of its splits, for the formats that also derive from `ScanningInputFormat`."""
        files = self.list_status()
        if self._are_local(files):
            # On a single host, packing keeps the order within each pool, so there is no need to plan.
            return [whole_file(file) for pool in self._pooled(files) for file in pool]
        return [part for split in self._plan(files, None) for part in split.parts]


def _tiles(blocks: Sequence[BlockLocation], size: int) -> Iterator[tuple[BlockLocation, int, int]]:
    """Each block with its start and end. These cover `size` bytes once, even if the blocks are out of date."""
    start = 0
    for block, end in zip(blocks, [*(block.offset for block in blocks[1:]), size]):
        end = min(max(end, start), size)
        yield block, start, end
        start = end


class CombineTextInputFormat(CombineFileInputFormat, TextInputFormat):
    """Read the lines of many small files in few splits. `reader.path` is the file of the latest record.

    It takes the options of `CombineFileInputFormat` and of `TextInputFormat`.
    """
