"""Memory that a process shares with its loader workers, and with no other process.

Persistent workers hear of changes in no other way. But a fork or a spawn hands shared memory to other ranks as well,
so each process that is not a loader worker takes a board of its own before it uses one or hands it on.
"""

import os
import weakref
from typing import Any

import numpy as np
import torch
from torch.utils.data import get_worker_info

MOST_WORKERS = 1024

_boards: set["weakref.ref[Board]"] = set()


class Board:
    """A notice of a few integers, and for each of `columns` an integer for each worker."""

    def __init__(self, notice: tuple[int, ...], columns: int) -> None:
        copy = np.zeros((1 + columns, MOST_WORKERS), np.int64)
        copy[0, : len(notice)] = notice
        self.__setstate__((len(notice), copy, None))

    def __getstate__(self) -> tuple[Any, ...]:
        self._prepare_for_child()
        return self._length, self._copy, self._shared

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._length, self._copy, self._shared = state  # The copy is the board as it was when it was handed on.
        self._owner: int | None = None
        self.passes = 0  # That this process has begun as a worker.
        _boards.add(weakref.ref(self, _boards.discard))

    def _cells(self) -> Any:
        if self._shared is None or self._owner != os.getpid() and get_worker_info() is None:
            self._shared, self._owner = torch.tensor(self._copy).share_memory_(), os.getpid()  # type: ignore
        return self._shared.numpy()

    def _prepare_for_child(self) -> None:
        if get_worker_info() is None:
            self._copy = self._cells().copy()

    def column(self, number: int) -> Any:
        return self._cells()[1 + number]

    def post(self, notice: tuple[int, ...]) -> None:
        self._cells()[0, : self._length] = self._copy[0, : self._length] = notice

    def read(self) -> list[int]:
        """Workers take their time to start. So for its first pass, each reads what was posted when it was made."""
        cells = self._copy if self.passes == 0 else self._cells()
        return list(map(int, cells[0, : self._length]))

    def begin(self) -> list[int]:
        """The notice for a new pass."""
        notice = self.read()
        self.passes += get_worker_info() is not None
        return notice


def _before_fork() -> None:
    for reference in _boards.copy():
        if (board := reference()) is not None:
            board._prepare_for_child()


os.register_at_fork(before=_before_fork)
