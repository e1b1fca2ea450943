"""Formats that pack several files into a split."""

import bz2
import gzip
import io
import os
import pickle
from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from support import BOM, command, cut, placed, read, sizes, until_error, values
from test_invariant import check_every_interface, chunks, line_options, lines, resumed, windows

packings = st.tuples(*[st.integers(0, 40)] * 3).map(
    lambda drawn: dict(zip(["min_split_size_per_node", "min_split_size_per_rack", "max_split_size"], sorted(drawn)))
) | st.fixed_dictionaries({}, optional={"block_size": st.integers(1, 50), "max_split_size": st.integers(1, 9)})
folders = st.lists(st.tuples(lines, st.sampled_from([bytes, bytes, gzip.compress])), max_size=6)
num_splits = st.none() | st.integers(0, 9)


def write_all(write, contents):
    return [write(data, f"files/{number:04}") for number, data in enumerate(contents)]


def lengths(splits):
    return [[part.length for part in split.parts] for split in splits]


@given(folders, line_options, packings, num_splits, windows, chunks)
def test_combined_lines_are_those_of_each_file_in_turn(write, folder, options, packing, count, window, chunk):
    expected = []
    for data, _ in folder:
        expected += fs.reference.LineRecordReader(cut(write(data))[0], **options)
    paths = write_all(write, [encode(data) for data, encode in folder])
    with sizes(window, chunk):
        combined = fs.CombineTextInputFormat(paths, **options, **packing)
        check_every_interface(combined, combined.get_splits(count), expected)
        assert combined.count(1) == combined.count(3) == len(expected)


@given(folders, st.booleans(), packings, num_splits, windows, chunks)
def test_whole_files_come_in_order_under_any_plan(write, folder, binary, packing, count, window, chunk):
    paths = write_all(write, [encode(data) for data, encode in folder])
    expected = [(path, data if binary else data.decode("utf-8-sig")) for path, (data, _) in zip(paths, folder)]
    with sizes(window, chunk):
        whole = fs.WholeFileInputFormat(paths, binary=binary, **packing)
        splits = whole.get_splits(count)
        assert [part.path for split in splits for part in split.parts] == paths
        assert read(whole, splits) == list(whole.records()) == expected
        assert [pair for split in splits for pair in resumed(whole, split, 1)] == expected
        assert [value for batch in whole.batches() for value in batch.to_list()] == values(expected)
        table = whole.to_arrow().read_all().to_pydict()
        assert list(zip(table["key"], table["value"])) == expected
        assert whole.count(1) == whole.count(3) == len(paths)


@given(st.lists(lines, max_size=5), packings, st.data())
def test_on_a_cluster_each_record_comes_once_in_the_order_of_the_splits(write, contents, packing, draw):
    paths = write_all(write, contents)
    hosts = st.lists(st.sampled_from("abcde"), max_size=3, unique=True).map(tuple)
    blocks = {}
    for path, data in zip(paths, contents):  # These may have been taken before or after the file was listed.
        edges = sorted(draw.draw(st.sets(st.integers(0, len(data) + 9), max_size=5)))
        blocks[path] = [fs.BlockLocation(start, end - start, draw.draw(hosts)) for start, end in pairwise(edges)]
    options = {**packing, "topology": {"a": "1", "b": "1", "c": "2"}, "pools": [lambda path: path.endswith("2")]}
    for kind in (fs.CombineTextInputFormat, fs.WholeFileInputFormat):
        combined = placed(kind, blocks)(paths, **options)
        pairs = read(combined, combined.get_splits())
        assert Counter(pairs) == Counter(kind(paths).records())
        assert list(combined.records()) == pairs


def test_many_small_files(write, tmp_path):
    (tmp_path / "files").mkdir()
    for number in range(5000):
        (tmp_path / f"files/{number:04}").write_bytes(b"%04d\n" % number)
    combined = fs.CombineTextInputFormat(tmp_path / "files", max_split_size=5000)
    splits = combined.get_splits()
    assert [(len(split.parts), split.hosts) for split in splits] == [(1000, ("localhost",))] * 5
    before, seen = len(os.listdir("/proc/self/fd")), []
    for split in pickle.loads(pickle.dumps(splits)):
        reader = combined.create_record_reader(split)
        for value in reader.values():
            seen.append(value)
            assert reader.path.endswith(value)
            assert len(os.listdir("/proc/self/fd")) <= before + 8
    assert seen == list(combined.values()) == [f"{number:04}" for number in range(5000)]


@pytest.mark.parametrize(
    "options, count, expected",
    [
        ({}, None, [12]),
        ({"block_size": 40}, None, [4, 4, 4]),
        ({"block_size": 40}, 2, [4, 4, 4]),
        ({"block_size": 40}, 4, [3, 3, 3, 3]),
        ({}, 2, [6, 6]),
        ({"min_split_size": 50}, 6, [5, 5, 2]),
        ({"min_split_size_per_rack": 50}, 6, [5, 5, 2]),
        ({"block_size": 40, "max_split_size": 60}, 12, [6, 6]),
        ({"block_size": 40, "max_split_size": 0}, None, [12]),
    ],
)
def test_the_size_aimed_at(write, options, count, expected):
    paths = write_all(write, [b"123456789\n"] * 12)
    for kind in (fs.CombineTextInputFormat, fs.WholeFileInputFormat):
        assert [len(split.parts) for split in kind(paths, **options).get_splits(count)] == expected


def test_by_default_a_large_input_is_not_one_split(write):
    os.truncate(path := write(b""), 100 << 20)
    assert lengths(fs.CombineTextInputFormat(path).get_splits()) == [[32 << 20], [32 << 20], [18 << 20] * 2]
    assert lengths(fs.WholeFileInputFormat(path).get_splits()) == [[100 << 20]]


def test_a_compressed_file_is_cut_if_it_can_be(write):
    data = [b"%d\n" % number * 9 for number in range(20)]
    paths = [write(b"".join(map(bz2.compress, data)), "a.bz2"), write(gzip.compress(b"".join(data)), "b.gz")]
    combined = fs.CombineTextInputFormat(paths, max_split_size=50, binary=True)
    splits = combined.get_splits()
    pieces = Counter(part.path for split in splits for part in split.parts)
    assert pieces[paths[0]] > 10 and pieces[paths[1]] == 1
    assert values(read(combined, splits)) == b"".join(data).splitlines() * 2


@pytest.mark.parametrize("kind", [fs.CombineTextInputFormat, fs.WholeFileInputFormat])
@pytest.mark.parametrize("size", [None, 0, 20, "1GiB"])
def test_shards_are_even_whatever_the_split_size(write, kind, size):
    combined = kind(write_all(write, [b"%03d" % number for number in range(60)]), max_split_size=size)
    shards = [values(read(combined, combined.shard(index, 3))) for index in range(3)]
    assert list(map(len, shards)) == [20, 20, 20]
    assert sorted(value for shard in shards for value in shard) == list(combined.values())


def test_pools_never_share_a_split(write):
    paths = [write(name.encode(), name) for name in ("a.txt", "b.log", "c.csv", "d.log", "e.csv")]
    pools = [lambda path: path.endswith(".log"), lambda path: not path.endswith(".txt"), lambda path: False]
    combined = fs.CombineTextInputFormat(paths, pools=iter(pools))
    grouped = [values(read(combined, [split])) for split in combined.get_splits()]
    assert grouped == [["b.log", "d.log"], ["c.csv", "e.csv"], ["a.txt"]]
    assert list(combined.values()) == ["b.log", "d.log", "c.csv", "e.csv", "a.txt"]


@pytest.mark.parametrize("kind", [fs.CombineTextInputFormat, fs.WholeFileInputFormat])
def test_a_stream_is_a_split_of_its_own(write, kind):
    def combined():
        return kind([write(b"a", "a"), io.BytesIO(gzip.compress(b"b")), write(b"c", "c"), write(b"d", "d")])

    planned = combined()
    assert [values(read(planned, [split])) for split in planned.get_splits()] == [["a"], ["b"], ["c", "d"]]
    assert list(combined().values()) == ["a", "b", "c", "d"]


@pytest.mark.parametrize("kind", [fs.CombineTextInputFormat, fs.WholeFileInputFormat])
def test_a_changed_file_raises_after_the_ones_before_it(write, kind):
    paths = write_all(write, [b"one", b"two", b"three"])
    combined = kind(paths)
    [split] = combined.get_splits()
    os.truncate(paths[1], 1)
    delivered, error = until_error(combined.create_record_reader(split).values(), fs.FileChangedError)
    assert (delivered, error.path) == (["one"], paths[1])


def test_any_scanning_format_can_be_combined(write):
    class CombineCsvInputFormat(fs.CombineFileInputFormat, fs.CsvInputFormat):
        pass

    combined = CombineCsvInputFormat(write_all(write, [b'k,v\n1,"a\n\nb"\n2,c\n'] * 3), max_split_size=4)
    assert values(read(combined, combined.get_splits())) == list(combined.values()) == ['1,"a\n\nb"', "2,c"] * 3


def test_whole_file_keys_may_repeat(write, tmp_path):
    for name in ("ham/1", "ham/2", "spam/1"):
        write(name.encode(), name)
    whole = fs.WholeFileInputFormat(tmp_path, recursive=True, key=lambda path: path.split("/")[-2])
    assert list(whole.records()) == [("ham", "ham/1"), ("ham", "ham/2"), ("spam", "spam/1")]


@pytest.mark.parametrize(
    "data, options, expected",
    [
        (BOM + b"a\r\nb\r", {}, "a\r\nb\r"),
        (BOM, {}, ""),
        (BOM + b"a", {"binary": True}, BOM + b"a"),
        (b"\xff\xfea\0", {"binary": True}, b"\xff\xfea\0"),
        (b"\xff\xfea\0", {"encoding": "utf-16"}, "a"),
        (b"", {"encoding": "utf-16"}, ""),
        (b"caf\xe9", {"encoding": "latin-1"}, "café"),
        (b"\x1f\x8b\x08", {"binary": True, "codec": None}, b"\x1f\x8b\x08"),
        (bz2.compress(b"a\n") + bz2.compress(b"b\n"), {}, "a\nb\n"),
        pytest.param("é\n".encode() * 2**20, {}, "é\n" * 2**20, id="large"),
    ],
)
def test_the_value_of_a_whole_file(write, data, options, expected):
    assert list(fs.WholeFileInputFormat(write(data), **options).values()) == [expected]


def test_a_whole_file_belongs_to_the_split_with_its_first_byte(write):
    whole = fs.WholeFileInputFormat(path := write(b"a\nb\n"))
    assert [values(read(whole, [split])) for split in cut(path, 0, 1, 4)] == [[], ["a\nb\n"], [], []]


def test_bad_whole_files(write):
    paths = write_all(write, [b"good", b"b\xffd", b"far too long", b"end"])
    delivered, error = until_error(fs.WholeFileInputFormat(paths).values(), fs.DecodeError)
    assert (delivered, error.path, error.offset) == (["good"], paths[1], 1)
    options = {"binary": True, "max_record_length": 4}
    assert until_error(fs.WholeFileInputFormat(paths, **options).values(), fs.RecordTooLongError)[1].path == paths[2]
    reader = fs.WholeFileInputFormat(paths, **options, on_overlong="skip").reader()
    assert (list(reader.values()), reader.skipped) == ([b"good", b"b\xffd", b"end"], 1)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"pools": str.isupper}, "pools must be a list"),
        ({"pools": ["*.txt"]}, "pools must be a list"),
        ({"min_split_size_per_node": -1}, "min_split_size_per_node"),
        ({"key": "name"}, "key must be a function"),
        ({"key": {}.get}, "returned None"),
        ({"skip_header": 1}, "skip_header"),
    ],
)
def test_bad_options(write, options, message):
    with pytest.raises(fs.ConfigError, match=message):
        list(fs.WholeFileInputFormat(write(b"a"), **options).records())


def test_the_command_does_not_advise_how_to_cut_whole_files(write):
    arguments = ("splits", write(gzip.compress(b"a\n")), "--max-split-size", 1, "--format")
    assert b"one split" in command(*arguments, "combine").stderr
    assert command(*arguments, "whole").stderr == b""


def test_the_command(write):
    paths = write_all(write, [b"a\nb\n", b"c\n", b"d"])
    assert command("cat", "--format", "combine", "--max-split-size", 5, "--split", 0, *paths).stdout == b"a\nb\nc\n"
    assert command("count", "--format", "whole", "--min-split-size-per-node", 1, *paths).stdout == b"3\n"
    assert command("cat", "--format", "whole", "--keys", paths[2]).stdout == paths[2].encode() + b"\td\n"
