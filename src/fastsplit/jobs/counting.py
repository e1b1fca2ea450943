"""Counts records on threads, which the kernels let run side by side."""

from collections.abc import Callable
from typing import NamedTuple

from fastsplit.jobs.progress import metering
from fastsplit.readers.reader import RecordReader


class Share(NamedTuple):
    length: int
    create_reader: Callable[[], RecordReader]


def count_shares(shares: list[Share], workers: int, progress: bool) -> list[int]:
    with metering(progress, sum(share.length for share in shares)) as (meter, _):

        def count(share: Share) -> int:
            with meter.watch(share.create_reader(), share.length) as reader:
                return reader.count()

        if workers == 1 or len(shares) <= 1:
            return list(map(count, shares))
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(workers, "fastsplit") as pool:
            try:
                return list(pool.map(count, shares))
            finally:  # After an error or Ctrl-C, closing a reader stops its count.
                pool.shutdown(wait=False, cancel_futures=True)
                meter.stop()
