"""Records of several lines, each begun by a line that matches a pattern."""

import re
from typing import Any

from fastsplit._kernels.align import Aligner, LineAligner
from fastsplit._kernels.entries import EntryFinder, LineMatcher
from fastsplit._kernels.finders import Finder
from fastsplit.errors import ConfigError
from fastsplit.readers.encodings import find_encoding
from fastsplit.readers.framing import Framing


class MultiLineFraming(Framing):
    def __init__(self, *, record_start: str | bytes | re.Pattern[Any], **options: Any) -> None:
        super().__init__(**options)
        try:
            pattern = re.compile(record_start)
        except (re.error, TypeError) as error:
            raise ConfigError(f"record_start is not a regular expression: {error}") from None
        # Bad text is reported with its record, and must not stop the search for where records begin.
        encoding = self.encoding
        errors = "replace" if encoding.errors == "strict" or encoding.is_transcoded else encoding.errors
        name = "utf-8" if encoding.is_transcoded else encoding.name
        decoder = find_encoding(name, errors, isinstance(pattern.pattern, bytes)).decoder
        self._matcher = LineMatcher(pattern.match, decoder, self.rules.max_length + 1, *_prefix(pattern))

    def finder(self) -> Finder:
        return EntryFinder(self._matcher)

    def aligner(self) -> Aligner:
        return LineAligner(self._matcher)


def _prefix(pattern: re.Pattern[Any]) -> tuple[bytes, bool]:
    """For each leading character of the pattern that stands at a fixed place, which ASCII characters fit it,
    and whether those characters are the whole pattern. A call to `re` costs ten times the scan of a line.
    """
    from re import _compiler, _parser  # type: ignore[attr-defined]

    parsed = _parser.parse(pattern.pattern, pattern.flags)
    tables: list[bytes] = []

    def add(items: Any) -> bool:
        for operation, argument in items:
            kind = operation.name
            if kind in ("LITERAL", "NOT_LITERAL", "IN", "ANY"):
                single = _compiler.compile(_parser.SubPattern(parsed.state, [(operation, argument)]), pattern.flags)
                chars = [bytes([c]) if isinstance(pattern.pattern, bytes) else chr(c) for c in range(128)]
                tables.append(bytes(single.match(char) is not None for char in chars))
            elif kind in ("MAX_REPEAT", "MIN_REPEAT"):
                least, most, repeated = argument
                if not all(add(repeated) for _ in range(least)) or most != least:
                    return False
            elif kind == "SUBPATTERN" and argument[1:3] == (0, 0):  # A group that sets no flags.
                if not add(argument[3]):
                    return False
            elif not (kind == "AT" and argument.name == "AT_BEGINNING" and not tables):
                return False
            if len(tables) > 64:
                return False
        return True

    decides = add(parsed)
    return b"".join(tables), decides
