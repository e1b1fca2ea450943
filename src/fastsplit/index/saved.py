"""The index file, whose layout docs/line-index.md gives: header, entries, segment rows, description, footer."""

import os
import stat
import struct
from binascii import crc32
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple, TypeAlias

from fastsplit._kernels.lookup import Table
from fastsplit._kernels.maps import Map
from fastsplit._kernels.versions import PinnedFile
from fastsplit.codecs import CompressionCodecFactory
from fastsplit.errors import (
    ConfigError,
    CorruptDataError,
    FastsplitError,
    UnsupportedFormatError,
    file_changed,
    input_error,
)
from fastsplit.jobs.threads import on_threads
from fastsplit.readers.fixed import FixedLengthFraming
from fastsplit.readers.framing import Framing, LineFraming
from fastsplit.splits import FileSplit
from fastsplit.storage.ahead import TICK
from fastsplit.storage.atomic import replacing
from fastsplit.storage.urls import parse, remote_scheme

Segment: TypeAlias = tuple[bytes, bytes]  # Its row and its entries.

MAGIC = b"\x89fsindex"
FORMAT_VERSION = 1
HEADER = struct.Struct("<8sQ")  # The magic and the format version.
FOOTER = struct.Struct("<QQI")  # The sizes of the rows and the description, and the CRC-32 of both.

MOST_REQUESTS = 16
REBUILD = "Build the index again"


class Description(NamedTuple):
    """What an index covers, and how to turn those files' bytes into values."""

    files: list[FileSplit]
    gap: int
    framing: Framing

    def table(self, rows: bytes, pieces: Iterable[bytes | memoryview]) -> Table:
        rules = self.framing.rules
        return Table(rows, pieces, len(self.files), self.gap, rules.decoder, rules.separator)

    def check_unchanged(self) -> None:
        """Raise unless each file is just as it was indexed. Remote ones take a request each, so several go at once."""
        files = iter(self.files)

        def check() -> None:
            for file in files:
                self._check(file)

        if any(remote_scheme(file.path) for file in self.files):
            # After a failure or Ctrl-C, no more requests are made, and one that has stalled is not waited for.
            on_threads(check, min(len(self.files), MOST_REQUESTS), lambda: deque(files, 0).clear(), TICK)
        else:
            check()

    def _check(self, file: FileSplit) -> None:
        store = self.framing.stores.of(file.path)
        try:
            status = store.status(file.path)
        except ConfigError as error:
            if parse(file.path).has_label:
                error.problem, error.remedy = "an index does not hold a URL's query or chain", "Pass it in urls="
            raise
        if status is None:
            raise file_changed(file.path, "it is gone")
        if status.size != file.length:
            raise file_changed(file.path, f"it had {file.length} bytes when it was indexed, and has {status.size}")
        if status.version != file.version:  # Two versions can differ in form alone. Reading the file decides.
            with closing(store.open(file._replace(length=0))) as source:
                source.head(1)

    def to_json(self) -> bytes:
        """Only what a lookup needs. In particular the storage options, which may be secret, are left out."""
        import json

        framing, codec, separator = self.framing, self.framing.codec, self.framing.rules.separator
        fields = {
            "files": [(file.path, file.length, file.version) for file in self.files],
            "gap": self.gap,
            "separator": separator and separator.hex(),
            "record_length": framing.record_length if isinstance(framing, FixedLengthFraming) else None,
            "binary": framing.rules.decoder.encoding is None,
            "encoding": framing.encoding.name,
            "errors": framing.encoding.errors,
            "codec": "auto" if isinstance(codec, CompressionCodecFactory) else codec and codec.name,
        }
        return json.dumps(fields, separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, text: bytes, access: Mapping[str, Any]) -> "Description":
        """`access` holds the reading options that the caller gives, which take the place of the stored ones."""
        import json

        fields = json.loads(text)
        options = {name: fields[name] for name in ("binary", "encoding", "errors", "codec")} | dict(access)
        framing: Framing
        if (length := fields["record_length"]) is None:
            framing = LineFraming(**options)
        else:
            framing = FixedLengthFraming(record_length=length, max_record_length=length, **options)
        framing.rules.separator = fields["separator"] and bytes.fromhex(fields["separator"])
        files = [FileSplit(path, 0, size, version=version) for path, size, version in fields["files"]]
        return cls(files, fields["gap"], framing)


class Saved(NamedTuple):
    path: str
    checksum: int  # It covers each segment's digest, and so tells one index from another.


def local_path(path: str | os.PathLike[str]) -> str:
    name = os.fsdecode(path)
    if remote_scheme(name):
        raise ConfigError("an index is mapped, so its own file must be local", remedy="Give a local path")
    return os.path.join(os.getcwd(), name)


def write(path: str, description: Description, segments: Iterable[Segment]) -> None:
    """Write an index as its segments come. Until it is complete, what was at `path` stays."""
    if os.path.exists(path) and os.path.realpath(path) in {os.path.realpath(file.path) for file in description.files}:
        remedy = 'Save it elsewhere, or under a name that begins with "_" or ".", which listings pass over'
        raise ConfigError("the index would replace one of its own inputs", path, None, remedy)
    rows = bytearray()
    try:
        with replacing(path) as file:
            file.write(HEADER.pack(MAGIC, FORMAT_VERSION))
            for row, entries in segments:
                rows += row
                file.write(entries)
            text = description.to_json()
            file.write(rows + text + FOOTER.pack(len(rows), len(text), crc32(text, crc32(rows))))
    except FastsplitError:
        raise
    except OSError as error:
        raise input_error(error, path) from None


def read(path: str, access: Mapping[str, Any] | Framing) -> tuple[Saved, Description, Table]:
    """Open an index, with a ready framing or with options for one. Only its entries are left unchecked."""
    try:
        with closing(PinnedFile(path, os.open(path, os.O_RDONLY | os.O_NONBLOCK), None)) as file:
            entries, rows, text, checksum = _sections(file)
    except FastsplitError:
        raise
    except OSError as error:
        raise input_error(error, path) from None
    try:
        if isinstance(access, Framing):
            description = Description.from_json(text, {"codec": None})._replace(framing=access)
        else:
            description = Description.from_json(text, access)
        return Saved(path, checksum), description, description.table(rows, [entries])
    except ConfigError:
        raise
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise damaged(path, str(error)) from error


def _sections(file: PinnedFile) -> tuple[memoryview, bytes, bytes, int]:
    header = file.read(0, HEADER.size) if stat.S_ISREG(os.fstat(file.descriptor).st_mode) else b""
    if not header.startswith(MAGIC):
        raise CorruptDataError("this is not a fastsplit index", file.path, None, "Check the path, or build it again")
    if file.size < HEADER.size + FOOTER.size:
        raise damaged(file.path, "it is cut short")
    if (version := HEADER.unpack(header)[1]) != FORMAT_VERSION:
        problem = f"the index has format version {version}, and this release reads {FORMAT_VERSION}"
        raise UnsupportedFormatError(problem, file.path, None, "Upgrade fastsplit, or build the index again")
    rows_size, text_size, checksum = FOOTER.unpack(file.read(file.size - FOOTER.size, FOOTER.size))
    entries_end = file.size - FOOTER.size - text_size - rows_size
    if entries_end < HEADER.size:
        raise damaged(file.path, "it is cut short, or its footer is wrong")
    rows, text = file.read(entries_end, rows_size), file.read(entries_end + rows_size, text_size)
    if crc32(text, crc32(rows)) != checksum:
        raise damaged(file.path, "its checksum is wrong")
    return memoryview(Map(file.path, file.descriptor, 0, entries_end))[HEADER.size :], rows, text, checksum


def damaged(path: str | None, how: str) -> CorruptDataError:
    return CorruptDataError(f"the index is damaged: {how}", path, None, REBUILD)
