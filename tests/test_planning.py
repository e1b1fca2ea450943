import copy
import json
import os
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs

MIB = 1 << 20


@pytest.mark.parametrize(
    ("size", "options", "num_splits", "lengths"),
    [
        (0, {}, None, [0]),
        (110, {"max_split_size": 100}, None, [110]),
        (111, {"max_split_size": 100}, None, [100, 11]),
        (210, {"max_split_size": 100}, None, [100, 110]),
        (250, {"max_split_size": 50, "min_split_size": 100}, None, [100, 100, 50]),
        (3, {"max_split_size": 0}, None, [1, 1, 1]),
        (3, {}, 10, [1, 1, 1]),
        (70 * MIB, {}, None, [32 * MIB, 32 * MIB, 6 * MIB]),
        (70 * MIB, {"max_split_size": "128MiB"}, 2, [32 * MIB, 32 * MIB, 6 * MIB]),
        (70 * MIB, {"block_size": "0.05GB"}, None, [50_000_000, 70 * MIB - 50_000_000]),
        (100, {}, 3, [33, 33, 34]),
        (100, {"min_split_size": 40}, 10, [40, 40, 20]),
        (100, {"max_split_size": 50}, 1, [50, 50]),
    ],
)
def test_split_sizes(write, size, options, num_splits, lengths):
    os.truncate(path := write(b""), size)
    splits = fs.TextInputFormat(path, **options).get_splits(num_splits)
    assert [split.length for split in splits] == lengths
    assert [split.start for split in splits] == [sum(lengths[:i]) for i in range(len(lengths))]
    assert {split.hosts for split in splits} == {("localhost",) if size else ()}


def test_a_subclass_steers_the_plan(write):
    class Steered(fs.TextInputFormat):
        def list_status(self):
            return super().list_status()[::-1]

        def is_splitable(self, path):
            return path.endswith("a")

        def compute_split_size(self, *, goal_size, min_size, block_size):
            return 4

    input = Steered([write(b"1\n2\n3\n4\n", "a"), write(b"5\n6\n7\n8\n", "b")])
    assert [(split.path[-1], split.length) for split in input.get_splits()] == [("b", 8), ("a", 4), ("a", 4)]
    assert "".join(input.values()) == "56781234"


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": ""},
        {"delimiter": 10},
        {"max_split_size": -1},
        {"min_split_size": "-4KiB"},
        {"block_size": "big"},
        {"skip_header": -1},
        {"threads": 0},
        {"max_record_length": 1.5},
        {"on_overlong": "cut"},
        {"encoding": "hex"},
        {"errors": "shrug"},
        {"codec": 3},
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(fs.ConfigError, match=next(iter(options))):
        fs.TextInputFormat("anything", **options)


def test_other_bad_arguments(write):
    with pytest.raises(TypeError, match="delimeter"):
        fs.TextInputFormat("anything", delimeter="|")
    with pytest.raises(fs.ConfigError, match="num_splits"):
        fs.TextInputFormat(write(b"")).get_splits(-1)
    with pytest.raises(fs.ConfigError, match="length"):
        fs.FileSplit("a", 0, -1)


SPLIT = fs.FileSplit("/data/a", 10, 20, ["h1"], version="1:2:3:0", first=12, stop=31)


@pytest.mark.parametrize("split", [SPLIT, fs.FileSplit("a", 0, 0), fs.CombineFileSplit([SPLIT, SPLIT], ["h2"])])
def test_splits_are_immutable_values(split):
    for twin in (
        *(pickle.loads(pickle.dumps(split, protocol)) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)),
        copy.copy(split),
        copy.deepcopy(split),
        fs.InputSplit.from_dict(json.loads(json.dumps(split.to_dict()))),
    ):
        assert (twin, hash(twin), twin.id, twin.to_dict()) == (split, hash(split), split.id, split.to_dict())
    with pytest.raises(AttributeError):
        split.length = 1


def test_the_stored_form_of_a_split():
    stored = {
        "format_version": 1,
        "type": "file",
        "path": "/data/a",
        "start": 10,
        "length": 20,
        "hosts": ["h1"],
        "version": "1:2:3:0",
        "first": 12,
        "stop": 31,
    }
    assert (SPLIT.to_dict(), str(SPLIT), SPLIT.id) == (stored, "/data/a:10+20", "b218ed6c4c3b11d9")
    with pytest.raises(fs.ConfigError, match="format version 2.*Upgrade"):
        fs.InputSplit.from_dict({**stored, "format_version": 2})


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@given(st.sampled_from([*SPLIT.to_dict(), "parts", "other"]), json_values, st.booleans())
def test_a_damaged_split_is_refused_or_reads_cleanly(write, name, value, combined):
    [split] = fs.TextInputFormat(write(b"a\nb\n")).get_splits()
    stored = {**(fs.CombineFileSplit([split]) if combined else split).to_dict(), name: value}
    if name == "path" and isinstance(value, str):
        stored["path"] = split.path + value
    try:
        assert set(fs.LineRecordReader(fs.InputSplit.from_dict(stored)).values()) <= {"a", "b", ""}
    except fs.FastsplitError as error:
        assert str(error)
