"""Binary records of one length."""

from typing import Any

from fastsplit.formats.file import Paths
from fastsplit.formats.scanning import ScanningInputFormat
from fastsplit.readers.fixed import FixedLengthFraming


class FixedLengthInputFormat(ScanningInputFormat):
    """Read `bytes` records of `record_length` with nothing between them, keyed by their offsets.

    A compressed file is one split. A file that ends inside a record raises `TruncatedRecordError`.
    """

    _framing_class = FixedLengthFraming

    def __init__(self, paths: Paths, *, record_length: int, **options: Any) -> None:
        super().__init__(paths, record_length=record_length, **options)
