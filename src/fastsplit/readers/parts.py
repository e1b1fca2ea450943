"""Opens the parts of a split one after another."""

from collections.abc import Generator, Iterator, Sequence
from itertools import groupby, islice

from fastsplit._kernels import files
from fastsplit._kernels.scanner import Scanner
from fastsplit.codecs.content import Content
from fastsplit.readers.framing import Framing, Header
from fastsplit.splits import FileSplit
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.local import READ_SIZE

GROUP_FILES = 256  # Small files are loaded this many at a time, in one spell without the GIL,
GROUP_BYTES = 1 << 20  # or fewer if they reach this size.

_Loaded = list[tuple[FileSplit, bytes | None]]


class Parts:
    """Yields a scanner for each part, and tells about the one that is open.

    It is apart from the reader so that the generator does not refer to it, and files close without a GC pass.
    """

    def __init__(self, parts: Sequence[FileSplit], framing: Framing, threads: int | None) -> None:
        self.parts = parts
        self.content: Content | None = None  # None for a file that was loaded whole.
        self.header: Header | None = None
        self.framing = framing
        self._threads = threads

    def scanners(self) -> Generator[Scanner, None, None]:
        framing = self.framing
        threads = (self._threads or framing.threads) if len(self.parts) > GROUP_FILES else 1
        groups = run_ahead(map(_load_job, _groups(self.parts)), threads, lambda _: GROUP_BYTES)
        try:
            for group in groups:
                for part, data in group:
                    if data is not None and framing.is_plain(part.path, data):
                        self.content = None
                        scanner, self.header = framing.scan_file(((0, data),), part.path, None)
                        yield scanner
                        continue
                    with framing.open(part, self._threads) as self.content:
                        scanner, self.header = framing.scan(self.content, part)
                        yield scanner
        finally:
            groups.close()


def _is_small_file(part: FileSplit) -> bool:
    """Whether the part is all of a small local file."""
    return (
        part.length <= READ_SIZE
        and part.start == 0
        and part.version is not None
        and part.first is None
        and part.stop is None
        and part.path[0] == "/"
        and files.planned_size(part.version) == part.length
    )


def _groups(parts: Sequence[FileSplit]) -> Iterator[tuple[bool, list[FileSplit]]]:
    for is_small, run in groupby(parts, _is_small_file):
        if not is_small:
            yield False, list(run)
            continue
        while first := next(run, None):
            group, size = [first], first.length
            for part in islice(run, GROUP_FILES - 1):
                group.append(part)
                size += part.length
                if size >= GROUP_BYTES:
                    break
            yield True, group


def _load_job(group: tuple[bool, list[FileSplit]]) -> Job[_Loaded]:
    is_small, parts = group

    def load() -> Iterator[_Loaded]:
        if is_small:
            yield list(zip(parts, files.load([part.path for part in parts], [part.version for part in parts])))
        else:
            yield [(part, None) for part in parts]

    return Job(load(), inline=not is_small)
