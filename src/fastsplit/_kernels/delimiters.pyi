from fastsplit._kernels.finders import Finder

class DelimiterFinder(Finder):
    def __init__(self, delimiter: bytes) -> None: ...
