"""Overlaps the requests about many remote files, each of which would wait for a round trip."""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from fastsplit.splits import FileSplit
from fastsplit.storage import globs
from fastsplit.storage.ahead import Job, run_ahead
from fastsplit.storage.listing import PathFilter
from fastsplit.storage.store import FileStatus, Kind
from fastsplit.storage.stores import Stores
from fastsplit.storage.urls import remote_scheme

S = TypeVar("S")
T = TypeVar("T")

REQUESTS = 32  # In flight at once. At 20 ms each, this many keep a core busy.
FETCHED_BYTES = 64 << 20  # Files are fetched ahead in runs of about this size.

_answers: ContextVar[Mapping[tuple[Callable[[Any], Any], Hashable], Any]] = ContextVar("fastsplit_answers")


def overlapped(ask: Callable[[S], T], subjects: Iterable[S]) -> Generator[T, None, None]:
    """`map`, on threads. Closing it does not wait for a server."""
    return _in_order(Job(map(ask, [subject])) for subject in subjects)


def _in_order(jobs: Iterator[Job[T]]) -> Generator[T, None, None]:
    return run_ahead(jobs, REQUESTS, lambda _: 0, wait=False)


def examined(
    stores: Stores, inputs: Sequence[str | FileStatus], path_filter: PathFilter | None
) -> list[str | FileStatus]:
    """The inputs, with each URL of a file replaced by its status, or left out if the filter refuses it."""
    urls = dict.fromkeys(item for item in inputs if isinstance(item, str) and _may_name_file(stores, item))
    found = zip(urls, overlapped(lambda url: stores.of(url).status(url), urls), strict=True)
    files = {url: status for url, status in found if status is not None and status.kind is Kind.FILE}
    kept: list[str | FileStatus] = []
    for item in inputs:
        if not isinstance(item, str) or item not in files:
            kept.append(item)
        elif path_filter is None or path_filter(item):
            kept.append(files[item])
    return kept


def _may_name_file(stores: Stores, path: str) -> bool:
    return not path.endswith("/") and not globs.is_pattern(path) and stores.of(path).is_concurrent(path)


@contextmanager
def asked_ahead(
    stores: Stores, files: Iterable[FileStatus], probe: Callable[[str], bool], is_probed: Callable[[FileStatus], bool]
) -> Iterator[None]:
    """Ask for the files' block locations, and `probe` some. In the block, `recall` has the answers.

    So a planner stays a plain loop, and whatever a subclass overrides runs in order, on the caller's thread.
    """

    def questions() -> Iterator[tuple[Callable[[Any], Any], Hashable]]:
        for file in files:
            store = stores.of(file.path)
            if store.is_located(file):
                yield store.block_locations, file
            if is_probed(file) and store.is_concurrent(file.path):
                yield probe, file.path

    token = _answers.set(dict(overlapped(lambda question: (question, question[0](question[1])), questions())))
    try:
        yield
    finally:
        _answers.reset(token)


def recall(ask: Callable[[Any], T], subject: Hashable) -> T | None:
    """What `ask(subject)` gave, if it was `asked_ahead`."""
    answers = _answers.get(None)
    return answers.get((ask, subject)) if answers else None


def fetched(stores: Stores, parts: Iterable[FileSplit]) -> Generator[FileSplit, None, None]:
    """The remote ones among `parts`, the small ones with their content. A failure is raised in its part's turn."""

    def jobs() -> Iterator[Job[FileSplit]]:
        held = 0
        for part in parts:
            if remote_scheme(part.path) is None:
                continue
            if (fetch := stores.of(part.path).fetcher(part)) is None:
                yield Job(iter([part]), inline=True)
                continue
            held += part.length
            yield Job(map(fetch, [part]), holds_input=held >= FETCHED_BYTES)
            held = 0 if held >= FETCHED_BYTES else held

    return _in_order(jobs())
