"""A split's records as a binary file, for parsers that want bytes."""

import io
from collections.abc import Iterator
from typing import Any

from fastsplit._kernels.cursor import Cursor
from fastsplit.readers.framing import LineFraming
from fastsplit.readers.parts import Parts
from fastsplit.storage.store import Buffer


class RawRecords(io.RawIOBase):
    """The header, if there is one, and then each record with its delimiter as it stands in the input."""

    def __init__(self, cursor: Cursor, parts: Parts) -> None:
        self._cursor = cursor
        self._pieces = raw_pieces(cursor, parts)
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._piece:
            if (piece := next(self._pieces, None)) is None:
                self._cursor.start()  # After a failure, this raises it again.
                return 0
            self._piece = memoryview(piece)
        length = min(len(buffer), len(self._piece))
        buffer[:length], self._piece = self._piece[:length], self._piece[length:]
        return length

    def close(self) -> None:
        self._cursor.close()
        super().close()


def raw_pieces(cursor: Cursor, parts: Parts) -> Iterator[Buffer]:
    cursor.start()
    framing, missing, after_cr = parts.framing, b"", False
    joins_crlf = isinstance(framing, LineFraming) and framing.delimiter is None
    if parts.header is not None:
        yield parts.header.raw
        missing = b"" if parts.header.raw.endswith((b"\n", b"\r")) else framing.terminator
    for window in iter(cursor.next_window, None):
        yield missing  # One file's last record must not run into the next file's first.
        for piece in filter(None, window.raw()):
            if after_cr and piece[:1] == b"\n":  # An empty line, which must not pass for the rest of a CRLF.
                yield b"\n"
            yield piece
            after_cr = joins_crlf and piece[-1:] == b"\r"
        missing = framing.terminator if window.is_open_ended else b""
