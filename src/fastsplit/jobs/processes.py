"""Runs a job on worker processes of its own.

`ProcessPoolExecutor` cannot say which split a dead worker held, stop a worker that is busy, or keep its
workers from outliving a caller that is killed.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

import cloudpickle

from fastsplit.errors import WorkerError
from fastsplit.jobs.job import Deliver, Job, Tasks
from fastsplit.jobs.names import ending, split_name
from fastsplit.jobs.outcomes import Packed
from fastsplit.jobs.progress import Meter
from fastsplit.jobs.worker import flush_output, serve
from fastsplit.splits import InputSplit
from fastsplit.storage.ahead import TICK

# These keep pools of threads. A forked child has the pool but not its threads, and waits on them for ever.
UNSAFE_TO_FORK = ("duckdb", "grpc", "jax", "lightgbm", "numba", "polars", "sklearn", "tensorflow", "torch", "xgboost")
GRACE = 5  # Seconds that the workers may take to exit.

_START = """
import sys
descriptor, parent, reports, *sys.path[:] = sys.argv[1:]
from fastsplit.jobs.worker import Connection, serve
serve(Connection(int(descriptor)), None, int(parent), reports == "True")
"""


def _can_fork() -> bool:
    return (
        multiprocessing.get_start_method(allow_none=True) in (None, "fork")
        and not multiprocessing.current_process().daemon
        and sys.modules.keys().isdisjoint(UNSAFE_TO_FORK)
    )


class _Worker:
    """A fork, which is ready in a millisecond, or else a new interpreter, which does not run the script again."""

    task: tuple[int, InputSplit]
    _process: BaseProcess | subprocess.Popen[bytes]

    def __init__(self, job: Job | None, reports: bool) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        with theirs:
            if job is not None:
                context = multiprocessing.get_context("fork")
                self._process = context.Process(target=serve, args=(theirs, job, os.getpid(), reports))
                self._process.start()
            else:
                arguments = map(str, (theirs.fileno(), os.getpid(), reports, *sys.path))
                command = [sys.executable, "-c", _START, *arguments]
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])

    def send(self, data: bytes) -> None:
        with suppress(ConnectionError):  # The next `receive` reports its death.
            self.connection.send_bytes(data)

    def start(self, task: tuple[int, InputSplit]) -> None:
        self.task = task
        self.send(cloudpickle.dumps(task[1]))

    def receive(self) -> int | Packed:
        with suppress(EOFError, OSError):
            if self.connection.poll():
                message: int | Packed = self.connection.recv()
                return message
        status = self.status(GRACE)
        remedy = "If memory ran out, use fewer workers or smaller splits" if status == -9 else None
        how = "closed its connection" if status is None else ending(status)
        raise WorkerError(f"the worker on {split_name(*self.task)} {how}", remedy=remedy)

    def status(self, timeout: float | None) -> int | None:
        if isinstance(self._process, BaseProcess):
            if self._process.exitcode is None:  # `join` waits on a pipe, which a dead worker's children may hold.
                self._process.join(timeout)
            return self._process.exitcode
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode

    def kill(self) -> None:
        self._process.kill()


def run_on_processes(job: Job, tasks: Tasks, meter: Meter, deliver: Deliver) -> None:
    """However this ends, no worker is left."""
    # A fork needs no pickle, but this refuses what it would share unsafely, such as a file open for writing,
    # and lets cloudpickle know local classes again when their instances come back.
    pickled, forks = job.pickled(), _can_fork()
    waiting = deque(tasks)
    workers: list[_Worker] = []
    flush_output()
    try:
        for _ in range(min(job.workers, len(tasks))):
            with _interrupt_deferred():
                workers.append(_Worker(job if forks else None, meter.report is not None))
        for worker in workers:
            if not forks:
                worker.send(pickled)
            worker.start(waiting.popleft())
        del pickled
        busy = {worker.connection: worker for worker in workers}
        while busy:
            for worker in _with_news(busy):
                number, message = worker.task[0], worker.receive()
                if isinstance(message, int):
                    meter.add(message)
                    continue
                if waiting and message.trace is None:
                    worker.start(waiting.popleft())
                else:
                    busy.pop(worker.connection).send(b"")
                deliver(number, message)
        deadline = time.monotonic() + GRACE
        for worker in workers:
            worker.status(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.status(None)
            worker.connection.close()


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Ctrl-C during a fork would be lost in one of Python's fork hooks, or leave a worker that no one knows of."""
    handler, received = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    signal.signal(signal.SIGINT, lambda *arguments: received.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            handler(*received[0])


def _with_news(busy: dict[Connection, _Worker]) -> list[_Worker]:
    """The workers that have sent something or died. A dead one's children may be holding its connection open."""
    ready = wait(busy, TICK)
    return [each for key, each in busy.items() if key in ready or not ready and each.status(0) is not None]
