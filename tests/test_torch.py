"""`LineDataset`, `LineLoader` and `LineIndex` under real DataLoaders."""

import copy
import gc
import gzip
import json
import multiprocessing
import os
import subprocess
import sys
from collections import Counter
from io import BytesIO
from itertools import chain, islice

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset

import fastsplit as fs
from fastsplit.integrations.torch import LineDataset, LineLoader
from samples import FORMATS, sample
from servers import WebSite

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create")
loaders = pytest.mark.parametrize("loader", [DataLoader, LineLoader])


@pytest.fixture
def numbers(write):
    """`numbers(count)` is a format whose records are the numbers below `count`."""

    def numbers(count, compress=bytes):
        return fs.TextInputFormat(write(compress(b"".join(b"%02d\n" % number for number in range(count)))))

    return numbers


def ranks(input, count=2, **options):
    return [LineDataset(input, rank=rank, world_size=count, **options) for rank in range(count)]


def flat(batches):
    return list(chain.from_iterable(batches))


def assert_fails(loader, kind, problem):
    """The error's traceback holds the workers, which take seconds to stop if the collector finds them. So they must
    be persistent, and outlive it.
    """
    with pytest.raises(kind, match=problem):
        list(loader)
    gc.collect()


def with_process(batch):
    return os.getpid(), batch


@pytest.mark.parametrize(
    "loader, start, compress",
    [(DataLoader, "spawn", bytes), (DataLoader, "fork", bytes), (LineLoader, "fork", gzip.compress)],
)
def test_one_file_feeds_two_ranks_of_three_workers(numbers, loader, start, compress):
    options = {"num_workers": 3, "multiprocessing_context": start, "collate_fn": with_process}
    batches = flat(loader(dataset, 4, **options) for dataset in ranks(numbers(50, compress)))
    processes, records = zip(*batches)
    assert sorted(map(int, flat(records))) == list(range(50)) and len(set(processes)) == 6


@pytest.mark.parametrize("codec", ["plain", "gzip", "bzip2"])
@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format(tmp_path, format_name, codec):
    input = sample(tmp_path, format_name, codec)
    assert flat(ranks(input, 3)) == list(input.values())
    assert sorted(flat(ranks(input, 2, shuffle=True, buffer_size=9000))) == sorted(input.values())


def test_forked_workers_read_a_url():
    with WebSite().started() as site:
        url = site.put("a", b"".join(b"%d\n" % number for number in range(500)))
        for dataset in (LineDataset(fs.TextInputFormat(url)), fs.LineIndex.build(url)):
            assert sorted(map(int, flat(DataLoader(dataset, 64, num_workers=2)))) == list(range(500))


def test_a_format_with_its_own_reader(write):
    class Squares(fs.LineRecordReader):
        def __iter__(self):
            return ((key, int(value) ** 2) for key, value in super().__iter__() if value != "2")

    class Format(fs.TextInputFormat):
        def create_record_reader(self, split):
            return Squares(split)

    assert sorted(flat(ranks(Format(write(b"1\n2\n3\n4\n")), shuffle=True))) == [1, 9, 16]


def test_equal_shares_of_unequal_records(write):
    input = fs.TextInputFormat([write(b"s\n" * 90, "a"), write(b"L" * 179 + b"\n", "b")])
    for equal, lengths in {None: [46, 45], "drop": [45, 45], "pad": [46, 46]}.items():
        datasets = ranks(input, equal=equal)
        assert [len(list(dataset)) for dataset in datasets] == list(map(len, datasets)) == lengths
    assert Counter(flat(ranks(input))) == {"s": 90, "L" * 179: 1}


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("count", [0, 1, 3, 9])
def test_dropping_and_padding_touch_as_few_as_they_must(numbers, count, shuffle):
    input = numbers(count)
    dropped, padded = (flat(ranks(input, 4, equal=equal, shuffle=shuffle)) for equal in ("drop", "pad"))
    assert len(dropped) == len(set(dropped)) == count // 4 * 4
    assert (len(padded), len(set(padded))) == (count + -count % 4, count)


@pytest.mark.parametrize("count, workers", [*((count, 0) for count in range(6, 27)), (25, 2), (37, 3)])
def test_ranks_get_as_many_batches_with_nothing_dropped(numbers, count, workers):
    datasets = ranks(numbers(count), 3)
    each = [LineLoader(dataset, 4, num_workers=workers) for dataset in datasets]
    batches = list(map(list, each))
    assert len({*map(len, batches), *map(len, each)}) == 1 and all(flat(batches))
    assert sorted(map(int, flat(flat(batches)))) == list(range(count))
    full = [list(map(len, LineLoader(dataset, 4, drop_last=True))) for dataset in datasets]
    assert full == [[4] * (count // 12)] * 3


def test_batches_that_cannot_be_as_many_are_refused_on_every_rank(numbers):
    for dataset in ranks(numbers(3)):
        with pytest.raises(fs.ConfigError, match="equal="):
            list(LineLoader(dataset, 1))


def test_a_shuffle_mixes_near_and_far(numbers):
    input = numbers(50_000)
    dataset, twin, other = (LineDataset(input, True, seed, buffer_size="500KB") for seed in (1, 1, 2))
    order = np.array(list(dataset), int)
    assert sorted(order) == list(range(50_000)) and list(twin) == list(dataset) != list(other)
    assert abs(np.corrcoef(order, np.arange(50_000))[0, 1]) < 0.2 and np.mean(abs(np.diff(order)) == 1) < 0.01
    assert all(len(set(batch // 5000)) >= 9 for batch in order.reshape(-1, 500))
    dataset.set_epoch(1)
    assert list(dataset) != list(twin)


@pytest.mark.parametrize("binary", [False, True])
def test_a_shuffle_leaves_values_as_they_are(write, binary):
    text = "".join(f"{char * length}\n" for char in "a\0\xe9\u20ac\U0001f600" for length in (0, 1, 7, 8, 9, 5000))
    input = fs.TextInputFormat(write(text.encode()), binary=binary)
    assert Counter(LineDataset(input, shuffle=True)) == Counter(input.values())


def test_a_rank_gets_other_records_of_a_lone_gzip_file_in_another_epoch(numbers):
    dataset = ranks(numbers(1000, gzip.compress), shuffle=True)[0]
    first = set(dataset)
    dataset.set_epoch(1)
    assert set(dataset) != first


@loaders
def test_persistent_workers_follow_the_epoch_and_the_state(numbers, loader):
    dataset = copy.deepcopy(LineDataset(numbers(99), shuffle=True))
    lasting = loader(dataset, 5, num_workers=2, persistent_workers=True)
    first = list(lasting)
    dataset.set_epoch(1)
    second = list(lasting)
    assert first != second == list(loader(dataset, 5, num_workers=2))
    assert list(islice(lasting, 3)) == second[:3]
    state = dataset.state_dict(lasting, 3)
    dataset.set_epoch(2)
    dataset.load_state_dict(state)
    assert list(lasting) == second[3:] and list(lasting) == second


@loaders
@pytest.mark.parametrize("workers, shuffle", [(0, False), (0, True), (1, False), (2, False), (3, True)])
def test_any_number_of_resumes_from_the_state_of_rank_0(numbers, loader, workers, shuffle):
    input = numbers(97)

    def run(state, batches=None):
        given, states = [], []
        for dataset in ranks(input, shuffle=shuffle, buffer_size=700):
            if state is not None:
                dataset.load_state_dict(json.loads(json.dumps(state)))
            dataset.set_epoch(3)
            each = loader(dataset, 4, num_workers=workers)
            given.append(list(islice(each, batches)))
            is_unseen = workers and loader is DataLoader
            states.append(dataset.state_dict(each, len(given[-1])) if is_unseen else dataset.state_dict())
        return given, states[0]

    state, seen = None, [[], []]
    for batches in (1, 7, None, None):
        given, state = run(state, batches)
        seen = [before + after for before, after in zip(seen, given)]
    assert seen == run(None)[0] and sorted(map(int, flat(flat(seen)))) == list(range(97))


def resumed(input, records, **options):
    """A dataset that has been loaded with the state after some records."""
    dataset = LineDataset(input, **options)
    list(islice(dataset, records))
    dataset.load_state_dict(dataset.state_dict())
    return dataset


def send_a_pass(dataset, rank, workers, results):
    os.environ["RANK"] = rank
    results.send(flat(DataLoader(dataset, 9, num_workers=workers, multiprocessing_context="fork" if workers else None)))
    dataset.set_epoch(7)


@pytest.mark.parametrize("start, workers", [("fork", 0), ("fork", 1), ("spawn", 1)])
def test_ranks_that_inherit_a_dataset_each_resume(numbers, monkeypatch, start, workers):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    dataset, (ours, theirs) = resumed(numbers(10), 3), multiprocessing.Pipe()
    for rank, expected in {"0": ["03", "04"], "1": ["08", "09"]}.items():
        process = multiprocessing.get_context(start).Process(target=send_a_pass, args=(dataset, rank, workers, theirs))
        process.start()
        process.join()
        assert process.exitcode == 0 and ours.recv() == expected
    assert dataset.epoch == 0 and list(dataset) == ["03", "04"]


@loaders
def test_a_worker_that_starts_late_keeps_the_epoch_of_its_pass(numbers, loader):
    dataset, go = LineDataset(numbers(99), shuffle=True), multiprocessing.Event()
    expected = list(loader(dataset, 5, num_workers=2))
    batches = iter(loader(dataset, 5, num_workers=2, worker_init_fn=lambda worker: worker and go.wait()))
    first = next(batches)
    dataset.set_epoch(1)
    go.set()
    assert [first, *batches] == expected


def test_persistent_workers_that_see_two_epochs_fail(numbers):
    go = multiprocessing.Event()

    class Late(LineDataset):
        def __iter__(self):
            if torch.utils.data.get_worker_info().id:
                go.wait()
            return super().__iter__()

    dataset = Late(numbers(20), shuffle=True)
    lasting = DataLoader(dataset, 5, num_workers=2, persistent_workers=True)
    go.set()
    list(lasting)
    go.clear()
    batches = iter(lasting)
    next(batches)
    dataset.set_epoch(1)
    go.set()
    assert_fails(islice(batches, None), fs.ReaderStateError, "before iter")


def test_a_state_serves_one_pass_even_if_a_worker_missed_it(numbers):
    dataset = LineDataset(numbers(40))
    plain = DataLoader(dataset, 4, num_workers=2)
    whole = list(plain)
    dataset.load_state_dict(dataset.state_dict(plain, 3))

    def fail(worker):
        assert worker == 0

    broken = DataLoader(dataset, 4, num_workers=2, worker_init_fn=fail, persistent_workers=True)
    assert_fails(broken, AssertionError, "worker")
    assert list(plain) == whole


def test_a_dataset_made_in_a_worker(numbers):
    class Outer(IterableDataset):
        def __iter__(self):
            return iter(LineDataset(input))

    input = numbers(9)
    assert sorted(map(int, flat(DataLoader(Outer(), 2, num_workers=2)))) == list(range(9))


def test_batches_of_tensors_keep_few_files_open(numbers, monkeypatch):
    def open_files():
        return len(os.listdir("/proc/self/fd"))

    monkeypatch.setattr("fastsplit.integrations.torch.loader.PARCEL_SECONDS", 3600)
    batches = iter(LineLoader(LineDataset(numbers(99)), 1, num_workers=1, collate_fn=lambda _: {"ids": torch.ones(1)}))
    before = open_files()
    assert max(open_files() for _ in batches) < before + 9


def test_a_line_loader_does_not_bypass_a_subclass(numbers):
    class Integers(LineDataset):
        def __iter__(self):
            return map(int, super().__iter__())

    with pytest.raises(fs.ConfigError, match=r"Integers.__iter__.*collate_fn"):
        LineLoader(Integers(numbers(4)), 2)


@pytest.mark.parametrize("shuffle", [False, True])
def test_resuming_does_not_read_what_was_delivered(numbers, monkeypatch, shuffle):
    input = numbers(100_000)
    dataset = LineDataset(input, shuffle, buffer_size="100KB")
    records = iter(dataset)
    list(islice(records, 95_000))
    dataset.load_state_dict(dataset.state_dict())
    rest, lengths, create = list(records), [], input.create_record_reader
    monkeypatch.setattr(input, "create_record_reader", lambda split: lengths.append(split.length) or create(split))
    assert list(dataset) == rest and 0 < sum(lengths) < input.list_status()[0].size / 10


def test_a_slow_worker_does_not_change_the_order(numbers):
    dataset = LineDataset(numbers(400))

    def collate(batch):
        return (sum(range(200_000 if int(batch[0]) < 200 else 0)), int(batch[0]))[1]

    assert list(LineLoader(dataset, 2, num_workers=2, collate_fn=collate)) == flat(
        (number, number + 200) for number in range(0, 200, 2)
    )


def test_a_state_that_would_be_wrong_is_an_error(numbers, write):
    dataset = LineDataset(input := numbers(50), shuffle=True)
    next(iter(DataLoader(dataset, 4, num_workers=2)))
    with pytest.raises(fs.ReaderStateError, match="LineLoader"):
        dataset.state_dict()
    dataset.set_epoch(0)
    with pytest.raises(fs.ReaderStateError, match="1 batches since set_epoch"):
        dataset.state_dict(DataLoader(dataset, 4, num_workers=2), 1)
    next(iter(LineLoader(dataset, 4, num_workers=2)))
    state = dataset.state_dict()
    for other, changes, problem in [
        (LineDataset(input, True, 1), {}, "seed=0"),
        (LineDataset(input), {}, "shuffle=True"),
        (ranks(input, shuffle=True)[0], {}, "world_size=1"),
        (LineDataset(fs.TextInputFormat(write(b"a\n", "other")), True), {}, "other input"),
        (dataset, {"format_version": 2}, "Upgrade"),
        (dataset, {"steps": -1}, "steps"),
    ]:
        with pytest.raises(fs.ConfigError, match=problem):
            other.load_state_dict(state | changes)
    dataset.load_state_dict(state)
    assert_fails(LineLoader(dataset, 4), fs.ConfigError, "num_workers=2")
    assert_fails(LineLoader(dataset, 5, num_workers=2), fs.ConfigError, "batch_size=4")
    assert_fails(DataLoader(dataset, num_workers=2, persistent_workers=True), fs.ConfigError, "a LineLoader")
    assert len(flat(LineLoader(dataset, 4, num_workers=2))) == 46


@loaders
@pytest.mark.parametrize("shuffle", [False, True])
def test_errors_in_workers_reach_the_loop(write, loader, shuffle):
    dataset = LineDataset(fs.TextInputFormat(path := write(b"ok\nb\xffd\nend\n")), shuffle)
    lasting = loader(dataset, 2, num_workers=2, persistent_workers=True)
    assert_fails(lasting, fs.DecodeError, "offset 4")
    os.truncate(path, 2)
    assert_fails(lasting, fs.FileChangedError, "truncated")


def test_ranks_from_the_environment_and_bad_options(numbers, monkeypatch):
    input = numbers(4)
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert list(LineDataset(input)) == ["02", "03"]
    for options in ({"rank": 1}, {"rank": 2, "world_size": 2}, {"equal": True}, {"shuffle": True, "seed": -1}):
        with pytest.raises(fs.ConfigError):
            LineDataset(input, **options)
    with pytest.raises(fs.ConfigError, match="stream"):
        LineDataset(fs.TextInputFormat(BytesIO(b"a\n")))


TRAINING = """
import datetime, sys, torch, torch.distributed as dist, fastsplit as fs
from fastsplit.integrations.torch import LineDataset, LineLoader

if __name__ == "__main__":
    path, meeting, rank = sys.argv[1:]
    dataset = LineDataset(fs.TextInputFormat(path, path_filter=lambda path: True), shuffle=True)
    dist.init_process_group("gloo", f"file://{meeting}", datetime.timedelta(seconds=120), 2, int(rank))
    seen = torch.zeros(49)
    for batch in LineLoader(dataset, 4, num_workers=1, multiprocessing_context="spawn"):
        step = torch.bincount(torch.tensor(list(map(int, batch))), minlength=49)
        dist.all_reduce(step)
        seen += step
    print(seen.tolist() == [1] * 49)
"""


def test_two_ranks_in_a_process_group_stay_in_step(numbers, write, tmp_path):
    command = [sys.executable, write(TRAINING.encode(), "train.py"), numbers(49).list_status()[0].path]
    options = {"env": {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen([*command, tmp_path / "meeting", rank], **options) for rank in "01"]
    try:
        assert [process.communicate(timeout=200)[0] for process in processes] == [b"True\n"] * 2
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("start, codec", [("fork", "plain"), ("fork", "zstd"), ("spawn", "plain")])
def test_an_index_is_a_map_style_dataset(tmp_path, start, codec):
    input = sample(tmp_path / "data", "text", codec)
    index = fs.LineIndex.build(input, save_to=tmp_path / "index")
    assert index[0]  # Workers inherit open files and maps.
    records = flat(DataLoader(index, 64, shuffle=True, num_workers=2, multiprocessing_context=start))
    assert sorted(records) == sorted(input.values()) and records != list(index)
