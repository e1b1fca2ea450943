"""Hadoop's input layer for Python: plan splits over files, and read every record exactly once."""

from fastsplit import reference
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
from fastsplit.formats.combine import CombineFileInputFormat, CombineTextInputFormat
from fastsplit.formats.csv import CsvInputFormat
from fastsplit.formats.file import FileInputFormat
from fastsplit.formats.fixed import FixedLengthInputFormat
from fastsplit.formats.multiline import MultiLineInputFormat
from fastsplit.formats.nline import NLineInputFormat
from fastsplit.formats.text import KeyValueTextInputFormat, TextInputFormat, read_lines
from fastsplit.formats.whole import WholeFileInputFormat
from fastsplit.index.line_index import LineIndex
from fastsplit.readers.batch import RecordBatch
from fastsplit.readers.chained import CombineFileRecordReader
from fastsplit.readers.reader import RecordReader
from fastsplit.readers.scanning import LineRecordReader
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit
from fastsplit.storage.store import BlockLocation, FileStatus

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
