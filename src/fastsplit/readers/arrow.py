"""Records as Arrow arrays, with no Python object for each."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat
from operator import call
from typing import TYPE_CHECKING, Any, NamedTuple

from fastsplit._kernels.cursor import Cursor
from fastsplit._kernels.pack import pack
from fastsplit._kernels.text import Decoder
from fastsplit._kernels.unicode import is_utf8
from fastsplit._kernels.window import Window
from fastsplit.errors import missing_extra, undecodable
from fastsplit.readers.failures import repeating_failure
from fastsplit.readers.framing import Framing
from fastsplit.storage.heap import keep_freed_memory
from fastsplit.storage.runs import in_runs

if TYPE_CHECKING:
    import pyarrow as pa

WINDOWS_IN_A_BATCH = 4  # Arrow and its consumers pay for each batch, so theirs are larger.


class Packed(NamedTuple):
    """The values or the keys of some windows, laid out as Arrow wants them."""

    windows: list[Window]
    keys: bool
    data: memoryview
    offsets: bytes
    is_valid: bool


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError:
        raise missing_extra("pyarrow", "arrow") from None
    return pyarrow


def _type(decoder: Decoder) -> "pa.DataType":
    return _pyarrow().binary() if decoder.encoding is None else _pyarrow().string()


def packed(windows: list[Window], keys: bool = False) -> Packed:
    data, offsets = pack(windows, b"", keys)
    is_plain = windows[0].decoder.encoding is None or all(window.is_ascii for window in windows)
    return Packed(windows, keys, data, offsets, is_plain or is_utf8(data, offsets))


def to_array(run: Packed) -> "pa.Array":
    pa = _pyarrow()
    if not run.is_valid:  # Decoding says where, or mends it as `errors` asks.
        return pa.concat_arrays([_decoded(window, run.keys) for window in run.windows])
    buffers = [None, pa.py_buffer(run.offsets), pa.py_buffer(run.data)]
    return pa.Array.from_buffers(_type(run.windows[0].decoder), len(run.offsets) // 4 - 1, buffers, 0)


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


def packed_runs(cursor: Cursor, framing: Framing) -> Iterator[Packed]:
    """The cursor's records, a batch's worth at a time. Any thread may run this, as it leaves pyarrow alone,
    whose C++ aborts the process if Python exits while a thread is in it.
    """
    keep_freed_memory()
    windows = iter(partial(cursor.next_window, WINDOWS_IN_A_BATCH), None)
    return map(packed, in_runs(windows, lambda window: len(memoryview(window)), framing.rules.window_size))


def to_reader(
    runs: Iterator[Packed], framing: Framing, path: bool, position: bool, attempt: Callable[[Any], Any] = call
) -> "pa.RecordBatchReader":
    """A stream with a batch for each run. Each is made through `attempt`."""
    pa = _pyarrow()
    text = _type(framing.rules.decoder)
    columns: list[tuple[str, Any, Callable[[list[Window]], Any]]] = []
    if framing.rules.separator is not None:
        columns.append(("key", text, lambda windows: to_array(packed(windows, keys=True))))
    if framing.has_file_keys:
        columns.append(("key", pa.string(), partial(_for_each_record, "key")))
    if path:
        columns.append(("path", pa.string(), partial(_for_each_record, "path")))
    if position:
        columns.append(("position", pa.int64(), _positions))
    schema = pa.schema([("value", text), *((name, kind) for name, kind, _ in columns)])

    def next_batch() -> Any:
        run = next(runs)
        arrays = [to_array(run), *(column(run.windows) for _, _, column in columns)]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    return _stream(schema, map(attempt, repeat(next_batch)))


def _stream(schema: "pa.Schema", batches: Iterator["pa.RecordBatch"]) -> "pa.RecordBatchReader":
    return _pyarrow().RecordBatchReader.from_batches(schema, repeating_failure(batches))


def concatenate(readers: Iterator["pa.RecordBatchReader"]) -> "pa.RecordBatchReader":
    """One stream of several that have the same columns."""
    pa, first = _pyarrow(), next(readers, None)
    if first is None:
        return _stream(pa.schema([("value", pa.string())]), iter(()))
    return _stream(first.schema, chain(first, chain.from_iterable(readers)))
