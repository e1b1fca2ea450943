"""Records that are whole files."""

from collections.abc import Callable, Iterable
from typing import Any

from fastsplit._kernels.finders import Finder, WholeFinder
from fastsplit._kernels.scanner import Scanner
from fastsplit.codecs.content import Chunk, Content
from fastsplit.errors import ConfigError
from fastsplit.readers.framing import Framing, Verify, starts_at_top
from fastsplit.splits import FileSplit


class WholeFileFraming(Framing):
    has_file_keys = True

    def __init__(self, *, key: Callable[[str], Any] | None = None, **options: Any) -> None:
        super().__init__(**options)
        if key is not None and not callable(key):
            raise ConfigError(f"key must be a function of a path, got {key!r}")
        if self.skip_header:
            raise ConfigError("skip_header would pass over whole files", remedy="Leave it out")
        self._key = key
        self._is_text = self.encoding.decoder.encoding is not None
        self.terminator = b"\n" if self._is_text else b""

    def finder(self) -> Finder:
        return WholeFinder(self._is_text)

    def scan_file(self, chunks: Iterable[Chunk], path: str, verify: Verify) -> Scanner:
        scanner = Scanner(self.finder(), self.rules, chunks, path, verify, True)
        scanner.key = key = path if self._key is None else self._key(path)
        if key is None:
            raise ConfigError("the key function returned None", path, None, "Return a key for every file")
        return scanner

    def _scan_part(self, content: Content, split: FileSplit) -> Scanner:
        """The record belongs to the split that holds the file's first byte."""
        source = content.source
        if starts_at_top(split) and split.stop != 0 and (split.length or not source.size):
            return self.scan_file(filter(None, content.read(0, source.size)), source.path, source.verify)
        return Scanner(Finder(), self.rules, (), source.path, None, False)
