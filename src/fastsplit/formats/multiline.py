"""Records of several lines, such as log entries with stack traces."""

import re
from typing import Any

from fastsplit.formats.file import Paths
from fastsplit.formats.scanning import ScanningInputFormat
from fastsplit.readers.multiline import MultiLineFraming


class MultiLineInputFormat(ScanningInputFormat):
    """Read records that run from one line that `record_start` matches, as by `re.match`, to the next.

    Lines before the first match are a record too. A value keeps its inner line ends as they are.
    """

    _framing_class = MultiLineFraming

    def __init__(self, paths: Paths, *, record_start: str | bytes | re.Pattern[Any], **options: Any) -> None:
        super().__init__(paths, record_start=record_start, **options)
