"""Digests of functions and values that are the same in every process, to tell whether a rerun is the same work."""

import dis
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from copyreg import dispatch_table
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

DEPTH = 40
_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})


def digest(value: Any, home: str | None = None) -> str:
    """Functions and classes count by their code if they are of the module `home` or the script, else by name."""
    hashed = _Hasher({home, "__main__"}).of(value)
    # The value may be a password, so guessing it from the digest is made slow.
    return hashlib.pbkdf2_hmac("sha256", hashed, b"fastsplit", 4096).hex()[:16]


def function_digests(fn: Any) -> dict[str, str]:
    """A digest of a function's code, and one of each value that it refers to."""
    inner = fn
    while isinstance(inner, partial):
        inner = inner.func
    home = getattr(inner, "__module__", None)
    parts = _parts(fn) if isinstance(fn, FunctionType) else {"its code": fn}
    return {name: digest(value, home) for name, value in parts.items()}


def _parts(fn: FunctionType) -> dict[str, Any]:
    parts = {name: fn.__globals__[name] for name in sorted(_global_names(fn.__code__)) if name in fn.__globals__}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or ()):
        with suppress(ValueError):  # The variable has no value yet.
            parts[name] = cell.cell_contents
    return {"its code": fn.__code__, "its defaults": (fn.__defaults__, fn.__kwdefaults__), **parts}


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


class _Hasher:
    def __init__(self, homes: set[str | None]) -> None:
        self._homes = homes
        self._seen: dict[int, tuple[Any, bytes]] = {}  # Each value is kept, so that its id stays its own.

    def of(self, value: Any, depth: int = 0) -> bytes:
        if type(value) in _PLAIN:
            return hashlib.sha256(value if type(value) is bytes else ascii(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"itself"
            contents = self._contents(value, depth + 1) if depth < DEPTH else b""
            self._seen[id(value)] = value, hashlib.sha256(type(value).__qualname__.encode() + contents).digest()
        return self._seen[id(value)][1]

    def _contents(self, value: Any, depth: int) -> bytes:
        if type(value) in (list, tuple, set, frozenset):
            are_plain = _PLAIN.issuperset(map(type, value))
            items = [repr(item).encode() if are_plain else self.of(item, depth) for item in value]
            return b",".join(items if isinstance(value, list | tuple) else sorted(items))
        return self.of(self._essence(value), depth)

    def _essence(self, value: Any) -> Any:
        """Simpler values that stand for `value`. Names of files and numbers of lines are no part of it."""
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType | type):
            if value.__module__ not in self._homes and _is_importable(value):
                return value.__module__, value.__qualname__
            if isinstance(value, FunctionType):
                return _parts(value)
            members = vars(value).items()
            return value.__bases__, {name: each for name, each in members if callable(each) or name[:2] != "__"}
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, staticmethod | classmethod | property):
            return value.fget if isinstance(value, property) else value.__func__
        if callable(value) and hasattr(value, "__wrapped__"):
            return value.__wrapped__
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, set | frozenset):
            return set(value)
        if type(value) in (dict, MappingProxyType):
            return list(value.keys()), list(value.values())
        try:
            reduced = dispatch_table[type(value)](value) if type(value) in dispatch_table else value.__reduce_ex__(4)
        except Exception:  # Of a lock or an open file, only the type can be told.
            return None
        if isinstance(reduced, str):
            return reduced
        return reduced[:3], [list(items or ()) for items in reduced[3:5]]  # The last two are iterators.


def _is_importable(value: Any) -> bool:
    return "<" not in value.__qualname__ and value.__module__ in sys.modules
