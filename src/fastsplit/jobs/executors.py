"""Runs a job on the caller's executor, whether its workers are threads, processes or other machines."""

import os
import pickle
from collections import deque
from concurrent.futures import BrokenExecutor, Executor, Future
from dataclasses import dataclass
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

import cloudpickle

from fastsplit.errors import WorkerError
from fastsplit.jobs.job import Deliver, Job, Tasks
from fastsplit.jobs.names import split_name
from fastsplit.jobs.outcomes import Outcome, Packed, pack
from fastsplit.jobs.progress import Meter
from fastsplit.splits import InputSplit
from fastsplit.storage.ahead import take

SMALL_JOB = 32 << 10  # A pickle up to this size goes with every task.
WINDOW = 1024  # The tasks in hand at once, for an executor of unknown size.

_received: dict[bytes, Job] = {}  # In a worker: the latest jobs, by token.


class _Shipment:
    """A job on its way to workers. It is pickled once, and only if the executor pickles its tasks."""

    def __init__(self, job: Job, meter: Meter) -> None:
        self.job = job
        self.meter = meter
        self.token = os.urandom(16)
        self.pickled = cache(job.pickled)


@dataclass
class _Task:
    shipment: _Shipment
    split: InputSplit
    brings_job: bool

    def __call__(self) -> Outcome:
        return self.shipment.job.run(self.split, self.shipment.meter)

    def __reduce__(self) -> tuple[Any, ...]:
        pickled = self.shipment.pickled()
        job = pickled if self.brings_job or len(pickled) <= SMALL_JOB else None
        return partial, (_run_elsewhere, self.shipment.token, job, cloudpickle.dumps(self.split))


def _run_elsewhere(token: bytes, pickled: bytes | None, split: bytes) -> Packed | None:
    """None asks for the task again, with its job."""
    if (job := _received.get(token)) is None:
        if pickled is None:
            return None
        job = _received[token] = pickle.loads(pickled)
        for old in list(_received)[:-2]:
            _received.pop(old, None)
    return pack(job.run(pickle.loads(split), Meter()), job.main_classes)


def size_of(executor: Executor | None) -> int | None:
    """How many workers an executor has, if it is like those of the standard library."""
    size = getattr(executor, "_max_workers", None)
    return size if isinstance(size, int) else None


def run_on_executor(executor: Executor, job: Job, tasks: Tasks, meter: Meter, deliver: Deliver) -> None:
    """However this ends, no task is left waiting. The executor stays open."""
    shipment = _Shipment(job, meter)
    window = 2 * size if (size := size_of(executor)) else WINDOW
    waiting = deque((number, split, place < job.workers) for place, (number, split) in enumerate(tasks))
    running: dict[Future[Any], tuple[int, InputSplit]] = {}
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    try:
        while waiting or running:
            while waiting and len(running) < window and finished.empty():
                number, split, brings_job = waiting.popleft()
                future = executor.submit(_Task(shipment, split, brings_job))
                running[future] = number, split
                future.add_done_callback(finished.put)
            future = take(finished)
            if isinstance(error := future.exception(), BrokenExecutor):
                raise error
            number, split = running.pop(future)
            outcome: Outcome | Packed | None = future.result() if error is None else Outcome(error=error)
            if outcome is None:
                waiting.appendleft((number, split, True))
                continue
            deliver(number, outcome)
            if isinstance(outcome, Packed):
                meter.add(split.length)
    except BrokenExecutor as broken:
        unfinished = ", ".join(split_name(*task) for task in list(running.values())[: job.workers]) or "no split"
        running.clear()  # A process pool is failing them. If it met a cancelled one, it would never stop its workers.
        raise WorkerError(f"a worker of the executor died, with {unfinished} under way") from broken
    finally:
        for future in running:
            future.cancel()
        meter.stop()
