"""Formats whose records are lines."""

from collections.abc import Iterator
from typing import Any

from fastsplit.formats.file import Paths
from fastsplit.formats.scanning import ScanningInputFormat
from fastsplit.readers.scanning import LineRecordReader


class TextInputFormat(ScanningInputFormat):
    """Read lines, each keyed by its position in its file.

    Planning options
        min_split_size, max_split_size, block_size: bytes, as ints or texts such as "64MiB"
        recursive: read subdirectories too
        path_filter: a function of a file's path that says whether to read it
        topology: a mapping or a function from a host to its rack, for ranking the hosts of splits

    Reading options
        delimiter: the `str` or `bytes` that ends a record; by default LF, CR or CRLF
        binary: give `bytes` rather than `str`
        encoding, errors: as for `open`, but always UTF-8 by default
        skip_header: how many records to pass over at the top of each file
        codec: "auto" to detect compression, None for none, or a codec or its name
        mmap: False to read local files rather than map them
        threads: the most threads that decode ahead; 1 starts none
        storage_options: passed to fsspec for URLs
        max_record_length: the longest record allowed, by default 1 GiB
        on_overlong: "raise", or "skip" to leave longer ones out and count them in `reader.skipped`
    """

    _reader_class = LineRecordReader


class KeyValueTextInputFormat(TextInputFormat):
    """Read lines as `(key, value)`, cut at the first `separator`. A line without one is all key."""

    def __init__(self, paths: Paths, *, separator: str | bytes = "\t", **options: Any) -> None:
        super().__init__(paths, **options)
        self._framing.rules.separator = self._framing.encoding.encode("separator", separator)
        self._options["separator"] = separator


def read_lines(paths: Paths, **options: Any) -> Iterator[Any]:
    """Every line of `paths`: short for `TextInputFormat(paths, **options).values()`."""
    return TextInputFormat(paths, **options).values()
