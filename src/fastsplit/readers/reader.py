"""The interface of every reader."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import takewhile
from operator import itemgetter
from types import GeneratorType
from typing import TYPE_CHECKING, Any, BinaryIO, ClassVar, Self

from fastsplit.readers.batch import RecordBatch
from fastsplit.readers.failures import repeating_failure
from fastsplit.splits import InputSplit

if TYPE_CHECKING:
    import pyarrow as pa


class RecordReader:
    """Reads the records of one split as `(key, value)` pairs.

    A subclass defines either `__iter__`, or `next_key_value` as Hadoop's readers do. The rest follows.
    All ways of reading share one place in the split, so each record comes once however they are mixed.
    """

    # Plain attributes, so that a subclass can assign them or make them properties.
    path: str | None = None  # The file being read.
    progress: float = 0.0  # From 0 to 1.
    skipped: int = 0  # Records left out by `on_overlong="skip"`.
    current_key: Any = None
    current_value: Any = None
    _pairs: Iterator[tuple[Any, Any]] | None = None
    _inherited_iter: ClassVar[Callable[[Any], Iterator[tuple[Any, Any]]] | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A subclass that changes the records, itself or by a mixin, must not be bypassed by what it inherits.
        mixins = takewhile(lambda base: not issubclass(base, RecordReader), cls.__mro__[1:])
        own = set(vars(cls)).union(*map(vars, mixins))
        if "__next__" in own and "__iter__" not in own:
            raise TypeError(f"a loop never calls {cls.__name__}.__next__: define __iter__ or next_key_value")
        if "__iter__" in own:
            cls._inherited_iter = None
        elif "next_key_value" not in own:
            return
        elif cls.__iter__ is not RecordReader.__iter__:
            cls._inherited_iter = cls.__iter__
        for name in {"__iter__", "values", "count", "batches", "to_arrow"} - own:
            setattr(cls, name, getattr(RecordReader, name))

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        if type(self).next_key_value is RecordReader.next_key_value:
            raise NotImplementedError(f"{type(self).__name__} must define __iter__ or next_key_value")
        while self.next_key_value():
            yield self.current_key, self.current_value

    def __next__(self) -> tuple[Any, Any]:
        return next(self._shared_pairs())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _shared_pairs(self) -> Iterator[tuple[Any, Any]]:
        if self._pairs is None:
            pairs = iter(self)
            self._pairs = repeating_failure(pairs) if isinstance(pairs, GeneratorType) else pairs
        return self._pairs

    @cached_property
    def _steps(self) -> Iterator[tuple[Any, Any]]:
        """What `next_key_value` steps through. For a subclass that overrides it, these are its parent's pairs."""
        inherited = type(self)._inherited_iter
        return self._shared_pairs() if inherited is None else inherited(self)

    def next_key_value(self) -> bool:
        """Move to the next record and set `current_key` and `current_value`. False if there is none."""
        pair = next(self._steps, None)
        self.current_key, self.current_value = pair or (None, None)
        return pair is not None

    def values(self) -> Iterator[Any]:
        """The remaining records' values."""
        return map(itemgetter(1), self._shared_pairs())

    def count(self) -> int:
        """Pass over the remaining records and return their number."""
        return sum(1 for _ in self._shared_pairs())

    def batches(self) -> Iterator[RecordBatch]:
        """The remaining records, many at a time."""
        raise NotImplementedError(f"{type(self).__name__} makes its own records, so it has no batches")

    def to_arrow(self, *, path: bool = False, position: bool = False) -> "pa.RecordBatchReader":
        """The remaining records as a stream of Arrow batches, with the columns of a format's `to_arrow`."""
        raise NotImplementedError(f"{type(self).__name__} makes its own records, so it has no Arrow form")

    def open_bytes(self) -> BinaryIO:
        """A binary file of the remaining records as they stand in the input, after any header."""
        raise NotImplementedError(f"{type(self).__name__} makes its own records, so they have no bytes")

    def remaining(self) -> InputSplit:
        """A split of just the records that have not been delivered."""
        raise NotImplementedError(f"{type(self).__name__} does not define remaining(), so it cannot resume")

    def close(self) -> None:
        """Let go of files and threads. Reading to the end does so too."""
