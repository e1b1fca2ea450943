"""Runs jobs ahead of their consumer on threads, in order and in bounded memory."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

from fastsplit.errors import ReaderStateError, started_before_fork

T = TypeVar("T")

MOST_THREADS = 8  # By default. More than this outrun any one consumer.
FRONT_BUDGET = 4 << 20  # How far the job that is being consumed may run ahead, in bytes.
BACK_BUDGET = 32 << 20  # How far the later ones may: a whole xz block, or they would only wait.
TICK = 0.2  # Seconds between looks at something that gives no notice.

_sharers = ContextVar("fastsplit_sharers", default=1)


def core_count() -> int:
    """How many cores this process may use, or this worker's share of them."""
    return max(len(os.sched_getaffinity(0)) // _sharers.get(), 1)


def thread_count(wanted: int | None) -> int:
    """The value of the `threads` option, or its default."""
    return wanted or min(core_count(), MOST_THREADS)


@contextmanager
def sharing_cores(workers: int) -> Iterator[None]:
    """In the block, this thread is one of `workers` that divide the cores."""
    token = _sharers.set(_sharers.get() * workers)
    try:
        yield
    finally:
        _sharers.reset(token)


class Worker(threading.Thread):
    """A thread of ours. Once it is `dismissed`, it waits no longer in `take`, as for a server that has stalled."""

    dismissed = False

    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__(target=work, name="fastsplit", daemon=True)


def take(queue: "SimpleQueue[T]") -> T:
    """`queue.get()` that is sure to heed Ctrl-C.

    Any thread may receive a signal, and Python runs the handler only when the main one next wakes.
    """
    while True:
        with suppress(Empty):
            return queue.get(timeout=TICK)
        heed_dismissal()


def heed_dismissal() -> None:
    if getattr(threading.current_thread(), "dismissed", False):
        raise ReaderStateError("the work was stopped")


class Job(NamedTuple, Generic[T]):
    items: Iterator[T]
    holds_input: bool = False  # The next job cannot be asked for until this one has ended.
    inline: bool = False  # Run it on the consumer's thread, in its turn: it may wait for ever.


def failing(error: Exception) -> Iterator[Any]:
    """An iterator that raises `error` when its turn comes."""
    yield from ()
    raise error


class _End(NamedTuple):
    error: BaseException | None


class _Lane(Generic[T]):
    """A job, and the items that it has made and the consumer has not taken."""

    def __init__(self, job: Job[T], size_of: Callable[[T], int]) -> None:
        self.job = job
        self._size_of = size_of
        self._items: SimpleQueue[T | _End] = SimpleQueue()
        self._changes: SimpleQueue[None] = SimpleQueue()
        self._made = self._taken = 0
        self._budget = BACK_BUDGET
        self._cancelled = False

    def produce(self) -> None:
        try:
            for item in () if self._cancelled else self.job.items:
                self._made += self._size_of(item)
                self._items.put(item)
                while self._made - self._taken > self._budget and not self._cancelled:
                    self._changes.get()
                if self._cancelled:
                    break
        except BaseException as error:
            self._items.put(_End(error))
        else:
            self._items.put(_End(None))

    def consume(self, process: int) -> Iterator[T]:
        self._budget = FRONT_BUDGET
        while True:
            if os.getpid() != process:
                raise started_before_fork()
            if isinstance(item := take(self._items), _End):
                break
            self._taken += self._size_of(item)
            if self._changes.empty():
                self._changes.put(None)
            yield item
        if item.error is not None:
            raise item.error

    def cancel(self) -> None:
        self._cancelled = True
        self._changes.put(None)


def _work(todo: "SimpleQueue[_Lane[Any] | None]") -> None:
    while (lane := todo.get()) is not None:
        lane.produce()
        del lane


def run_ahead(
    jobs: Iterator[Job[T]], threads: int, size_of: Callable[[T], int], *, wait: bool = True
) -> Generator[T, None, None]:
    """The items of each job in turn. A failure, of a job or of `jobs`, is raised after the items before it.

    `jobs` runs on the consumer's thread. No thread outlives the generator, and `threads=1` starts none.
    Without `wait`, closing does not wait for the threads, which end after the item that they are making.
    """
    if threads == 1:
        for each in jobs:
            yield from each.items
        return
    process = os.getpid()
    todo: SimpleQueue[_Lane[T] | None] = SimpleQueue()
    lanes: deque[_Lane[T]] = deque()
    workers: list[Worker] = []
    try:
        while True:
            while len(lanes) <= threads and not (lanes and lanes[-1].job.holds_input):
                try:
                    job = next(jobs, None)
                except Exception as error:
                    job = Job(failing(error), holds_input=True, inline=True)
                if job is None:
                    break
                lanes.append(_Lane(job, size_of))
                if not job.inline:
                    todo.put(lanes[-1])
                    if len(workers) < threads:
                        workers.append(Worker(partial(_work, todo)))
                        workers[-1].start()
            if not lanes:
                return
            yield from lanes[0].job.items if lanes[0].job.inline else lanes[0].consume(process)
            lanes.popleft()
    finally:
        if os.getpid() == process:  # A forked child has none of the threads.
            for lane in lanes:
                lane.cancel()
            for worker in workers:
                worker.dismissed = True
                todo.put(None)
            for worker in workers:
                if wait and worker.is_alive() and worker is not threading.current_thread():
                    worker.join()
