"""Reads the bytes at any position of an index's files, with few of them open and bounded memory."""

import os
import threading
from bisect import bisect_right, insort
from collections import OrderedDict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from fastsplit.codecs.content import Chunk, Content
from fastsplit.readers.framing import Framing
from fastsplit.splits import FileSplit
from fastsplit.storage.local import LocalSource

MOST_OPEN = 16
MOST_MAPS = 8192  # Linux allows a process 65530 by default.
CACHE_BYTES = 64 << 20  # Of decoded data.


class DecodedCache:
    """The chunks that were used last. Positions jump between blocks, so a chunk also answers for the jump before it."""

    def __init__(self) -> None:
        self._chunks: OrderedDict[tuple[int, int], tuple[int, Chunk]] = OrderedDict()  # By file and end.
        self._keys: list[tuple[int, int]] = []  # The same keys, sorted.
        self._size = 0

    def get(self, file: int, position: int) -> Chunk | None:
        """The chunk with the first byte at or after `position`."""
        at = bisect_right(self._keys, (file, position))
        if at == len(self._keys) or (key := self._keys[at])[0] != file:
            return None
        self._chunks.move_to_end(key)
        answers_from, chunk = self._chunks[key]
        return chunk if answers_from <= position else None

    def put(self, file: int, answers_from: int, chunk: Chunk) -> None:
        key = file, chunk[0] + len(chunk[1])
        if key in self._chunks:
            self._drop(key)
        self._chunks[key] = answers_from, chunk
        insort(self._keys, key)
        self._size += _weight(chunk)
        while self._size > CACHE_BYTES and len(self._chunks) > 1:
            self._drop(next(iter(self._chunks)))

    def _drop(self, key: tuple[int, int]) -> None:
        self._size -= _weight(self._chunks.pop(key)[1])
        del self._keys[bisect_right(self._keys, key) - 1]


def _weight(chunk: Chunk) -> int:
    return len(chunk[1]) + 512  # With the objects that keep it.


class OpenFile:
    """A file's content, and a decoder that stays where it stopped, so that reading in order decodes once."""

    def __init__(self, content: Content) -> None:
        self.content = content
        self._chunks: Iterator[Chunk] | None = None
        self._reached = 0

    def decode_to(self, position: int) -> Iterator[tuple[int, Chunk]]:
        """Chunks up to the first with a byte at or after `position`, each with the end of the one before."""
        content, previous = self.content, self._reached
        is_near = position == previous or content.offset_of(position) == content.offset_of(previous - 1)
        if self._chunks is None or position < previous or not is_near:
            content.end_reads()
            entry = content.entry_for(position)
            self._chunks, previous = filter(None, content.read(entry, entry)), -1
        for chunk in self._chunks:
            self._reached = chunk[0] + len(chunk[1])
            yield chunk[0] if previous < 0 else previous, chunk
            if (previous := self._reached) > position:
                return


class Access:
    """Safe to share between threads, and to inherit through a fork. It fills `maps` as plain files are opened."""

    def __init__(self, files: list[FileSplit], framing: Framing, maps: list[memoryview | None]) -> None:
        self._files = files
        self._framing = framing
        self._maps = maps
        self._mapped: deque[int] = deque()
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._open: OrderedDict[int, OpenFile] = OrderedDict()
        self._cache = DecodedCache()
        self._process = os.getpid()

    @contextmanager
    def opened(self, file: int) -> Iterator[OpenFile]:
        """The file, for the caller alone. It is checked against its version before, and closed after a failure."""
        if self._process != os.getpid():  # The parent's connections and lock are not the child's to use.
            self._start_afresh()
        with self._lock:
            opened = self._open.pop(file, None) or self._open_file(file)
            try:
                if opened.content.source.verify is not None:
                    opened.content.source.verify()
                yield opened
            except BaseException:
                opened.content.close()
                raise
            self._open[file] = opened
            if len(self._open) > MOST_OPEN:
                self._open.popitem(last=False)[1].content.close()

    def _open_file(self, file: int) -> OpenFile:
        # A store fetches ahead within the split that it opens, so this one is empty.
        content = self._framing.open(self._files[file]._replace(length=0), threads=1)
        if type(content) is Content and isinstance(content.source, LocalSource) and self._maps[file] is None:
            self._maps[file] = content.source.map_whole()
            self._mapped.append(file)
            if len(self._mapped) > MOST_MAPS:
                self._maps[self._mapped.popleft()] = None
        return OpenFile(content)

    def read(self, file: int, position: int, length: int) -> bytes:
        """`length` decoded bytes from `position`; fewer only at the end of the file."""
        with self.opened(file) as opened:
            if type(opened.content) is Content:
                return opened.content.source.read(position, length) if length else b""
            pieces = []
            while length and (chunk := self._cache.get(file, position) or self._decode(file, opened, position)):
                start, data = chunk
                skip = max(position - start, 0)
                pieces.append(data[skip : skip + length])
                position, length = start + len(data), length - len(pieces[-1])
            return b"".join(pieces)

    def _decode(self, file: int, opened: OpenFile, position: int) -> Chunk | None:
        for answers_from, chunk in opened.decode_to(position):
            self._cache.put(file, answers_from, chunk)
            if chunk[0] + len(chunk[1]) > position:
                return chunk
        return None

    def close(self) -> None:
        """Let go of every file, map and cached chunk. A later read opens what it needs again."""
        if self._process != os.getpid():
            self._start_afresh()
        with self._lock:
            while self._mapped:
                self._maps[self._mapped.pop()] = None
            while self._open:
                self._open.popitem()[1].content.close()
            self._cache = DecodedCache()
