"""What `map_splits` and `fastsplit run` share: planning for the workers, and knowing what is left to do."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from fastsplit.errors import ConfigError
from fastsplit.jobs.progress import Bar, Meter, metering
from fastsplit.jobs.settings import Settings
from fastsplit.readers.reader import RecordReader
from fastsplit.splits import InputSplit, StreamSplit

if TYPE_CHECKING:
    from fastsplit.jobs.folder import RunFolder

SPLITS_PER_WORKER = 4  # So that a slow split does not leave the other workers idle for long.


class Input(Protocol):
    """What a run needs of an `InputFormat`."""

    def get_splits(self, num_splits: int | None = None) -> list[Any]:
        ...

    def _has_split_size(self) -> bool:
        ...

    def _settings(self) -> Settings:
        ...

    def _reader_factory(self) -> Callable[[Any], RecordReader]:
        ...


class Run(NamedTuple):
    splits: list[InputSplit]
    missing: list[tuple[int, InputSplit]]  # With their numbers.
    folder: "RunFolder | None" = None

    def metering(self, show: bool) -> AbstractContextManager[tuple[Meter, Bar | None]]:
        total = sum(split.length for split in self.splits)
        return metering(show, total, total - sum(split.length for _, split in self.missing))


def part_name(number: int, count: int, suffix: str = "") -> str:
    """The names of `count` parts are of one length, so that listings and globs give them in order."""
    return f"part-{number:0{max(len(str(count - 1)), 5)}}{suffix}"


def is_stream(split: InputSplit) -> bool:
    return any(isinstance(part, StreamSplit) for part in split.parts)


@contextmanager
def running(
    input: Input,
    workers: int,
    output_dir: str | os.PathLike[str] | None,
    work: Settings,
    *,
    suffix: str = "",
    num_splits: int | None = None,
    vet: Callable[["RunFolder"], None] = lambda _: None,
) -> Iterator[Run]:
    """Plan, or take up the plan in `output_dir`. `work` says what is done with each split.

    `vet` may refuse a folder for reasons of its own. Until it has passed, nothing of an earlier run is touched.
    """
    goal = workers * SPLITS_PER_WORKER if num_splits is None and not input._has_split_size() else num_splits
    if output_dir is None:
        splits = input.get_splits(goal)
        yield Run(splits, list(enumerate(splits)))
        return
    from fastsplit.jobs.folder import SUCCESS, RunFolder
    from fastsplit.jobs.plan import Plan

    with RunFolder(output_dir) as folder:
        saved = Plan.load(folder)
        if saved is not None and num_splits is None:
            goal = saved.num_splits  # The number of workers may have changed.
        splits = input.get_splits(goal)
        for split in filter(is_stream, splits):
            problem = "a stream cannot be read again, so its run could not be resumed"
            raise ConfigError(
                problem, split.parts[0].path, None, "Save it to a file first, or do without an output folder"
            )
        shown, hidden = input._settings()
        plan = Plan.of(Settings(work.shown | shown, work.hidden | hidden), goal, splits)
        if saved is None:
            plan.save(folder)
        else:
            plan.check(saved, folder)
        vet(folder)
        folder.tidy()
        names = folder.names()
        missing = [task for task in enumerate(splits) if part_name(task[0], len(splits), suffix) not in names]
        if missing:
            folder.remove(SUCCESS)
        yield Run(splits, missing, folder)
        if missing or SUCCESS not in names:
            folder.sync()
            folder.write(SUCCESS, b"")
            folder.sync()
