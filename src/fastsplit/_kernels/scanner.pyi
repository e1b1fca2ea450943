from collections.abc import Callable, Iterable, Iterator
from typing import Any

from fastsplit._kernels.finders import Finder
from fastsplit._kernels.text import Decoder
from fastsplit._kernels.window import Window

class Rules:
    decoder: Decoder
    max_length: int
    skip_overlong: bool
    window_size: int
    separator: bytes | None
    def __init__(
        self,
        decoder: Decoder,
        max_length: int,
        skip_overlong: bool,
        window_size: int,
        separator: bytes | None,
    ) -> None: ...

class Scanner(Iterator[Window]):
    path: str
    key: Any
    header: Any
    skipped: int
    def __init__(
        self,
        finder: Finder,
        rules: Rules,
        chunks: Iterable[tuple[int, bytes | memoryview]],
        path: str,
        verify: Callable[[], None] | None,
        at_top: bool,
    ) -> None: ...
    def __next__(self) -> Window: ...
    def skip(self, records: int) -> None: ...
    def take(self) -> tuple[Any, bytes] | None: ...
    def seek(self, position: int) -> int: ...
    @property
    def position(self) -> int: ...
