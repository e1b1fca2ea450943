"""Opens the parts of a split one after another."""

from collections.abc import Generator, Iterator, Sequence

from fastsplit._kernels import files
from fastsplit._kernels.scanner import Scanner
from fastsplit.codecs.content import Content
from fastsplit.readers.framing import Framing, Header
from fastsplit.splits import FileSplit
from fastsplit.storage import local, overlap
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.runs import in_runs
from fastsplit.storage.urls import remote_scheme

GROUP_BYTES = 2 << 20  # Small files are loaded about this much at a time, in one spell without the GIL.
FILE_WEIGHT = 4 << 10  # What opening one costs, as bytes.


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
        groups = self._loaded_groups()
        fetched = None
        try:
            for group in groups:
                for part, data in group:
                    if data is not None and framing.is_plain(part.path, data):
                        self.content = None
                        scanner = framing.scan_file(((0, data),), part.path, None)
                        self.header = scanner.header
                        yield scanner
                        continue
                    ready = part
                    if len(self.parts) > 1 and remote_scheme(part.path):
                        fetched = fetched or overlap.fetched(framing.stores, self.parts)
                        ready = next(fetched)
                    with framing.open(ready, self._threads) as self.content:
                        scanner = framing.scan(self.content, part)
                        self.header = scanner.header
                        yield scanner
        finally:
            groups.close()
            if fetched:
                fetched.close()

    def _loaded_groups(self) -> Generator[Iterator[tuple[FileSplit, bytes | None]], None, None]:
        if len(self.parts) == 1:
            yield _load(list(self.parts))
            return
        threads = (self._threads or self.framing.threads) if len(self.parts) > GROUP_BYTES // FILE_WEIGHT else 1
        jobs = (Job(map(_load, [group])) for group in in_runs(self.parts, _weight, GROUP_BYTES))
        yield from run_ahead(jobs, threads, lambda _: GROUP_BYTES)


def _weight(part: FileSplit) -> int:
    return part.length + FILE_WEIGHT


def _load(group: list[FileSplit]) -> Iterator[tuple[FileSplit, bytes | None]]:
    """Each part with its content, if it is all of a small local file."""
    return zip(group, files.load(group, local.READ_SIZE))
