from struct import Struct

from fastsplit._kernels.window import Window

ROW: Struct

class SegmentWriter:
    def __init__(self, file: int, gap: int) -> None: ...
    def add(self, window: Window) -> list[tuple[bytes, bytes]]: ...
    def finish(self) -> list[tuple[bytes, bytes]]: ...
