"""Records as Arrow arrays, with no Python object for each."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

from fastsplit._kernels.cursor import Cursor
from fastsplit._kernels.pack import pack
from fastsplit._kernels.text import Decoder
from fastsplit._kernels.window import Window
from fastsplit.errors import FastsplitError, missing_extra, undecodable
from fastsplit.readers.failures import repeating_failure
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


def to_array(windows: list[Window], keys: bool = False) -> "pa.Array":
    pa, decoder = _pyarrow(), windows[0].decoder
    data, offsets = pack(windows, b"", keys)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    array = pa.Array.from_buffers(_type(decoder), len(offsets) // 4 - 1, buffers, 0)
    if decoder.encoding is None or all(window.is_ascii for window in windows):
        return array
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:  # Decoding says where, or mends it as `errors` asks.
        return pa.concat_arrays([_decoded(window, keys) for window in windows])
    return array


def _decoded(window: Window, keys: bool) -> "pa.Array":
    try:
        return _pyarrow().array(window.keys() if keys else window.values(), _type(window.decoder))
    except UnicodeEncodeError:
        raise undecodable(window.path, window.position(0), "Arrow cannot hold escaped bytes as text") from None


def _for_each_record(attribute: str, windows: list[Window]) -> "pa.Array":
    import numpy as np

    texts = [str(getattr(window, attribute)).encode("utf-8", "backslashreplace") for window in windows]
    numbers = np.repeat(np.arange(len(windows)), [window.count for window in windows])
    return _pyarrow().array(texts, _pyarrow().string()).take(numbers)


def _positions(windows: list[Window]) -> "pa.Array":
    pa, packed = _pyarrow(), b"".join([window.packed_positions() for window in windows])
    return pa.Array.from_buffers(pa.int64(), len(packed) // 8, [None, pa.py_buffer(packed)], 0)


def _gathered(cursor: Cursor, least: int) -> Iterator[list[Window]]:
    """The windows, those of small files and blocks in lists of at least `least` bytes."""
    windows, size = [], 0
    try:
        while (window := cursor.next_window(WINDOWS_IN_A_BATCH)) is not None:
            windows.append(window)
            size += len(memoryview(window))
            if size >= least:
                yield windows
                windows, size = [], 0
    except FastsplitError:
        if windows:
            yield windows
        raise
    if windows:
        yield windows


def to_reader(
    cursor: Cursor, framing: Framing, path: bool, position: bool, attempt: Callable[[Callable[[], Any]], Any]
) -> "pa.RecordBatchReader":
    """The cursor's records. Each batch is made through `attempt`."""
    pa = _pyarrow()
    text = _type(framing.rules.decoder)
    columns: list[tuple[str, Any, Callable[[list[Window]], Any]]] = [("value", text, to_array)]
    if framing.rules.separator is not None:
        columns.append(("key", text, partial(to_array, keys=True)))
    if framing.has_file_keys:
        columns.append(("key", pa.string(), partial(_for_each_record, "key")))
    if path:
        columns.append(("path", pa.string(), partial(_for_each_record, "path")))
    if position:
        columns.append(("position", pa.int64(), _positions))
    schema = pa.schema([(name, kind) for name, kind, _ in columns])

    def to_batch(windows: list[Window]) -> Any:
        return pa.RecordBatch.from_arrays([column(windows) for _, _, column in columns], schema=schema)

    next_batch = map(to_batch, _gathered(cursor, framing.rules.window_size)).__next__
    return pa.RecordBatchReader.from_batches(schema, repeating_failure(map(attempt, repeat(next_batch))))


def concatenate(readers: Iterator["pa.RecordBatchReader"]) -> "pa.RecordBatchReader":
    """One stream of several that have the same columns."""
    pa, first = _pyarrow(), next(readers, None)
    if first is None:
        return pa.RecordBatchReader.from_batches(pa.schema([("value", pa.string())]), [])
    batches = repeating_failure(chain(first, chain.from_iterable(readers)))
    return pa.RecordBatchReader.from_batches(first.schema, batches)
