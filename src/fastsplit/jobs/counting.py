"""Counts records on threads, which the kernels let run side by side."""

from collections.abc import Callable
from typing import NamedTuple

from fastsplit.jobs.progress import metering
from fastsplit.jobs.threads import on_threads
from fastsplit.readers.reader import RecordReader


class Share(NamedTuple):
    length: int
    create_reader: Callable[[], RecordReader]


def count_shares(shares: list[Share], workers: int, progress: bool) -> list[int]:
    if len(shares) == 1 and not progress:
        with shares[0].create_reader() as reader:
            return [reader.count()]
    counts, tasks = [0] * len(shares), enumerate(shares)
    with metering(progress, sum(share.length for share in shares)) as (meter, _):

        def work() -> None:
            for number, share in tasks:
                with meter.watch(share.create_reader(), share.length) as reader:
                    counts[number] = reader.count()

        if workers == 1 or len(shares) <= 1:
            work()
        else:  # After an error or Ctrl-C, closing a reader stops its count.
            on_threads(work, min(workers, len(shares)), meter.stop)
    return counts
