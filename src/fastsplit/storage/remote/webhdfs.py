"""HDFS through its REST API, which adds block sizes and locations to what fsspec gives."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

from fastsplit.storage import urls
from fastsplit.storage.overlap import REQUESTS, overlapped, recall
from fastsplit.storage.remote.failures import http_error
from fastsplit.storage.remote.http import TIMEOUT
from fastsplit.storage.remote.reply import Reply, Version
from fastsplit.storage.remote.store import Connection, RemoteStore
from fastsplit.storage.store import BlockLocation, FileStatus
from fastsplit.storage.streams import READ_SIZE

T = TypeVar("T")

LOCATED_SIZE = 8 << 20  # Locations take a request for each file. Below this size they would not repay it.


class WebHdfsStore(RemoteStore):
    library = "requests"

    def _connect(self, url: urls.Url) -> Connection:
        connection = super()._connect(url)
        session = connection.filesystem.session
        session.request = partial(session.request, timeout=TIMEOUT)  # fsspec sets none.
        for adapter in session.adapters.values():  # A smaller pool would drop connections, each with a warning.
            adapter.init_poolmanager(REQUESTS, REQUESTS)
        return connection._replace(lock=None)

    def _ask(self, request: Callable[..., T], path: str, *arguments: Any) -> T:
        """On a thread that can be left behind, since nothing interrupts a wait on a socket but in the main one."""
        ask = super()._ask
        (answer,) = overlapped(lambda path: ask(request, path, *arguments), [path])
        return answer

    def _describe(self, path: str, info: Mapping[str, Any]) -> FileStatus:
        status = super()._describe(path, {**info, "mtime": f"{info.get('fileId', '')}@{info['modificationTime']}"})
        return status._replace(block_size=info.get("blockSize") or status.block_size)

    def is_intact(self, planned: Version, found: Version) -> bool:
        """HDFS never writes over a file's bytes, so the same file with more of them was only appended to."""
        file_id = planned.tag.partition("@")[0]
        has_grown = file_id != "" and found.tag.startswith(f"{file_id}@") and (found.size or 0) > (planned.size or 0)
        return has_grown or super().is_intact(planned, found)

    def is_located(self, file: FileStatus) -> bool:
        return file.size >= min(file.block_size, LOCATED_SIZE)

    def block_locations(self, file: FileStatus) -> list[BlockLocation]:
        if (known := recall(self.block_locations, file)) is not None:
            return known
        return self._ask(self._locate, file.path, file.size) if self.is_located(file) else []

    def _locate(self, connection: Connection, url: urls.Url, size: int) -> list[BlockLocation]:
        path = self._inner_path(connection, url)
        try:
            answer = connection.filesystem._call("GETFILEBLOCKLOCATIONS", path=path, offset=0, length=size)
        except ValueError:  # The server does not know the operation, and hosts are only a hint.
            return []
        return [
            BlockLocation(
                block["offset"],
                block["length"],
                tuple(block["hosts"]),
                tuple(place.rpartition("/")[0] for place in block.get("topologyPaths", ())),
            )
            for block in answer.json()["BlockLocations"]["BlockLocation"]
        ]

    def _fetch(self, connection: Connection, url: urls.Url, start: int, end: int) -> Reply:
        """fsspec's own read would take a DataNode's error page for data."""
        pieces: list[bytes] = []
        try:
            pieces.extend(self._open(connection, url, start, end))
        except Exception:
            if not pieces and start < (self._version(connection, url).size or 0):
                raise
        return Reply(self._version(connection, url), start, iter(pieces))

    def _open(self, connection: Connection, url: urls.Url, start: int, end: int) -> Iterator[bytes]:
        filesystem, path = connection.filesystem, self._inner_path(connection, url)
        response = filesystem._call("OPEN", path=path, offset=start, length=end - start, redirect=False)
        if response.is_redirect:  # To a DataNode. A gateway sends the bytes itself.
            response = filesystem.session.get(filesystem._apply_proxy(response.headers["Location"]), stream=True)
        with response:
            if response.status_code != 200:
                raise http_error(response.status_code, str(url))
            yield from response.iter_content(READ_SIZE)
