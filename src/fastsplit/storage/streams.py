"""Standard input, pipes and file objects: sources that are read once, from the top."""

import contextlib
import fcntl
import io
import os
import select
import sys
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, BinaryIO

from fastsplit.errors import ConfigError, ReaderStateError, input_error
from fastsplit.storage.store import END, Buffer, FileStatus, Kind, Source

STDIN = "-"
READ_SIZE = 256 << 10


class StreamSource(Source):
    is_stream = True
    size = END

    def __init__(self, path: str, file: BinaryIO, *, owned: bool) -> None:
        self.path = path
        self._file = file
        self._owned = owned
        self._read = _read_method(file)
        self._head = b""
        self._ended = False
        with contextlib.suppress(AttributeError, OSError):  # A wider pipe takes fewer turns with its writer.
            fcntl.fcntl(file.fileno(), fcntl.F_SETPIPE_SZ, 4 * READ_SIZE)

    def head(self, length: int) -> bytes:
        while len(self._head) < length and (more := self._next()):
            self._head += more
        return self._head

    def read(self, offset: int, length: int) -> bytes:
        return self.head(offset + length)[offset : offset + length]

    def chunks(self, start: int, end: int) -> Iterator[Buffer]:
        head, self._head = self._head, b""
        if head:
            yield head
        yield from iter(self._next, b"")

    def _next(self) -> bytes:
        if self._ended:
            return b""
        try:
            data = self._read(READ_SIZE)
            if not data and self._is_nonblocking():  # Then no bytes need not mean the end.
                select.select([self._file], [], [])
                data = self._read(READ_SIZE)
        except OSError as error:
            raise input_error(error, self.path) from error
        if isinstance(data, str):
            raise ConfigError("the file object gives text", self.path, None, 'Open it with "rb"')
        self._ended = not data
        return bytes(data)

    def _is_nonblocking(self) -> bool:
        try:
            return not os.get_blocking(self._file.fileno())
        except (AttributeError, OSError, ValueError):  # It has no descriptor, or closed itself at its end.
            return False

    def close(self) -> None:
        if self._owned:
            self._file.close()


def _read_method(file: Any) -> Any:
    """`read1` returns what is there, so live input flows. But one that is inherited, or lent by a wrapped file,
    would bypass the file's own `read`.
    """
    definers = [vars(owner) for owner in (file, *type(file).__mro__) if hasattr(owner, "__dict__")]
    nearest = next((names for names in definers if "read" in names or "read1" in names), ())
    return file.read1 if "read1" in nearest else file.read


def open_stream(path: str, file: Callable[[], BinaryIO] | None) -> Source:
    """A source over a caller's file object, or over standard input."""
    return StreamSource(path, (file or _standard_input(sys.stdin.buffer))(), owned=False)


@cache
def _standard_input(file: BinaryIO) -> Callable[[], BinaryIO]:
    """All formats share it, so they share the check that it is still unread."""
    return _unread(file, STDIN)


def stream_status(file: BinaryIO) -> FileStatus:
    """Describe a caller's file object, which is read from where it stands now."""
    if isinstance(file, io.TextIOBase):
        raise ConfigError("the file object gives text", remedy='Open it with "rb", or pass its .buffer')
    # A wrapper such as GzipFile bears its file's name too, but not the content that the name implies.
    raw = getattr(file, "raw", file)
    name = raw.name if isinstance(raw, io.FileIO) and isinstance(raw.name, str) else "<stream>"
    return FileStatus(name, 0, None, Kind.STREAM, file=_unread(file, name))


def _unread(file: BinaryIO, name: str) -> Callable[[], BinaryIO]:
    """A function that gives `file`, and gives it again only if it has been rewound."""
    starts: list[int | None] = []

    def unread_file() -> BinaryIO:
        if getattr(file, "closed", False):
            raise ReaderStateError("the file object is closed", name)
        here = file.tell() if getattr(file, "seekable", bool)() else None
        if starts and (here is None or here != starts[0]):
            raise ReaderStateError("the stream has been read already", name, None, "Rewind it, or pass a path")
        starts[:] = [here]
        return file

    return unread_file
