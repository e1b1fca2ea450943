"""Checks for the options that users pass."""

import re
from typing import Any, TypeAlias

from fastsplit.errors import ConfigError

Size: TypeAlias = int | str

_LARGEST = 2**62
_SIZE = re.compile(r"\s*(\d+(?:\.\d+)?)\s*(?:([kmgtp])(ib|b)?|b)?\s*", re.IGNORECASE | re.ASCII)


def parse_size(name: str, value: Size) -> int:
    """A number of bytes, from an int or a text such as "64MiB". As for GNU tools, "MB" is 10**6 and "M" 2**20."""
    if not isinstance(value, str):
        return parse_count(name, value)
    match = _SIZE.fullmatch(value)
    if match is None:
        raise ConfigError(f'{name} must be a size of at least 0, such as 4096 or "64MiB", got {value!r}')
    number, prefix, unit = match.groups("")
    scale: int = (1000 if unit.lower() == "b" else 1024) ** " kmgtp".index(prefix.lower())
    return min(int((float(number) if "." in number else int(number)) * scale), _LARGEST)


def parse_count(name: str, value: Any, least: int = 0) -> int:
    if type(value) is int and least <= value <= _LARGEST:
        return value
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ConfigError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return min(int(value), _LARGEST)
