"""`map_splits`: a function of each split's reader."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from fastsplit.errors import ConfigError
from fastsplit.jobs import results
from fastsplit.jobs.executors import run_on_executor, size_of
from fastsplit.jobs.job import Job
from fastsplit.jobs.names import split_name
from fastsplit.jobs.outcomes import Outcome, Packed, main_classes, pack, unpack
from fastsplit.jobs.processes import run_on_processes
from fastsplit.jobs.run import Input, Run, is_stream, part_name, running
from fastsplit.jobs.settings import Settings
from fastsplit.readers.options import parse_count
from fastsplit.storage.ahead import core_count

if TYPE_CHECKING:
    from concurrent.futures import Executor


def map_splits(
    input: Input,
    fn: Callable[[Any], Any],
    workers: int | None,
    executor: "Executor | None",
    output_dir: str | os.PathLike[str] | None,
    progress: bool,
) -> list[Any]:
    if not callable(fn):
        raise ConfigError(f"expected a function of a reader, got {fn!r}")
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise ConfigError(f"executor must be an instance of a concurrent.futures.Executor, got {executor!r}")
    workers = size_of(executor) or core_count() if workers is None else parse_count("workers", workers, 1)
    vet = partial(results.vet_function, fn)
    work = Settings({"the work": "map_splits"}, {})
    with running(input, workers, output_dir, work, suffix=results.SUFFIX, vet=vet) as run:
        job = Job(input._reader_factory(), fn, min(workers, len(run.missing)), main_classes())
        try:
            return _complete(run, job, executor, progress)
        finally:
            if run.folder is not None and executor is not None:
                results.note_side_effects(fn, run.folder)


def _complete(run: Run, job: Job, executor: "Executor | None", progress: bool) -> list[Any]:
    folder, missing = run.folder, dict(run.missing)
    file_name = partial(part_name, count=len(run.splits), suffix=results.SUFFIX)
    values = [
        None if folder is None or number in missing else results.load_result(folder, file_name(number))
        for number in range(len(run.splits))
    ]

    def deliver(number: int, outcome: Outcome | Packed) -> None:
        name = split_name(number, run.splits[number])
        if folder is not None and isinstance(outcome, Outcome) and outcome.error is None:
            outcome = pack(outcome, job.main_classes)
        values[number], error = unpack(outcome, name) if isinstance(outcome, Packed) else outcome
        if error is not None:
            error.add_note(f"In {name}")
            raise error
        if folder is not None and isinstance(outcome, Packed):
            folder.write(file_name(number), outcome.data)

    streams = [task for task in run.missing if is_stream(task[1])]
    files = [task for task in run.missing if not is_stream(task[1])]
    with run.metering(progress) as (meter, _):
        for number, split in streams:  # Only this process has them.
            deliver(number, replace(job, workers=1).run(split, meter))
        if files and executor is None:
            run_on_processes(job, files, meter, deliver)
        elif files and executor is not None:
            run_on_executor(executor, job, files, meter, deliver)
    return values
