"""Shards are even, hold each record once, and depend on nothing but the input."""

import gzip
import io
import os
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from fastsplit.jobs.shares import GRAIN, share
from samples import CODECS, FORMATS, sample
from support import read, run_python, values


def shards(input_format, count):
    return [input_format.shard(index, count) for index in range(count)]


def lengths(input_format, count):
    return [sum(split.length for split in shard) for shard in shards(input_format, count)]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("name", FORMATS)
def test_shards_hold_each_record_once(tmp_path, name, codec):
    input_format = sample(tmp_path, name, codec)
    expected = Counter(input_format.records())
    assert expected
    for count in (1, 2, 7):
        assert Counter(pair for shard in shards(input_format, count) for pair in read(input_format, shard)) == expected


@pytest.mark.parametrize("options", [{}, {"max_split_size": 7}, {"block_size": 7}, {"min_split_size": 2}])
@pytest.mark.parametrize("count", [1, 6, 50, 400])
def test_one_file_feeds_every_shard_in_order(write, count, options):
    text = fs.TextInputFormat(write(b"".join(b"%02d\n" % i for i in range(50))), **options)
    dealt = shards(text, count)
    assert Counter(pair for shard in dealt for pair in read(text, shard)) == Counter(text.records())
    assert max(lengths(text, count)) - min(lengths(text, count)) <= text.min_split_size
    if "min_split_size" not in options:
        assert read(text, [split for shard in dealt for split in shard]) == list(text.records())
        assert all(split.length <= 7 for shard in dealt for split in shard) or not options


def test_plain_files_level_out_what_gzip_files_leave(write):
    packed = [write(gzip.compress(b"x\n" * size, 0), f"{size}.gz") for size in (400, 1000, 1500)]
    dealt = lengths(fs.TextInputFormat([*packed, write(b"y\n" * 2000)]), 3)
    assert max(dealt) - min(dealt) <= 1


def test_whole_files_are_traded_until_even(write):
    class Whole(fs.TextInputFormat):
        def is_splitable(self, path):
            return False

    paths = [write(b"x" * size, str(number)) for number, size in enumerate([300, 300, 200, 200, 200])]
    assert lengths(Whole(paths), 2) == [600, 600]  # Largest first, alone, gives 700 and 500.


def test_few_of_many_small_files_are_opened(write):
    asked = []

    class Watched(fs.TextInputFormat):
        def is_splitable(self, path):
            asked.append(path)
            return True

    Watched([write(b"line\n", str(number)) for number in range(301)]).shard(1, 3)
    assert 0 < len(asked) <= 2


@given(st.lists(st.tuples(st.integers(0, 9) | st.integers(0, 5000), st.booleans()), max_size=60), st.integers(1, 9))
def test_shares_cover_every_item_and_are_even(items, count):
    sizes = [size for size, _ in items]
    dealt = [share(sizes, lambda item: items[item][1], index, count) for index in range(count)]
    for item, (size, can_cut) in enumerate(items):
        pieces = sorted(piece[1:] for each in dealt for piece in each if piece.item == item)
        assert [start for start, _ in pieces] + [size] == [0] + [end for _, end in pieces]
        assert len(pieces) == 1 or can_cut and size > 1
    loads = [sum(piece.end - piece.start for piece in each) for each in dealt]
    largest_whole = max((size for size, can_cut in items if not can_cut), default=0)
    assert max(loads) - min(loads) <= largest_whole + 1 + sum(sizes) // count // GRAIN


def test_another_machine_deals_alike(tmp_path):
    text = sample(tmp_path, "text", "bzip2")
    code = """
        import os, sys, fastsplit as fs
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(*(split.id for split in fs.TextInputFormat(".").shard(1, 3)))
    """
    elsewhere = run_python(code, cwd=tmp_path, env={**os.environ, "PYTHONHASHSEED": "7"})
    assert elsewhere.stdout.split() == [split.id for split in text.shard(1, 3)] != []


def test_a_stream_goes_whole_to_one_shard():
    text = fs.TextInputFormat(io.BytesIO(b"a\nb\n"))
    assert sorted(values(read(text, shard)) for shard in shards(text, 3)) == [[], [], ["a", "b"]]


@pytest.mark.parametrize("index, count", [(2, 2), (-1, 2), (0, 0), (0.5, 2), (True, 2)])
def test_a_shard_that_cannot_be_is_refused(write, index, count):
    with pytest.raises(fs.ConfigError):
        fs.TextInputFormat(write(b"a\n")).shard(index, count)
