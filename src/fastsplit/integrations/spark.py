"""A format as a Spark RDD or DataFrame."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fastsplit.formats.base import InputFormat
from fastsplit.integrations.partitions import portable_splits, read_split

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark import RDD, SparkContext
    from pyspark.sql import DataFrame, SparkSession


def to_rdd(
    context: "SparkContext", input_format: InputFormat, *, num_splits: int | None = None, keys: bool = False
) -> "RDD[Any]":
    """An RDD of the values, or of `(key, value)` pairs with `keys`, with a partition for each split."""
    splits = portable_splits(input_format, num_splits)
    return context.parallelize(splits, max(len(splits), 1)).flatMap(lambda split: read_split(input_format, split, keys))


def to_dataframe(
    session: "SparkSession",
    input_format: InputFormat,
    *,
    num_splits: int | None = None,
    path: bool = False,
    position: bool = False,
) -> "DataFrame":
    """A DataFrame with the columns of the format's `to_arrow`, and a partition for each split."""
    from pyspark.sql.pandas.types import from_arrow_schema

    splits = portable_splits(input_format, num_splits)
    with input_format.create_record_reader(splits[0]) if splits else input_format.reader() as reader:
        schema = from_arrow_schema(reader.to_arrow(path=path, position=position).schema)
    plan = session.sparkContext.broadcast(splits)  # Sent once to each worker, and not with every task.

    def read(numbers: Iterator["pa.RecordBatch"]) -> Iterator["pa.RecordBatch"]:
        for number in (number for batch in numbers for number in batch.column(0).to_pylist()):
            with input_format.create_record_reader(plan.value[number]) as reader:
                yield from reader.to_arrow(path=path, position=position)

    split_numbers = session.range(len(splits), numPartitions=max(len(splits), 1))
    return split_numbers.mapInArrow(read, schema)  # type: ignore[arg-type]
