"""What a store answers when it is asked for bytes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple


class Version(NamedTuple):
    """One state of a remote file. As text it reads `ranged:size:tag`, or `whole:size:tag`."""

    size: int | None  # None if the server does not say.
    tag: str  # The ETag, or else the best that the store has. It may be empty.
    is_ranged: bool = True  # The file can be read from any offset.

    def __str__(self) -> str:
        return f"{'ranged' if self.is_ranged else 'whole'}:{'' if self.size is None else self.size}:{self.tag}"

    @classmethod
    def parse(cls, text: str) -> "Version":
        """A text that is no version gives one that fits no file."""
        match text.split(":", 2):
            case ["ranged", size, tag] if size.isdecimal():
                return cls(int(size), tag)
            case ["whole", size, tag] if size.isdecimal() or not size:
                return cls(int(size) if size else None, tag, False)
        return cls(None, f"not {text}")


def _nothing() -> None:
    pass


class Reply(NamedTuple):
    """Bytes of `version` from `offset` on, which is 0 if the server ignored the range. They may end early."""

    version: Version
    offset: int
    pieces: Iterator[bytes]
    close: Callable[[], object] = _nothing
    marks_end: bool = True  # False if a body of unknown size ends just as a dropped connection would.
