"""Damaged compressed files raise, after the records before the damage and with no partial one."""

import bz2
import contextlib
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from compressed import SPLITTABLE, UNITS, log_lines, piped, save, units
from support import cut, until_error
from test_codecs import markers

ROWS = log_lines(40)
CHECKSUMMED = [codec for codec in UNITS if not codec.startswith("hadoop")]


def values_of(input, splits):
    for split in splits:
        yield from input.create_record_reader(split).values()


@pytest.mark.parametrize("codec", UNITS)
def test_every_truncation(write, codec):
    data = b"".join(units(codec, ROWS))
    for length in range(1, len(data)):
        if codec == "snappy" and length == 10:
            continue  # Just the magic is how the format writes no data.
        path = write(data[:length], "input" + UNITS[codec][0])
        delivered, error = until_error(fs.read_lines(path, binary=True), fs.CorruptDataError)
        assert delivered == ROWS.splitlines()[: len(delivered)]
        assert error.path == path and 0 <= error.offset <= length


@pytest.mark.parametrize(
    "command", ["gzip", "bgzip", "bzip2 -1", "zstd", "pzstd -1 -c", "xz -0 --block-size=99999", "lz4 -B4"]
)
@pytest.mark.parametrize("threads", [1, 2])
def test_a_large_file_cut_short_gives_what_it_has(write, command, threads):
    text = log_lines(30_000)
    data = piped(text, *command.split())
    for source in (write, io.BytesIO):
        input = fs.TextInputFormat(source(data[: len(data) * 3 // 4]), binary=True, threads=threads)
        delivered, _ = until_error(values_of(input, input.get_splits(4)), fs.CorruptDataError)
        assert len(delivered) > 18_000 and delivered == text.splitlines()[: len(delivered)]


@pytest.mark.parametrize("codec", UNITS)
@pytest.mark.parametrize("junk", [b"x", b"some junk after it\n" * 9])
def test_junk_after_the_last_stream(write, codec, junk):
    path = write(b"".join(units(codec, ROWS, ROWS)) + junk, "input" + UNITS[codec][0])
    delivered, _ = until_error(fs.read_lines(path, binary=True), fs.CorruptDataError)
    assert delivered == ROWS.splitlines() * 2


@pytest.mark.parametrize("codec", CHECKSUMMED)
@given(st.data())
def test_a_flipped_bit_raises_or_changes_nothing(write, codec, draw):
    data = bytearray(b"".join(units(codec, ROWS[:500], ROWS[500:900], ROWS[900:])))
    data[draw.draw(st.integers(0, len(data) - 1))] ^= 1 << draw.draw(st.integers(0, 7))
    path = write(data, "input" + UNITS[codec][0])
    splits = cut(path, *draw.draw(st.lists(st.integers(0, len(data)), max_size=3)))
    with contextlib.suppress(fs.CorruptDataError):
        assert list(values_of(fs.TextInputFormat(path, binary=True), splits)) == ROWS.splitlines()


@pytest.mark.parametrize("codec", UNITS)
@given(st.data())
def test_any_damage_is_a_clear_error(write, codec, draw):
    data = bytearray(b"".join(units(codec, ROWS[:500], ROWS[500:])))
    at = draw.draw(st.integers(0, len(data)))
    data[at : at + draw.draw(st.integers(0, 9))] = draw.draw(st.binary(max_size=9))
    input = fs.TextInputFormat(write(data, "input" + UNITS[codec][0]), binary=True)
    try:
        assert input.count(1) == len(list(values_of(input, input.get_splits(3))))
    except (fs.CorruptDataError, fs.UnsupportedFormatError) as error:
        assert error.path is not None


@pytest.mark.parametrize("byte", range(1, 6))
def test_a_damaged_bzip2_marker_loses_no_block_silently(write, byte):
    text = log_lines(9000)
    data = bytearray(bz2.compress(text, 1))
    marker = markers(data)[2]
    data[marker + byte] ^= 0x10
    path = write(data)
    for splits in (cut(path), cut(path, marker - 1), cut(path, marker), cut(path, marker + 9)):
        delivered, _ = until_error(values_of(fs.TextInputFormat(path, binary=True), splits), fs.CorruptDataError)
        assert len(delivered) > 5000 and delivered == text.splitlines()[: len(delivered)]


@pytest.mark.parametrize("codec", SPLITTABLE)
def test_a_damaged_magic_is_found_under_every_cut(write, codec):
    first, second, *rest = units(codec, ROWS, ROWS, ROWS)
    path = write(first + b"?" + second[1:] + b"".join(rest))
    for at in range(len(first) - 20, len(first) + 20):
        delivered, _ = until_error(values_of(fs.TextInputFormat(path, binary=True), cut(path, at)), fs.CorruptDataError)
        assert delivered == ROWS.splitlines()


def test_bzip2_checks_the_checksum_of_the_stream(write):
    data = bytearray(bz2.compress(ROWS))
    data[-2] ^= 1
    assert "checksum" in str(until_error(fs.read_lines(write(data)), fs.CorruptDataError)[1])


def test_an_error_is_raised_again_rather_than_pass_for_the_end(write):
    lines = fs.read_lines(write(units("gzip", ROWS)[0][:-1]))
    until_error(lines, fs.CorruptDataError)
    assert until_error(lines, fs.CorruptDataError)[0] == []


def test_bgzf_without_its_last_block_can_be_read_as_gzip(write):
    path = write(units("bgzf", ROWS)[0])
    assert 'codec="gzip"' in str(until_error(fs.read_lines(path), fs.CorruptDataError)[1])
    assert list(fs.read_lines(path, codec="gzip")) == list(fs.read_lines(save(write, "bgzf", ROWS)))


@pytest.mark.parametrize("codec", ["bgzf", "snappy"])
def test_a_block_is_checked_before_any_of_it_is_delivered(codec):
    first, *rest = units(codec, ROWS, ROWS)
    expected = ROWS.splitlines() * 2
    for at in [*range(30), *range(len(first) - 60, len(first))]:
        for bit in range(8):
            data = bytearray(b"".join([first, *rest]))
            data[at] ^= 1 << bit
            delivered = []
            with contextlib.suppress(fs.CorruptDataError):
                delivered.extend(fs.read_lines(io.BytesIO(data), binary=True, codec=codec))
                assert delivered == expected
            assert delivered == expected[: len(delivered)]


def test_snappy_passes_over_chunks_that_are_meant_to_be_skipped(write):
    [data] = units("snappy", ROWS)
    skippable = b"".join(bytes([kind, 5, 0, 0]) + b"notes" for kind in (0x80, 0x81, 0xFE))
    assert list(fs.read_lines(write(data + skippable + data), binary=True)) == ROWS.splitlines() * 2
