"""Chooses the store that a path belongs to."""

from collections.abc import Mapping
from typing import Any

from fastsplit.storage.local import LocalStore
from fastsplit.storage.store import Store


class Stores:
    """The stores of one format or reader, with its options for them."""

    def __init__(self, mmap: bool = True, storage_options: Mapping[str, Any] | None = None) -> None:
        self.local = LocalStore(mmap)
        self._options = dict(storage_options or {})

    def of(self, path: str) -> Store:
        return self.local
