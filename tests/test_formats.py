"""CSV, fixed-length, multi-line, NLine and key-value input: the cases that the invariant tests do not draw."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest

import fastsplit as fs
from compressed import UNITS, save
from samples import CODECS, sample
from support import BOM, cut, read, until_error, values
from test_invariant import check_every_interface


def rows_under_every_size(path, **options):
    whole = list(fs.CsvInputFormat(path, **options).records())
    for size in range(1, 40):
        table = fs.CsvInputFormat(path, max_split_size=size, **options)
        assert read(table, table.get_splits()) == whole
    return table.reader().header, values(whole)


@pytest.mark.parametrize(
    ("data", "options", "header", "rows"),
    [
        (b'k,v\r\n1,"x\r\ny"\r\n2,z\r\n', {}, "k,v", ['1,"x\r\ny"', "2,z"]),
        (b'1,"u\n2,""v""\n"\n3,w\n', {"header": False}, None, ['1,"u\n2,""v""\n"', "3,w"]),
        (b'k,v\n1,12" pipe\n2,3" nail\n', {}, "k,v", ['1,12" pipe', '2,3" nail']),
        (BOM + b'"k\n1";v\n\n1,5;"x\ny"\n\n', {}, '"k\n1";v', ['1,5;"x\ny"']),
        (b'Sales "Q1\n\nk|v\n1|"a\nb"\n', {"skip_header": 1}, "k|v", ['1|"a\nb"']),
        (b"k,v\n1,'a\\'\nb'\n2,c\\\nd\n", {"quotechar": "'", "escapechar": "\\"}, "k,v", ["1,'a\\'\nb'", "2,c\\\nd"]),
        (b'k,v\n1,"a,b"\n2,c\n', {"multiline": False}, "k,v", ['1,"a,b"', "2,c"]),
        (b'1,5;"a"\n2,5;"b"\n', {"header": False}, None, ['1,5;"a"', '2,5;"b"']),
        (b'name\n"a\nb"\nc\n', {}, "name", ['"a\nb"', "c"]),
        ('k\tv\né\t"a\nb"\n'.encode("utf-16"), {"encoding": "utf-16"}, "k\tv", ['é\t"a\nb"']),
        (b'sep=;\r\nk;v\r\n1,5;"a\nb"\r\n', {}, "k;v", ['1,5;"a\nb"']),
        (BOM + b'"sep=:"\n1:"a\nb"\n', {"header": False}, None, ['1:"a\nb"']),
        (b'sep=;\nk,v\n1,"a\nb"\n', {"sep": ",", "skip_header": 1}, "k,v", ['1,"a\nb"']),
        (b"sep=,x\n1,a\n", {}, "sep=,x", ["1,a"]),
        (b"k,v\n1,a\n  \n,\nTotal,1\n", {}, "k,v", ["1,a", "  ", ",", "Total,1"]),
        (b"name\nLee, A\nKim, B\nCher\nSting\n", {}, "name", ["Lee, A", "Kim, B", "Cher", "Sting"]),
        (b"k,v", {}, "k,v", []),
        (b"", {}, None, []),
    ],
)
def test_csv(write, data, options, header, rows):
    assert rows_under_every_size(write(data), **options) == (header, rows)


@pytest.mark.parametrize(
    ("data", "options", "rows", "message"),
    [
        (b'k,v\n1,a\n2,"b\n3,c\n', {}, ["1,a"], "offset 10: the quote that opens here is never closed"),
        (b'1,5;a\n2,5;"b\n3,5;c"\n', {"header": False}, ["1,5;a"], "offset 6: .*sep="),
        (b'k,v\n1,a\n2,"b\nc"\n', {"multiline": False}, ["1,a"], "offset 8: .*multiline=True"),
        (b"Sales report\nk,v\n1,a\n", {}, [], "title.*skip_header="),
        (b"Sales report\nk,v\n1,a\n2,b\nSource: the till\n", {}, [], "title.*skip_header="),
        (b"sep=;\nSales report\nk;v\n1;a\n", {}, [], "title.*skip_header="),
        (b"Sales report;;\n;;\nk;v;w\n1;a;b\n", {}, [], "title.*skip_header="),
    ],
)
def test_csv_errors_name_their_cause(write, data, options, rows, message):
    delivered, error = until_error(fs.CsvInputFormat(write(data), **options).values(), fs.FastsplitError)
    assert delivered == rows and re.search(message, str(error))


def test_pandas_reads_any_split_of_a_table(write):
    frame = pd.DataFrame({"id": range(500), "note": [f'line one\n"two", {i}' for i in range(500)]})
    table = fs.CsvInputFormat(write(b"A title\n" + frame.to_csv(index=False).encode()), skip_header=1)
    parts = [pd.read_csv(table.open_split(split)) for split in table.get_splits(7)]
    assert len(parts) == 7 and pd.concat(parts, ignore_index=True).equals(frame)


def test_open_split_keeps_the_files_of_a_combined_split_apart(write):
    paths = [write(b"k\r\na\r\nb", "1"), write(b"k\nc\n", "2"), write(b"k\nd", "3")]
    both = fs.CombineFileSplit(cut(path)[0] for path in paths)
    assert fs.CsvInputFormat(paths).open_split(both).read() == b"k\r\na\r\nb\nc\nd"


FORMATS = [
    (fs.CsvInputFormat, {}),
    (fs.MultiLineInputFormat, {"record_start": r"\d"}),
    (fs.NLineInputFormat, {"lines_per_split": 7}),
    (fs.KeyValueTextInputFormat, {"separator": ","}),
    (fs.FixedLengthInputFormat, {"record_length": 4}),
]


@pytest.mark.parametrize("codec", UNITS)
@pytest.mark.parametrize(("kind", "options"), FORMATS)
def test_every_format_on_every_codec(write, codec, kind, options):
    text = b"k,v\n" + b"".join(b'%02d,"a\r\n b"\r\n' % i for i in range(40))
    path = save(write, codec, *(text[at : at + 101] for at in range(0, len(text), 101)))
    input = kind(path, max_split_size=50, **options)
    expected = list(input.records())
    assert values(expected) == list(kind(write(text, "plain"), **options).values())
    check_every_interface(input, input.get_splits(), expected)
    assert read(input, cut(path, 1, 60, 200)) == expected


def test_nline_splits_are_hadoops_and_hold_exactly_their_lines(write):
    nline = fs.NLineInputFormat([write(b"aa\nbb\ncc\ndd\ne"), write(b"", "empty")], lines_per_split=2)
    assert [(split.start, split.length) for split in nline.get_splits()] == [(0, 5), (5, 6), (11, 1)]
    for data in (b"\na\nb\n", gzip.compress(b"\na\nb\n")):
        nline = fs.NLineInputFormat(write(data))
        assert [values(read(nline, [split])) for split in nline.get_splits()] == [[""], ["a"], ["b"]]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("lines", [0, 7, 250])
def test_nline_honours_max_split_size(tmp_path, codec, lines):
    free, bound = (sample(tmp_path, "nline", codec, max_split_size=size) for size in (None, 1000))
    free.lines_per_split = bound.lines_per_split = lines
    splits = bound.get_splits()
    assert read(bound, splits) == list(free.records()) and all(read(bound, [split]) for split in splits)
    assert {split.first for split in free.get_splits()} <= {split.first for split in splits}
    if codec == "plain":
        assert max(split.length for split in splits) < 1030  # The last line may reach past the cut.


def test_key_value_uses_the_whole_separator(write):
    pairs = fs.KeyValueTextInputFormat(write("a:b::c::d\nalone\n→::\n".encode()), separator="::")
    assert list(pairs.records()) == [("a:b", "c::d"), ("alone", ""), ("→", "")]


def test_fixed_length_batches_view_as_an_array(write):
    data = np.arange(60, dtype=np.uint8)
    [batch] = fs.FixedLengthInputFormat(write(data.tobytes()), record_length=6, skip_header=1).batches()
    assert np.array_equal(batch.to_numpy(), data.reshape(10, 6)[1:])
    assert np.shares_memory(batch.to_numpy(), np.frombuffer(batch.data, np.uint8))


def test_a_partial_fixed_length_record_raises_after_the_whole_ones(write):
    fixed = fs.FixedLengthInputFormat(write(BOM + b"abcde"), record_length=3, max_split_size=2)
    records = (value for split in fixed.get_splits() for value in fixed.create_record_reader(split).values())
    delivered, error = until_error(records, fs.TruncatedRecordError)
    assert (delivered, error.offset) == ([BOM, b"abc"], 6) and "2 of 3 bytes" in str(error)


@pytest.mark.parametrize("pattern", [r"\d{4}-", rb"\d{4}-", re.compile(r" \d+ - ", re.VERBOSE)])
def test_multi_line_entries(pattern):
    log = "starting\n2023-01 ok\n2023-02 failed\n  at é\n\n  at b\n2023-03 ok\n"
    entries = fs.MultiLineInputFormat(io.BytesIO(log.encode()), record_start=pattern).values()
    assert list(entries) == ["starting", "2023-01 ok", "2023-02 failed\n  at é\n\n  at b", "2023-03 ok"]
