"""Lines and text: the cases that break other readers, and the reader's interface."""

import bz2
import codecs
import io
import os
import pickle
import sys
import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from fastsplit._kernels.unicode import is_utf8
from support import BOM, cut, read, run_python, sizes, until_error, values

BREAKS = "a\u2028b\u2029c\x0cd\x0be\x85f\x1cg"


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (b"ab\r\ncd\r\n\r\nef\rgh\n", {}, [(0, "ab"), (4, "cd"), (8, ""), (10, "ef"), (13, "gh")]),
        (b"a\n\rb", {}, [(0, "a"), (2, ""), (3, "b")]),
        (b"p<<>q<<<>r<", {"delimiter": b"<>"}, [(0, "p<"), (4, "q<<"), (9, "r<")]),
        (b"p\n\n\nq\n\n\n\nr\n", {"delimiter": "\n\n"}, [(0, "p"), (3, "\nq"), (7, ""), (9, "r\n")]),
        (b"1aaab2", {"delimiter": "aab"}, [(0, "1a"), (5, "2")]),
        (f"{BREAKS}\nh\n".encode(), {}, [(0, BREAKS), (19, "h")]),
        (BOM + b"a\n" + BOM + b"b", {}, [(0, "a"), (5, "\ufeffb")]),
        (BOM, {}, []),
        (BOM + b"\n", {"encoding": "utf-8-sig"}, [(0, "")]),
        (BOM + b"h\nx", {"skip_header": 1}, [(5, "x")]),
        (b"a\nb\n", {"skip_header": 9}, []),
        ("\u010a\u0a05\u0100\nz\n".encode("utf-16"), {"encoding": "utf-16"}, [(0, "\u010a\u0a05\u0100"), (8, "z")]),
        ("\ufeffa\r\nb".encode("utf-16-be"), {"encoding": "utf-16-be"}, [(0, "a"), (6, "b")]),
        ("億|b".encode("gbk"), {"encoding": "gbk", "delimiter": b"|"}, [(0, "億"), (4, "b")]),
        ("a\nb".encode("cp037"), {"encoding": "cp037"}, [(0, "a"), (2, "b")]),
        (b"caf\xe9\xa7\x80", {"encoding": "cp1252", "delimiter": "§"}, [(0, "café"), (5, "€")]),
        (b"caf\xe9\n\x85", {"encoding": "latin-1"}, [(0, "café"), (5, "\x85")]),
        (b"ok\nb\xffd\n", {"errors": "replace"}, [(0, "ok"), (3, "b\ufffdd")]),
        (b"ok\nb\xffd\n", {"errors": "surrogateescape"}, [(0, "ok"), (3, "b\udcffd")]),
        (b"ok\nb\xffd\n", {"binary": True}, [(0, b"ok"), (3, b"b\xffd")]),
    ],
)
def test_for_every_split_and_window_size(backend, write, data, options, expected):
    path = write(data)
    for size in range(1, len(data) + 1):
        with sizes(size, size):
            input = fs.TextInputFormat(path, max_split_size=size, **options)
            assert read(input, input.get_splits()) == read(input, cut(path, size)) == expected
            assert list(fs.TextInputFormat(io.BytesIO(data), **options).records()) == expected
            assert input.count() == len(expected)


def test_a_record_belongs_to_the_split_of_the_delimiter_before_it(write):
    input = fs.TextInputFormat(path := write(b"a\r\nb\r\nc"))
    shares = {at: ["".join(values(read(input, [split]))) for split in cut(path, at)] for at in (0, 1, 2, 3)}
    assert shares == {0: ["", "abc"], 1: ["a", "bc"], 2: ["a", "bc"], 3: ["ab", "c"]}
    assert read(input, [fs.FileSplit(path, 99, 5)]) == []


@pytest.mark.parametrize(
    ("data", "encoding", "offset"),
    [
        (b"ok\nb\xffd\nend\n", "utf-8", 4),
        (b"ok\nb\x81d\nend\n", "cp1252", 4),
        (b"ok\nb\xe9d\nend\n", "ascii", 4),
        (b"ok\nb\xff\xffd\nend\n", "gbk", 4),
        ("ok\nb".encode("utf-16") + b"x", "utf-16", 10),
    ],
)
def test_undecodable_bytes(write, data, encoding, offset):
    path = write(data)
    lines = fs.read_lines(path, encoding=encoding)
    delivered, error = until_error(lines, UnicodeDecodeError)
    assert (delivered, error.path, error.offset) == (["ok"], path, offset)
    assert all(name in str(error) for name in ("encoding=", "errors=", "binary="))
    assert until_error(lines, fs.DecodeError)[0] == []
    for use in (fs.RecordBatch.to_list, fs.RecordBatch.to_arrow, fs.RecordBatch.join):
        assert (
            until_error(map(use, fs.TextInputFormat(path, encoding=encoding).batches()), fs.DecodeError)[1].offset
            == offset
        )


@pytest.mark.parametrize("pack", [bytes, bz2.compress])
def test_utf_16_read_as_utf_8_says_so_in_every_split(write, pack):
    path = write(pack("a\nb\n".encode("utf-16")) + pack("c\nd\n".encode("utf-16-le")))
    for split in cut(path, 5):
        with pytest.raises(fs.DecodeError, match='UTF-16.*encoding="utf-16"'):
            fs.LineRecordReader(split, errors="replace").count()


def test_a_record_longer_than_a_split(write):
    path = write(b"a\n" + b"x" * 2**24 + b"\nb\n")
    input = fs.TextInputFormat(path, max_split_size="1MiB")
    assert [len(read(input, [split])) for split in input.get_splits()] == [2, *[0] * 14, 1]
    delivered, error = until_error(fs.read_lines(path, max_record_length="1MiB"), fs.RecordTooLongError)
    assert (delivered, error.offset) == (["a"], 2)
    reader = fs.TextInputFormat(path, max_record_length="1MiB", on_overlong="skip").reader()
    assert (reader.open_bytes().read(), reader.skipped) == (b"a\nb\n", 1)


def test_every_way_of_reading_shares_one_place(write):
    [split] = cut(path := write(b"".join(b"%d\n" % i for i in range(10))))
    with sizes(window=12), fs.LineRecordReader(split) as reader:
        assert (reader.path, reader.progress) == (path, 0)
        assert next(reader) == (0, "0")
        assert reader.next_key_value() and (reader.current_key, reader.current_value) == (2, "1")
        assert (next(reader.values()), reader.progress) == ("2", 0.3)
        assert next(reader.batches()).to_list() == ["3", "4", "5"]
        assert (reader.count(), reader.progress) == (4, 1)
        assert not reader.next_key_value() and reader.current_value is None
    with pytest.raises(fs.ReaderStateError, match="closed"):
        next(reader)


@pytest.mark.parametrize("binary", [False, True])
def test_values_that_are_kept_hashed_or_interned_never_change(write, binary):
    lines = [b"%d" % i * (i % 150) for i in range(3000)]
    expected = lines if binary else [line.decode() for line in lines]
    known, kept = set(expected), []
    for number, (_, line) in enumerate(fs.TextInputFormat(write(b"\n".join(lines)), binary=binary).records()):
        assert line == expected[number] and line in known
        if not binary and number % 5 == 0:
            assert sys.intern(line) is sys.intern(lines[number].decode())
        if number % 7 == 0:
            kept.append(line)
    assert kept == expected[::7]


def test_batches_own_their_bytes(write):
    path = write(b"".join(b"%06d\r\n" % i for i in range(200_000)))
    batches = list(fs.TextInputFormat(path).batches())
    os.truncate(path, 0)
    assert len(batches) > 3 and {batch.path for batch in batches} == {path}
    assert np.array_equal(np.concatenate([batch.positions for batch in batches]), np.arange(200_000) * 8)
    for batch in batches:
        assert batch.data.readonly and not batch.starts.flags.writeable
        assert batch.data[batch.starts[-1] : batch.ends[-1]] == b"%06d" % (batch.positions[-1] // 8)
        assert batch.join(b"\n") == "".join(line + "\n" for line in batch.to_list()).encode()


def test_pipes_standard_input_and_file_objects(write, tmp_path):
    data = b"".join(b"%d\n" % i for i in range(100_000))
    expected = data.decode().splitlines()
    os.mkfifo(pipe := tmp_path / "pipe")
    input = fs.TextInputFormat(pipe, max_split_size=10)
    [split] = input.get_splits(4)
    writer = threading.Thread(target=pipe.write_bytes, args=[data])
    writer.start()
    assert values(read(input, [pickle.loads(pickle.dumps(split))])) == expected
    writer.join()
    code = "import fastsplit as fs; print(fs.TextInputFormat('-').count())"
    assert run_python(code, input=data.decode()).stdout == "100000\n"
    with open(write(data), "rb") as file:
        file.readline()
        input = fs.TextInputFormat(file)
        assert list(input.values()) == expected[1:] and not file.closed
        with pytest.raises(fs.ReaderStateError, match="read already"):
            input.count()
    with open(write(data)) as file, pytest.raises(fs.ConfigError, match='"rb"'):
        fs.read_lines(file)


@pytest.mark.parametrize("blocking", [True, False])
def test_a_live_stream_delivers_each_line_as_it_comes(blocking):
    source, sink = os.pipe()
    os.set_blocking(source, blocking)
    with open(source, "rb") as file:
        lines = fs.read_lines(file)
        for line in ("B", "second"):
            threading.Timer(0.02, os.write, [sink, line.encode() + b"\n"]).start()
            assert next(lines) == line
        os.close(sink)
        assert list(lines) == []


def test_errors_survive_pickling(write):
    for options in ({}, {"max_record_length": 1}, {"codec": "gzip"}):
        _, error = until_error(fs.read_lines(write(b"\xc3\x28\n"), **options), fs.FastsplitError)
        twin = pickle.loads(pickle.dumps(error))
        assert (type(twin), str(twin), twin.offset) == (type(error), str(error), error.offset)
    _, error = until_error(fs.LineRecordReader(fs.FileSplit("/no/such/file", 0, 1)), FileNotFoundError)
    assert pickle.loads(pickle.dumps(error)).path == "/no/such/file"


def test_importing_loads_no_heavy_library():
    code = "import sys, fastsplit; print(*{name.partition('.')[0] for name in sys.modules})"
    heavy = {"numpy", "pyarrow", "zstandard", "lz4", "cramjam", "zlib_ng", "isal", "fsspec", "multiprocessing", "tqdm"}
    loaded = set(run_python(code).stdout.split())
    assert "fastsplit" in loaded and not loaded & heavy


EDGES = [0x7F, 0x80, 0xFF, 0x100, 0x7FF, 0x800, 0xFFF, 0xD7FF, 0xD800, 0xDFFF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
near_text = st.lists(
    st.one_of(
        st.sampled_from(EDGES).map(lambda code: chr(code).encode("utf-8", "surrogatepass")),
        st.text(max_size=20).map(str.encode),
        st.lists(st.sampled_from(b"\x80\x8f\x90\x9f\xa0\xbf\xc0\xc1\xc2\xe0\xed\xf0\xf4\xf5\xf8"), max_size=4).map(
            bytes
        ),
    ),
    max_size=4,
).map(b"".join)


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "cp1252", "koi8-r"])
@given(st.lists(near_text, max_size=9))
def test_text_is_just_what_pythons_codec_gives(backend, encoding, records):
    data = b"top<>" + b"".join(record + b"<>" for record in records)
    input = partial(fs.TextInputFormat, delimiter="<>", encoding=encoding, errors="replace")
    expected = [record.decode(encoding, "replace") for record in data.split(b"<>")[:-1]]
    assert list(input(io.BytesIO(data)).values()) == expected  # Equal text of the wrong width would differ too.
    assert input(io.BytesIO(data)).to_arrow().read_all()["value"].to_pylist() == expected
    assert b"".join(batch.join() for batch in input(io.BytesIO(data)).batches()).decode() == "\n".join([*expected, ""])


def test_every_character_and_every_start_of_one(backend):
    characters = "".join(map(chr, [*range(14, 0xD800), *range(0xE000, 0x110000)]))
    records = [characters[at : at + 37].encode() for at in range(0, len(characters), 37)]
    records += [
        bytes([a, b, *tail]) for a in range(128, 256) for b in range(14, 256) for tail in ([], [128], [128, 128])
    ]
    lines = fs.read_lines(io.BytesIO(b"\n".join(records)), errors="surrogateescape")
    assert list(lines) == [record.decode(errors="surrogateescape") for record in records]


def test_validation_agrees_with_python_at_every_place():
    starts = [bytes([a, b, *tail]) for a in range(128, 256) for b in range(256) for tail in ([], [128], [128, 128])]
    padded = [b"x" * lead + text for text in ("😀".encode(), b"\xf0\x9f\x98") for lead in range(4070, 8200)]
    for data in [b"", *starts, *padded]:
        assert is_utf8(data) == (data.decode(errors="ignore").encode() == data), data


@pytest.mark.parametrize("widest", [0x7F, 0xFF, 0xFFFF, 0x1FFFF])
def test_every_character_survives_transcoding(widest):
    characters = [chr(code) for code in range(widest + 1) if code not in (10, 13) and not 0xD800 <= code < 0xE000]
    lines = ["".join(characters[at : at + 99]) + "x" * (at % 200) for at in range(0, len(characters), 99)]
    assert list(fs.read_lines(io.BytesIO("\n".join(lines).encode("utf-16")), encoding="utf-16")) == lines


def test_a_file_object_is_read_through_its_own_read():
    class Upper(io.BytesIO):
        def read(self, size=-1):
            return super().read(size).upper()

    class ReadOnly(io.BufferedIOBase):
        read = io.BytesIO("É\n".encode()).read

    class ClosesAtItsEnd(io.FileIO):
        def read(self, size=-1):
            return super().read(size) or self.close() or b""

    recoded = codecs.EncodedFile(io.BytesIO(b"\xc3\xa9\n"), "utf-8", "latin-1")
    files = [recoded, Upper(b"a\n"), ReadOnly(), ClosesAtItsEnd(os.devnull)]
    assert list(fs.read_lines(files)) == ["Ã©", "A", "É"]


@pytest.mark.parametrize("length", [5, 5000, 500_000])
def test_a_skipped_header_may_be_of_any_length(write, length):
    input = fs.TextInputFormat(path := write(b"x" * length + b"\na\nb\n"), skip_header=1, max_record_length=3)
    assert list(input.values()) == values(read(input, cut(path, 2, length + 1))) == ["a", "b"]


@pytest.mark.parametrize("taken", range(5))
def test_a_resumed_read_counts_each_skipped_record_once(write, taken):
    input = fs.TextInputFormat(write(b"long\na\nb\nlong\nlong\nc\nlong\n"), max_record_length=3, on_overlong="skip")
    with input.reader() as reader:
        for _ in range(taken):
            next(reader, None)
    rest = input.create_record_reader(reader.remaining())
    assert (rest.count(), reader.skipped + rest.skipped) == (max(3 - taken, 0), 4)


def test_nothing_remains_of_a_stream_that_was_read():
    input = fs.TextInputFormat(io.BytesIO(b"a\n"))
    reader = input.create_record_reader(input.get_splits()[0])
    assert (reader.count(), input.create_record_reader(reader.remaining()).count()) == (1, 0)


def test_bytes_that_are_joined_keep_their_records_apart(write):
    input = fs.TextInputFormat(
        [write(b"a\r", "a"), write(b"\nb\rlong\n\n", "b")], max_record_length=3, on_overlong="skip"
    )
    assert input.reader().open_bytes().read().splitlines() == [b"a", b"", b"b", b""]
    table = fs.CsvInputFormat([write(b"k,v", "a"), write(b"k,v\n1,2\n", "b")])
    assert table.reader().open_bytes().read() == b"k,v\n1,2\n"


def test_a_count_that_fails_delivers_nothing(write):
    reader = fs.TextInputFormat([write(b"a\nb\n", "a"), write(b"long\n", "b")], max_record_length=3).reader()
    next(reader)
    with pytest.raises(fs.RecordTooLongError):
        reader.count()
    assert list(fs.LineRecordReader(reader.remaining()).values()) == ["b", "long"]


def test_standard_input_does_not_seem_empty_the_second_time():
    code = "import fastsplit as fs; input = fs.TextInputFormat('-'); print(input.count()); list(input.values())"
    result = run_python(code, input="a\n")
    assert result.stdout == "1\n" and "-: the stream has been read already" in result.stderr
