"""A format as a PyTorch dataset."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from itertools import compress, islice, repeat
from operator import length_hint
from typing import Any, Literal, TypeAlias

from fastsplit.errors import ConfigError, ReaderStateError, missing_extra
from fastsplit.formats.base import InputFormat
from fastsplit.integrations.epochs import Epochs, Place, even_part
from fastsplit.readers.options import Size, parse_count, parse_size

try:
    import torch
    import torch.distributed as dist
    from torch.utils.data import DataLoader, IterableDataset, default_collate, get_worker_info
except ImportError:
    raise missing_extra("PyTorch", "torch") from None

FORMAT_VERSION = 1
MOST_WORKERS = 1024
PARCEL_SECONDS = 0.002  # Batches that take longer, and so may be large, are sent singly.
MOST_AHEAD = 32  # Batches by which a worker may lead the slowest. They wait in the main process.

_Parcel: TypeAlias = tuple[int, list[Any]]  # A worker's number, and some of its batches.


class _Shared:
    """What a dataset and its copies in loader workers all see. Persistent workers hear of no other change."""

    def __init__(self) -> None:
        self.epoch = _shared_integers(1)
        self.resume = _shared_integers(len(Place._fields))  # Where the next pass begins,
        self.resumes = _shared_integers(MOST_WORKERS)  # for each worker that has not begun it yet.
        self.began = _shared_integers(len(Place._fields))  # Where the latest pass began.
        self.is_unseen = _shared_integers(1)  # It runs in workers, and no one counts what they deliver.

    def __setstate__(self, state: dict[str, Any]) -> None:
        # In a worker the tensors are shared already. A plain copy needs memory of its own to share.
        vars(self).update({name: tensor.share_memory_() for name, tensor in state.items()})

    def start_at(self, place: Place) -> None:
        self.resume[:] = self.began[:] = torch.tensor(place)
        self.resumes[:] = place.steps > 0
        self.is_unseen[0] = False

    def begin(self, worker: int, fresh: Place) -> Place:
        """Where a worker's pass begins: at a loaded place, once, and otherwise at `fresh`."""
        place = _place(self.resume) if self.resumes[worker] else fresh
        if (place.lanes, place.is_batched) != (fresh.lanes, fresh.is_batched):
            loader = "LineLoader" if place.is_batched else "DataLoader"
            raise _cannot_resume(f"a {loader} with num_workers={place.lanes if place.lanes > 1 else '0 or 1'}")
        if place.is_batched and place.step_size != fresh.step_size:
            raise _cannot_resume(f"batch_size={place.step_size}")
        self.resumes[worker] = False
        if worker == 0:
            self.resumes[place.lanes :] = False
            self.began[:] = torch.tensor(place)
        return place


def _shared_integers(count: int) -> torch.Tensor:
    return torch.zeros(count, dtype=torch.int64).share_memory_()  # type: ignore[no-untyped-call, no-any-return]


def _place(fields: torch.Tensor) -> Place:
    steps, step_size, lanes, is_batched = fields.tolist()
    return Place(steps, step_size, lanes, bool(is_batched))


def _cannot_resume(setting: str) -> ConfigError:
    return ConfigError(f"the state was saved with {setting}", remedy="Resume with the same, or begin a new epoch")


class LineDataset(IterableDataset[Any]):
    """The values of a format. Across all ranks and loader workers, each comes once an epoch.

    Creating it reads the input once, to count the records, so that the ranks' shares differ by at most one.

    shuffle, seed: a new order for each `set_epoch`, mixed in about `buffer_size` bytes for each worker
    equal: "drop" leaves out, and "pad" repeats, the few records that make the ranks' counts exactly equal
    rank, world_size: by default those of the process group, else of $RANK and $WORLD_SIZE, else 0 and 1
    """

    def __init__(
        self,
        input_format: InputFormat,
        shuffle: bool = False,
        seed: int = 0,
        *,
        equal: Literal["drop", "pad"] | None = None,
        buffer_size: Size = 32 << 20,
        rank: int | None = None,
        world_size: int | None = None,
    ) -> None:
        if not isinstance(input_format, InputFormat):
            raise ConfigError(f"expected a format, got a {type(input_format).__name__}", remedy="See TextInputFormat")
        if equal not in (None, "drop", "pad"):
            raise ConfigError(f'equal must be "drop", "pad" or None, got {equal!r}')
        self._given_ranks = None if rank is None and world_size is None else _parse_ranks(rank, world_size)
        self._inherited_ranks: tuple[int, int] | None = None
        self._equal = equal
        self._seed = parse_count("seed", seed) if shuffle else None
        self._buffer_size = parse_size("buffer_size", buffer_size)
        self._epochs = Epochs(input_format, self._seed, self._buffer_size)
        self._shared = _Shared()
        self._tally: _Tally | None = None

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle  # A format may hold a lambda.

        # A spawned worker has no process group to ask.
        ranks = _group_ranks() or self._inherited_ranks
        return {**vars(self), "_epochs": cloudpickle.dumps(self._epochs), "_inherited_ranks": ranks, "_tally": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        import pickle

        vars(self).update(state, _epochs=pickle.loads(state["_epochs"]))

    def _ranks(self) -> tuple[int, int]:
        """Looked up late, since the process group may be younger than the dataset."""
        return self._given_ranks or _group_ranks() or self._inherited_ranks or _environment_ranks()

    def _share(self, rank: int | None = None) -> range:
        """The numbers in an epoch of a rank's records: by default, this one's."""
        own, world_size = self._ranks()
        total = self._epochs.length
        total += {None: 0, "drop": -(total % world_size), "pad": -total % world_size}[self._equal]
        return even_part(total, own if rank is None else rank % world_size, world_size)

    def __len__(self) -> int:
        """How many records this rank gets in an epoch."""
        return len(self._share())

    @property
    def epoch(self) -> int:
        return int(self._shared.epoch)

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the passes that follow. A loaded state holds if it is of this epoch."""
        epoch = parse_count("epoch", epoch)
        if epoch != self.epoch or not self._shared.resumes.any():
            self._start_at(epoch, Place())

    def _start_at(self, epoch: int, place: Place) -> None:
        self._shared.epoch[0], self._tally = epoch, None
        self._shared.start_at(place)

    def __iter__(self) -> Iterator[Any]:
        info = get_worker_info()
        worker, workers = (0, 1) if info is None else (info.id, info.num_workers)
        place = self._shared.begin(worker, Place(lanes=workers))
        self._shared.is_unseen[0] = info is not None
        share = self._share()
        lane, delivered = place.lane(worker, len(share))
        values = self._epochs.read(self.epoch, share[lane.start : lane.stop], delivered * place.step_size)
        if info is not None:
            return values
        self._tally = _Tally(place)
        return self._tally.counted(values)

    def _settings(self) -> dict[str, Any]:
        """All that decides which record comes when."""
        return {
            "shuffle": self._seed is not None,
            "seed": self._seed,
            "buffer_size": None if self._seed is None else self._buffer_size,
            "equal": self._equal,
            "world_size": self._ranks()[1],
            "input": self._epochs.fingerprint,
        }

    def state_dict(self, loader: DataLoader[Any] | None = None, batches: int | None = None) -> dict[str, Any]:
        """The epoch and the place in it, as a few plain values. Those of rank 0 serve every rank.

        Workers read ahead, and a plain DataLoader does not tell its dataset what it has delivered. So if it has
        workers, pass it as `loader`, with the number of `batches` that it has given in this pass.
        """
        place = _place(self._shared.began)
        if loader is not None and not isinstance(loader, LineLoader):
            place = _after_batches(place, loader, parse_count("batches", batches))
        elif self._shared.is_unseen:
            remedy = "Use a LineLoader, which counts them, or call state_dict(loader, batches)"
            raise ReaderStateError("the dataset cannot see which batches its workers' loader delivered", remedy=remedy)
        elif self._tally is not None:
            place = self._tally.place
        return {"format_version": FORMAT_VERSION, **self._settings(), "epoch": self.epoch, **place._asdict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`. The loader must be like the one that it was saved with."""
        try:
            if state["format_version"] != FORMAT_VERSION:
                version = f"format version {state['format_version']!r}, and this release reads {FORMAT_VERSION}"
                raise ConfigError(f"the state has {version}", remedy="Upgrade fastsplit")
            place = Place(
                parse_count("steps", state["steps"]),
                parse_count("step_size", state["step_size"], 1),
                parse_count("lanes", state["lanes"], 1),
                bool(state["is_batched"]),
            )
            for name, value in self._settings().items():
                if state[name] != value and place.steps:
                    raise _cannot_resume("other input" if name == "input" else f"{name}={state[name]!r}")
            self._start_at(parse_count("epoch", state["epoch"]), place)
        except (KeyError, TypeError) as error:
            raise ConfigError(f"not a dataset's state: {error!r}", remedy="Pass the result of state_dict()") from None


def _after_batches(began: Place, loader: DataLoader[Any], batches: int) -> Place:
    size, lanes = loader.batch_size or 1, max(loader.num_workers, 1)
    if lanes == 1:
        return Place(began.steps + batches * size)
    if began.steps and began.step_size != size:
        raise ConfigError(f"this epoch began with batch_size={began.step_size}", remedy="Keep it until the epoch ends")
    return Place(began.steps + batches, size, lanes)


class _Tally:
    """Counts what a pass delivers in this process, with no Python code for each item."""

    def __init__(self, began: Place) -> None:
        self._began = began
        self._tickets = repeat(True, 1 << 62)

    def counted(self, items: Iterator[Any]) -> Iterator[Any]:
        return compress(items, self._tickets)

    @property
    def place(self) -> Place:
        return self._began._replace(steps=self._began.steps + (1 << 62) - length_hint(self._tickets))


def _parse_ranks(rank: Any, world_size: Any) -> tuple[int, int]:
    rank, world_size = parse_count("rank", rank), parse_count("world_size", world_size, 1)
    if rank >= world_size:
        raise ConfigError(f"rank must be below world_size, {world_size}, got {rank}")
    return rank, world_size


def _group_ranks() -> tuple[int, int] | None:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_available() and dist.is_initialized() else None


def _environment_ranks() -> tuple[int, int]:
    """As `torchrun` sets them."""
    texts = [os.environ.get(name) for name in ("RANK", "WORLD_SIZE")]
    if texts[1] in (None, "1"):
        return 0, 1
    return _parse_ranks(*(int(text) if text and text.isdecimal() else text for text in texts))


class _Batches(IterableDataset[_Parcel]):
    """A dataset's collated batches, of which every rank gets the same number, in parcels."""

    def __init__(self, dataset: LineDataset, size: int, drop_last: bool, collate: Callable[[list[Any]], Any]) -> None:
        self.dataset = dataset
        self.size = size
        self._drop_last = drop_last
        self._collate = collate
        self._sent = _shared_integers(MOST_WORKERS)

    def __len__(self) -> int:
        most, least = len(self.dataset._share(0)), len(self.dataset._share(-1))
        count = least // self.size if self._drop_last else -(-most // self.size)
        if count > least:
            problem = f"one rank has {least} records and another {most}, so they cannot have as many batches"
            raise ConfigError(problem, remedy='Pass equal="drop" or equal="pad" to the dataset')
        return count

    def __iter__(self) -> Iterator[_Parcel]:
        info = get_worker_info()
        batches = map(self._collate, self._lists(0 if info is None else info.id))
        if info is None:
            return ((0, [batch]) for batch in batches)
        return self._parcels(batches, info.id, info.num_workers)

    def _lists(self, worker: int) -> Iterator[list[Any]]:
        dataset, share, count = self.dataset, self.dataset._share(), len(self)

        def edge(batch: int) -> int:
            """A rank that would be a batch short keeps a record back for it."""
            return min(batch * self.size, len(share) - (count - batch))

        lane, delivered = _place(dataset._shared.began).lane(worker, count)
        start = edge(lane.start)
        skip = edge(lane.start + min(delivered, len(lane))) - start
        values = dataset._epochs.read(dataset.epoch, share[start : edge(lane.stop)], skip)
        return (list(islice(values, edge(batch + 1) - edge(batch))) for batch in lane[delivered:])

    def _parcels(self, batches: Iterator[Any], worker: int, workers: int) -> Iterator[_Parcel]:
        """A message costs as much as reading a thousand lines, so batches that are quick to make travel together."""
        sent = self._sent.numpy()[:workers]
        sent[worker] = 0
        while True:
            parcel, deadline = [], time.monotonic() + PARCEL_SECONDS
            room = MOST_AHEAD - int(sent[worker] - sent.min())
            for batch in islice(batches, min(max(room, 1), MOST_AHEAD)):
                parcel.append(batch)
                if time.monotonic() > deadline:
                    break
            if not parcel:
                return
            sent[worker] += len(parcel)
            yield worker, parcel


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


class LineLoader(DataLoader[Any]):
    """A DataLoader for a `LineDataset`, which gives every rank the same number of batches, all full but at the end,
    and counts them for the dataset's `state_dict`. The other `options` are DataLoader's.
    """

    dataset: _Batches

    def __init__(
        self, dataset: LineDataset, batch_size: int, *, drop_last: bool = False, collate_fn: Any = None, **options: Any
    ) -> None:
        if not isinstance(dataset, LineDataset):
            raise ConfigError(f"expected a LineDataset, got a {type(dataset).__name__}")
        batches = _Batches(dataset, parse_count("batch_size", batch_size, 1), drop_last, collate_fn or default_collate)
        super().__init__(batches, batch_size=None, collate_fn=_unchanged, **options)

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        dataset, workers = self.dataset.dataset, max(self.num_workers, 1)
        place = dataset._shared.begin(0, Place(0, self.dataset.size, workers, True))
        dataset._shared.resumes[:] = dataset._shared.is_unseen[0] = False  # The workers go by `began`.
        dataset._tally = _Tally(place)
        return dataset._tally.counted(_in_turn(super().__iter__(), workers))
