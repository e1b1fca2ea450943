"""CSV rows: their dialect, their header, and where splits may part them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from fastsplit._kernels.finders import Finder
from fastsplit._kernels.maps import copy
from fastsplit._kernels.rows import RowFinder
from fastsplit._kernels.scanner import Scanner
from fastsplit.codecs.content import Chunk, Content
from fastsplit.errors import ConfigError, CorruptDataError
from fastsplit.readers.framing import Framing, Header, Verify, starts_at_top
from fastsplit.readers.scanning import ScanningRecordReader
from fastsplit.splits import FileSplit
from fastsplit.storage.ahead import failing

SEPARATORS = ",;\t|"
SAMPLE_BYTES = 16 << 10
SAMPLE_ROWS = 16

_SEPARATOR_LINE = re.compile(r'("?)sep=([^"\r\n])\1(?:[\r\n]|\Z)')  # Excel's way to name it, above the table.


class CsvFraming(Framing):
    def __init__(
        self,
        *,
        header: bool,
        sep: str | None,
        quotechar: str,
        escapechar: str | None,
        multiline: bool,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        if not isinstance(header, bool):
            raise ConfigError(f"header must be True or False, got {header!r}", remedy="See also skip_header=")
        self.has_header = header
        self.multiline = multiline
        self._quote = self._character("quotechar", quotechar)
        self._escape = escapechar if escapechar is None else self._character("escapechar", escapechar)
        if self._escape == self._quote:
            self._escape = None  # A quote that escapes itself is a doubled quote.
        self._has_sep = sep is not None
        candidates = SEPARATORS if sep is None else self._character("sep", sep)
        self._candidates = "".join(char for char in candidates if char not in (self._quote, self._escape))
        if not self._candidates:
            raise ConfigError("sep must differ from quotechar and escapechar")

    def _character(self, option: str, value: str) -> str:
        """The option's one byte, as the Latin-1 character in which samples are read."""
        encoded = self.encoding.encode(option, value)
        if len(encoded) != 1 or encoded in b"\r\n":
            raise ConfigError(f"{option} must be a character of one byte, and no line end, got {value!r}")
        return encoded.decode("latin-1")

    def finder(self, separators: str = "", at_top: bool = False) -> Finder:
        escape = -1 if self._escape is None else ord(self._escape)
        separators = separators or self._candidates
        return RowFinder(separators.encode("latin-1"), ord(self._quote), escape, self.multiline, at_top)

    def scan_file(self, chunks: Iterable[Chunk], path: str, verify: Verify) -> Scanner:
        return self._scan_with_separators(iter(chunks), path, verify)[0]

    def _scan_with_separators(self, chunks: Iterator[Chunk], path: str, verify: Verify) -> tuple[Scanner, str]:
        sample, chunks = _peek(chunks, SAMPLE_BYTES)
        if verify is not None:
            verify()
        self.rules.decoder.check_top(path, sample)
        separators, above = self._sniff(sample, path)
        scanner = Scanner(self.finder(separators, True), self.rules, chunks, path, verify, True)
        scanner.skip(above)
        header = scanner.take() if self.has_header else None
        scanner.header = header and Header(*header)
        return scanner, separators

    def _scan_part(self, content: Content, split: FileSplit) -> Scanner:
        source = content.source
        top, separators = self._scan_with_separators(filter(None, content.read(0, 0)), source.path, source.verify)
        floor = top.position
        if self.multiline:
            split = self._made_exact(content, split)
        finder = self.finder(separators, starts_at_top(split) and floor == 0)
        scanner = self._scanner_from(floor, finder, content, split)
        scanner.header = top.header
        return scanner

    def _made_exact(self, content: Content, split: FileSplit) -> FileSplit:
        """The split with the bounds that planning would give it, if it was made by hand and lacks them."""
        needs_first = split.first is None and split.start > 0
        needs_stop = split.stop is None and split.end < content.source.size
        if split.first is None and split.start >= min(split.end, content.source.size):
            return split._replace(length=0)
        if not (needs_first or needs_stop):
            return split
        first, *stop = self.record_starts(content, [split.start, split.end][: 1 + needs_stop])
        return split._replace(first=first if needs_first else split.first, stop=stop[0] if stop else split.stop)

    def _sniff(self, sample: bytes, path: str) -> tuple[str, int]:
        """The file's separator, or all that it could be, and how many rows stand above the table.

        Raise if a title stands where the header should.
        """
        text = sample.removeprefix(b"\xef\xbb\xbf").decode("latin-1")
        is_cut = len(sample) >= SAMPLE_BYTES
        candidates, above = self._candidates, self.skip_header
        if named := _SEPARATOR_LINE.match(text):
            above = max(above, 1)
            if not self._has_sep and named[2] not in (self._quote, self._escape):
                candidates = named[2]
        tables = {sep: self._rows(text, sep, above, is_cut) for sep in candidates if sep in text}
        widths = {sep: [len(row) for row in rows] for sep, rows in tables.items() if rows}
        even = [sep for sep, counts in widths.items() if min(counts) == max(counts) > 1]
        in_first_row = [sep for sep, counts in widths.items() if counts[0] > 1]
        if self.has_header:
            for sep in even or widths:
                if _begins_with_title(tables[sep]) and (even or not in_first_row):
                    remedy = "Pass over it with skip_header=; if it is the header, add header=False as well"
                    raise ConfigError("the first row looks like a title, not the header", path, None, remedy)
        return "".join(even or (in_first_row if len(in_first_row) == 1 else candidates)), above

    def _rows(self, text: str, sep: str, above: int, is_cut: bool) -> list[list[str]]:
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=sep, quotechar=self._quote, escapechar=self._escape
        )
        rows = list(islice(filter(None, islice(reader, above, None)), SAMPLE_ROWS + 1))
        return rows[:-1] if is_cut and len(rows) > 1 else rows


def _begins_with_title(rows: list[list[str]]) -> bool:
    """Whether one cell stands alone above a table. A spreadsheet pads it with empty ones."""
    filled = [number for number, row in enumerate(rows) if any(row[1:])]
    if 2 * len(filled) > len(rows):
        rows = rows[: filled[-1] + 1]  # Without the notes below the table.
    first, *_, before_last, last = rows if len(rows) > 2 else [[], [], []]
    return len(before_last) == len(last) > 1 and any(last[1:]) and not any(first[1:])


def _peek(chunks: Iterator[Chunk], length: int) -> tuple[bytes, Iterator[Chunk]]:
    """The first `length` bytes, and all the chunks again."""
    seen, sample = [], b""
    try:
        while len(sample) < length and (chunk := next(chunks, None)):
            seen.append(chunk)
            sample += copy(chunk[1][: length - len(sample)])
    except CorruptDataError as error:
        chunks = failing(error)  # The rows before the damage come first.
    return sample, chain(seen, chunks)


class CsvRecordReader(ScanningRecordReader):
    """Reads whole raw rows, keyed by their positions."""

    @property
    def header(self) -> Any:
        """The raw header row of the file being read, or None if it has none."""
        if self._parts.header is None and not self._cursor.number:
            self._cursor.start()
        return self._parts.header and self._parts.header.value
