"""Stores behind fsspec. Nothing here is imported until a URL is used."""

from collections.abc import Mapping
from typing import Any

from fastsplit.storage.remote.http import HttpStore
from fastsplit.storage.remote.s3 import S3Store
from fastsplit.storage.remote.store import RemoteStore
from fastsplit.storage.remote.webhdfs import WebHdfsStore

_STORES: dict[str, type[RemoteStore]] = {
    "http": HttpStore,
    "https": HttpStore,
    "s3": S3Store,
    "s3a": S3Store,
    "webhdfs": WebHdfsStore,
}


def remote_store(scheme: str, options: Mapping[str, Any]) -> RemoteStore:
    """The store for URLs of one scheme. A dict in `options` under the scheme's name takes their place."""
    own = options.get(scheme)
    return _STORES.get(scheme, RemoteStore)(own if isinstance(own, Mapping) else options)
