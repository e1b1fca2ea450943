"""Records as Arrow arrays, with no Python object for each."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from fastsplit._kernels.cursor import Cursor
from fastsplit._kernels.pack import pack
from fastsplit._kernels.text import Decoder
from fastsplit._kernels.window import Window
from fastsplit.errors import missing_extra, undecodable
from fastsplit.readers.framing import Framing

if TYPE_CHECKING:
    import pyarrow as pa

WINDOWS_IN_A_BATCH = 4  # Arrow and its consumers pay for each batch, so theirs are larger.


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError:
        raise missing_extra("pyarrow", "arrow") from None
    return pyarrow


def _type(decoder: Decoder) -> "pa.DataType":
    return _pyarrow().binary() if decoder.encoding is None else _pyarrow().string()


def to_array(window: Window, keys: bool = False) -> "pa.Array":
    pa, encoding = _pyarrow(), window.decoder.encoding
    data, offsets = pack(window, b"", keys)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    array = pa.Array.from_buffers(_type(window.decoder), window.count, buffers, 0)
    if encoding is None or window.is_ascii:
        return array
    try:
        array.validate(full=True)
        return array
    except pa.ArrowInvalid:
        pass  # Decoding says where, or mends it as `errors` asks.
    try:
        return pa.array(window.keys() if keys else window.values(), pa.string())
    except UnicodeEncodeError:
        raise undecodable(window.path, window.position(0), "Arrow cannot hold escaped bytes as text") from None


def to_reader(cursor: Cursor, framing: Framing, path: bool, position: bool) -> "pa.RecordBatchReader":
    pa = _pyarrow()
    text = _type(framing.rules.decoder)

    def repeated(value: object, window: Window) -> Any:
        return pa.repeat(str(value).encode("utf-8", "backslashreplace").decode(), window.count)

    def positions(window: Window) -> Any:
        return pa.Array.from_buffers(pa.int64(), window.count, [None, pa.py_buffer(window.packed_positions())], 0)

    columns: list[tuple[str, Any, Callable[[Window], Any]]] = [("value", text, to_array)]
    if framing.rules.separator is not None:
        columns.append(("key", text, partial(to_array, keys=True)))
    if framing.has_file_keys:
        columns.append(("key", pa.string(), lambda window: repeated(window.key, window)))
    if path:
        columns.append(("path", pa.string(), lambda window: repeated(window.path, window)))
    if position:
        columns.append(("position", pa.int64(), positions))
    schema = pa.schema([(name, kind) for name, kind, _ in columns])

    def batches() -> Iterator[Any]:
        while (window := cursor.next_window(WINDOWS_IN_A_BATCH)) is not None:
            yield pa.RecordBatch.from_arrays([column(window) for _, _, column in columns], schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def concatenate(readers: Iterator["pa.RecordBatchReader"]) -> "pa.RecordBatchReader":
    """One stream of several that have the same columns."""
    pa, first = _pyarrow(), next(readers, None)
    if first is None:
        return pa.RecordBatchReader.from_batches(pa.schema([("value", pa.string())]), [])
    return pa.RecordBatchReader.from_batches(first.schema, chain(first, chain.from_iterable(readers)))
