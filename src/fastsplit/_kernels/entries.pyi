from collections.abc import Callable
from typing import Any

from fastsplit._kernels.lines import LineFinder
from fastsplit._kernels.text import Decoder

class LineMatcher:
    def __init__(
        self,
        match: Callable[[Any], object],
        decoder: Decoder,
        limit: int,
        prefix: bytes,
        prefix_decides: bool,
    ) -> None: ...

class EntryFinder(LineFinder):
    def __init__(self, matcher: LineMatcher) -> None: ...
