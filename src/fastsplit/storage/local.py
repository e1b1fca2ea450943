"""Local files, read through memory maps."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from itertools import accumulate, repeat

from fastsplit._kernels import files
from fastsplit._kernels.maps import Map
from fastsplit._kernels.versions import PinnedFile
from fastsplit.errors import FileChangedError, file_changed, input_error
from fastsplit.splits import FileSplit
from fastsplit.storage.ahead import Job, run_ahead, thread_count
from fastsplit.storage.store import (
    DEFAULT_BLOCK_SIZE,
    BlockLocation,
    Buffer,
    FileStatus,
    Kind,
    Source,
    Store,
)
from fastsplit.storage.streams import STDIN, StreamSource, open_stream
from fastsplit.storage.urls import local_path

MAP_SIZE = 8 << 20  # A file is mapped a piece at a time, which keeps resident memory flat.
READ_SIZE = 256 << 10  # Up to this size, one read is faster than a map.
EXAMINE_STEP = 1024  # The files of a larger directory are examined this many at a time, on threads.
ACTIVE_SECONDS = 24 * 3600  # A file modified this recently may still be growing.
HOSTS = ("localhost",)

_NOT_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENAMETOOLONG)


class LocalStore(Store):
    def __init__(self, mmap: bool = True, threads: int | None = None) -> None:
        self._mmap = mmap
        self._threads = threads

    def absolute(self, path: str) -> str:
        if path == STDIN:
            return path
        path = local_path(path)
        if not path.startswith("/"):
            path = f"{os.getcwd()}/{path}"
        # Dropping `..` would be wrong after a symbolic link.
        return path if "/.." in path else os.path.normpath(path)

    def status(self, path: str) -> FileStatus | None:
        if path == STDIN:
            return FileStatus(path, 0, None, Kind.STREAM)
        found = _examine([path])
        return found[0] if found else None

    def children(self, directory: str, wanted: Callable[[str], object]) -> list[FileStatus]:
        try:
            names = sorted(filter(wanted, os.listdir(directory)))
        except OSError as error:
            raise input_error(error, directory) from None
        prefix = directory.rstrip("/") + "/"
        paths = [prefix + name for name in names]
        jobs = (Job(map(_examine, [paths[at : at + EXAMINE_STEP]])) for at in range(0, len(paths), EXAMINE_STEP))
        threads = thread_count(self._threads) if len(paths) > EXAMINE_STEP else 1
        # A pipe or socket that lies about in a directory is no input: opening it could wait for ever.
        stream = Kind.STREAM
        return [child for some in run_ahead(jobs, threads, len) for child in some if child.kind is not stream]

    def is_loop(self, directory: str) -> bool:
        above = accumulate(directory.split("/")[:-1], "{}/{}".format)
        return os.path.islink(directory) and any(os.path.samefile(directory, each or "/") for each in above)

    def block_locations(self, file: FileStatus) -> list[BlockLocation]:
        return [BlockLocation(0, file.size, HOSTS)] if file.size else []

    def open(self, split: FileSplit) -> Source:
        path, file = local_path(split.path), getattr(split, "file", None)
        if file is not None or path == STDIN:
            return open_stream(path, file)
        try:
            descriptor = os.open(path, os.O_RDONLY | (os.O_NONBLOCK if split.version else 0))
            try:
                if _is_stream(descriptor):
                    if split.version and not stat.S_ISREG(os.fstat(descriptor).st_mode):
                        raise file_changed(path, "it was replaced")
                    return StreamSource(path, open(descriptor, "rb", 0), owned=True)
            except BaseException:
                os.close(descriptor)
                raise
            return LocalSource(PinnedFile(path, descriptor, split.version), self._mmap)
        except FileNotFoundError as error:
            raise (file_changed(path, "it is gone") if split.version else input_error(error, path)) from None
        except OSError as error:
            raise input_error(error, path) from None


def is_same_version(path: str, old: str | None, new: str | None) -> bool:
    """Whether two listings saw a file unchanged. Of a local file, only one of them may have taken a sample."""
    if old is None or new is None or not path.startswith("/"):
        return old == new
    if old.rpartition(":")[0] != new.rpartition(":")[0]:
        return False
    try:
        LocalStore().open(FileSplit(path, 0, 0, version=old)).close()
    except FileChangedError:
        return False
    return True


def _examine(paths: list[str]) -> list[FileStatus]:
    """The status of each path that leads somewhere.

    Sampling a file's content means opening it, so it is kept for files that may be growing or are large.
    """
    sizes, versions = files.examine(paths, int(time.time()) - ACTIVE_SECONDS, DEFAULT_BLOCK_SIZE)
    # There may be millions, so they are made with no Python call for each.
    fields = zip(paths, sizes, versions, repeat(Kind.FILE), repeat(DEFAULT_BLOCK_SIZE), repeat(None))
    found: list[FileStatus] = list(map(tuple.__new__, repeat(FileStatus), fields))  # type: ignore[arg-type]
    return found if all(versions) else list(filter(None, map(_of_any_kind, found)))


def _of_any_kind(examined: FileStatus) -> FileStatus | None:
    path, code = examined.path, examined.size
    if examined.version is not None:
        return examined
    if code >= 0:
        return FileStatus(path, 0, None, Kind.DIRECTORY if stat.S_ISDIR(code) else Kind.STREAM)
    if -code not in _NOT_THERE:
        raise input_error(OSError(-code, os.strerror(-code)), path)
    return None


def _is_stream(descriptor: int) -> bool:
    """True for pipes and devices, and for the files of /proc and /sys, whose sizes mean nothing."""
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        return True
    if status.st_blocks or status.st_size > READ_SIZE:
        return False
    length = len(os.pread(descriptor, status.st_size + 1, 0))
    return length != status.st_size and os.fstat(descriptor).st_ctime_ns == status.st_ctime_ns


class LocalSource(Source):
    def __init__(self, file: PinnedFile, mmap: bool) -> None:
        self._file = file
        self._mmap = mmap
        self._head = b""
        self.path = file.path
        self.size = file.size
        self.version = file.version
        self.verify = file.verify

    def read(self, offset: int, length: int) -> bytes:
        return self._file.read(offset, length)

    def head(self, length: int) -> bytes:
        if len(self._head) < length:
            self._head = self._file.read(0, length)
        return self._head

    def chunks(self, start: int, end: int) -> Iterator[Buffer]:
        end = min(end, self.size)
        while start < end:
            chunk = self._map(start, end) or self._file.read(start, min(end - start, READ_SIZE))
            start += len(chunk)
            yield chunk

    def map_whole(self) -> memoryview | None:
        """All the file as one map, which outlives the source and holds no descriptor, if it can be mapped."""
        try:
            return memoryview(Map(self.path, self._file.descriptor, 0, self.size)) if self._mmap else None
        except OSError:
            return None

    def _map(self, start: int, end: int) -> memoryview | None:
        if self._mmap and end - start > READ_SIZE:
            length = min(end - start, MAP_SIZE - start % MAP_SIZE)
            try:
                return memoryview(Map(self.path, self._file.descriptor, start, length))
            except OSError:
                self._mmap = False  # Some file systems cannot be mapped.
        return None

    def close(self) -> None:
        self._file.close()
