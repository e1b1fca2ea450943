"""Remote files as sources: held to one version, read ahead, and resumed where a connection broke."""

import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import chain
from typing import TYPE_CHECKING

from fastsplit.errors import InputNotFoundError, file_changed
from fastsplit.splits import FileSplit
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.remote.failures import PassingError, wait_to_retry
from fastsplit.storage.remote.reply import Reply, Version
from fastsplit.storage.store import END, Buffer, Source
from fastsplit.storage.streams import StreamSource

if TYPE_CHECKING:
    from fastsplit.storage.remote.store import RemoteStore

HEAD_SIZE = 4 << 10  # Enough for a codec's magic.
SMALL_READ = 1 << 20  # Not worth a thread.
FIRST_STEP = 16 << 10  # Past a split's end. Nearly any record ends within it.
REQUEST_SIZE = 16 << 20
CONNECTIONS = 4  # An object store limits each connection, far below what a network carries.


class _FetchedSplit(FileSplit):
    """A split that brings all its file's bytes."""

    __slots__ = ("content",)
    content: bytes


def is_small_and_whole(split: FileSplit) -> bool:
    size = Version.parse(split.version or "").size
    return split.start == 0 and size is not None and size <= min(split.length, REQUEST_SIZE)


def fetch_whole(store: "RemoteStore", path: str, split: FileSplit) -> FileSplit:
    """The split of a small file, with its bytes."""
    file = _Object(store, path, Version.parse(split.version or ""))
    fetched = _FetchedSplit(path, 0, split.length, version=split.version)
    object.__setattr__(fetched, "content", b"".join(file.read_top(max(split.length, HEAD_SIZE))))
    return fetched


def open_source(store: "RemoteStore", path: str, split: FileSplit) -> Source:
    # A split at the top of its file gets the head and its first bytes in one request.
    length = min(max(split.length, HEAD_SIZE), REQUEST_SIZE) if split.start == 0 else HEAD_SIZE
    if split.version is None:
        first = store.fetch(path, 0, length)
        file = _Object(store, path, first.version)
        if first.version.is_ranged:
            return RemoteSource(file, length, file.read(0, length, first))
        first.close()
    else:
        file = _Object(store, path, Version.parse(split.version))
    top = (piece for piece in [split.content]) if isinstance(split, _FetchedSplit) else file.read_top(length)
    return RemoteSource(file, length, top) if file.version.is_ranged else RemoteStream(file, top)


class _Object:
    """One version of a remote file."""

    def __init__(self, store: "RemoteStore", path: str, version: Version) -> None:
        self._store = store
        self.path = path
        self.version = version

    def read_top(self, length: int) -> Generator[bytes, None, None]:
        """The first `length` bytes, or all if the file has no ranges."""
        return self.read(0, length) if self.version.is_ranged else self._read_whole()

    def read(self, start: int, end: int, reply: Reply | None = None) -> Generator[bytes, None, None]:
        """Every byte from `start` to `end` or the end of the file, or an error. `reply` is one already asked for."""
        size, failures = self.version.size, 0
        stop = end if size is None else min(end, size)
        while True:
            reply, before = reply or self._fetch(start, end), start
            try:
                with closing(reply), self._store.errors_of(self.path):
                    at = reply.offset
                    # Reading on to the end of a body, when no more of it is due, keeps its connection open.
                    for piece in reply.pieces:
                        part, at = piece[max(start - at, 0) : stop - at], at + len(piece)
                        if part:
                            start += len(part)
                            yield part
                        if at > stop:
                            break
                if start >= stop:
                    return
                problem = "the server sent too few bytes"
            except PassingError as error:
                problem = error.problem
            if start >= stop:
                return
            failures = 0 if start > before else failures
            wait_to_retry(failures, PassingError(problem, self.path, start))
            reply, failures = None, failures + 1

    def _read_whole(self) -> Generator[bytes, None, None]:
        """Every byte of a file that has no ranges. A new try starts at the top, and must find the same bytes."""
        delivered = checksum = failures = 0
        while True:
            reply, before, at, seen = self._fetch(0, END), delivered, 0, 0
            try:
                with closing(reply), self._store.errors_of(self.path):
                    for piece in reply.pieces:
                        old = min(delivered - at, len(piece))
                        at += len(piece)
                        seen = zlib.crc32(piece[:old], seen)
                        if at >= delivered and seen != checksum:
                            raise file_changed(self.path, "the server sent other bytes the second time")
                        if at > delivered:
                            delivered, seen = at, zlib.crc32(piece[old:], seen)
                            checksum = seen
                            yield piece[old:]
                # Where only a closed connection ends the body, it takes a second pass with nothing new to be sure.
                is_whole = at == delivered and (reply.marks_end or delivered == before and failures > 0)
                if is_whole and self.version.size in (None, at):
                    return
                problem = "the server sent too few bytes"
            except PassingError as error:
                problem = error.problem
            failures = 0 if delivered > before else failures
            wait_to_retry(failures, PassingError(problem, self.path, delivered))
            failures += 1

    def _fetch(self, start: int, end: int) -> Reply:
        try:
            reply = self._store.fetch(self.path, start, end)
        except InputNotFoundError:
            raise file_changed(self.path, "it is gone") from None
        if not self._store.is_intact(self.version, reply.version):
            reply.close()
            raise file_changed(self.path, "it was replaced")
        return reply


class RemoteSource(Source):
    cheap_reads = 32

    def __init__(self, file: _Object, opening_length: int, opening: Generator[bytes, None, None]) -> None:
        self._file = file
        self.path = file.path
        self.size = file.version.size or 0
        self.version = str(file.version)
        # The first request. Its body waits, after the head, for the read that it was made for.
        self._opening_end = min(opening_length, self.size)
        self._opening = [opening]
        self._head = b""
        for piece in opening:
            self._head += piece
            if self._opening_end > SMALL_READ and len(self._head) >= HEAD_SIZE:
                break

    def read(self, offset: int, length: int) -> bytes:
        return b"".join(self.chunks(offset, offset + length))

    def chunks(self, start: int, end: int) -> Iterator[Buffer]:
        end = min(end, self.size)
        if held := self._head[start:end]:
            start += len(held)
            yield held
        reads = self._reads(start, end)
        if end - start > SMALL_READ:
            yield from run_ahead((Job(read) for read in reads), CONNECTIONS, len, wait=False)
        else:
            yield from chain.from_iterable(reads)

    def _reads(self, start: int, end: int) -> Iterator[Iterator[bytes]]:
        """One for each request that the range takes."""
        if self._opening and start == len(self._head) < self._opening_end <= end:
            yield self._opening.pop()
            start = self._opening_end
        while start < end:
            # A short rest is not worth a request of its own.
            stop = end if end - start < REQUEST_SIZE + SMALL_READ else start + REQUEST_SIZE
            yield self._file.read(start, stop)
            start = stop

    def chunks_after(self, start: int, step: int = FIRST_STEP) -> Iterator[Buffer]:
        if start < len(self._head):
            yield self._head[start:]
        yield from super().chunks_after(max(start, len(self._head)), step)

    def close(self) -> None:
        while self._opening:  # Other connections belong to their reads, and end with them.
            self._opening.pop().close()


class RemoteStream(StreamSource):
    """A file whose server ignores ranges or gives no length."""

    def __init__(self, file: _Object, pieces: Generator[bytes, None, None]) -> None:
        self.path = file.path
        self.version = str(file.version)
        self._pieces = pieces
        self._head = b""

    def _next(self) -> bytes:
        return next(self._pieces, b"")

    def close(self) -> None:
        self._pieces.close()
