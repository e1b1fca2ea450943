"""A format as a Dask bag."""

from typing import Any
from uuid import uuid4

from fastsplit.errors import missing_extra
from fastsplit.formats.base import InputFormat
from fastsplit.integrations.partitions import portable_splits, read_split

try:
    from dask.bag.core import Bag
except ImportError:
    raise missing_extra("Dask", "dask") from None


def to_bag(input_format: InputFormat, *, num_splits: int | None = None, keys: bool = False) -> Bag:
    """A bag of the values, or of `(key, value)` pairs with `keys`, with a partition for each split.

    The splits are planned now, and read when the bag is computed.
    """
    splits = portable_splits(input_format, num_splits)
    name = f"fastsplit-{uuid4().hex}"
    format_key = f"format-{name}"  # A key of its own, so that a worker receives the format once.
    # Dask drops `list` where a partition has one consumer, and the records then stream through it.
    tasks: list[Any] = [(list, (read_split, format_key, split, keys)) for split in splits] or [(list, [])]
    graph: dict[Any, Any] = {(name, number): task for number, task in enumerate(tasks)}
    return Bag({format_key: input_format, **graph}, name, len(tasks))
