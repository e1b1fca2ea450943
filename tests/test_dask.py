"""Bags give each record once, in order."""

import io
import os
import signal

import dask
import pytest

import fastsplit as fs
from compressed import log_lines
from engines import dask_client
from fastsplit.integrations.dask import to_bag
from samples import FORMATS, sample

pytestmark = pytest.mark.filterwarnings("ignore:Running on a single-machine scheduler")

TEXT = log_lines(20_000)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with dask_client(tmp_path_factory.mktemp("dask")) as client:
        yield client


@pytest.mark.parametrize("format_name", FORMATS)
def test_each_format(client, tmp_path, format_name):
    input_format = sample(tmp_path, format_name, "bgzf", max_split_size=2000)
    bag = to_bag(input_format, keys=True)
    assert bag.npartitions == len(input_format.get_splits())
    assert bag.compute() == list(input_format.records())


def test_a_partition_with_several_consumers_is_whole_for_each(write):
    bag, lines = to_bag(fs.TextInputFormat(write(TEXT), binary=True), num_splits=3), TEXT.splitlines()
    assert bag.npartitions == 3
    results = dask.compute(bag.count(), bag.map(len).sum(), bag, scheduler="sync")
    assert results == (len(lines), sum(map(len, lines)), lines)
    assert dask.bag.zip(bag, bag).compute(scheduler="sync") == list(zip(lines, lines))
    kept = bag.persist(scheduler="sync")
    assert kept.count().compute(scheduler="sync") == kept.count().compute(scheduler="sync") == len(lines)


def test_records_stream_through_a_partition(write):
    bag = to_bag(fs.TextInputFormat(write(TEXT + b"\xff\n")))
    assert bag.map_partitions(lambda lines: [next(lines)]).compute(scheduler="sync") == [TEXT.decode().split("\n")[0]]


def test_a_bag_can_be_repartitioned_by_size(write):
    with dask.config.set(scheduler="sync"):
        bag = to_bag(fs.TextInputFormat(write(TEXT), binary=True)).repartition(partition_size="500KB")
        assert bag.npartitions > 1 and bag.compute() == TEXT.splitlines()


def test_files_are_read_when_the_bag_is_computed_and_errors_keep_their_type(client, write):
    bag = to_bag(fs.TextInputFormat(write(b"old\n")))
    write(b"another\n")
    with pytest.raises(fs.FileChangedError, match="Plan the splits again"):
        bag.compute()


def test_no_input_and_streams(tmp_path):
    assert to_bag(fs.TextInputFormat(tmp_path)).count().compute(scheduler="sync") == 0
    for stream in "-", io.BytesIO(b"line\n"):
        with pytest.raises(fs.ConfigError, match="a stream cannot be read by other processes"):
            to_bag(fs.TextInputFormat(stream))


def test_workers_read_from_s3(client, s3):
    input_format = fs.TextInputFormat(s3.put("a", TEXT), binary=True, storage_options=s3.options)
    assert to_bag(input_format, num_splits=4).compute() == TEXT.splitlines()


def test_a_worker_killed_in_the_middle_of_a_split(client, write, tmp_path):
    mark, driver = tmp_path / "killed", os.getpid()

    def die_once(line):
        if line.startswith(b"0011111 ") and not mark.exists() and os.getpid() != driver:
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return line

    bag = to_bag(fs.TextInputFormat(write(TEXT), binary=True), num_splits=8)
    assert bag.map(die_once).compute() == TEXT.splitlines()
    assert mark.exists()
    client.wait_for_workers(2)  # So that the cluster does not close while its replacement starts.
