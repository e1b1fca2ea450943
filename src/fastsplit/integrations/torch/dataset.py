"""`LineDataset`: each record once an epoch, across ranks and loader workers."""

import pickle
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import cloudpickle
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from fastsplit.errors import ConfigError, FastsplitError
from fastsplit.formats.base import InputFormat
from fastsplit.integrations.torch.epochs import Epochs, even_part
from fastsplit.integrations.torch.passes import Passes, Place, cannot_resume
from fastsplit.integrations.torch.ranks import Ranks, environment_ranks, group_ranks, parse_ranks
from fastsplit.readers.options import Size, parse_count, parse_size
from fastsplit.storage.ahead import failing

FORMAT_VERSION = 1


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
        self._given_ranks = None if rank is None and world_size is None else parse_ranks(rank, world_size)
        self._inherited_ranks: Ranks | None = None
        self._equal = equal
        self._seed = parse_count("seed", seed) if shuffle else None
        self._buffer_size = parse_size("buffer_size", buffer_size)
        self._epochs = Epochs(input_format, self._seed, self._buffer_size)
        self._passes = Passes()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker has no process group to ask, and a format may hold a lambda.
        ranks = group_ranks() or self._inherited_ranks
        return {**vars(self), "_epochs": cloudpickle.dumps(self._epochs), "_inherited_ranks": ranks}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _epochs=pickle.loads(state["_epochs"]))

    def _ranks(self) -> Ranks:
        """Looked up late, since the process group may be younger than the dataset."""
        return self._given_ranks or group_ranks() or self._inherited_ranks or environment_ranks()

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
        return self._passes.start.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the passes that follow. A loaded state holds if it is of this epoch."""
        self._passes.set_epoch(parse_count("epoch", epoch))

    def __iter__(self) -> Iterator[Any]:
        info = get_worker_info()
        if info is None:
            place = self._passes.begin(Place())
            return self._passes.counted(place, self._read(place, 0))
        try:
            return self._read(self._passes.begin(Place(lanes=info.num_workers)), info.id)
        except FastsplitError as error:  # Raised here, it would kill a persistent worker and not reach the loop.
            return failing(error)

    def _read(self, place: Place, worker: int) -> Iterator[Any]:
        share = self._share()
        lane, delivered = place.lane(worker, len(share))
        return self._epochs.read(place.epoch, share[lane.start : lane.stop], delivered * place.step_size)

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
        if loader is None or getattr(loader, "_counts_batches", False):
            place = self._passes.reached()
        else:
            place = self._passes.reached_by(loader, parse_count("batches", batches))
        return {"format_version": FORMAT_VERSION, **self._settings(), **place._asdict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next pass go on from `state`. The loader must be like the one that it was saved with."""
        try:
            if state["format_version"] != FORMAT_VERSION:
                version = f"format version {state['format_version']!r}, and this release reads {FORMAT_VERSION}"
                raise ConfigError(f"the state has {version}", remedy="Upgrade fastsplit")
            least = Place()._asdict()
            place = Place(*(parse_count(name, state[name], least[name]) for name in Place._fields))
            for name, value in self._settings().items():
                if state[name] != value and place.steps:
                    raise cannot_resume("other input" if name == "input" else f"{name}={state[name]!r}")
            self._passes.start_at(place)
        except (KeyError, TypeError) as error:
            raise ConfigError(f"not a dataset's state: {error!r}", remedy="Pass the result of state_dict()") from None
