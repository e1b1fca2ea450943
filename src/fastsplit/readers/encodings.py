"""How an encoding is read: scanned as it is, or transcoded to UTF-8 first."""

import codecs
from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from fastsplit._kernels.text import Decoder
from fastsplit._kernels.unicode import to_utf8
from fastsplit.errors import ConfigError, undecodable
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.heap import keep_freed_memory
from fastsplit.storage.store import Buffer, Source

_STEP = 512 << 10
_UNDEFINED = "\ufffe"  # In a decoding table.


class Encoding(NamedTuple):
    name: str
    errors: str
    decoder: Decoder  # For the bytes that are scanned.
    is_transcoded: bool

    def encode(self, option: str, value: str | bytes) -> bytes:
        """A delimiter or separator, as it stands in the bytes that are scanned."""
        if not isinstance(value, str | bytes | bytearray):
            raise ConfigError(f"{option} must be str or bytes, got {value!r}")
        if not value:
            raise ConfigError(f"{option} must not be empty")
        try:
            if self.is_transcoded:
                return (value if isinstance(value, str) else value.decode(self.name)).encode()
            return value.encode(self.name) if isinstance(value, str) else bytes(value)
        except UnicodeError:
            raise ConfigError(f"{option} {value!r} is not text in {self.name}") from None

    def transcode(self, chunks: Iterable[Buffer], source: Source, threads: int) -> Generator[Buffer, None, None]:
        """The same text in UTF-8. Decoding needs the GIL, but encoding can run beside the reader."""
        keep_freed_memory()
        jobs = (Job(map(to_utf8, [text])) for text in self._decode(chunks, source))
        return run_ahead(jobs, min(threads, 2), len)

    def _decode(self, chunks: Iterable[Buffer], source: Source) -> Iterator[str]:
        """The text before an undecodable byte comes before the error."""
        decoder = codecs.getincrementaldecoder(self.name)(self.errors)
        offset = 0
        for data in chain(source.owned(chunks, _STEP), [b""]):
            state = decoder.getstate()
            offset += len(data)
            try:
                yield decoder.decode(data, not data)
            except UnicodeDecodeError as error:
                unread = len(error.object) - error.start
                decoder.setstate(state)
                yield decoder.decode(data[: max(len(data) - unread, 0)])
                problem = f"byte {error.object[error.start]:#04x} is not valid {self.name}"
                raise undecodable(source.path, offset - unread, problem) from error
            except UnicodeError as error:  # UTF-16 with no byte order mark.
                raise undecodable(source.path, 0, str(error)) from error


@lru_cache
def find_encoding(name: str, errors: str, binary: bool) -> Encoding:
    try:
        " ".encode(name)  # Unlike `codecs.lookup`, this refuses codecs that are not for text.
        codecs.lookup_error(errors)
    except (LookupError, TypeError, UnicodeError) as error:
        raise ConfigError(f"encoding={name!r} with errors={errors!r} cannot be used: {error}") from None
    name = codecs.lookup(name).name.removesuffix("-sig")
    table = None if name == "utf-8" else _single_byte_table(name)
    if name == "utf-8" or table is not None:
        return Encoding(name, errors, Decoder(None if binary else name, errors, table), False)
    if binary:
        remedy = "Leave out one of the two"
        raise ConfigError(f"records in {name} are found by decoding, which binary=True forbids", remedy=remedy)
    return Encoding(name, errors, Decoder("utf-8", "surrogatepass", None), True)


def _single_byte_table(name: str) -> str | None:
    """Each byte's character, if the encoding has one for each and extends ASCII."""
    table = ""
    for byte in range(256):
        try:
            char = codecs.getincrementaldecoder(name)().decode(bytes([byte]))
        except UnicodeError:
            char = _UNDEFINED
        if len(char) != 1 or char > "\uffff" or byte < 128 and char != chr(byte):
            return None
        table += char
    return table
