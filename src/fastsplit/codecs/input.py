"""The compressed bytes that a codec reads."""

from collections.abc import Iterable, Iterator

from fastsplit.errors import CorruptDataError
from fastsplit.storage.store import END, Buffer, Source

PIECE = 1 << 20  # A good size in which to pass compressed bytes along.
_NOTHING = memoryview(b"")


class CompressedInput:
    """A forward-only binary file over `pieces`, which begin at `offset` in the file `path`."""

    def __init__(self, pieces: Iterable[Buffer], path: str, offset: int = 0) -> None:
        self.path = path
        self.offset = offset  # Of the next byte.
        self._pieces = iter(pieces)
        self._data = _NOTHING
        self._at = 0

    @classmethod
    def of(cls, source: Source, start: int, needed_until: int = 0) -> "CompressedInput":
        """Read `source` from `start`: eagerly up to `needed_until`, and sparingly after that."""
        return cls(_pieces(source, start, END if source.is_stream else needed_until), source.path, start)

    def at_hand(self, least: int = 1) -> int:
        """How many bytes can be read with no copy: at least `least`, unless the input ends first."""
        held = len(self._data) - self._at
        if held < least:
            pieces: list[Buffer] = [self._data[self._at :]] if held else []
            while held < least and (piece := next(self._pieces, None)) is not None:
                pieces.append(piece)
                held += len(piece)
            self._data, self._at = memoryview(pieces[0] if len(pieces) == 1 else b"".join(pieces)), 0
        return held

    def peek(self, length: int, skip: int = 0) -> bytes:
        """The `length` bytes that follow the next `skip`, left unread; fewer only at the end."""
        if self._at + skip + length > len(self._data):
            self.at_hand(skip + length)
        start = self._at + skip
        return self._data[start : start + length].tobytes()

    def read_some(self, length: int, least: int = 1) -> memoryview:
        """A view of up to `length` of the bytes at hand, and of at least `least` unless the input ends."""
        if self._at + least > len(self._data):
            self.at_hand(least)
        data = self._data[self._at : self._at + length]
        self._at += len(data)
        self.offset += len(data)
        return data

    def read(self, length: int = -1) -> bytes:
        """The next `length` bytes; fewer only at the end."""
        length = END if length < 0 else length
        return self.read_some(length, length).tobytes()

    def read_exactly(self, length: int) -> bytes:
        """The next `length` bytes, or an error that says that the file was cut short."""
        data = self.read(length)
        if len(data) < length:
            raise self.cut_short()
        return data

    def unread(self, length: int) -> None:
        """Put back the last `length` bytes of the latest read."""
        self.offset -= length
        self._at -= length

    def rest(self) -> Iterator[memoryview]:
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
    if start < needed_until:
        yield from source.owned(source.chunks(start, needed_until), PIECE)
    yield from source.owned(source.chunks_after(max(start, needed_until), 64 << 10), PIECE)
