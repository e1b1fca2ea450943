"""Chooses the store that a path belongs to."""

from collections.abc import Mapping
from typing import Any

from fastsplit.errors import ConfigError
from fastsplit.storage.local import LocalStore
from fastsplit.storage.store import Store
from fastsplit.storage.urls import remote_scheme


class Stores:
    """The stores of one format or reader. They hold its credentials, which travel with it and not with splits."""

    def __init__(
        self, mmap: bool = True, storage_options: Mapping[str, Any] | None = None, threads: int | None = None
    ) -> None:
        if storage_options is not None and not isinstance(storage_options, Mapping):
            raise ConfigError(f"storage_options must be a dict, got a {type(storage_options).__name__}")
        self.local = LocalStore(mmap, threads)
        self._options = dict(storage_options or {})
        self.remote: dict[str, Store] = {}  # Those used so far, by scheme.

    def of(self, path: str) -> Store:
        scheme = remote_scheme(path)
        if scheme is None:
            return self.local
        if scheme not in self.remote:
            from fastsplit.storage.remote import remote_store

            self.remote.setdefault(scheme, remote_store(scheme, self._options))
        return self.remote[scheme]
