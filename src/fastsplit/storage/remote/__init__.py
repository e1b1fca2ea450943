"""Stores behind fsspec. Nothing here is imported until a URL is used."""

from collections.abc import Mapping
from typing import Any

from fastsplit.storage import urls
from fastsplit.storage.remote.http import HttpStore
from fastsplit.storage.remote.s3 import S3Store
from fastsplit.storage.remote.store import RemoteStore
from fastsplit.storage.remote.webhdfs import WebHdfsStore

_STORES: dict[str, type[RemoteStore]] = {
    **dict.fromkeys(urls.WEB, HttpStore),
    **dict.fromkeys(urls.S3, S3Store),
    "webhdfs": WebHdfsStore,
}


def remote_store(scheme: str, options: Mapping[str, Any]) -> RemoteStore:
    """The store for URLs of one scheme. A dict in `options` under a scheme's name is for that scheme alone."""
    kind = _STORES.get(scheme, RemoteStore)
    if urls.may_chain(scheme):
        return kind(options)  # fsspec deals them out along the chain.
    for name in (scheme, *urls.S3) if scheme in urls.S3 else (scheme,):
        if isinstance(options.get(name), Mapping):
            return kind(options[name])
    return kind({name: value for name, value in options.items() if name not in _STORES})
