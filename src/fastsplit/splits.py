"""Splits: small, immutable descriptions of a share of the input, made to be sent to workers."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, BinaryIO

from fastsplit.errors import ConfigError

__all__ = ["CombineFileSplit", "FileSplit", "InputSplit"]

FORMAT_VERSION = 1


class InputSplit(ABC):
    """A share of the input: `length` bytes, best read on one of `hosts`."""

    __slots__ = ()
    length: int
    hosts: tuple[str, ...]

    @property
    @abstractmethod
    def parts(self) -> tuple["FileSplit", ...]:
        """The byte ranges that make up the split, in reading order."""

    @property
    def id(self) -> str:
        """A name for the split's ranges that is the same in every process and release."""
        import hashlib

        ranges = [(part.path, part.start, part.length, part.first, part.stop) for part in self.parts]
        return hashlib.sha256(ascii(ranges).encode()).hexdigest()[:16]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The split as values that `json` can write."""

    @staticmethod
    def from_dict(data: Mapping[str, Any]) -> "InputSplit":
        """Rebuild the split that `to_dict` described."""
        try:
            fields = dict(data)
            version, kind = fields.pop("format_version"), fields.pop("type")
            if version != FORMAT_VERSION:
                raise ConfigError(
                    f"the split has format version {version!r}, and this release reads {FORMAT_VERSION}",
                    remedy="Upgrade fastsplit",
                )
            if kind == "combine":
                fields["parts"] = [InputSplit.from_dict(part) for part in fields["parts"]]
            split: InputSplit = {"file": FileSplit, "combine": CombineFileSplit}[kind](**fields)
        except ConfigError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise ConfigError(f"not a split: {error!r}", remedy="Pass the result of to_dict()") from None
        return split


_set = object.__setattr__


def _position(name: str, value: Any) -> int:
    if not hasattr(value, "__index__") or not 0 <= value < 2**63:
        raise ConfigError(f"a split's {name} must be a whole number of at least 0, got {value!r}")
    return int(value)


def host_names(hosts: Iterable[str]) -> tuple[str, ...]:
    names = tuple(hosts)
    if isinstance(hosts, str) or names and not all(isinstance(name, str) for name in names):
        raise ConfigError(f"hosts must be a list of names, got {hosts!r}")
    return names


class _Frozen(InputSplit):
    """What a frozen dataclass would give. Importing `dataclasses` takes a fifth of the command's start-up."""

    __slots__ = ()

    @abstractmethod
    def _compared(self) -> dict[str, Any]:
        """The fields that make two splits equal."""

    def __eq__(self, other: object) -> bool:
        return self._compared() == other._compared() if type(other) is type(self) else NotImplemented  # type: ignore

    def __hash__(self) -> int:
        return hash(tuple(self._compared().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._compared().items())})"

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError(f"a split cannot be changed, so neither can its {name}")

    __delattr__ = __setattr__

    def __getstate__(self) -> object:
        return super().__getstate__()  # Pickle's protocols 0 and 1 refuse slots unless this is defined.

    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        attributes, slots = state
        for name, value in (slots | (attributes or {})).items():
            _set(self, name, value)


class FileSplit(_Frozen):
    """The records of `path` whose preceding delimiter begins in `length` bytes from `start`.

    `version` is the file's fingerprint at planning; reading a file that no longer fits it is an error.
    `first` and `stop` are exact record positions, which replace the bound that `start` or the end implies.
    """

    __slots__ = ("path", "start", "length", "hosts", "version", "first", "stop")
    path: str
    start: int
    length: int
    hosts: tuple[str, ...]
    version: str | None
    first: int | None
    stop: int | None

    def __init__(
        self,
        path: str | os.PathLike[str],
        start: int,
        length: int,
        hosts: Iterable[str] = (),
        *,
        version: str | None = None,
        first: int | None = None,
        stop: int | None = None,
    ) -> None:
        if version is not None and not isinstance(version, str):
            raise ConfigError(f"a split's version must be text, got {version!r}")
        _set(self, "path", os.fsdecode(path))
        _set(self, "start", _position("start", start))
        _set(self, "length", _position("length", length))
        _set(self, "hosts", host_names(hosts))
        _set(self, "version", version)
        _set(self, "first", first if first is None else _position("first", first))
        _set(self, "stop", stop if stop is None else _position("stop", stop))

    def __str__(self) -> str:
        return f"{self.path}:{self.start}+{self.length}"

    def _compared(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FileSplit.__slots__ if name != "version"}

    def _replace(self, **changes: Any) -> "FileSplit":
        return FileSplit(**{**self._compared(), "version": self.version, **changes})

    @property
    def end(self) -> int:
        """The offset just past the split's last byte."""
        return self.start + self.length

    @property
    def parts(self) -> tuple["FileSplit", ...]:
        return (self,)

    def to_dict(self) -> dict[str, Any]:
        optional = {"version": self.version, "first": self.first, "stop": self.stop}
        return {
            "format_version": FORMAT_VERSION,
            "type": "file",
            "path": self.path,
            "start": self.start,
            "length": self.length,
            "hosts": list(self.hosts),
            **{name: value for name, value in optional.items() if value is not None},
        }


class StreamSplit(FileSplit):
    """All of standard input, a pipe or a file object. Its length is unknown, and shown as 0."""

    __slots__ = ("file",)
    file: Callable[[], BinaryIO] | None  # Gives the caller's file object.

    def __init__(self, path: str, file: Callable[[], BinaryIO] | None = None) -> None:
        super().__init__(path, 0, 0)
        _set(self, "file", file)

    def __reduce__(self) -> tuple[Any, ...]:
        self._check_portable()
        return StreamSplit, (self.path,)

    def to_dict(self) -> dict[str, Any]:
        self._check_portable()
        return super().to_dict()

    def _check_portable(self) -> None:
        if self.file is not None:
            raise ConfigError("an open stream cannot leave its process", self.path, None, "Pass a path")


class CombineFileSplit(_Frozen):
    """Several file splits, read one after another."""

    __slots__ = ("_parts", "hosts", "length")
    _parts: tuple[FileSplit, ...]
    hosts: tuple[str, ...]
    length: int

    def __init__(self, parts: Iterable[FileSplit], hosts: Iterable[str] = ()) -> None:
        parts = tuple(parts)
        if [part for part in parts if not isinstance(part, FileSplit)]:
            raise ConfigError("the parts of a combined split must be FileSplits")
        _set(self, "_parts", parts)
        _set(self, "hosts", host_names(hosts))
        _set(self, "length", sum([part.length for part in parts]))

    def __str__(self) -> str:
        return ",".join(map(str, self._parts))

    def _compared(self) -> dict[str, Any]:
        return {"parts": self._parts, "hosts": self.hosts}

    @property
    def parts(self) -> tuple[FileSplit, ...]:
        return self._parts

    def to_dict(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "type": "combine",
            "parts": [part.to_dict() for part in self._parts],
            "hosts": list(self.hosts),
        }
