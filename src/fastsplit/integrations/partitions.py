"""What every engine needs: a plan that can be sent to workers, and a split's records there."""

from collections.abc import Iterable, Iterator
from itertools import chain, starmap
from typing import Any

from fastsplit.errors import ConfigError
from fastsplit.formats.base import InputFormat
from fastsplit.splits import InputSplit, StreamSplit


def portable_splits(input_format: InputFormat, num_splits: int | None) -> list[InputSplit]:
    """The format's splits. A stream is refused: a worker would find its own standard input, and no records."""
    splits = input_format.get_splits(num_splits)
    for part in (part for split in splits for part in split.parts):
        if isinstance(part, StreamSplit):
            raise ConfigError("a stream cannot be read by other processes", part.path, None, "Save it to a file first")
    return splits


def read_split(input_format: InputFormat, split: InputSplit, keys: bool) -> Iterator[Any]:
    """The split's values, or pairs with `keys`. No Python code runs between one record and the next."""
    # Unlike a generator, this can be copied before it begins, as Dask does to weigh a partition.
    return chain.from_iterable(chain.from_iterable(starmap(_opened, [(input_format, split, keys)])))


def _opened(input_format: InputFormat, split: InputSplit, keys: bool) -> Iterator[Iterable[Any]]:
    with input_format.create_record_reader(split) as reader:
        yield reader if keys else reader.values()
