"""Which bytes are a split's own: those from `align(start)` to `align(end)`."""

from collections.abc import Callable, Iterator

from fastsplit._kernels.align import Aligner
from fastsplit._kernels.between import Between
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
    opening = new_aligner() if first is None and start > 0 else None
    closing = new_aligner() if stop is None else None
    return clip(Between(content.read(start, end), opening, closing), first, stop)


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
