"""`LineLoader`: whole batches from the workers, as many on every rank."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info

from fastsplit.errors import ConfigError
from fastsplit.integrations.torch.board import Board
from fastsplit.integrations.torch.dataset import LineDataset
from fastsplit.integrations.torch.passes import Place
from fastsplit.readers.options import parse_count

PARCEL_SECONDS = 0.002  # Batches that take longer, and so may be large, are sent singly.
MOST_AHEAD = 32  # Batches by which a worker may lead the slowest. They wait in the main process.

_Parcel: TypeAlias = tuple[int, list[Any]]  # A worker's number, and some of its batches.


class LineLoader(DataLoader[Any]):
    """A DataLoader for a `LineDataset`, which gives every rank the same number of batches, all full but at the end,
    and counts them for the dataset's `state_dict`. The other `options` are DataLoader's.
    """

    dataset: "_Batches"
    _counts_batches = True

    def __init__(
        self, dataset: LineDataset, batch_size: int, *, drop_last: bool = False, collate_fn: Any = None, **options: Any
    ) -> None:
        if not isinstance(dataset, LineDataset):
            raise ConfigError(f"expected a LineDataset, got a {type(dataset).__name__}")
        if type(dataset).__iter__ is not LineDataset.__iter__:
            problem = f"a LineLoader never calls {type(dataset).__name__}.__iter__"
            raise ConfigError(problem, remedy="Do its work in collate_fn, or use a DataLoader")
        batches = _Batches(dataset, parse_count("batch_size", batch_size, 1), drop_last, collate_fn or default_collate)
        super().__init__(batches, batch_size=None, collate_fn=_unchanged, **options)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        passes, workers = self.dataset.dataset._passes, max(self.num_workers, 1)
        place = passes.begin(Place(step_size=self.dataset.size, lanes=workers, is_batched=1))
        self.dataset.board.post(place)
        return passes.counted(place, _in_turn(super().__iter__(), workers))


class _Batches(IterableDataset[_Parcel]):
    """A dataset's collated batches, of which every rank gets the same number, in parcels."""

    def __init__(self, dataset: LineDataset, size: int, drop_last: bool, collate: Callable[[list[Any]], Any]) -> None:
        self.dataset = dataset
        self.size = size
        self.board = Board(Place(), columns=1)  # Where the pass begins, and how many batches each worker has sent.
        self._drop_last = drop_last
        self._collate = collate

    def __len__(self) -> int:
        most, least = len(self.dataset._share(0)), len(self.dataset._share(-1))
        count = least // self.size if self._drop_last else -(-most // self.size)
        if count > least:
            problem = f"one rank has {least} records and another {most}, so they cannot have as many batches"
            raise ConfigError(problem, remedy='Pass equal="drop" or equal="pad" to the dataset')
        return count

    def __iter__(self) -> Iterator[_Parcel]:
        info = get_worker_info()
        batches = map(self._collate, self._lists(Place(*self.board.begin()), 0 if info is None else info.id))
        if info is None:
            return ((0, [batch]) for batch in batches)
        return self._parcels(batches, info.id, info.num_workers)

    def _lists(self, place: Place, worker: int) -> Iterator[list[Any]]:
        share, count = self.dataset._share(), len(self)

        def edge(batch: int) -> int:
            """A rank that would be a batch short keeps a record back for it."""
            return min(batch * self.size, len(share) - (count - batch))

        lane, delivered = place.lane(worker, count)
        start = edge(lane.start)
        skip = edge(lane.start + min(delivered, len(lane))) - start
        values = self.dataset._epochs.read(place.epoch, share[start : edge(lane.stop)], skip)
        return (list(islice(values, edge(batch + 1) - edge(batch))) for batch in lane[delivered:])

    def _parcels(self, batches: Iterator[Any], worker: int, workers: int) -> Iterator[_Parcel]:
        """A message costs as much as reading a thousand lines, so batches that are quick to make travel together."""
        sent = self.board.column(0)[:workers]
        sent[worker] = 0
        while True:
            parcel, deadline = [], time.monotonic() + PARCEL_SECONDS
            room = MOST_AHEAD - int(sent[worker] - sent.min())
            for batch in islice(batches, min(max(room, 1), MOST_AHEAD)):
                parcel.append(batch)
                if time.monotonic() > deadline or _may_hold_tensors(batch):
                    break
            if not parcel:
                return
            sent[worker] += len(parcel)
            yield worker, parcel


def _may_hold_tensors(batch: Any) -> bool:
    """Each tensor from a worker keeps a file open, so parcels of them would use up the limit."""
    ends = batch[:1] + batch[-1:] if type(batch) is list else [batch]
    return not all(isinstance(each, str | bytes | int | float) for each in ends)


def _unchanged(parcel: Any) -> Any:
    return parcel


def _in_turn(parcels: Iterator[_Parcel], workers: int) -> Iterator[Any]:
    """One batch of each worker in turn, however they were packed."""
    waiting: list[deque[Any]] = [deque() for _ in range(workers)]
    turn = 0
    for worker, batches in parcels:
        waiting[worker].extend(batches)
        while waiting[turn]:
            yield waiting[turn].popleft()
            turn = (turn + 1) % workers
