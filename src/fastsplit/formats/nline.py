"""Splits of a fixed number of lines."""

from itertools import pairwise, repeat
from typing import Any

from fastsplit._kernels.groups import group_starts
from fastsplit._kernels.planned import planned_split
from fastsplit.codecs.content import Content
from fastsplit.formats.file import Paths, whole_file
from fastsplit.formats.locality import split_hosts
from fastsplit.formats.text import TextInputFormat
from fastsplit.readers.options import parse_count
from fastsplit.splits import FileSplit
from fastsplit.storage.store import END, FileStatus, Kind


class NLineInputFormat(TextInputFormat):
    """Read lines, `lines_per_split` to a split; 0 makes each file one split. Planning reads all the input.

    Lines that come to more than `max_split_size`, if that is given, make several splits.
    In a file that cannot be split, each split has to decode the ones before it.
    """

    _plans_by_scanning = True

    def __init__(self, paths: Paths, *, lines_per_split: int = 1, **options: Any) -> None:
        super().__init__(paths, **options)
        self.lines_per_split = parse_count("lines_per_split", lines_per_split)

    def _split_file(self, file: FileStatus, goal: int, ranked: bool) -> list[FileSplit]:
        whole = whole_file(file)
        if file.kind is Kind.STREAM:
            return [whole]
        with self._framing.open(whole) as content:
            if content.source.is_stream:
                return [whole]
            firsts = group_starts(self._framing.scan(content, whole), self.lines_per_split or 1 << 62)
            if not firsts:
                return []
            if self.max_split_size is not None and content.is_splitable():
                firsts = self._cut_to_size(content, firsts, max(self.max_split_size, self.min_split_size, 1))
            # As in Hadoop, a split begins at the last byte of the line before its first.
            starts = [0, *[(offset or 1) - 1 for offset in map(content.offset_of, firsts[1:])]]
        ends = [*starts[1:], max(file.size - 1, starts[-1])]
        stops = [*firsts[1:], file.size if type(content) is Content else END]
        hosts = split_hosts(self.block_locations(file), starts, ends, self._topology)
        path, version = repeat(file.path), repeat(file.version)
        return list(map(planned_split, path, starts, ends, hosts, version, [0, *firsts[1:]], stops))

    def _cut_to_size(self, content: Content, firsts: list[int], size: int) -> list[int]:
        """`firsts`, and more between any two that lie over `size` bytes apart."""
        edges = [*map(content.offset_of, firsts), content.source.size]
        cuts = [cut - 1 for start, end in pairwise(edges) for cut in range(start + size, end, size)]
        if not cuts:
            return firsts
        *more, end = self._framing.record_starts(content, [*filter(None, cuts), content.source.size])
        return sorted({*firsts, *more} - {end})
