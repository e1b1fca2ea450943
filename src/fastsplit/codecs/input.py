"""The compressed bytes that a codec reads."""

from collections.abc import Iterable, Iterator

from fastsplit._kernels.maps import copy
from fastsplit.errors import CorruptDataError
from fastsplit.storage.store import END, Buffer, Source

PIECE = 1 << 20  # A good size in which to pass compressed bytes along.


class CompressedInput:
    """A forward-only binary file over `pieces`, which begin at `offset` in the file `path`."""

    def __init__(self, pieces: Iterable[bytes], path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset  # Of the next byte.
        self._pieces = iter(pieces)
        self._data = b""
        self._at = 0

    @classmethod
    def of(cls, source: Source, start: int, needed_until: int = 0) -> "CompressedInput":
        """Read `source` from `start`: eagerly up to `needed_until`, and sparingly after that."""
        return cls(_pieces(source, start, END if source.is_stream else needed_until), source.path, start)

    def _fill(self, length: int) -> None:
        held = len(self._data) - self._at
        if held < length:
            pieces = [self._data[self._at :]] if held else []
            while held < length and (piece := next(self._pieces, None)) is not None:
                pieces.append(piece)
                held += len(piece)
            self._data, self._at = b"".join(pieces), 0

    def peek(self, length: int, skip: int = 0) -> bytes:
        """The `length` bytes that follow the next `skip`, left unread; fewer only at the end."""
        self._fill(skip + length)
        return self._data[self._at + skip : self._at + skip + length]

    def read(self, length: int = -1) -> bytes:
        """The next `length` bytes; fewer only at the end."""
        self._fill(END if length < 0 else length)
        return self.read_some(END if length < 0 else length)

    def read_some(self, length: int) -> bytes:
        """Up to `length` of the bytes that are at hand; none only at the end."""
        self._fill(min(length, 1))
        data = self._data[self._at : self._at + length]
        self._at += len(data)
        self.offset += len(data)
        return data

    def read_exactly(self, length: int) -> bytes:
        """The next `length` bytes, or an error that says that the file was cut short."""
        data = self.read(length)
        if len(data) < length:
            raise self.cut_short()
        return data

    def unread(self, data: bytes) -> None:
        """Put back the last bytes that were read."""
        self.offset -= len(data)
        if len(data) <= self._at:
            self._at -= len(data)
        else:
            self._data, self._at = data + self._data[self._at :], 0

    def rest(self) -> Iterator[bytes]:
        """All the bytes that are left, in pieces."""
        while piece := self.read_some(PIECE):
            yield piece

    def cut_short(self) -> CorruptDataError:
        return cut_short(self.path, self.offset)

    def corrupt(self, problem: str) -> CorruptDataError:
        return corrupt(problem, self.path, self.offset)


def corrupt(problem: str, path: str, offset: int) -> CorruptDataError:
    remedy = "Restore the file from a good copy; if it is not compressed at all, pass codec=None"
    return CorruptDataError(problem, path, offset, remedy)


def cut_short(path: str, offset: int) -> CorruptDataError:
    remedy = "Copy the file again, or wait until it is fully written"
    return CorruptDataError("the compressed data is cut short", path, offset, remedy)


def _pieces(source: Source, start: int, needed_until: int) -> Iterator[bytes]:
    def checked(chunks: Iterator[Buffer]) -> Iterator[bytes]:
        for chunk in chunks:
            for at in range(0, len(chunk), PIECE):
                piece = copy(chunk[at : at + PIECE])
                if source.verify is not None:
                    source.verify()
                yield piece

    if start < needed_until:
        yield from checked(source.chunks(start, needed_until))
    yield from checked(source.chunks_after(max(start, needed_until), 64 << 10))
