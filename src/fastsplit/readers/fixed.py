"""Records of one length, with nothing between them."""

from typing import Any

from fastsplit._kernels.finders import Finder, FixedFinder
from fastsplit._kernels.scanner import Scanner
from fastsplit.codecs.content import Content
from fastsplit.errors import ConfigError
from fastsplit.readers.framing import Framing
from fastsplit.readers.options import parse_count
from fastsplit.readers.unsplit import UnsplitContent
from fastsplit.splits import FileSplit


class FixedLengthFraming(Framing):
    terminator = b""

    def __init__(self, *, record_length: int, **options: Any) -> None:
        super().__init__(**{**options, "binary": True})
        self.record_length = parse_count("record_length", record_length, 1)
        if self.record_length > self.rules.max_length:
            raise ConfigError(f"record_length is over max_record_length, {self.rules.max_length} bytes")

    def finder(self) -> Finder:
        return FixedFinder(self.record_length)

    def _adapt(self, content: Content, threads: int | None) -> Content:
        # A block does not know how many bytes come before it, and so where in a record it begins.
        return content if content.codec is None else UnsplitContent(content, self.encoding, threads)

    def _scan_part(self, content: Content, split: FileSplit) -> Scanner:
        if content.codec is None:  # A record belongs to the split that holds its first byte.
            first, stop = (min(at + -at % self.record_length, 1 << 62) for at in (split.start, split.end))
            split = split._replace(
                first=first if split.first is None else split.first,
                stop=stop if split.stop is None else split.stop,
            )
        return super()._scan_part(content, split)
