"""A line reader in plain Python: the yardstick for tests and benchmarks, and never a fallback.

It shares no reading code with the rest of fastsplit. It reads plain local files, in UTF-8 or an encoding of
one byte a character.
"""

import codecs
import io
import os
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, BinaryIO, Literal

from fastsplit.errors import RecordTooLongError
from fastsplit.readers.options import Size, parse_size
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import FileSplit

_BLOCK = 1 << 16


class LineRecordReader(RecordReader):
    """Takes the arguments of `fastsplit.LineRecordReader`. Those that only tune its speed are ignored."""

    def __init__(
        self,
        split: FileSplit,
        *,
        delimiter: str | bytes | None = None,
        binary: bool = False,
        encoding: str = "utf-8",
        errors: str = "strict",
        skip_header: int = 0,
        codec: Literal["auto"] | None = "auto",
        mmap: bool = True,
        threads: int | None = None,
        storage_options: None = None,
        max_record_length: Size = 1 << 30,
        on_overlong: Literal["raise", "skip"] = "raise",
    ) -> None:
        self.path = split.path
        self._delimiter = delimiter.encode(encoding) if isinstance(delimiter, str) else delimiter
        self._text = None if binary else (encoding, errors)
        self._limit = parse_size("max_record_length", max_record_length)
        self._skip_overlong = on_overlong == "skip"
        self._file: BinaryIO = open(split.path, "rb")  # noqa: SIM115
        self._size = os.fstat(self._file.fileno()).st_size
        first = self._align(split.start) if split.first is None else split.first
        stop = self._align(split.end) if split.stop is None else split.stop
        if skip_header:
            first = max(first, self._end_of(skip_header, 0))
        self._records = self._read(first, stop)

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        return self._records

    def close(self) -> None:
        self._file.close()

    def _read(self, position: int, stop: int) -> Iterator[tuple[int, Any]]:
        delimiter, limit = self._delimiter, self._limit
        encoding, errors = self._text or ("", "")
        for records in self._blocks(position, stop):
            for raw in records:
                value = raw.rstrip(b"\r\n") if delimiter is None else raw.removesuffix(delimiter)
                if not position:
                    if raw == value == codecs.BOM_UTF8:
                        break
                    value = value.removeprefix(codecs.BOM_UTF8)
                if len(value) <= limit:
                    yield position, value.decode(encoding, errors) if encoding else value
                elif self._skip_overlong:
                    self.skipped += 1
                else:
                    raise RecordTooLongError("the record is longer than max_record_length", self.path, position)
                position += len(raw)
        self.progress = 1.0
        self.close()

    def _blocks(self, start: int, stop: int) -> Iterator[list[bytes]]:
        """The records in the bytes from `start` to `stop`, with their delimiters, a list at a time."""
        self._file.seek(start)
        rest = b""
        while start < stop and (block := self._file.read(min(max(_BLOCK, len(rest)), stop - start))):
            start += len(block)
            if self._delimiter is not None:
                *bare, rest = (rest + block).split(self._delimiter)
                yield [record + self._delimiter for record in bare]
                continue
            block = rest + block
            # Looking for LF alone is faster. The last line waits, as it may go on, or its CR may have an LF.
            lines = block.splitlines(keepends=True) if b"\r" in block else io.BytesIO(block).readlines()
            rest = lines.pop()
            yield lines
        if rest:
            yield [rest]

    def _align(self, offset: int) -> int:
        """The end of the first delimiter from `offset` on that a sequential read is sure to take."""
        delimiter = self._delimiter
        if offset == 0 or offset >= self._size:
            return min(offset, self._size)
        if delimiter is None or not any(delimiter.endswith(delimiter[:n]) for n in range(1, len(delimiter))):
            return self._end_of(1, offset)
        self._file.seek(offset)
        data, clear_from, at = b"", len(delimiter) - 1, 0
        while block := self._file.read(max(_BLOCK, len(data))):
            data += block
            while (match := data.find(delimiter, at)) >= 0:
                if match >= clear_from:
                    return offset + match + len(delimiter)
                clear_from, at = match + len(delimiter), match + 1
        return self._size

    def _end_of(self, count: int, start: int) -> int:
        """Where the first `count` records from `start` end."""
        return start + sum(map(len, islice(chain.from_iterable(self._blocks(start, self._size)), count)))
