"""`fastsplit run`: each split's records through a command of its own."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

from fastsplit.errors import WorkerError
from fastsplit.jobs.children import Children
from fastsplit.jobs.names import ending, split_name
from fastsplit.jobs.ordered import OrderedOutput, Write
from fastsplit.jobs.progress import Meter
from fastsplit.jobs.run import Run, is_stream, part_name
from fastsplit.jobs.threads import on_threads
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import InputSplit
from fastsplit.storage.ahead import sharing_cores

GRACE = 0.5  # Seconds for the other threads to clear up after a failure. One may be stuck on a full pipe.


class Command(NamedTuple):
    arguments: Sequence[str]
    feed: Callable[[RecordReader, BinaryIO], None]
    ok_statuses: Collection[int]


def pipe_splits(
    run: Run,
    create_reader: Callable[[InputSplit], RecordReader],
    command: Command,
    workers: int,
    meter: Meter,
    write: Write,
) -> int:
    """Outputs go to the run's folder or, in order, to `write`. Return how many overlong records were skipped."""
    has_stream = any(is_stream(split) for _, split in run.missing)
    workers = 1 if has_stream else min(workers, len(run.missing))
    children, ordered = Children(command.arguments), OrderedOutput(write, 4 * workers)
    tasks, skipped = iter(run.missing), []

    @contextmanager
    def output(number: int) -> Iterator[Write]:
        if run.folder is None:
            with ordered.part(number) as write_part:
                yield write_part
        else:
            with run.folder.committing(part_name(number, len(run.splits))) as file:
                yield file.write

    def work() -> None:
        for number, split in tasks:
            with output(number) as out, sharing_cores(workers), meter.watch(
                create_reader(split), split.length
            ) as reader:
                environment = {"FASTSPLIT_SPLIT": str(number), "FASTSPLIT_PATH": reader.path or ""}
                status = children.run(lambda stdin: command.feed(reader, stdin), out, environment)
                if status not in command.ok_statuses:
                    remedy = "If that is no failure, as when grep finds nothing, pass --ok-status 1"
                    problem = f"{command.arguments[0]} {ending(status)} on {split_name(number, split)}"
                    raise WorkerError(problem, remedy=remedy if status == 1 else None)
                skipped.append(reader.skipped)

    def stop() -> None:
        children.stop()
        meter.stop()
        ordered.stop()

    if has_stream:  # It may wait for ever, and only the main thread can be interrupted.
        work()
    else:  # Even one worker, as a signal's exception must not come between starting a child and knowing of it.
        on_threads(work, workers, stop, GRACE)
    return sum(skipped)
