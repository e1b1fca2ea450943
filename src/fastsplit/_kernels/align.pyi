from fastsplit._kernels.entries import LineMatcher

class Aligner:
    settled: int
    found: bool
    reach: int
    def feed(self, chunk: bytes | memoryview) -> None: ...
    def finish(self) -> None: ...

class DelimiterAligner(Aligner):
    def __init__(self, delimiter: bytes) -> None: ...

class LineAligner(Aligner):
    def __init__(self, matcher: LineMatcher | None = None) -> None: ...
