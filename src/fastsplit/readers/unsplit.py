"""Content that is read as one run from the top, whatever its codec would allow."""

from collections.abc import Generator
from contextlib import closing

from fastsplit.codecs.content import SMALL_FILE, Chunks, Content
from fastsplit.readers.encodings import Encoding
from fastsplit.storage.ahead import thread_count
from fastsplit.storage.store import Buffer


class UnsplitContent(Content):
    """The whole file is one block at offset 0. Positions count its bytes, after any transcoding to UTF-8."""

    def __init__(self, inner: Content, encoding: Encoding, threads: int | None) -> None:
        super().__init__(inner.source)
        self.codec = inner.codec
        self._inner = inner
        self._encoding = encoding
        self._threads = 1 if inner.source.is_stream or inner.source.size <= SMALL_FILE else thread_count(threads)
        self._inner_position = 0

    def _read(self, start: int, end: int) -> Chunks:
        if start > 0:
            return
        if end == 0:
            yield None
        pieces = self._inner_pieces(self.source.size if end else 0)
        if self._encoding.is_transcoded:
            pieces = self._encoding.transcode(pieces, self.source, self._threads if end else 1)
        position = 0
        with closing(pieces):
            for data in filter(None, pieces):
                yield position, data
                position += len(data)

    def _inner_pieces(self, needed_until: int) -> Generator[Buffer, None, None]:
        for position, data in filter(None, self._inner.read(0, needed_until)):
            self._inner_position = position + len(data)
            yield data

    def is_splitable(self) -> bool:
        return False

    def offset_of(self, position: int) -> int:
        return 0

    def entry_for(self, position: int) -> int:
        return 0

    def offset_reached(self, position: int) -> int:
        return min(self._inner.offset_reached(self._inner_position), self._inner.offset_reached(position))

    def end_reads(self) -> None:
        super().end_reads()
        self._inner.end_reads()
