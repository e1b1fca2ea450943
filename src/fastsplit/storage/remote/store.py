"""Any fsspec file system as a store. Subclasses make use of what their protocols add."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any, ClassVar, NamedTuple, TypeVar

from fastsplit.errors import ConfigError, InputNotFoundError, missing_extra
from fastsplit.splits import FileSplit
from fastsplit.storage import urls
from fastsplit.storage.remote.failures import PassingError, translated, wait_to_retry
from fastsplit.storage.remote.loop import shared_filesystem
from fastsplit.storage.remote.reply import Reply, Version
from fastsplit.storage.remote.source import fetch_whole, is_small_and_whole, open_source
from fastsplit.storage.store import END, BlockLocation, FileStatus, Kind, Source, Store
from fastsplit.storage.streams import READ_SIZE

T = TypeVar("T")

LARGEST_CUT_MEMBER = 16 << 20

# What fsspec's file systems call the thing that changes with a file's content, best first.
_TAGS = ("ETag", "etag", "generation", "sha", "hex", "CRC", "mtime", "modify", "last_modified", "updated", "created")


class Connection(NamedTuple):
    filesystem: Any
    root: str  # What the file system calls the origin, with a slash after it.
    lock: AbstractContextManager[Any] | None = None  # For a file system that serves one thread at a time.


class RemoteStore(Store):
    """Lists and reads URLs of one scheme. The paths that it gives out have no credentials."""

    library: ClassVar[str] = "fsspec"
    extra: ClassVar[str] = "remote"

    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self._secrets: dict[str, urls.Secret] = {}
        self._connections: dict[tuple[int, str], Connection] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_connections": {}}

    def absolute(self, path: str) -> str:
        url = urls.parse(path)
        if any(url.secret) and self._secrets.setdefault(url.origin, url.secret) != url.secret:
            raise ConfigError("the inputs give two logins for one host", str(url), None, "Make a format for each")
        return str(url)

    def status(self, path: str) -> FileStatus | None:
        try:
            return self._ask(self._status, path)
        except InputNotFoundError:
            return None

    def children(self, directory: str, wanted: Callable[[str], object]) -> list[FileStatus]:
        named = self._ask(self._children, directory)
        return [child for name, child in sorted(named, key=lambda each: each[0]) if wanted(name)]

    def block_locations(self, file: FileStatus) -> list[BlockLocation]:
        return []

    def open(self, split: FileSplit) -> Source:
        return open_source(self, self.absolute(split.path), split)

    def is_concurrent(self, path: str) -> bool:
        """It connects, so that the threads which follow do not race to."""
        connection = self._connections.get((os.getpid(), urls.parse(path).origin))
        return (connection or self._ask(lambda connection, _: connection, path)).lock is None

    def fetcher(self, split: FileSplit) -> Callable[[FileSplit], FileSplit] | None:
        if is_small_and_whole(split) and self.is_concurrent(path := self.absolute(split.path)):
            return partial(fetch_whole, self, path)
        return None

    def fetch(self, path: str, start: int, end: int) -> Reply:
        """Ask for the bytes from `start` to `end`, which may be `END`. Read them under `errors_of`."""
        return self._ask(self._fetch, path, start, end)

    def is_intact(self, planned: Version, found: Version) -> bool:
        """Whether a file in the state `found` holds the bytes that were planned."""
        return (planned.size, planned.tag) == (found.size, found.tag)

    def errors_of(self, path: str) -> AbstractContextManager[None]:
        """A context in which the libraries' errors become ours."""
        return translated(path, self._credentials(path))

    def _credentials(self, path: str) -> Iterator[object]:
        """A generator, so that it costs nothing until there is an error."""
        yield self._options
        yield self._secret(urls.parse(path))

    def _secret(self, url: urls.Url) -> urls.Secret:
        return self._secrets.get(url.origin, urls.Secret())

    def _ask(self, request: Callable[..., T], path: str, *arguments: Any) -> T:
        """Make a request about `path`, and again after a failure that may pass."""
        url = urls.parse(path)
        if url.has_label and url.origin not in self._secrets:
            remedy = "Read the split through a format that was given the full URL"
            raise ConfigError("a split does not hold its URL's query or chain", path, None, remedy)
        failures = count()
        while True:
            try:
                with self.errors_of(path):
                    connection = self._connection(url)
                    with connection.lock or nullcontext():
                        return request(connection, url, *arguments)
            except PassingError as error:
                self._connections.pop((os.getpid(), url.origin), None)
                self._after_failure(next(failures), error)

    def _after_failure(self, failures: int, error: PassingError) -> None:
        wait_to_retry(failures, error)

    def _connection(self, url: urls.Url) -> Connection:
        key = os.getpid(), url.origin
        if (connection := self._connections.get(key)) is None:
            from importlib.util import find_spec

            if find_spec(self.library) is None:
                raise missing_extra(self.library, self.extra)
            connection = self._connections[key] = self._connect(url)
        return connection

    def _connect(self, url: urls.Url) -> Connection:
        import fsspec

        login, tail = self._secret(url)
        origin = url._replace(user=login or ("" if url.has_label else url.user)).origin
        # A name is added to the origin and taken off the answer, to learn how the file system spells paths.
        probe = f"{origin}/x{tail if tail[:1] == ':' else ''}"

        def connect() -> Connection:
            filesystem, path = fsspec.core.url_to_fs(probe, **self._options, skip_instance_cache=True)
            return Connection(filesystem, path.removesuffix("x"))

        if fsspec.get_filesystem_class(url.scheme.partition("::")[0]).async_impl:
            connection: Connection = shared_filesystem((probe, self._options), connect)
            return connection
        return connect()._replace(lock=threading.Lock())  # FTP, SFTP and archives need it.

    def _inner_path(self, connection: Connection, url: urls.Url) -> str:
        tail = self._secret(url).tail
        path = (connection.root + url.path.lstrip("/")).rstrip("/") or connection.root
        return path + tail if tail[:1] == "?" else path

    def _status(self, connection: Connection, url: urls.Url) -> FileStatus:
        connection.filesystem.invalidate_cache()
        return self._describe(str(url), connection.filesystem.info(self._inner_path(connection, url)))

    def _children(self, connection: Connection, url: urls.Url) -> list[tuple[str, FileStatus]]:
        """The name and status of everything in a directory."""
        directory, named = self._inner_path(connection, url), []
        connection.filesystem.invalidate_cache()
        for info in connection.filesystem.ls(directory, detail=True):
            path = info["name"].rstrip("/")
            if path.strip("/") != directory.strip("/"):  # Some list the marker of the directory itself.
                name = path.rpartition("/")[2]
                if info["type"] not in ("file", "directory"):
                    info = connection.filesystem.info(path)  # A link.
                named.append((name, self._describe(join(str(url), name), info)))
        return named

    def _describe(self, path: str, info: Mapping[str, Any]) -> FileStatus:
        if info["type"] == "directory":
            return FileStatus(path, 0, None, Kind.DIRECTORY)
        tag = next((info[name] for name in _TAGS if info.get(name) is not None), "")
        # One file system can give a time or an ETag in one form when it lists, and in another for one file.
        tag = str(tag.timestamp() if isinstance(tag, datetime) else tag).strip('"')
        if (size := info.get("size")) is None:
            return file_status(path, Version(None, tag, False))
        # zipfile reads a member from its top to reach any offset, so ranges of a large one would take quadratic time.
        return file_status(path, Version(int(size), tag, "compress_type" not in info or size <= LARGEST_CUT_MEMBER))

    def _version(self, connection: Connection, url: urls.Url) -> Version:
        status = self._status(connection, url)
        if status.version is None:
            raise IsADirectoryError
        return Version.parse(status.version)

    def _fetch(self, connection: Connection, url: urls.Url, start: int, end: int) -> Reply:
        """The bytes come with no version. But if the file is as planned after they were read, so are they."""
        from fsspec import AbstractFileSystem

        filesystem, path = connection.filesystem, self._inner_path(connection, url)
        if end == END:
            version, file = self._version(connection, url), filesystem.open(path, "rb")
            return Reply(version, 0, iter(partial(file.read, READ_SIZE), b""), file.close)
        # The inherited method opens a file, which would read 5 MiB beyond the range.
        is_inherited = getattr(filesystem.cat_file, "__func__", None) is AbstractFileSystem.cat_file
        try:
            data = filesystem.cat_file(path, start=start, end=end, **({"block_size": 4096} if is_inherited else {}))
        except Exception:
            version = self._version(connection, url)
            if start < (version.size or 0):
                raise
            return Reply(version, start, iter(()))
        version = self._version(connection, url)
        return Reply(version, 0 if len(data) == version.size else start, iter((data,)))


def file_status(path: str, version: Version) -> FileStatus:
    return FileStatus(path, version.size or 0, str(version))


def join(directory: str, name: str) -> str:
    return directory + name if directory.endswith("/") else f"{directory}/{name}"
