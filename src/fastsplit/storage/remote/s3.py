"""S3, through the client that s3fs sets up. s3fs's own `cat_file` would not tell which version it read."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from fastsplit.storage import urls
from fastsplit.storage.remote.failures import PassingError, give_up
from fastsplit.storage.remote.http import read_response
from fastsplit.storage.remote.loop import run, shared_filesystem
from fastsplit.storage.remote.reply import Reply, Version
from fastsplit.storage.remote.store import Connection, RemoteStore, file_status, join
from fastsplit.storage.store import FileStatus, Kind


class S3Store(RemoteStore):
    library = "s3fs"
    extra = "s3"

    def _connect(self, url: urls.Url) -> Connection:
        import fsspec

        options = dict(self._options)
        if login := self._secret(url).login:
            options["key"], options["secret"] = map(unquote, login.split(":", 1))

        def create() -> Any:
            filesystem = fsspec.filesystem("s3", **options, skip_instance_cache=True)
            # A reader that stands still keeps a connection, so with any limit a merge of many could wait for ever.
            filesystem.config_kwargs = {"max_pool_connections": 0, **filesystem.config_kwargs}
            run(
                filesystem, filesystem.set_session()
            )  # Now, since threads that raced to do so would each make a client.
            return filesystem

        return Connection(shared_filesystem(("s3", options), create), "")

    def _after_failure(self, failures: int, error: PassingError) -> None:
        """botocore has repeated the request already, if that could help."""
        give_up(error)

    def _status(self, connection: Connection, url: urls.Url) -> FileStatus:
        directory = FileStatus(str(url), 0, None, Kind.DIRECTORY)
        try:
            if url.path[-1:] in ("", "/"):
                raise FileNotFoundError
            head = _call(connection, "head_object", url, **_key(url))
        except (FileNotFoundError, PermissionError):  # A policy for "logs/*" refuses any word of "logs".
            if _has_children(connection, url):
                return directory
            raise
        with suppress(PermissionError):  # The right to read an object brings none to list.
            # Some tools mark a directory with an empty object of the same name.
            if head["ContentLength"] == 0 and _has_children(connection, url):
                return directory
        return file_status(str(url), _version(head["ContentLength"], head))

    def _children(self, connection: Connection, url: urls.Url) -> list[tuple[str, FileStatus]]:
        """s3fs's `ls` cannot reach keys with two slashes in a row, which would drop their records unseen."""
        directory, prefix, named = str(url), _prefix(url), []
        place: dict[str, str] = {}
        while True:
            page = _call(connection, "list_objects_v2", url, Prefix=prefix, Delimiter="/", **place)
            for entry in page.get("Contents", ()):
                if name := entry["Key"][len(prefix) :]:  # One with no name marks the directory itself.
                    named.append((name, file_status(join(directory, name), _version(entry["Size"], entry))))
            for entry in page.get("CommonPrefixes", ()):
                name = entry["Prefix"][len(prefix) : -1]
                named.append((name, FileStatus(join(join(directory, ""), name or "/"), 0, None, Kind.DIRECTORY)))
            if not page.get("IsTruncated"):
                return named
            place = {"ContinuationToken": page["NextContinuationToken"]}

    def _fetch(self, connection: Connection, url: urls.Url, start: int, end: int) -> Reply:
        try:
            answer = _call(connection, "get_object", url, **_key(url), Range=f"bytes={start}-{end - 1}")
        except OSError as error:
            if getattr(error.__cause__, "response", {}).get("Error", {}).get("Code") != "InvalidRange":
                raise
            return Reply(self._version(connection, url), start, iter(()))
        return read_response(connection.filesystem, answer["Body"].__wrapped__, str(url), start)


def _call(connection: Connection, method: str, url: urls.Url, **arguments: Any) -> Any:
    filesystem = connection.filesystem
    return run(filesystem, filesystem._call_s3(method, Bucket=url.host, **arguments, **filesystem.req_kw))


def _has_children(connection: Connection, url: urls.Url) -> bool:
    """A bucket counts as having some. A page may be empty and yet not the last."""
    page = _call(connection, "list_objects_v2", url, Prefix=_prefix(url), MaxKeys=1)
    return bool(page.get("Contents") or page.get("IsTruncated")) or not _prefix(url)


def _key(url: urls.Url) -> dict[str, str]:
    key, _, version = url.path[1:].partition("?versionId=")
    return {"Key": key, "VersionId": version} if version else {"Key": key}


def _prefix(url: urls.Url) -> str:
    return join(url.path, "")[1:]


def _version(size: int, entry: dict[str, Any]) -> Version:
    return Version(size, entry.get("ETag", "").strip('"'))
