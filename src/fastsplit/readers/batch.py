"""A batch: many records as one buffer and arrays of bounds, with no Python object for each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fastsplit._kernels.pack import is_terminated_by, pack
from fastsplit._kernels.unicode import is_utf8
from fastsplit._kernels.window import Window
from fastsplit.readers import arrow
from fastsplit.storage.store import Buffer

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa
    from numpy.typing import NDArray


class RecordBatch:
    """Consecutive records of one file. Value `i` is `data[starts[i]:ends[i]]`.

    A batch owns its bytes: it stays valid after its reader moves on or closes, whatever becomes of the file.
    """

    __slots__ = ("_window", "_starts", "_ends", "_positions")

    def __init__(self, window: Window) -> None:
        self._window = window
        self._starts: NDArray[np.int64] | None = None
        self._ends: NDArray[np.int64] | None = None
        self._positions: NDArray[np.int64] | None = None

    def __len__(self) -> int:
        return self._window.count

    def __iter__(self) -> Iterator[Any]:
        return map(self._window.value, range(len(self)))

    def __repr__(self) -> str:
        return f"<RecordBatch of {len(self)} records of {self.path!r}>"

    @property
    def path(self) -> str:
        return self._window.path

    @property
    def data(self) -> memoryview:
        """The bytes that hold the records, read-only. Text in a transcoded encoding is UTF-8 here."""
        return memoryview(self._window)

    @property
    def starts(self) -> "NDArray[np.int64]":
        """The offset in `data` of each value."""
        if self._starts is None:
            self._starts = _array(self._window.packed_starts())
        return self._starts

    @property
    def ends(self) -> "NDArray[np.int64]":
        """The offset in `data` just past each value."""
        if self._ends is None:
            self._ends = _array(self._window.packed_ends())
        return self._ends

    @property
    def positions(self) -> "NDArray[np.int64]":
        """Each record's position in the file, which is its key in the line formats."""
        if self._positions is None:
            self._positions = _array(self._window.packed_positions())
        return self._positions

    def to_list(self) -> list[Any]:
        """The values, as `str` or `bytes`."""
        return self._window.values()

    def join(self, terminator: bytes = b"\n") -> Buffer:
        """The values as one run of bytes, each followed by `terminator`. Text comes as UTF-8."""
        window, encoding = self._window, self._window.decoder.encoding
        data: Buffer
        is_final = encoding is None or window.is_ascii
        if (is_final or encoding == "utf-8") and len(terminator) == 1 and is_terminated_by(window, terminator[0]):
            data = window.raw()[-1]
        else:
            data = pack([window], terminator, False)[0]
        if is_final or terminator and is_utf8(terminator) and is_utf8(data):
            return data
        return terminator.join([*(value.encode("utf-8", "surrogateescape") for value in window.values()), b""])

    def to_arrow(self) -> "pa.Array":
        """The values as an Arrow array of `string`, or of `binary` if they are bytes."""
        return arrow.to_array(arrow.packed([self._window]))

    def to_numpy(self) -> "NDArray[np.uint8]":
        """Records of one length, evenly spaced, as a read-only view of shape `(records, length)`."""
        import numpy as np

        starts, lengths = self.starts, self.ends - self.starts
        steps = np.diff(starts) if len(self) > 1 else lengths
        if (lengths != lengths[0]).any() or (steps != steps[0]).any():
            raise ValueError("the records differ in length or spacing: use data, starts and ends")
        return np.ndarray((len(self), lengths[0]), np.uint8, self.data, starts[0], (steps[0], 1))


def _array(packed: bytes) -> "NDArray[np.int64]":
    import numpy as np

    return np.frombuffer(packed, np.int64)
