"""What comes of one split, and how it travels from a worker to the caller."""

import io
import pickle
import sys
import traceback
from typing import Any, NamedTuple

import cloudpickle

from fastsplit.errors import WorkerError


class WorkerTraceback(Exception):
    """The cause of an error from another process: the text of its traceback there."""


class Outcome(NamedTuple):
    value: Any = None
    error: BaseException | None = None


class Packed(NamedTuple):
    """A pickled value, or a pickled error and its traceback."""

    data: bytes
    trace: str | None = None


def main_classes() -> frozenset[str]:
    """The names of the classes of the running script or notebook."""
    return frozenset(name for name, value in list(vars(sys.modules["__main__"]).items()) if isinstance(value, type))


def _main_class(name: str) -> Any:
    return getattr(sys.modules["__main__"], name)


class _Pickler(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Refers to the caller's own classes by name. By value, a later run would get look-alikes of them."""

    known: frozenset[str]

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, type) and item.__module__ == "__main__" and item.__qualname__ in self.known:
            return _main_class, (item.__qualname__,)
        if isinstance(item, BaseException) and type(item).__reduce__ in (Exception.__reduce__, OSError.__reduce__):
            return _rebuild_error, (type(item), item.__reduce__()[1]), vars(item)
        return super().reducer_override(item)


def _rebuild_error(kind: type[BaseException], arguments: tuple[Any, ...]) -> BaseException:
    """Pickle would call the constructor with `args`, which fails or garbles if the class has its own."""
    error = kind.__new__(kind, *arguments)
    next(base for base in kind.__mro__ if base.__module__ == "builtins").__init__(error, *arguments)  # type: ignore
    return error


def _dumps(item: Any, known: frozenset[str]) -> bytes:
    pickler = _Pickler(buffer := io.BytesIO())
    pickler.known = known
    pickler.dump(item)
    return buffer.getvalue()


def pack(outcome: Outcome, known: frozenset[str]) -> Packed:
    """`known` is the caller's `main_classes()`. What cannot be pickled becomes an error that can."""
    error = outcome.error
    if error is None:
        try:
            return Packed(_dumps(outcome.value, known))
        except Exception as problem:
            remedy = "Return data such as a list, not a reader, iterator or open file"
            error = WorkerError(f"the function's result cannot be pickled: {problem}", remedy=remedy)
    trace = "".join(traceback.format_exception(error))
    try:
        return Packed(_dumps(error, known), trace)
    except Exception:
        return Packed(_dumps(WorkerError(f"the function raised {error!r}, which cannot be pickled"), known), trace)


def unpack(packed: Packed, name: str) -> Outcome:
    """`name` is that of the split."""
    try:
        item = pickle.loads(packed.data)
    except Exception as problem:
        item = WorkerError(f"what the function gave cannot be unpickled: {problem!r}")
        if packed.trace is None:
            return Outcome(error=item)
    if packed.trace is None:
        return Outcome(item)
    item.__cause__ = WorkerTraceback(f"in the worker on {name}:\n{packed.trace.rstrip()}")
    return Outcome(error=item)
