"""Formats and readers of one's own, written with public names alone."""

import os
from typing import AnyStr, Generic

import pytest

import fastsplit as fs
from support import read, until_error, values


class ByIter(fs.RecordReader):
    def __init__(self, split):
        self.lines = fs.LineRecordReader(split)

    def __iter__(self):
        for offset, line in self.lines:
            yield offset, int(line)

    def close(self):
        self.lines.close()


class ByNextKeyValue(fs.RecordReader):
    def __init__(self, split):
        self.lines = fs.LineRecordReader(split)

    def next_key_value(self):
        if not self.lines.next_key_value():
            return False
        self.current_key, self.current_value = self.lines.current_key, int(self.lines.current_value)
        return True


class ByLineReader(fs.LineRecordReader):
    def __iter__(self):
        return ((offset, int(line)) for offset, line in super().__iter__())


class ByLineReadersNextKeyValue(fs.LineRecordReader):
    def next_key_value(self):
        found = super().next_key_value()
        if found:
            self.current_value = int(self.current_value)
        return found


readers = pytest.mark.parametrize("reader_class", [ByIter, ByNextKeyValue, ByLineReader, ByLineReadersNextKeyValue])
NUMBERS = [(3 * (number % 10), number) for number in range(30)]


@pytest.fixture
def paths(write):
    return [write(b"".join(b"%d%d\n" % (tens, ones) for ones in range(10)), str(tens)) for tens in range(3)]


@readers
@pytest.mark.parametrize("base", [fs.FileInputFormat, fs.TextInputFormat, fs.CombineFileInputFormat])
def test_a_reader_of_ones_own_serves_the_whole_format(paths, base, reader_class):
    class Numbers(base):
        def create_record_reader(self, split):
            return (
                fs.CombineFileRecordReader(split, reader_class) if len(split.parts) > 1 else reader_class(*split.parts)
            )

    numbers = Numbers.from_conf({"mapred.input.dir": ",".join(paths), "mapred.max.split.size": 13})
    assert len(numbers.get_splits()) > 3
    assert read(numbers, numbers.get_splits()) == list(numbers.records()) == NUMBERS
    assert list(numbers.values()) == values(NUMBERS)
    assert numbers.count(1) == numbers.count(2) == 30
    assert sorted(pair for index in range(4) for pair in read(numbers, numbers.shard(index, 4))) == sorted(NUMBERS)


@readers
def test_the_ways_of_reading_share_one_place(paths, reader_class):
    with reader_class(fs.FileSplit(paths[0], 0, 30)) as reader:
        assert reader.next_key_value() and (reader.current_key, reader.current_value) == (0, 0)
        assert next(reader) == (3, 1)
        assert next(reader.values()) == 2
        assert next(iter(reader)) == (9, 3)
        assert reader.count() == 6
        assert not reader.next_key_value()


@readers
def test_a_reader_that_changes_the_records_has_no_raw_batches(paths, reader_class):
    with pytest.raises(NotImplementedError, match="makes its own records"):
        reader_class(fs.FileSplit(paths[0], 0, 30)).batches()


def test_a_combined_reader_follows_its_parts_and_holds_one_open(paths):
    opened = set()

    class Tracked(ByIter):
        def __init__(self, split):
            super().__init__(split)
            opened.add(self)

        def close(self):
            super().close()
            opened.discard(self)

    [split] = fs.CombineTextInputFormat(paths).get_splits()
    with fs.CombineFileRecordReader(split, Tracked) as reader:
        seen = [(reader.path, len(opened), reader.progress) for _ in reader]
        assert reader.progress == 1
    assert seen == [(path, 1, done / 3) for done, path in enumerate(paths) for _ in range(10)]
    with fs.CombineFileRecordReader(split, Tracked) as reader:
        next(reader)
    assert not opened


def test_a_combined_reader_resumes_if_its_parts_do(paths):
    [split] = fs.CombineTextInputFormat(paths).get_splits()
    reader = fs.CombineFileRecordReader(split, fs.LineRecordReader)
    assert [next(reader)[1] for _ in range(12)][-1] == "11"
    rest = fs.CombineFileRecordReader(reader.remaining(), fs.LineRecordReader)
    assert list(rest.values()) == [str(number) for number in range(12, 30)]


def test_a_combined_count_that_fails_delivers_nothing(paths):
    [split] = fs.CombineTextInputFormat(paths).get_splits()
    reader = fs.CombineFileRecordReader(split, fs.LineRecordReader)
    next(reader)
    os.rename(last := split.parts[-1].path, last + ".away")
    with pytest.raises(fs.FileChangedError):
        reader.count()
    os.rename(last + ".away", last)
    assert fs.CombineFileRecordReader(reader.remaining(), fs.LineRecordReader).count() == 29


def test_the_planning_hooks(paths):
    class Planned(fs.TextInputFormat):
        def list_status(self):
            return super().list_status()[:0:-1]

        def is_splitable(self, path):
            return path.endswith("1")

        def compute_split_size(self, *, goal_size, min_size, block_size):
            return goal_size // 2

    planned = Planned(paths)
    splits = planned.get_splits(2)
    assert [os.path.basename(str(split)) for split in splits] == ["2:0+30", "1:0+15", "1:15+15"]
    assert list(planned.records()) == read(planned, splits)


def test_a_file_that_is_not_splitable_is_combined_whole(paths):
    class Uncut(fs.CombineTextInputFormat):
        def is_splitable(self, path):
            return False

    assert [split.length for split in Uncut(paths, max_split_size=7).get_splits()] == [30, 30, 30]


@pytest.mark.parametrize("base", [fs.FileInputFormat, fs.TextInputFormat, fs.WholeFileInputFormat])
def test_the_dictionarys_spelling_of_is_splitable_is_an_error(base):
    with pytest.raises(TypeError, match="Hadoop's spelling is is_splitable"):
        type("Misspelt", (base,), {"is_splittable": lambda self, path: False})


def test_what_a_subclass_must_define(paths):
    with pytest.raises(TypeError, match="create_record_reader"):
        fs.CombineFileInputFormat(paths)
    with pytest.raises(NotImplementedError, match="must define __iter__ or next_key_value"):
        fs.RecordReader().next_key_value()


def test_a_mixin_is_not_bypassed(write):
    class Upper:
        def __iter__(self):
            return ((key, line.upper()) for key, line in super().__iter__() if line)

    class Reader(Upper, fs.LineRecordReader):
        pass

    split = fs.FileSplit(write(b"a\n\nb\n"), 0, 5)
    assert (list(Reader(split).values()), Reader(split).count()) == (["A", "B"], 2)


def test_methods_that_would_never_be_called_are_refused():
    with pytest.raises(TypeError, match="define __iter__"):
        type("Reader", (fs.LineRecordReader,), {"__next__": None})
    with pytest.raises(TypeError, match="is_splitable"):
        type("Format", (type("Mixin", (), {"is_splittable": None}), fs.TextInputFormat), {})


@pytest.mark.parametrize("base", [fs.TextInputFormat, fs.LineRecordReader])
def test_a_subclass_may_be_generic(base):
    class Typed(base, Generic[AnyStr]):
        pass

    assert Typed[str].__origin__ is Typed


@pytest.mark.parametrize("failing", ["open", "read"])
def test_a_failure_never_passes_for_the_end(write, failing):
    class Format(fs.FileInputFormat):
        def create_record_reader(self, split):
            if failing == "open" and split.path.endswith("b"):
                raise ValueError
            return ByIter(split)

    numbers = Format([write(b"1\n", "a"), write(b"x\n2\n", "b"), write(b"3\n", "c")]).values()
    assert [until_error(numbers, ValueError)[0] for _ in range(3)] == [[1], [], []]
