"""Input at the limits costs linear time and bounded memory, and ends in records or a clear error."""

import lzma
import resource

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from fastsplit.codecs import xz
from support import cut, read, run_python, sizes, until_error, values


def run_capped(code, *arguments):
    """What `code` prints, given far more processor time than linear work takes and far less than quadratic."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    result = run_python(f"import sys, fastsplit as fs; {code}", *arguments, preexec_fn=cap)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@given(st.text("ab", min_size=1, max_size=5), st.integers(1, 300), st.text("ab", max_size=2), st.data())
def test_long_delimiters_that_repeat_themselves(backend, write, unit, repeats, tail, draw):
    delimiter = (unit * repeats + tail).encode()
    pieces = st.sampled_from([delimiter, delimiter[:-1], delimiter[1:], unit.encode(), b"a", b"b", "é".encode()])
    data = b"".join(draw.draw(st.lists(pieces, max_size=20)))
    path = write(data)
    with sizes(draw.draw(st.sampled_from([7, 300, 1 << 17]))):
        input = fs.TextInputFormat(path, delimiter=delimiter)
    for split in cut(path, *draw.draw(st.lists(st.integers(0, len(data)), max_size=3))):
        assert read(input, [split]) == list(fs.reference.LineRecordReader(split, delimiter=delimiter))


@pytest.mark.parametrize(
    ("delimiter", "records"),
    [("b'a' * 65536", 256), ("b'a' * 65536 + b'ba'", 1), ("b'b' + b'c' * 4_000_000", 1)],
    ids=["a run of matches", "near matches", "millions of bytes"],
)
def test_a_very_long_delimiter(write, delimiter, records):
    code = f"input = fs.TextInputFormat(sys.argv[1], delimiter={delimiter}); "
    code += "print(sum(input.create_record_reader(split).count() for split in input.get_splits(2)))"
    assert run_capped(code, write(b"a" * (16 << 20))) == str(records)


def test_a_quote_that_stays_open_past_the_limit_is_named(write):
    table = fs.CsvInputFormat(write(b'k,v\n1,a\n2,"b\n' + b"3,c\n" * 1000), max_record_length=100)
    delivered, error = until_error(table.records(), fs.RecordTooLongError)
    assert values(delivered) == ["1,a"]
    assert "offset 8" in str(error) and "quote at offset 10" in str(error) and "skip" not in str(error)


@pytest.mark.parametrize(
    "pattern",
    ["a" + "{,}" * 40 + "/**", "{" * 2000 + "a" + "}" * 2000 + "/**", "a" + "{}" * 2000 + "/**", "**/" * 20 + "file"],
    ids=["equal choices", "deep braces", "many braces", "many double stars"],
)
def test_a_pattern_that_stands_for_one_file_in_many_ways(write, tmp_path, pattern):
    path = write(b"", "a/" * 15 + "file")
    assert (
        run_capped("print(*(f.path for f in fs.TextInputFormat(sys.argv[1]).list_status()))", tmp_path / pattern)
        == path
    )


def test_braces_that_stand_for_too_many_patterns(tmp_path):
    with pytest.raises(fs.ConfigError, match="more than 100,000 patterns"):
        fs.TextInputFormat(tmp_path / ("{a,b}" * 40)).list_status()


def test_an_xz_index_that_claims_millions_of_blocks(write):
    stream, blocks = lzma.compress(b"a\n"), 30 << 20
    index = b"\0" + xz._varint(blocks) + b"\x08\x01" * blocks + bytes(3)
    path = write(stream[:12] + index + xz._crc(index) + xz._footer(len(index) + 4, stream[6:8]))
    assert run_capped("print(len(fs.TextInputFormat(sys.argv[1], max_split_size=1000).get_splits()))", path) == "1"
