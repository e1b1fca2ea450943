from collections.abc import Iterator
from typing import Self

from fastsplit._kernels.align import Aligner

class Between:
    def __init__(
        self, chunks: Iterator[tuple[int, bytes | memoryview] | None], opening: Aligner | None, closing: Aligner | None
    ) -> None: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[int, bytes | memoryview]: ...
