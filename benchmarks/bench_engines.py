"""Dask and Spark, on two workers."""

from timeit import repeat

import dask.bag
import pytest

import fastsplit as fs
from engines import dask_client, spark_session
from fastsplit.integrations.dask import to_bag
from fastsplit.integrations.spark import to_dataframe, to_rdd


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


def count_errors(lines):
    return lines.filter(lambda line: "ERROR" in line).count()


def test_to_bag(race, inputs, tmp_path):
    path = inputs.lines()

    def read_text(block_size):
        return count_errors(dask.bag.read_text(path, blocksize=block_size)).compute()

    def ours():
        return count_errors(to_bag(fs.TextInputFormat(path))).compute()

    with dask_client(tmp_path):
        best = min(
            ("2MiB", "4MiB", "8MiB", "16MiB", "32MiB", "128MiB"),
            key=lambda size: min(repeat(lambda: read_text(size), repeat=2, number=1)),
        )
        peers = {"`dask.bag.read_text`, at its best block size": (lambda: read_text(best), 2)}
        race("`to_bag`, filter and count", "log", ours, peers, path.stat().st_size)


def test_to_rdd(race, inputs, spark):
    path, context = inputs.lines(), spark.sparkContext

    def ours():
        return count_errors(to_rdd(context, fs.TextInputFormat(path)))

    peers = {"`sc.textFile`": (lambda: count_errors(context.textFile(str(path))), 2)}
    race("`to_rdd`, filter and count", "log", ours, peers, path.stat().st_size)


def test_to_dataframe(race, inputs, spark):
    path = inputs.lines()

    def count(frame):
        return frame.filter(frame.value.contains("ERROR")).count()

    def ours():
        return count(to_dataframe(spark, fs.TextInputFormat(path)))

    peers = {"`spark.read.text`": (lambda: count(spark.read.text(str(path))), None)}
    race("`to_dataframe`, filter and count", "log", ours, peers, path.stat().st_size, rounds=5)
