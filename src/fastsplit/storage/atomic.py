"""Writes a file so that no one ever sees part of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from fastsplit.errors import ConfigError


@contextmanager
def replacing(path: str, partial_name: str | None = None) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block has ended well and its bytes are on the disk.

    Until then it has `partial_name`, or else a random one that listings pass over.
    """
    path = os.path.realpath(path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise ConfigError("this is not a regular file, so it is not replaced", path, None, "Name a file")
    partial = os.path.join(os.path.dirname(path), partial_name or f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(partial)
