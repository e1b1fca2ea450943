"""The hosts of splits."""

import pytest

import fastsplit as fs
from support import placed

# `c` holds the most bytes, but `a` and `b` together make their rack the best.
BLOCKS = [
    fs.BlockLocation(0, 30, ("a", "c")),
    fs.BlockLocation(30, 40, ("c", "b")),
    fs.BlockLocation(70, 10, ("b", "d")),
]
RACKS = {"a": "/1", "b": "/1", "c": "/2", "d": "/3"}


@pytest.fixture
def hosts(write):
    path = write(b"123456789\n" * 8)

    def hosts(num_splits=None, kind=fs.TextInputFormat, blocks=BLOCKS, **options):
        splits = placed(kind, {path: blocks})(path, **options).get_splits(num_splits)
        return ["".join(split.hosts) for split in splits]

    return hosts


@pytest.mark.parametrize("kind", [fs.TextInputFormat, fs.CsvInputFormat, fs.NLineInputFormat])
def test_local_files_are_on_localhost_and_empty_ones_nowhere(write, kind):
    splits = kind([write(b"a\nb\nc\n", "full"), write(b"", "empty")], max_split_size=2).get_splits()
    assert {split.hosts for split in splits[:3]} == {("localhost",)}
    assert all(split.hosts == () for split in splits[3:])


def test_a_split_is_where_its_first_byte_is(hosts):
    assert hosts(max_split_size=35) == ["ac", "cb", "bd"]
    assert hosts(max_split_size=29) == ["ac", "ac", "cb"]
    assert hosts(max_split_size=40, blocks=[]) == ["", ""]


def test_with_num_splits_racks_and_then_hosts_are_ranked(hosts):
    assert hosts(1) == ["cb"]
    assert hosts(1, topology=RACKS) == hosts(1, topology=RACKS.get) == ["ba"]
    assert hosts(1, fs.CsvInputFormat, topology=RACKS) == ["ba"]
    assert hosts(8, topology=RACKS) == ["ac"] * 3 + ["cb"] * 4 + ["bd"]


def test_a_topology_prevails_over_the_stores_racks(hosts):
    racked = [block._replace(racks=tuple(map(RACKS.get, block.hosts))) for block in BLOCKS]
    assert hosts(1, blocks=racked) == ["ba"]
    assert hosts(1, blocks=racked, topology={"a": "/9"}) == ["cb"]


def test_a_topology_function_is_asked_once_about_each_host(hosts):
    asked = []
    hosts(2, topology=asked.append)
    assert sorted(asked) == ["a", "b", "c", "d"]


def test_nline_splits_are_where_their_lines_are(hosts):
    assert hosts(None, fs.NLineInputFormat, lines_per_split=3) == ["ac", "cb", "bc"]


def test_combined_splits_follow_the_topology(hosts):
    blocks = [fs.BlockLocation(20 * number, 20, (host,)) for number, host in enumerate("acbd")]
    options = {"blocks": blocks, "max_split_size": 40}
    assert hosts(None, fs.CombineTextInputFormat, topology=RACKS, **options) == ["ab", "cd"]
    assert hosts(None, fs.CombineTextInputFormat, min_split_size_per_node=20, **options) == ["a", "b", "c", "d"]


def test_a_bad_topology():
    with pytest.raises(fs.ConfigError, match="topology must be"):
        fs.TextInputFormat("anything", topology=["/rack"])


def test_planned_splits_are_like_any_other(write):
    path = write(b"a\n")
    [split] = placed(fs.TextInputFormat, {path: [fs.BlockLocation(0, 2, ["a", "b"])]})(path).get_splits()
    assert {split} == {fs.FileSplit(path, 0, 2, ("a", "b"))}
    with pytest.raises(AttributeError):
        split.start = 1
    with pytest.raises(fs.ConfigError, match="hosts must be a list"):
        placed(fs.TextInputFormat, {path: [fs.BlockLocation(0, 2, "host")]})(path).get_splits()
