import gzip
import sys

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import fastsplit as fs
from samples import FORMATS
from support import run_python, until_error

LINES = [f"line {i} " + "é" * (i > 150_000) for i in range(200_000)]


def test_a_stream_for_polars_duckdb_and_pandas(write):
    input = fs.TextInputFormat([path := write("\r\n".join(LINES).encode()), write(b"", "empty")])
    table = input.to_arrow(path=True, position=True).read_all()
    table.validate(full=True)
    assert table.schema == pa.schema([("value", pa.string()), ("path", pa.string()), ("position", pa.int64())])
    assert list(zip(*table.select(["position", "value"]).to_pydict().values())) == list(input.records())
    assert table["path"].unique().to_pylist() == [path]
    assert pl.from_arrow(input.to_arrow().read_all())["value"].to_list() == LINES
    assert input.to_arrow().read_pandas()["value"].tolist() == LINES
    assert duckdb.from_arrow(input.to_arrow()).filter("value like '%é'").aggregate("count(*)").fetchone() == (49_999,)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"binary": True}, b"caf\xe9"), ({"encoding": "latin-1"}, "café"), ({"errors": "replace"}, "caf\ufffd")],
)
def test_the_type_follows_the_options(write, options, expected):
    pairs = fs.KeyValueTextInputFormat(write(b"caf\xe9\tcaf\xe9\n"), **options)
    assert pairs.to_arrow().read_all().to_pylist() == [{"value": expected, "key": expected}]


def test_a_character_that_a_delimiter_cuts_is_an_error(write):
    input = fs.TextInputFormat(write(b"a\xc3|\xa9b"), delimiter="|")
    assert until_error(input.to_arrow(), fs.DecodeError)[1].offset == 1


def test_no_input_is_an_empty_table(tmp_path):
    assert fs.TextInputFormat(tmp_path).to_arrow().read_all().to_pydict() == {"value": []}


def test_the_absence_of_pyarrow_says_how_to_install_it(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(ImportError, match=r"pip install.*\[arrow\]"):
        fs.TextInputFormat(write(b"a")).to_arrow()


def test_small_files_share_a_batch_and_come_before_an_error(write, tmp_path):
    paths = [write(b"%d\n\xc3\xa9\n" % number, str(number)) for number in range(3)]
    write(b"\x1f\x8b damaged", "last")
    [batch], _ = until_error(fs.TextInputFormat(tmp_path).to_arrow(path=True, position=True), fs.CorruptDataError)
    rows = [(value, path, at) for number, path in enumerate(paths) for value, at in [(str(number), 0), ("é", 2)]]
    assert [tuple(row.values()) for row in batch.to_pylist()] == rows


def test_a_batch_that_fails_is_not_delivered(write):
    reader = fs.TextInputFormat([write(b"a\nb\n", "a"), write(b"c\xff\nd\n", "b")]).reader()
    next(reader)
    stream = reader.to_arrow()
    for records in (stream, stream, reader):
        assert until_error(records, fs.DecodeError)[0] == []
    assert list(fs.LineRecordReader(reader.remaining(), binary=True).values()) == [b"b", b"c\xff", b"d"]


@pytest.mark.parametrize("name", FORMATS)
def test_threads_give_the_same_stream_up_to_a_failure(write, monkeypatch, name):
    monkeypatch.setattr("fastsplit.formats.scanning.ARROW_PART", 500)
    kind, options, top, record = FORMATS[name]
    data, small = ((top + "".join(record.format(i, "word") for i in range(n))).encode() for n in (500, 2))
    paths = [write(data, "a"), write(small, "b"), write(gzip.compress(data), "c"), write(data, "d")]
    paths.append(write(b"PK\x03\x04" * 1000, "refused"))

    def rows(threads):
        stream = kind(paths, threads=threads, **options).to_arrow(path=True, position=True)
        return [row for batch in until_error(stream, fs.UnsupportedFormatError)[0] for row in batch.to_pylist()]

    assert rows(3) == rows(1) and {row["path"] for row in rows(3)} == set(paths[:4])


def test_a_fork_does_not_wait_for_the_threads_that_it_lost(write):
    code = """
        import os, signal, sys, fastsplit as fs
        stream = fs.TextInputFormat(sys.argv[1], threads=2).to_arrow()
        first = stream.read_next_batch()
        if os.fork() == 0:
            signal.alarm(60)
            try:
                sum(map(len, stream))
            except fs.ReaderStateError as error:
                os._exit("fork" not in str(error))
            os._exit(2)
        print(os.wait()[1], len(first) + sum(map(len, stream)))
    """
    assert run_python(code, write(b"a short line\n" * 3_000_000)).stdout == "0 3000000\n"


def test_a_program_may_end_while_threads_pack_ahead(write):
    code = "import sys, fastsplit as fs; s = fs.TextInputFormat(sys.argv[1], threads=4).to_arrow(); s.read_next_batch()"
    result = run_python(code, write(b"a short line\n" * 3_000_000))
    assert (result.returncode, result.stderr) == (0, "")
