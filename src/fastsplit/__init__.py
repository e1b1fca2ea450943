"""Hadoop's input layer for Python: plan splits over files, and read every record exactly once."""

import typing

from fastsplit.codecs import CompressionCodec, CompressionCodecFactory, SplittableCompressionCodec
from fastsplit.errors import (
    ConfigError,
    CorruptDataError,
    DecodeError,
    FastsplitError,
    FileChangedError,
    InputError,
    InputIsADirectoryError,
    InputNotFoundError,
    InputPermissionError,
    MissingExtraError,
    OutputError,
    ReaderStateError,
    RecordNotFoundError,
    RecordTooLongError,
    TruncatedRecordError,
    UnsupportedFormatError,
    WorkerError,
)
from fastsplit.formats.base import InputFormat
from fastsplit.formats.file import FileInputFormat
from fastsplit.formats.text import KeyValueTextInputFormat, TextInputFormat, read_lines
from fastsplit.readers.batch import RecordBatch
from fastsplit.readers.chained import CombineFileRecordReader
from fastsplit.readers.reader import RecordReader
from fastsplit.readers.scanning import LineRecordReader
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit
from fastsplit.storage.store import BlockLocation, FileStatus

if typing.TYPE_CHECKING:
    from fastsplit import reference
    from fastsplit.formats.combine import CombineFileInputFormat, CombineTextInputFormat
    from fastsplit.formats.csv import CsvInputFormat
    from fastsplit.formats.fixed import FixedLengthInputFormat
    from fastsplit.formats.multiline import MultiLineInputFormat
    from fastsplit.formats.nline import NLineInputFormat
    from fastsplit.formats.whole import WholeFileInputFormat
    from fastsplit.index.line_index import LineIndex
else:
    # These load when first named, since a short run of the command is mostly imports.
    _HOMES = {
        "CombineFileInputFormat": "formats.combine",
        "CombineTextInputFormat": "formats.combine",
        "CsvInputFormat": "formats.csv",
        "FixedLengthInputFormat": "formats.fixed",
        "LineIndex": "index.line_index",
        "MultiLineInputFormat": "formats.multiline",
        "NLineInputFormat": "formats.nline",
        "WholeFileInputFormat": "formats.whole",
        "reference": "reference",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _HOMES:
            raise AttributeError(f"module 'fastsplit' has no attribute {name!r}")
        module = import_module(f"fastsplit.{_HOMES[name]}")
        globals()[name] = getattr(module, name, module)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__version__ = "0.1.0"

__all__ = [
    "BlockLocation",
    "CombineFileInputFormat",
    "CombineFileRecordReader",
    "CombineFileSplit",
    "CombineTextInputFormat",
    "CompressionCodec",
    "CompressionCodecFactory",
    "ConfigError",
    "CorruptDataError",
    "CsvInputFormat",
    "DecodeError",
    "FastsplitError",
    "FileChangedError",
    "FileInputFormat",
    "FileSplit",
    "FileStatus",
    "FixedLengthInputFormat",
    "InputError",
    "InputFormat",
    "InputIsADirectoryError",
    "InputNotFoundError",
    "InputPermissionError",
    "InputSplit",
    "KeyValueTextInputFormat",
    "LineIndex",
    "LineRecordReader",
    "MissingExtraError",
    "MultiLineInputFormat",
    "NLineInputFormat",
    "OutputError",
    "ReaderStateError",
    "RecordBatch",
    "RecordNotFoundError",
    "RecordReader",
    "RecordTooLongError",
    "SplittableCompressionCodec",
    "TextInputFormat",
    "TruncatedRecordError",
    "UnsupportedFormatError",
    "WholeFileInputFormat",
    "WorkerError",
    "read_lines",
    "reference",
]
