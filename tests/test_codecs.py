"""Sound compressed files: detection, splitting and threads."""

import base64
import bz2
import gzip
import io
import os
import pickle
import random
import re
import threading
from itertools import accumulate, pairwise
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from compressed import BGZF_END, SPLITTABLE, UNITS, bgzf_block, log_lines, piped, save, seekable_zstd, units, zstd_frame
from fastsplit.codecs import content
from fastsplit.storage.local import LocalSource
from support import BOM, cut, read, run_python, sizes, values
from test_invariant import check_every_interface, delimiters, lines

TEXT = log_lines(60_000)

COMPRESSORS = [
    ("gzip", False, ["gzip"]),
    ("gzip", False, ["pigz", "--independent"]),
    ("bgzf", True, ["bgzip"]),
    ("bzip2", True, ["bzip2", "-1"]),
    ("bzip2", True, ["pbzip2", "-b2", "-c"]),
    ("zstd", False, ["zstd"]),
    ("zstd", False, ["zstd", "--long=31"]),
    ("zstd", True, ["pzstd", "-1", "-p2", "-c"]),
    ("xz", False, ["xz", "-0", "-T1"]),
    ("xz", True, ["xz", "-0", "-T2", "--block-size=200000"]),
    ("xz", True, ["xz", "-0", "--check=sha256", "--block-size=200000"]),
    ("lz4", False, ["lz4"]),
    ("lz4", False, ["lz4", "-B4", "-BD", "-BX"]),
]


@pytest.mark.parametrize(("codec", "splits", "command"), COMPRESSORS, ids=[" ".join(c) for *_, c in COMPRESSORS])
def test_files_from_the_real_compressors(write, codec, splits, command):
    text = TEXT * 2 if command[0] == "pzstd" else TEXT
    data = piped(text, *command)
    path = write(data)
    input = fs.TextInputFormat(path, binary=True, skip_header=1)
    assert (input.get_codec(path).name, input.is_splitable(path)) == (codec, splits)
    expected = list(input.records())
    assert values(expected) == text.splitlines()[1:]
    assert all(a < b for (a, _), (b, _) in pairwise(expected))
    if codec == "xz" or not splits:
        assert [key for key, _ in expected] == list(accumulate(map(len, text.splitlines(True))))[:-1]
    plan = input.get_splits(5)
    assert len(plan) == (5 if splits else 1)
    assert read(input, plan) == read(input, cut(path, 1, len(data) // 2)) == expected
    assert input.count(1) == input.count(2) == len(expected)
    for threads in (1, 3):
        assert (
            list(fs.TextInputFormat(io.BytesIO(data), binary=True, skip_header=1, threads=threads).records())
            == expected
        )


@pytest.mark.parametrize("codec", UNITS)
@given(st.lists(lines, min_size=1, max_size=4), delimiters, st.sampled_from([2, 1 << 17]), st.booleans(), st.data())
def test_the_invariant_at_block_edges(write, codec, pieces, delimiter, window, threaded, draw):
    pieces = [piece[:100] for piece in pieces]
    options = {"delimiter": delimiter, "binary": True, "skip_header": draw.draw(st.integers(0, 1))}
    plain = values(fs.reference.LineRecordReader(cut(write(b"".join(pieces), "plain"))[0], **options))
    path = save(write, codec, *pieces)
    edges = [0, *accumulate(map(len, units(codec, *pieces)))]
    near = [at for edge in edges for at in range(edge - 1, edge + 14) if 0 <= at <= edges[-1]]
    splits = cut(path, *draw.draw(st.lists(st.sampled_from(near), max_size=3)))
    with sizes(window), mock.patch.multiple(content, SMALL_FILE=0 if threaded else 1 << 20, JOB_SIZE=1):
        input = fs.TextInputFormat(path, threads=2, **options)
        expected = list(input.records())
        assert values(expected) == plain
        check_every_interface(input, splits, expected)


@pytest.mark.parametrize("codec", SPLITTABLE)
@pytest.mark.parametrize("ending", [b"\r\n", b"\r", b"<end of record>"])
def test_every_cut_with_a_delimiter_across_each_edge(write, codec, ending):
    text = ending.join([b"one", b"two", b"", b"three", b""])
    edges = [0, 4, 4, 3 + len(ending), len(text) - 1, len(text)]
    path = save(write, codec, *(text[start:end] for start, end in pairwise(edges)))
    input = fs.TextInputFormat(path, delimiter=ending if len(ending) > 2 else None)
    expected = list(input.records())
    assert values(expected) == ["one", "two", "", "three"]
    for at in range(os.path.getsize(path)):
        assert read(input, cut(path, at)) == expected


def markers(data):
    bits = format(int.from_bytes(data), f"0{8 * len(data)}b")
    return [match.start() // 8 for match in re.finditer(format(0x314159265359, "048b"), bits)]


def test_bzip2_is_cut_at_markers_that_begin_at_any_bit(write):
    data = bz2.compress(b"".join(b"%06d\r\n" % i for i in range(40000)), 1)
    path = write(data)
    input = fs.TextInputFormat(path)
    expected = list(input.records())
    assert values(expected) == [f"{i:06}" for i in range(40000)]
    assert len(markers(data)) == 4
    for offset in range(-8, 9):
        splits = cut(path, *(max(at + offset, 0) for at in markers(data)))
        assert read(input, splits) == expected
    assert all(read(input, [split]) for split in cut(path, *markers(data)[1:]))


def test_a_bzip2_marker_inside_a_block_is_no_block(write):
    # A block's header lists the bytes that it holds, so these bytes spell the marker there.
    alphabet = [0x40 + bit for bit in range(48) if 0x314159265359 >> 47 - bit & 1]
    text = bytes(random.Random(0).choices(alphabet, k=250_000))
    data = bz2.compress(text, 1)
    assert len(markers(data)) == 2 * 3
    path = write(data)
    input = fs.TextInputFormat(path, delimiter=bytes(alphabet[:1]), binary=True)
    expected = text.removesuffix(bytes(alphabet[:1])).split(bytes(alphabet[:1]))
    assert values(read(input, cut(path, *markers(data)))) == expected


@pytest.mark.parametrize("codec", ["zstd", "bgzf"])
def test_blocks_stored_inside_a_block_are_data(write, codec):
    draw = random.Random(1)
    store = {"zstd": lambda data: zstd_frame(data, write_checksum=False), "bgzf": lambda data: bgzf_block(data, 0)}[
        codec
    ]
    inner = [store(draw.randbytes(50)) + store(draw.randbytes(50)) for _ in range(16)]
    pieces = [draw.randbytes(200_000 if codec == "zstd" and i % 3 else 60_000) + block for i, block in enumerate(inner)]
    data = b"".join(map(store, pieces)) + BGZF_END * (codec == "bgzf")
    decoys = [data.index(block) for block in inner]
    path = write(data)
    input = fs.TextInputFormat(path, binary=True)
    for offset in (-1, 0, 1):
        assert values(read(input, cut(path, *(at + offset for at in decoys)))) == b"".join(pieces).splitlines()


def test_bgzf_keys_are_htslib_virtual_offsets(write):
    first = bgzf_block(b"ab\ncd\n")
    path = save(write, "bgzf", b"ab\ncd\n", b"ef\ngh")
    assert [key for key, _ in fs.TextInputFormat(path).records()] == [0, 3, len(first) << 16, (len(first) << 16) + 3]


def test_bgzf_and_ordinary_gzip_joined_by_cat(write):
    blocked = piped(TEXT, "bgzip")
    path = write(blocked + gzip.compress(TEXT) + blocked + gzip.compress(b"end\n") + bytes(9))
    input = fs.TextInputFormat(path, binary=True)
    assert values(read(input, input.get_splits(9))) == (TEXT * 3 + b"end").splitlines()


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (zstd_frame(b"red\ngr") + zstd_frame(b"een\n", write_content_size=False), ["red", "green"]),
        (seekable_zstd([b"red\ngr", b"een\n"]), ["red", "green"]),
        (b"\x28\xb5\x2f\xfd\x00\xa8\x21\x00\x00a\nb\n", ["a", "b"]),
        (b"\x50\x2a\x4d\x18\x01\0\0\0x" + units("lz4", b"a\n")[0], ["a"]),
        (gzip.compress(b"a\n") + bytes(1000), ["a"]),
        (units("xz", b"a\n")[0] + bytes(8) + units("xz", b"b\n")[0] + bytes(4), ["a", "b"]),
        (gzip.compress(BOM + "a\u2028b\x0cc\x85\n".encode()), ["a\u2028b\x0cc\x85"]),
        (b"BZh is text\n", ["BZh is text"]),
        (b"BZh9 is text\n", ["BZh9 is text"]),
        (b"PAR1 is a gene\n", ["PAR1 is a gene"]),
    ],
)
def test_content_decides(write, data, expected):
    assert list(fs.read_lines(write(data, "file.txt"))) == list(fs.read_lines(io.BytesIO(data))) == expected


def test_names(write, tmp_path):
    for name in ("a.GZ", "b.txt", "c", "d.bz2"):
        write(gzip.compress(b"hi\n"), name)
    write(units("hadoop-snappy", b"hi\n")[0], "e.SNAPPY")
    for name in ("f.gz", "g.deflate", "h.zip"):
        write(b"", name)
    assert list(fs.read_lines(tmp_path)) == ["hi"] * 5


@pytest.mark.parametrize("suffix", sorted({suffix for suffix, _ in UNITS.values()}))
def test_a_name_that_promises_compression(write, suffix):
    path = write(b"just some text\n" * 9, "plain" + suffix)
    with pytest.raises(fs.CorruptDataError, match="codec=None"):
        list(fs.read_lines(path))
    assert next(fs.read_lines(path, codec=None)) == "just some text"


@pytest.mark.parametrize(("head", "kind"), [(b"PK\3\4", "zip"), (b"\x89LZO\0", "LZO"), (b"PAR1\x15\4", "Parquet")])
def test_containers_are_refused(write, head, kind):
    with pytest.raises(fs.UnsupportedFormatError, match=kind):
        list(fs.read_lines(write(head + b"\n" * 50)))


def test_a_forced_codec(write):
    assert list(fs.read_lines(write(units("deflate", b"a\n")[0]), codec="deflate")) == ["a"]
    assert list(fs.read_lines(write(b""), codec="gzip")) == []
    with pytest.raises(fs.ConfigError, match="no codec 'rar'.*gzip"):
        fs.read_lines("x", codec="rar")


class Base64Codec(fs.CompressionCodec):
    name = "base64"
    suffixes = (".b64",)

    def decode(self, input):
        while text := input.read(4096):
            yield base64.b64decode(text)


def test_a_registered_codec_travels_with_its_format(write, monkeypatch):
    monkeypatch.setattr(fs.CompressionCodecFactory, "_registered", [*fs.CompressionCodecFactory._registered])
    monkeypatch.setattr(fs.CompressionCodecFactory, "_default", None)
    fs.CompressionCodecFactory.register(Base64Codec())
    path = write(base64.b64encode(TEXT), "a.b64")
    assert fs.CompressionCodecFactory().get_codec(path).name == "base64"
    pickled = pickle.dumps(fs.TextInputFormat(path, binary=True))
    monkeypatch.undo()
    assert list(pickle.loads(pickled).values()) == TEXT.splitlines()


@pytest.mark.parametrize("codec", SPLITTABLE)
def test_planning_and_opening_a_split_read_little(write, monkeypatch, codec):
    blocks = units(codec, log_lines(1700))
    path = write(blocks[0] * 800 + b"".join(blocks[1:]))
    lengths = []
    chunks = LocalSource.chunks

    def counted(self, start, end):
        for chunk in chunks(self, start, end):
            lengths.append(len(chunk))
            yield chunk

    monkeypatch.setattr(LocalSource, "chunks", counted)
    input = fs.TextInputFormat(path)
    splits = input.get_splits(200)
    with input.create_record_reader(splits[150]) as reader:
        next(reader)
        rest = reader.remaining()
    assert read(input, [rest]) == read(input, [splits[150]])[1:]
    assert sum(lengths) < os.path.getsize(path) / 3


@pytest.mark.parametrize("codec", ["gzip", "bgzf"])
def test_progress_follows_the_compressed_bytes(write, codec):
    [split] = cut(write(piped(TEXT, codec.replace("bgzf", "bgzip"))))
    reader = fs.LineRecordReader(split)
    seen = [reader.progress, *(reader.progress for _ in reader.batches()), reader.progress]
    assert seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1) and len(set(seen)) > 3


@pytest.mark.parametrize("threads", [1, 3])
def test_no_thread_outlives_its_reader(write, threads):
    path = write(piped(TEXT, "bgzip") * 20)
    before = set(threading.enumerate())
    lines = fs.read_lines(path, threads=threads)
    next(lines)
    assert len(set(threading.enumerate()) - before) == (threads if threads > 1 else 0)
    lines.close()
    assert set(threading.enumerate()) <= before  # Those of earlier tests may end at any time.
    next(fs.read_lines(path, threads=threads))  # Dropped, not closed.
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bzip2", "lz4"])
def test_memory_is_bounded_however_well_a_file_compresses(write, codec):
    [unit] = units(codec, (b"a" * 255 + b"\n") * 2**16)
    endless = write(units(codec, b"a" * 2**24)[0] * 4000, "endless")
    code = """
        import re, sys, fastsplit as fs
        print(fs.TextInputFormat(sys.argv[1]).count(), sum(map(len, fs.TextInputFormat(sys.argv[1]).batches())))
        try:
            next(fs.read_lines(sys.argv[2], max_record_length="8MiB"))
        except fs.RecordTooLongError:
            print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10)
    """
    count, in_batches, megabytes = map(int, run_python(code, write(unit * 24), endless).stdout.split())
    assert count == in_batches == 24 * 2**16
    assert megabytes < 150


def test_the_splits_of_an_xz_file_read_its_indexes_once(write, monkeypatch):
    from fastsplit.codecs import xz

    reads, read_indexes = [], xz._read_indexes
    monkeypatch.setattr(xz, "_read_indexes", lambda source: reads.append(source) or read_indexes(source))
    for expected in (["a"] * 20, ["bb"] * 30):
        input = fs.TextInputFormat(save(write, "xz", *(f"{line}\n".encode() for line in expected)), max_split_size=99)
        assert values(read(input, input.get_splits())) == expected
    assert len(reads) == 2
