"""The pass over the input that finds an index's segments."""

from collections.abc import Generator, Iterator
from contextlib import closing

from fastsplit._kernels.cursor import Cursor
from fastsplit._kernels.segments import SegmentWriter
from fastsplit.errors import ConfigError
from fastsplit.formats.base import InputFormat
from fastsplit.formats.file import whole_file
from fastsplit.formats.scanning import ScanningInputFormat
from fastsplit.index.saved import Description, Segment
from fastsplit.readers.framing import Framing
from fastsplit.readers.parts import Parts
from fastsplit.splits import FileSplit, StreamSplit
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.runs import in_runs
from fastsplit.storage.store import END

JOB_SIZE = 32 << 20  # Of the input, for one thread at a time.

Numbered = list[tuple[int, FileSplit]]  # Parts of files, each with its file's number.


def survey(input_format: InputFormat) -> tuple[Description, Generator[Segment, None, None]]:
    """Plan the pass, and return what it covers and an iterator that makes it."""
    if not isinstance(input_format, ScanningInputFormat) or not input_format._is_stock():
        problem = f"{type(input_format).__name__} has its own reader or plan, so an index cannot tell its records"
        raise ConfigError(problem, remedy="Index the built-in format that it reads, and convert each record")
    framing, files = input_format._framing, list(map(whole_file, input_format.list_status()))
    for file in files:
        if isinstance(file, StreamSplit):
            raise _not_seekable(file.path)
    size = JOB_SIZE if framing.threads > 1 else END
    parts = [(number, part) for number, file in enumerate(files) for part in input_format._cut(file, size)]
    shares = list(in_runs(parts, lambda numbered: numbered[1].length, JOB_SIZE))
    threads = max(min(framing.threads, len(shares)), 1)
    jobs = (Job(_segments(share, framing, framing.threads // threads)) for share in shares)
    return Description(files, len(framing.terminator), framing), run_ahead(jobs, threads, lambda item: len(item[1]))


def _segments(share: Numbered, framing: Framing, threads: int) -> Iterator[Segment]:
    gap = len(framing.terminator)
    parts = Parts([part for _, part in share], framing, threads)
    part, writer = -1, SegmentWriter(0, gap)
    with closing(Cursor(parts.scanners())) as cursor:
        while (window := cursor.next_window()) is not None:
            if cursor.number != part:
                if parts.content is not None and parts.content.source.is_stream:
                    raise _not_seekable(window.path)
                yield from writer.finish()
                part, writer = cursor.number, SegmentWriter(share[cursor.number][0], gap)
            yield from writer.add(window)
    yield from writer.finish()


def _not_seekable(path: str) -> ConfigError:
    return ConfigError(
        "a stream, or a URL that ignores ranges, cannot be indexed", path, None, "Save it to a file first"
    )
