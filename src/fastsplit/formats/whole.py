"""Files as records."""

from collections.abc import Callable, Iterator
from typing import Any

from fastsplit.formats.combine import CombineFileInputFormat
from fastsplit.formats.file import Paths
from fastsplit.formats.scanning import ScanningInputFormat
from fastsplit.readers.whole import WholeFileFraming
from fastsplit.splits import FileSplit
from fastsplit.storage.store import BlockLocation, FileStatus


class WholeFileInputFormat(CombineFileInputFormat, ScanningInputFormat):
    """Read each file as one record, keyed by its path or by `key(path)`. A split holds several files.

    The value is the file's text, with its line ends as they are and no byte order mark. With `binary=True` it is
    every byte. Compressed files are decoded, unless `codec=None`.
    """

    _framing_class = WholeFileFraming

    def __init__(self, paths: Paths, *, key: Callable[[str], Any] | None = None, **options: Any) -> None:
        super().__init__(paths, key=key, **options)

    def is_splitable(self, path: str) -> bool:
        return False

    def _pieces(self, files: list[FileStatus], size: int) -> Iterator[tuple[FileSplit, BlockLocation]]:
        # An empty file has no host, so packing would move it to the end. Here it is a record, and to keep its
        # place in the order it goes with the file before it, or with the first that has a host.
        placed = list(super()._pieces(files, size))
        nearest = next((block for _, block in placed if block.hosts), placed[0][1])
        for piece, block in placed:
            if piece.length:
                nearest = block
            yield piece, nearest
