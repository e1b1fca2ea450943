"""Digests of functions and values that are the same in every process, to tell whether a rerun is the same work."""

import dis
import hashlib
import sys
import sysconfig
from collections.abc import Generator, Iterator
from contextlib import suppress
from copyreg import dispatch_table
from functools import cache, partial
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

DEPTH = 100_000  # An object may reduce to new ones for ever.
_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})


def digest(value: Any, home: str | None = None) -> str:
    """Functions and classes count by their code if they are the user's or of the module `home`, else by name."""
    hashed = _Hasher(home).of(value)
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
    variables = {}
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or ()):
        with suppress(ValueError):  # The variable has no value yet.
            variables[name] = cell.cell_contents
    parts = dict(variables)
    for is_global, name, *attributes in sorted(set(_references(fn.__code__))):
        scope = fn.__globals__ if is_global else variables
        if name not in scope:
            continue
        value = parts[name] = scope[name]
        for attribute in attributes:
            if not isinstance(module := value, ModuleType) or attribute not in vars(module):
                break
            name, value = f"{name}.{attribute}", vars(module)[attribute]
            # What a library holds, such as the state of `random`, may differ in every process.
            if _is_users(module) or value is sys.argv:
                parts[name] = value
    return {"its code": fn.__code__, "its defaults": (fn.__defaults__, fn.__kwdefaults__), **parts}


def _references(code: CodeType) -> Iterator[tuple[Any, ...]]:
    """Of each use of an outer variable: whether it is global, its name, and those of the attributes taken from it."""
    chain: tuple[Any, ...] = ()
    for each in dis.get_instructions(code):
        if each.opname in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            yield (chain := (each.opname != "LOAD_DEREF", each.argval))
        elif each.opname in ("LOAD_ATTR", "LOAD_METHOD") and chain:
            yield (chain := (*chain, each.argval))
        elif each.opname != "EXTENDED_ARG":
            chain = ()
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _references(constant)


def _is_users(module: ModuleType | None) -> bool:
    """Whether a module is the script or other source that is not installed."""
    name, path = getattr(module, "__name__", ""), getattr(module, "__file__", None)
    return name == "__main__" or name.partition(".")[0] != "fastsplit" and bool(path) and not _is_installed(path)


@cache
def _is_installed(path: str) -> bool:
    file = PurePath(path)
    return file.is_relative_to(sysconfig.get_path("stdlib")) or bool({"site-packages", "dist-packages"} & {*file.parts})


class _Hasher:
    def __init__(self, home: str | None) -> None:
        self._home = home
        self._seen: dict[int, tuple[Any, bytes]] = {}  # Each value is kept, so that its id stays its own.

    def of(self, value: Any) -> bytes:
        """With a stack of its own, since values may nest more deeply than calls can."""
        stack = [self._hashing(value)]
        result: Any = None
        while stack:
            try:
                inner = stack[-1].send(result)
            except StopIteration as done:
                stack.pop()
                result = done.value
            else:
                stack.append(self._hashing(inner if len(stack) < DEPTH else None))
                result = None
        return bytes(result)

    def _hashing(self, value: Any) -> Generator[Any, bytes, bytes]:
        """Yield the values within `value`, be sent the hash of each, and return its own."""
        if type(value) in _PLAIN:
            return hashlib.sha256(value if type(value) is bytes else ascii(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"itself"
            # A copy, as a function on threads may still be changing the value.
            within = list(value) if type(value) in (list, tuple, set, frozenset) else [self._essence(value)]
            are_plain, items = _PLAIN.issuperset(map(type, within)), []
            for item in within:
                items.append(repr(item).encode() if are_plain else (yield item))
            contents = b",".join(sorted(items) if isinstance(value, set | frozenset) else items)
            self._seen[id(value)] = value, hashlib.sha256(type(value).__qualname__.encode() + contents).digest()
        return self._seen[id(value)][1]

    def _essence(self, value: Any) -> Any:
        """Simpler values that stand for `value`. Names of files and numbers of lines are no part of it."""
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_exceptiontable
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, FunctionType | type):
            if value.__module__ != self._home and _is_of_a_library(value):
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


def _is_of_a_library(value: Any) -> bool:
    module = sys.modules.get(value.__module__)
    return "<" not in value.__qualname__ and module is not None and not _is_users(module)
