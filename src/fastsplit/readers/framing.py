"""Framings: how a format's files are cut into records, and the options that all of them take."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from fastsplit._kernels.align import Aligner, DelimiterAligner, LineAligner
from fastsplit._kernels.delimiters import DelimiterFinder
from fastsplit._kernels.finders import Finder
from fastsplit._kernels.lines import LineFinder
from fastsplit._kernels.scanner import Rules, Scanner
from fastsplit.codecs import CompressionCodec, CompressionCodecFactory
from fastsplit.codecs.content import Chunk, CompressedContent, Content
from fastsplit.errors import ConfigError
from fastsplit.readers.encodings import find_encoding
from fastsplit.readers.options import Size, parse_count, parse_size
from fastsplit.readers.ownership import clip, owned_chunks
from fastsplit.readers.unsplit import UnsplitContent
from fastsplit.splits import FileSplit
from fastsplit.storage.ahead import thread_count
from fastsplit.storage.stores import Stores

WINDOW_SIZE = 256 << 10  # With its bounds and the objects made from it, a window fits the L2 cache.

Verify = Callable[[], None] | None


class Header(NamedTuple):
    value: Any
    raw: bytes  # With its delimiter.


class Framing(ABC):
    """A framing holds no state of any file, so one serves all readers of a format and travels with it."""

    has_file_keys = False  # Each record's key is set by its file, rather than being its position.
    terminator = b"\n"  # What to put after a record that has nothing after it, if another is to follow.

    def __init__(
        self,
        *,
        binary: bool = False,
        encoding: str = "utf-8",
        errors: str = "strict",
        skip_header: int = 0,
        codec: str | CompressionCodec | CompressionCodecFactory | None = "auto",
        mmap: bool = True,
        threads: int | None = None,
        storage_options: Mapping[str, Any] | None = None,
        max_record_length: Size = 1 << 30,
        on_overlong: Literal["raise", "skip"] = "raise",
        **unknown: Any,
    ) -> None:
        if unknown:
            raise TypeError(f"unexpected keyword argument {next(iter(unknown))!r}")
        if on_overlong not in ("raise", "skip"):
            raise ConfigError(f'on_overlong must be "raise" or "skip", got {on_overlong!r}')
        self.encoding = find_encoding(encoding, errors, bool(binary))
        self.skip_header = parse_count("skip_header", skip_header)
        self.codec = _choose_codec(codec)
        self._threads = threads if threads is None else parse_count("threads", threads, 1)
        self.stores = Stores(mmap, storage_options, self._threads)
        limit = parse_size("max_record_length", max_record_length)
        self.rules = Rules(self.encoding.decoder, limit, on_overlong == "skip", WINDOW_SIZE, None)

    @abstractmethod
    def finder(self) -> Finder:
        """A new finder of record ends."""

    def aligner(self) -> Aligner:
        """A new finder of split boundaries."""
        return LineAligner()

    @property
    def threads(self) -> int:
        return thread_count(self._threads)

    def is_plain(self, path: str, data: bytes) -> bool:
        """Whether a file of just `data` can surely be scanned as it is."""
        codec = self.codec
        is_plain = codec.is_plain(path, data) if isinstance(codec, CompressionCodecFactory) else codec is None
        return is_plain and not self.encoding.is_transcoded

    def open(self, split: FileSplit, threads: int | None = None) -> Content:
        """The content of the split's file. The caller closes it."""
        source = self.stores.of(split.path).open(split)
        try:
            codec = self.codec.detect(source) if isinstance(self.codec, CompressionCodecFactory) else self.codec
            threads = self._threads or threads
            if codec is None or not source.head(1):
                content = Content(source)
            else:
                content = CompressedContent(source, codec, threads)
            return self._adapt(content, threads)
        except BaseException:
            source.close()
            raise

    def _adapt(self, content: Content, threads: int | None) -> Content:
        return UnsplitContent(content, self.encoding, threads) if self.encoding.is_transcoded else content

    def scan(self, content: Content, split: FileSplit) -> Scanner:
        """A scanner over the split's records."""
        source = content.source
        if source.is_stream and (split.start or split.first or split.stop is not None):
            raise ConfigError("a stream can only be read whole", source.path, None, "Save it to a file first")
        if source.is_stream or split.start == 0 and split.length >= source.size and not _is_exact(split):
            return self.scan_file(filter(None, content.read(0, source.size)), source.path, source.verify)
        return self._scan_part(content, split)

    def scan_file(self, chunks: Iterable[Chunk], path: str, verify: Verify) -> Scanner:
        """A scanner over a whole file, standing at its first record."""
        scanner = Scanner(self.finder(), self.rules, chunks, path, verify, True)
        if self.skip_header:
            scanner.skip(self.skip_header)
        return scanner

    def record_starts(self, content: Content, offsets: list[int]) -> list[int]:
        """For each of the rising `offsets`, the position of the first record after it, from one pass."""
        source = content.source
        scanner = self.scan_file(filter(None, content.read(0, source.size)), source.path, source.verify)
        starts = [scanner.seek(content.position_of(offset) + 1) if offset else 0 for offset in offsets]
        content.end_reads()
        return starts

    def _scan_part(self, content: Content, split: FileSplit) -> Scanner:
        floor = self._scan_top(content).position if self.skip_header else 0
        return self._scanner_from(floor, self.finder(), content, split)

    def _scan_top(self, content: Content) -> Scanner:
        """A scanner over the whole file that reads no more than it is asked for."""
        source = content.source
        return self.scan_file(filter(None, content.read(0, 0)), source.path, source.verify)

    def _scanner_from(self, floor: int, finder: Finder, content: Content, split: FileSplit) -> Scanner:
        """A scanner over the split's records at positions from `floor` on."""
        source = content.source
        at_top = starts_at_top(split) and floor == 0
        if not at_top and self.rules.decoder.encoding == "utf-8" and not self.encoding.is_transcoded:
            self.rules.decoder.check_top(source.path, content.top())
        chunks = clip(owned_chunks(content, split, self.aligner), floor, None)
        return Scanner(finder, self.rules, chunks, source.path, source.verify, at_top)


def starts_at_top(split: FileSplit) -> bool:
    return (split.start if split.first is None else split.first) == 0


def _is_exact(split: FileSplit) -> bool:
    return bool(split.first) or split.stop is not None


def _choose_codec(codec: object) -> CompressionCodec | CompressionCodecFactory | None:
    if isinstance(codec, str):
        factory = CompressionCodecFactory.default()
        return factory if codec == "auto" else factory.get_codec_by_name(codec)
    if codec is None or isinstance(codec, CompressionCodec | CompressionCodecFactory):
        return codec
    raise ConfigError(f"codec must be a name, a CompressionCodec or None, got {codec!r}")


class LineFraming(Framing):
    """Records end at `delimiter`, or at LF, CR or CRLF if there is none."""

    def __init__(self, *, delimiter: str | bytes | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.delimiter = delimiter if delimiter is None else self.encoding.encode("delimiter", delimiter)
        self.terminator = self.delimiter or b"\n"

    def finder(self) -> Finder:
        return LineFinder() if self.delimiter is None else DelimiterFinder(self.delimiter)

    def aligner(self) -> Aligner:
        return LineAligner() if self.delimiter is None else DelimiterAligner(self.delimiter)
