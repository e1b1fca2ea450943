from fastsplit._kernels.lines import LineFinder

class RowFinder(LineFinder):
    def __init__(self, separators: bytes, quote: int, escape: int, multiline: bool, at_top: bool) -> None: ...
