"""Every error that fastsplit raises. Each is also the built-in that a caller would catch."""

from errno import EACCES, EISDIR, ENOENT
from typing import Any

__all__ = [
    "ConfigError",
    "CorruptDataError",
    "DecodeError",
    "FastsplitError",
    "FileChangedError",
    "InputError",
    "InputIsADirectoryError",
    "InputNotFoundError",
    "InputPermissionError",
    "MissingExtraError",
    "OutputError",
    "ReaderStateError",
    "RecordNotFoundError",
    "RecordTooLongError",
    "TruncatedRecordError",
    "UnsupportedFormatError",
    "WorkerError",
]


def printable(text: str) -> str:
    """Escape control characters, so that a path cannot break a line or drive a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


class FastsplitError(Exception):
    """What went wrong (`problem`), where (`path`, `offset`) and what to do about it (`remedy`)."""

    def __init__(
        self, problem: str, path: str | None = None, offset: int | None = None, remedy: str | None = None
    ) -> None:
        Exception.__init__(self, problem, path, offset, remedy)
        self.problem = problem
        self.path = path
        self.offset = offset
        self.remedy = remedy

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.path, self.offset, self.remedy), self.__dict__

    def __str__(self) -> str:
        text = f"{self.problem}. {self.remedy}." if self.remedy else self.problem
        if self.path is not None:
            offset = "" if self.offset is None else f", offset {self.offset}"
            text = f"{self.path}{offset}: {text}"
        return printable(text)


class ConfigError(FastsplitError, ValueError):
    """An option is invalid, or does not fit the input."""


class MissingExtraError(FastsplitError, ImportError):
    """A feature needs an optional library that is not installed."""


class ReaderStateError(FastsplitError, ValueError):
    """A reader was used after `close`, from two threads at once, or on both sides of a fork."""


class InputError(FastsplitError, OSError):
    """An input cannot be listed, opened or read."""


class InputNotFoundError(InputError, FileNotFoundError):
    """A path does not exist, or a pattern matches nothing."""

    errno = ENOENT


class InputPermissionError(InputError, PermissionError):
    """A file or directory may not be read."""

    errno = EACCES


class InputIsADirectoryError(InputError, IsADirectoryError):
    """A directory stands where a file is needed."""

    errno = EISDIR


class FileChangedError(InputError):
    """A file was truncated, replaced or rewritten since planning, or while it was read."""


class UnsupportedFormatError(FastsplitError, ValueError):
    """A file is a container, such as zip or Parquet, rather than a run of records."""


class CorruptDataError(FastsplitError, ValueError):
    """A file is damaged or cut short."""


class TruncatedRecordError(CorruptDataError):
    """A file ends inside a record."""


class RecordTooLongError(FastsplitError, ValueError):
    """A record is longer than `max_record_length`."""


class RecordNotFoundError(FastsplitError, IndexError, KeyError):
    """An index has no record with that number or key."""


class DecodeError(FastsplitError, UnicodeDecodeError):
    """Bytes are not text in the chosen encoding."""


class OutputError(FastsplitError, OSError):
    """A run folder cannot be written, or another run is using it."""


class WorkerError(FastsplitError, RuntimeError):
    """A worker or command died or failed, or what it made cannot be sent back."""


def input_error(error: OSError, path: str) -> InputError:
    """The error to raise in place of one from the operating system or a store."""
    if isinstance(error, InputError):
        return error
    kind: type[InputError] = InputError
    remedy = None
    if isinstance(error, FileNotFoundError):
        kind, remedy = InputNotFoundError, "Check the path"
    elif isinstance(error, PermissionError):
        kind, remedy = InputPermissionError, "Check its permissions"
    elif isinstance(error, IsADirectoryError):
        kind, remedy = InputIsADirectoryError, "Name a file"
    wrapped = kind(error.strerror or str(error), path, None, remedy)
    wrapped.errno = error.errno or wrapped.errno
    return wrapped


def started_before_fork() -> ReaderStateError:
    return ReaderStateError("the reader was started before a fork", remedy="Create it in the child")


def file_changed(path: str, how: str) -> FileChangedError:
    """The error for a file that is no longer the one that was planned."""
    return FileChangedError(f"the file changed: {how}", path, None, "Plan the splits again")


def undecodable(path: str, offset: int, detail: str) -> DecodeError:
    """The error for bytes that are not text."""
    remedy = 'Name the right encoding=, allow damage with errors="replace", or read bytes with binary=True'
    return DecodeError(detail, path, offset, remedy)


def missing_extra(library: str, extra: str) -> MissingExtraError:
    """The error for an optional library that is absent."""
    remedy = f"Install fastsplit with its {extra} extra: pip install '.[{extra}]' in its source folder"
    return MissingExtraError(f"this needs {library}", remedy=remedy)
