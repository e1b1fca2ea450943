"""Groups small things, for work that has a price each time it is handed over."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from fastsplit.errors import FastsplitError

T = TypeVar("T")


def in_runs(items: Iterable[T], size_of: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """The items in lists that come to `least`, but for the last. Those before a failure come before it."""
    run, size = [], 0
    try:
        for item in items:
            run.append(item)
            size += size_of(item)
            if size >= least:
                yield run
                run, size = [], 0
    except FastsplitError:
        if run:
            yield run
        raise
    if run:
        yield run
