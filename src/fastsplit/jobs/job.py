"""A job: all that a worker needs, but for the splits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import cloudpickle

from fastsplit.errors import ConfigError, WorkerError
from fastsplit.jobs.outcomes import Outcome, Packed
from fastsplit.jobs.progress import Meter
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import InputSplit
from fastsplit.storage.ahead import sharing_cores

Tasks: TypeAlias = Sequence[tuple[int, InputSplit]]  # Each split with its number in the plan.
Deliver: TypeAlias = Callable[[int, Outcome | Packed], None]  # Takes what came of a split. It raises its error.


@dataclass(frozen=True)
class Job:
    create_reader: Callable[[Any], RecordReader]
    fn: Callable[[Any], Any]
    workers: int  # How many run at once, and so share the cores.
    main_classes: frozenset[str]

    def run(self, split: InputSplit, meter: Meter) -> Outcome:
        try:
            with sharing_cores(self.workers), meter.watch(self.create_reader(split), split.length) as reader:
                return Outcome(self.fn(reader))
        except SystemExit as error:  # Raised as it is, it would end the caller too, and perhaps with status 0.
            exited = WorkerError(f"the function called sys.exit({error.code!r})")
            exited.__cause__ = error
            return Outcome(error=exited)
        except BaseException as error:
            return Outcome(error=error)

    def pickled(self) -> bytes:
        try:
            data: bytes = cloudpickle.dumps(self)
        except Exception as error:
            problem = f"the function or the format cannot be sent to another process: {error}"
            remedy = "Open files, locks and connections inside the function, or pass executor=ThreadPoolExecutor()"
            raise ConfigError(problem, remedy=remedy) from error
        return data
