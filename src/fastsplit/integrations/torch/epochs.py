"""The order of the records in an epoch, and each rank's and each worker's stretch of it.

    epoch     | split | split | split | split | split |     counted, so that any record can be a boundary
    ranks     |       rank 0       |      rank 1      |
    lanes     | lane 0  |  lane 1  | lane 0  | lane 1 |     one for each loader worker
    pools     |    |    |    |     |    |    |    |   |     shuffled in memory, one at a time

All of it follows from the counts, the seed and the epoch, so no process has to tell another anything.
"""

from binascii import crc32
from collections.abc import Iterator, Sized
from functools import partial
from itertools import chain, compress, islice, repeat
from operator import length_hint
from typing import Any

import numpy as np

from fastsplit._kernels.pools import Pool
from fastsplit.errors import file_changed
from fastsplit.formats.base import InputFormat
from fastsplit.formats.file import FileInputFormat
from fastsplit.integrations.partitions import portable_splits, read_split
from fastsplit.jobs.counting import Share, count_shares
from fastsplit.splits import InputSplit

SPLITS_IN_ORDER = 64  # At least. Starting inside a split means passing over its first records.
SHUFFLED_SPLITS = (1 << 9, 1 << 18)  # At least and at most. A pool mixes more places if the splits are small.
SHUFFLED_SPLIT_SIZE = 1 << 20
OVERHEAD = 40  # Of each value in a pool.


def even_part(total: int, index: int, count: int) -> range:
    size, extra = divmod(total, count)
    start = index * size + min(index, extra)
    return range(start, start + size + (index < extra))


class Epochs:
    """A format's splits and how many records each has, from one pass over the input."""

    def __init__(self, input_format: InputFormat, seed: int | None, buffer_size: int) -> None:
        """`seed` is None for records in the order of the input."""
        self._format = input_format
        self._seed = seed
        splits = portable_splits(input_format, SPLITS_IN_ORDER if seed is None else _splits_to_shuffle(input_format))
        shares = [Share(split.length, partial(input_format.create_record_reader, split)) for split in splits]
        counts = count_shares(shares, input_format._default_workers(), progress=False)
        self._splits = list(compress(splits, counts))
        self._counts = np.array(list(filter(None, counts)), "<i8")
        self.length = sum(counts)
        self._pool_size = 1 if seed is None else max(buffer_size // (self._record_size() + OVERHEAD), 1)
        lengths = np.array([split.length for split in self._splits], "<i8")
        self.fingerprint = crc32(lengths.tobytes() + self._counts.tobytes())

    def _record_size(self) -> int:
        """An estimate. The stored size is too low for compressed input, and the first records may be atypical."""
        if not self._splits:
            return 0
        with self._format.create_record_reader(self._splits[0]) as reader:
            sample = [len(value) if isinstance(value, Sized) else 0 for value in islice(reader.values(), 256)]
        return max(sum(sample) // len(sample), sum(split.length for split in self._splits) // self.length)

    def read(self, epoch: int, lane: range, delivered: int) -> Iterator[Any]:
        """The values of a stretch of an epoch, but for the first `delivered`. Past its end, an epoch begins again."""
        if delivered >= len(lane):
            return iter(())
        if self._seed is None:
            return chain.from_iterable(self._pieces(np.arange(len(self._splits)), lane[delivered:]))
        return chain.from_iterable(self._pools(epoch, lane, delivered))

    def _random(self, *key: int) -> np.random.RandomState:
        """NumPy promises that this class, unlike `Generator`, draws the same in every release."""
        return np.random.RandomState(np.random.PCG64(np.random.SeedSequence(self._seed, spawn_key=key)))

    def _pools(self, epoch: int, lane: range, delivered: int) -> Iterator[Pool]:
        random = self._random(epoch)
        order = random.permutation(len(self._splits))
        shift = int(random.randint(self.length))  # So that even a lone split falls to the ranks in a new way.
        size = self._pool_size
        rest = lane[delivered - delivered % size :]
        values = chain.from_iterable(self._pieces(order, range(rest.start + shift, rest.stop + shift)))
        pool = Pool()
        for start in rest[::size]:
            count = min(size, rest.stop - start)
            pool.fill(values, count)
            skip = delivered % size if start == rest.start else 0
            pool.arrange(self._random(epoch, start).permutation(count)[skip:])
            yield pool

    def _pieces(self, order: Any, numbers: range) -> Iterator[Iterator[Any]]:
        """The records with those numbers, when the splits are in that order: an iterator for each split."""
        ends = np.cumsum(self._counts[order])
        while numbers:
            number = numbers.start % self.length
            at = int(np.searchsorted(ends, number, "right"))
            split, count = self._splits[order[at]], int(self._counts[order[at]])
            skip = number - int(ends[at]) + count
            wanted = min(count - skip, len(numbers))
            owed = repeat(True, wanted)
            yield compress(islice(read_split(self._format, split, False), skip, skip + wanted), owed)
            if length_hint(owed):
                raise _fewer_than_counted(split)
            numbers = numbers[wanted:]


def _splits_to_shuffle(input_format: InputFormat) -> int:
    size = sum(file.size for file in input_format.list_status()) if isinstance(input_format, FileInputFormat) else 0
    least, most = SHUFFLED_SPLITS
    return min(max(size // SHUFFLED_SPLIT_SIZE, least), most)


def _fewer_than_counted(split: InputSplit) -> Exception:
    error = file_changed(split.parts[0].path if split.parts else str(split), "it has fewer records than were counted")
    error.remedy = "Create the dataset again"
    return error
