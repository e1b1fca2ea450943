"""Which bytes are a split's own: those from `align(start)` to `align(end)`."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain

from fastsplit._kernels.align import Aligner
from fastsplit.codecs.content import Chunk, Content
from fastsplit.splits import FileSplit


def owned_chunks(content: Content, split: FileSplit, new_aligner: Callable[[], Aligner]) -> Iterator[Chunk]:
    """The bytes of the split's records, delimiters included."""
    start, end, first, stop = split.start, split.end, split.first, split.stop
    if stop is not None:
        end = content.offset_of(stop - 1) + 1 if stop > (first or 0) else 0
    if first is not None:
        start = min(content.entry_for(first), end)
    if end == 0 or first is None and start >= end:
        return iter(())
    chunks = content.read(start, end)
    inside = iter(lambda: next(chunks, None), None)
    beyond: Iterator[Chunk] = filter(None, chunks)
    beyond = iter(()) if stop is not None else _before_boundary(beyond, new_aligner())
    if first is None and start > 0:
        return clip(_after_boundary(inside, beyond, new_aligner()), None, stop)
    return clip(chain(inside, beyond), first, stop)


def clip(chunks: Iterator[Chunk], first: int | None, stop: int | None) -> Iterator[Chunk]:
    """The bytes at positions from `first` up to `stop`."""
    return _clip(chunks, first or 0, stop) if first or stop is not None else chunks


def _clip(chunks: Iterator[Chunk], first: int, stop: int | None) -> Iterator[Chunk]:
    for position, data in chunks:
        skip, keep = max(first - position, 0), len(data) if stop is None else stop - position
        if skip < min(keep, len(data)):
            yield position + skip, memoryview(data)[skip:keep]
        if stop is not None and keep <= len(data):
            return


def _before_boundary(chunks: Iterable[Chunk], aligner: Aligner) -> Generator[Chunk, None, deque[Chunk]]:
    """Yield the bytes before the aligner's boundary. Return those after it that were read to find it."""
    held: deque[Chunk] = deque()
    released = 0
    pending = iter(chunks)
    while not aligner.found:
        if chunk := next(pending, None):
            held.append(chunk)
            aligner.feed(chunk[1])
        else:
            aligner.finish()
        while released < aligner.settled:
            position, data = held.popleft()
            length = min(aligner.settled - released, len(data))
            if length < len(data):
                held.appendleft((position + length, memoryview(data)[length:]))
            released += length
            yield position, memoryview(data)[:length]
    return held


def _after_boundary(inside: Iterator[Chunk], beyond: Iterator[Chunk], aligner: Aligner) -> Iterator[Chunk]:
    length = None

    def measured() -> Iterator[Chunk]:
        nonlocal length
        total = 0
        for chunk in inside:
            total += len(chunk[1])
            yield chunk
        length = total

    chunks = chain(measured(), beyond)
    before = _before_boundary(chunks, aligner)
    # A split inside a long record is empty. Knowing that early keeps the time for all its splits linear.
    while length is None or aligner.settled <= length + aligner.reach:
        try:
            next(before)
        except StopIteration as found:
            yield from found.value
            yield from chunks
            return
