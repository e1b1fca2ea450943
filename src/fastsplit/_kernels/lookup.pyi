from collections.abc import Iterable, Sequence
from typing import Any

from fastsplit._kernels.text import Decoder

class Table:
    rows: bytes
    length: int
    segment_count: int
    maps: list[memoryview | None]
    def __init__(
        self,
        rows: bytes,
        pieces: Iterable[bytes | memoryview],
        files: int,
        gap: int,
        decoder: Decoder,
        separator: bytes | None,
    ) -> None: ...
    def find(self, number: int) -> tuple[int, int]: ...
    def segment(self, index: int) -> tuple[int, int, int, int]: ...
    def entries(self, index: int) -> bytes | None: ...
    def offsets(self, index: int) -> Sequence[int] | None: ...
    def extent(self, index: int, first: int, stop: int) -> tuple[int, int] | None: ...
    def values(self, index: int, first: int, stop: int, data: bytes, offset: int) -> list[Any] | None: ...

class Lookup:
    _table: Table
    def __len__(self) -> int: ...
    def __getitem__(self, key: Any) -> Any: ...
