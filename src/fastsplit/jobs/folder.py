"""A run folder: files that appear whole or not at all, written by one run at a time."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from fastsplit.errors import ConfigError, FastsplitError, OutputError
from fastsplit.storage.atomic import replacing

# Listings pass over names that begin with "_", so the folder can be the input of the next run.
PLAN = "_plan.json"
LOCK = "_lock"
SUCCESS = "_SUCCESS"
PARTIAL = "_partial-"

# The lock on a file is the process's: workers that are forked do not hold it, but all threads do.
_held: dict[tuple[int, int, int], "RunFolder"] = {}


class RunFolder:
    """Entering it makes the folder if need be, and takes its lock."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        if not os.fspath(path) or "://" in os.fspath(path):
            raise ConfigError("the output folder must be a local path")
        self.path = Path(path).absolute()

    def __enter__(self) -> Self:
        with self._reporting(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            names = self.names()
            if PLAN not in names and any(name not in (LOCK, "lost+found") and not _is_partial(name) for name in names):
                raise ConfigError("the folder has files but no plan", str(self.path), None, "Name a new or empty one")
            status = self.path.stat()
            self._key = os.getpid(), status.st_dev, status.st_ino
            if _held.setdefault(self._key, self) is not self:
                raise self._busy()
            try:
                self._lock = self._take_lock()
            except BaseException:
                del _held[self._key]
                raise
        return self

    def __exit__(self, *exc_info: object) -> None:
        os.close(self._lock)
        del _held[self._key]

    def _take_lock(self) -> int:
        descriptor = os.open(self.path / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            os.close(descriptor)
            if error.errno in (errno.EACCES, errno.EAGAIN):
                raise self._busy() from None
            raise
        return descriptor

    def _busy(self) -> OutputError:
        return OutputError("another run is using the folder", str(self.path), None, "Wait for it, or name another")

    def names(self) -> set[str]:
        return set(os.listdir(self.path))

    def read(self, name: str) -> bytes | None:
        with self._reporting(self.path / name), suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return None

    def write(self, name: str, data: bytes) -> None:
        with self.committing(name) as file:
            file.write(data)

    @contextmanager
    def committing(self, name: str) -> Iterator[BinaryIO]:
        """A file that takes `name` once the block has ended well and the bytes are on the disk."""
        with self._reporting(self.path / name), replacing(str(self.path / name), PARTIAL + name) as file:
            yield file

    def sync(self) -> None:
        """Put the renames so far on the disk. A part whose rename is lost in a crash is merely made again."""
        with self._reporting(self.path):
            descriptor = os.open(self.path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def tidy(self) -> None:
        """Remove what a killed run left half written."""
        for name in filter(_is_partial, self.names()):
            self.remove(name)

    def remove(self, name: str) -> None:
        with self._reporting(self.path / name):
            (self.path / name).unlink(missing_ok=True)

    @staticmethod
    @contextmanager
    def _reporting(path: Path) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if isinstance(error, FastsplitError):
                raise
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            remedy = "Make room and run again: the finished splits are kept" if is_full else "Check the folder"
            failure = OutputError(error.strerror or str(error), str(path), None, remedy)
            failure.errno = error.errno
            raise failure from None


def _is_partial(name: str) -> bool:
    return name.startswith(PARTIAL)
