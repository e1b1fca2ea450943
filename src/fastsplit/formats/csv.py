"""Tables, whose rows may hold line ends inside quotes."""

from typing import Any

from fastsplit.formats.file import Paths, whole_file
from fastsplit.formats.scanning import ScanningInputFormat
from fastsplit.readers.csv import CsvFraming, CsvRecordReader
from fastsplit.splits import FileSplit
from fastsplit.storage.store import FileStatus


class CsvInputFormat(ScanningInputFormat):
    """Read whole raw rows, keyed by their positions. Blank lines are not rows.

    With `header`, each file's first row is `reader.header` rather than a record; `skip_header` passes over
    rows above it. With no `sep`, each file's is found among comma, semicolon, tab and bar, or taken from a
    first line such as Excel's `sep=;`, which is never a row. Planning reads each file that it cuts, to see where
    quotes are open; `multiline=False` promises that no row has several lines.
    """

    _framing_class = CsvFraming
    _reader_class = CsvRecordReader
    _plans_by_scanning = True
    _framing: CsvFraming

    def __init__(
        self,
        paths: Paths,
        *,
        header: bool = True,
        sep: str | None = None,
        quotechar: str = '"',
        escapechar: str | None = None,
        multiline: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(
            paths,
            header=header,
            sep=sep,
            quotechar=quotechar,
            escapechar=escapechar,
            multiline=multiline,
            **options,
        )

    def _splits_at(self, file: FileStatus, starts: list[int], ranked: bool = True) -> list[FileSplit]:
        splits = super()._splits_at(file, starts, ranked)
        if len(splits) == 1 or not self._framing.multiline:
            return splits
        with self._framing.open(whole_file(file)) as content:
            firsts = self._framing.record_starts(content, starts)
        return [
            split._replace(first=first, stop=stop) for split, first, stop in zip(splits, firsts, [*firsts[1:], None])
        ]
