"""Where each pass over a dataset begins, and how far the latest has come.

A plain DataLoader does not tell its dataset that a pass begins, but for calling `iter` on each worker's copy. So the
workers settle among themselves, on a board, which pass takes up a loaded place.
"""

from collections.abc import Iterator
from itertools import compress, repeat
from operator import length_hint
from typing import Any, NamedTuple

from torch.utils.data import DataLoader, get_worker_info

from fastsplit.errors import ConfigError, ReaderStateError
from fastsplit.integrations.torch.board import Board
from fastsplit.integrations.torch.epochs import even_part

TICKETS = 1 << 62

# The board's columns. Each cell is a `_pair`, so that it is written in one step.
_CLAIMS = 0  # The serial of the start that the worker took up, and the pass in which it did.
_VIEWS = 1  # The worker's latest pass, and a hash of where it began.
_LATEST = 2  # Of worker 0: the serial under which its latest pass began, and whether that pass took up the start.


class Place(NamedTuple):
    """How far a pass has come. It is the same on all ranks, since they take their batches in step."""

    epoch: int = 0
    steps: int = 0  # Batches that were delivered.
    step_size: int = 1  # Records in a batch.
    lanes: int = 1
    is_batched: int = 0  # 1 if lanes meet at the edges of batches, as for `LineLoader`.

    def lane(self, worker: int, units: int) -> tuple[range, int]:
        """A worker's part of a rank's `units`, and how many of its batches were delivered.

        A DataLoader asks its workers in turn, and the longer lanes come first, so batch `k` is lane `k % lanes`'s.
        A new pass begins with worker 0, which therefore takes the lane whose turn it is.
        """
        lane = (worker + self.steps) % self.lanes
        return even_part(units, lane, self.lanes), len(range(lane, self.steps, self.lanes))

    def check_loader(self, like: "Place") -> None:
        if (self.lanes, self.is_batched) != (like.lanes, like.is_batched):
            loader = "LineLoader" if self.is_batched else "DataLoader"
            raise cannot_resume(f"a {loader} with num_workers={self.lanes if self.lanes > 1 else '0 or 1'}")
        if self.is_batched and self.step_size != like.step_size:
            raise cannot_resume(f"batch_size={self.step_size}")


def cannot_resume(setting: str) -> ConfigError:
    return ConfigError(f"the state was saved with {setting}", remedy="Resume with the same, or begin a new epoch")


def _pair(high: int, low: int) -> int:
    return high % (1 << 31) << 32 | low % (1 << 32)


class Passes:
    """The board's notice is a serial number and a start. One pass begins there, and later ones at its epoch's top."""

    def __init__(self) -> None:
        self._board = Board((1, *Place()), columns=3)
        self._counting: tuple[Place, Iterator[bool]] | None = None  # A pass that this process delivers.

    @property
    def start(self) -> Place:
        return Place(*self._board.read()[1:])

    def start_at(self, place: Place) -> None:
        self._counting = None
        self._board.post((self._board.read()[0] + 1, *place))

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.start.epoch or not self.start.steps or self._claims(self._board.read()[0]):
            self.start_at(Place(epoch))

    def _claims(self, serial: int) -> dict[int, int]:
        """By worker."""
        cells = self._board.column(_CLAIMS).copy()
        return {int(worker): int(cells[worker]) for worker in (cells >> 32 == serial).nonzero()[0]}

    def begin(self, fresh: Place) -> Place:
        """Where the caller's pass, or its part of one, begins. `fresh` describes the loader."""
        serial, *fields = self._board.begin()
        start, info = Place(*fields), get_worker_info()
        # The workers of a pass have one base seed, which persistent ones keep for their later passes.
        worker, name = (0, -1) if info is None else (info.id, info.seed - info.id + self._board.passes)
        claims, claim = self._claims(serial), _pair(serial, name)
        resumes = start.steps > 0 and worker not in claims and set(claims.values()) <= {claim}
        if resumes:
            start.check_loader(fresh)
            self._board.column(_CLAIMS)[worker] = claim
        place = start if resumes else fresh._replace(epoch=start.epoch)
        if worker == 0:
            self._board.column(_LATEST)[0] = 0 if info is None else _pair(serial, resumes)
        if info is not None:
            self._check_agreement(worker, _pair(name, hash(place)))
        return place

    def _check_agreement(self, worker: int, view: int) -> None:
        """`iter(loader)` returns a moment before persistent workers have read the board."""
        views = self._board.column(_VIEWS)
        views[worker] = view
        seen = views.copy()
        if self._board.passes > 1 and (seen[seen >> 32 == view >> 32] != view).any():
            remedy = "Call set_epoch and load_state_dict before iter(loader)"
            raise ReaderStateError("the epoch changed while the workers were beginning a pass", remedy=remedy)

    def counted(self, began: Place, items: Iterator[Any]) -> Iterator[Any]:
        """Count the steps of a pass that this process delivers, with no Python code for each."""
        self._counting = began, repeat(True, TICKETS)
        return compress(items, self._counting[1])

    def _began_in_workers(self) -> Place | None:
        serial, resumed = divmod(int(self._board.column(_LATEST)[0]), 1 << 32)
        if serial != self._board.read()[0]:
            return None
        return self.start if resumed else Place(self.start.epoch)

    def reached(self) -> Place:
        if self._began_in_workers():
            remedy = "Use a LineLoader, which counts them, or call state_dict(loader, batches)"
            raise ReaderStateError("the dataset cannot see which batches its workers' loader delivered", remedy=remedy)
        if self._counting is None:
            return self.start
        began, tickets = self._counting
        return began._replace(steps=began.steps + TICKETS - length_hint(tickets))

    def reached_by(self, loader: DataLoader[Any], batches: int) -> Place:
        """The place after a plain loader's first `batches` of the latest pass."""
        began = self._began_in_workers() or self._counting and self._counting[0]
        if not batches:
            return began or self.start
        if not began:
            problem = f"the loader cannot have given {batches} batches since set_epoch or load_state_dict"
            raise ReaderStateError(problem, remedy="Pass the number that it has given in this pass")
        size, lanes = loader.batch_size or 1, max(loader.num_workers, 1)
        if lanes == 1:
            return Place(began.epoch, began.steps + batches * size)
        if began.steps and began.step_size != size:
            remedy = "Keep it until the epoch ends"
            raise ConfigError(f"this epoch began with batch_size={began.step_size}", remedy=remedy)
        return Place(began.epoch, began.steps + batches, size, lanes)
