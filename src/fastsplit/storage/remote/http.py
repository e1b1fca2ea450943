"""HTTP, through the session that fsspec sets up. Its own reads trust a server to honour `Range`."""

import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any
from urllib.parse import unquote, urljoin

from fastsplit.errors import InputError
from fastsplit.storage import urls
from fastsplit.storage.overlap import overlapped
from fastsplit.storage.remote.failures import PassingError, http_error
from fastsplit.storage.remote.loop import discard, run, shared_filesystem, streamed
from fastsplit.storage.remote.reply import Reply, Version
from fastsplit.storage.remote.store import Connection, RemoteStore, file_status, join
from fastsplit.storage.store import END, FileStatus, Kind

TIMEOUT = 60  # Seconds of silence after which a connection counts as dropped.

_CONTENT_RANGE = re.compile(r"bytes (?:(\d+)-\d+|\*)/(\d+|\*)")


class HttpStore(RemoteStore):
    """A directory is a page of links whose address ends with a slash, as web servers make them."""

    library = "aiohttp"

    def _connect(self, url: urls.Url) -> Connection:
        import fsspec

        options = {"get_client": _new_session, "encoded": None, **self._options}

        def create() -> Any:
            filesystem = fsspec.filesystem("http", **options, skip_instance_cache=True)
            run(filesystem, filesystem.set_session())
            return filesystem

        return Connection(shared_filesystem(("http", options), create), "")

    def _get(self, connection: Connection, url: urls.Url, **headers: str) -> Any:
        import aiohttp
        import yarl

        filesystem, (login, query) = connection.filesystem, self._secret(url)
        options = dict(filesystem.kwargs)
        options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity", **headers}
        if login:
            user, _, password = login.partition(":")
            options["auth"] = aiohttp.BasicAuth(unquote(user), unquote(password), "utf-8")
        address = str(url._replace(user="")) + query
        # A signature covers the exact spelling, so a URL that is valid as it stands is sent as it stands.
        is_valid = re.fullmatch(r"(?:[!#$&-;=?-\[\]_a-z~]|%[0-9A-Fa-f]{2})*", address) is not None
        target = yarl.URL(address, encoded=is_valid if filesystem.encoded is None else filesystem.encoded)

        async def get() -> Any:
            session = await filesystem.set_session()
            return await session.get(target, **options)

        response = run(filesystem, get())
        if response.status not in (200, 204, 206, 416):
            discard(filesystem, response)
            raise http_error(response.status, str(url))
        return response

    def _status(self, connection: Connection, url: urls.Url) -> FileStatus:
        """A GET, because a signed URL allows no HEAD, and only a try shows whether ranges work."""
        response = self._get(connection, url, Range="bytes=0-0")
        with closing(self._reply(connection, url, response, 0)) as reply:
            if response.url.path.endswith("/") and response.content_type == "text/html":
                return FileStatus(str(url), 0, None, Kind.DIRECTORY)
            return file_status(str(url), reply.version)

    def children(self, directory: str, wanted: Callable[[str], object]) -> list[FileStatus]:
        links = self._ask(self._links, join(directory, ""))
        paths = [join(directory, links[name]) for name in sorted(links) if wanted(name)]
        return list(filter(None, overlapped(self._linked, paths)))

    def _linked(self, path: str) -> FileStatus | None:
        """A directory is taken at its link's word, since not every server knows it without the slash."""
        return FileStatus(path[:-1], 0, None, Kind.DIRECTORY) if path.endswith("/") else self.status(path)

    def _links(self, connection: Connection, url: urls.Url) -> dict[str, str]:
        links, marks_end = self._index(connection, url)
        if not marks_end and self._index(connection, url)[0] != links:
            raise PassingError("the index page was cut short", str(url))
        return links

    def _index(self, connection: Connection, url: urls.Url) -> tuple[dict[str, str], bool]:
        """The links of an index page, and whether the page is surely whole."""
        response = self._get(connection, url)
        with closing(read_response(connection.filesystem, response, str(url), 0)) as reply:
            page = b"".join(reply.pieces).decode(errors="replace")
        links = _links_in(page, str(response.url.with_query(None)))
        if not links and not re.search("Index of|Directory listing", page):  # It must not pass for an empty input.
            raise InputError("the page is no index of files", str(url), None, "Name the files")
        return links, reply.marks_end

    def _fetch(self, connection: Connection, url: urls.Url, start: int, end: int) -> Reply:
        headers = {} if end == END else {"Range": f"bytes={start}-{end - 1}"}
        return self._reply(connection, url, self._get(connection, url, **headers), start)

    def _reply(self, connection: Connection, url: urls.Url, response: Any, start: int) -> Reply:
        if response.status == 416 or response.status == 206 and _content_range(response)[1] is None:
            # The range is past the end, or the size is left out. Only an answer for the whole file tells more.
            discard(connection.filesystem, response)
            response = self._get(connection, url)
        return read_response(connection.filesystem, response, str(url), start)


def _links_in(page: str, address: str) -> dict[str, str]:
    """The names that a page links to in its own directory, each with one spelling of its link."""
    from html.parser import HTMLParser

    decoded = partial(unquote, errors="surrogateescape")
    links: dict[str, str] = {}

    class Links(HTMLParser):
        def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
            link = urljoin(address, dict(attributes).get("href") or "")
            match = re.fullmatch("([^?#]*/)([^/?#]+/?)", link)
            if tag == "a" and match and decoded(match[1]) == decoded(address):
                links.setdefault(decoded(match[2].rstrip("/")), match[2])

    Links().feed(page)
    return links


async def _new_session(**options: Any) -> Any:
    """aiohttp's defaults would end any download after five minutes, and decode bytes that offsets refer to."""
    import aiohttp

    options.setdefault("timeout", aiohttp.ClientTimeout(sock_connect=TIMEOUT, sock_read=TIMEOUT))
    if "connector" not in options:
        options["connector"] = aiohttp.TCPConnector(limit=0)  # A reader that stands still keeps a connection.
    return aiohttp.ClientSession(**{**options, "auto_decompress": False})


def _content_range(response: Any) -> tuple[int | None, int | None]:
    """Where a partial body starts, and the size of the file."""
    match = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
    first, size = match.groups("*") if match else "**"
    return None if first == "*" else int(first), None if size == "*" else int(size)


def read_response(filesystem: Any, response: Any, path: str, start: int) -> Reply:
    """The reply in an aiohttp response to a request for the bytes from `start`."""
    headers, is_partial = response.headers, response.status == 206
    offset, size = _content_range(response) if is_partial else (0, response.content_length)
    tag = headers.get("ETag", headers.get("Last-Modified", "")).removeprefix("W/").strip('"')
    reply = streamed(filesystem, response, Version(size, tag, is_partial or size == 0), offset or 0)
    problem = None
    if response.status == 416 or offset is None or offset > start or is_partial and size is None:
        problem = "the server sent another range than was asked for"
    elif headers.get("Content-Encoding") in ("br", "deflate"):
        problem = f"the server insists on the encoding {headers['Content-Encoding']}"
    if problem is not None:
        reply.close()
        raise InputError(problem, path, start, "Download the file first")
    return reply._replace(marks_end=size is not None or "chunked" in headers.get("Transfer-Encoding", "").lower())
