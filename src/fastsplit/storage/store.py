"""What every store provides: files to list, and sources to read them through."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import BinaryIO, NamedTuple, TypeAlias

from fastsplit._kernels.maps import copy
from fastsplit.splits import FileSplit

Buffer: TypeAlias = bytes | memoryview

END = sys.maxsize  # An offset past the end of any file.
DEFAULT_BLOCK_SIZE = 32 << 20  # Hadoop's, for local files.


class Kind(Enum):
    FILE = "file"
    DIRECTORY = "directory"
    STREAM = "stream"  # Read once, from the top: standard input, a pipe or a file object.


class FileStatus(NamedTuple):
    """An input file, as it was when listed."""

    path: str
    size: int
    version: str | None = None
    kind: Kind = Kind.FILE
    block_size: int = DEFAULT_BLOCK_SIZE
    file: Callable[[], BinaryIO] | None = None  # Gives the caller's file object.


class BlockLocation(NamedTuple):
    """The hosts that store `length` bytes of a file from `offset`, and their racks if the store knows them."""

    offset: int
    length: int
    hosts: tuple[str, ...]
    racks: tuple[str, ...] = ()


class Source(ABC):
    """One open file. It raises `FileChangedError` rather than give bytes that were not planned."""

    path: str
    size: int  # `END` for a stream.
    version: str | None = None
    is_stream = False  # Only `head` and one pass of `chunks` work, and either may wait for a writer.
    cheap_reads = 4096  # How many small reads planning may spend on the file.
    verify: Callable[[], None] | None = None  # If set, call it after reading a chunk and before trusting it.

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        """`length` bytes from `offset`; fewer only at the end of the file."""

    @abstractmethod
    def chunks(self, start: int, end: int) -> Iterator[Buffer]:
        """The bytes from `start` to `end` or the end of the file, all of which the caller expects to need.

        No chunk is empty. A chunk may be a view of a map, which only the kernels may read.
        """

    @abstractmethod
    def close(self) -> None:
        """Let go of the file."""

    def head(self, length: int) -> bytes:
        """At least the first `length` bytes, if the file has them."""
        return self.read(0, length)

    def owned(self, chunks: Iterable[Buffer], most: int) -> Iterator[bytes]:
        """Some of this source's chunks as bytes that any code may read and trust, `most` at a time."""
        for chunk in chunks:
            for at in range(0, len(chunk), most):
                piece = copy(chunk[at : at + most])
                if self.verify is not None:
                    self.verify()
                yield piece

    def chunks_after(self, start: int, step: int = 4096) -> Iterator[Buffer]:
        """The bytes from `start` on, for a caller that may need very few: read in small steps at first."""
        while start < self.size:
            yield from self.chunks(start, start + step)
            start += step
            step = min(2 * step, 4 << 20)


class Store(ABC):
    """A file system. Failures are raised as `InputError`s."""

    @abstractmethod
    def absolute(self, path: str) -> str:
        """The form of a path or pattern that means the same in any process."""

    @abstractmethod
    def status(self, path: str) -> FileStatus | None:
        """What is at `path`, or None."""

    @abstractmethod
    def children(self, directory: str, wanted: Callable[[str], object]) -> list[FileStatus]:
        """The files and directories in `directory` whose names are `wanted`, sorted by name."""

    @abstractmethod
    def open(self, split: FileSplit) -> Source:
        """Open the split's file, and hold it to the split's version. A store may begin to fetch the split's range."""

    @abstractmethod
    def block_locations(self, file: FileStatus) -> list[BlockLocation]:
        """Where the file's bytes are kept, in order."""

    def is_located(self, file: FileStatus) -> bool:
        """Whether `block_locations` takes a request."""
        return False

    def is_concurrent(self, path: str) -> bool:
        """Whether requests about `path` wait for a server that takes many at once."""
        return False

    def fetcher(self, split: FileSplit) -> Callable[[FileSplit], FileSplit] | None:
        """If the split is worth fetching ahead, a function that makes of it one that opens with no request."""
        return None

    def is_loop(self, directory: str) -> bool:
        """Whether `directory` is a link back to one that its own path runs through."""
        return False
