"""Joins the outputs of splits that run side by side, in the order of the splits."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, TypeAlias

from fastsplit.errors import ReaderStateError

Write: TypeAlias = Callable[[bytes], object]

IN_MEMORY = 4 << 20  # More output than this waits its turn in a temporary file.
PIECE = 1 << 20


class OrderedOutput:
    """The earliest unfinished split writes straight through. At most `ahead` later ones hold their output."""

    def __init__(self, write: Write, ahead: int) -> None:
        self._write = write
        self._ahead = ahead
        self._front = 0
        self._held: dict[int, IO[bytes]] = {}
        self._finished: set[int] = set()
        self._stopped = False
        self._changed = threading.Condition()

    @contextmanager
    def part(self, number: int) -> Iterator[Write]:
        with self._changed:
            self._changed.wait_for(lambda: self._stopped or number <= self._front + self._ahead)
            if self._stopped:
                raise ReaderStateError("the work was stopped")
            if number > self._front:
                self._held[number] = tempfile.SpooledTemporaryFile(IN_MEMORY)
        yield partial(self._take, number)
        with self._changed:
            self._finished.add(number)
            while self._front in self._finished:
                self._front += 1
                self._release(self._front)
            self._changed.notify_all()

    def stop(self) -> None:
        self._stopped = True
        if self._changed.acquire(timeout=0.1):  # Its holder may be stuck on a full pipe.
            self._changed.notify_all()
            self._changed.release()

    def _take(self, number: int, data: bytes) -> None:
        with self._changed:
            if number in self._held:
                self._held[number].write(data)
            else:
                self._write(data)

    def _release(self, number: int) -> None:
        if number in self._held:
            with self._held.pop(number) as held:
                held.seek(0)
                while data := held.read(PIECE):
                    self._write(data)
