"""`LineIndex`: what it finds, in every format, codec and store."""

import bz2
import gzip
import multiprocessing
import os
import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastsplit as fs
from compressed import units
from fastsplit.index import access, building
from samples import CODECS, FORMATS, sample
from servers import WebSite
from support import BOM, command, read, run_python, sizes, values


def numbered(count):
    return b"".join(b"line %d\n" % number for number in range(count))


def assert_agrees(index, input, counts=(1, 7)):
    """The index gives what a sequential read does, by every way of asking."""
    expected = list(input.values())
    assert len(index) == len(expected) and list(index) == expected
    order = random.Random(0).sample(range(len(expected)), min(len(expected), 700))
    assert [index[number] for number in order] == [expected[number] for number in order]
    places = [(batch.path, key) for batch in input.batches() for key in batch.positions.tolist()]
    assert [index.locate(*places[number]) for number in order] == order
    for count in counts:
        shares = [values(read(input, [fs.InputSplit.from_dict(split.to_dict())])) for split in index.splits(count)]
        assert len(shares) == count and max(map(len, shares)) - min(map(len, shares)) <= 1
        assert [value for share in shares for value in share] == expected


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("format_name", FORMATS)
def test_every_format_and_codec(tmp_path, monkeypatch, format_name, codec):
    monkeypatch.setattr(building, "JOB_SIZE", 1000)
    input = sample(tmp_path / "data", format_name, codec, threads=2)
    fs.LineIndex.build(input).save(tmp_path / "index")
    assert_agrees(fs.LineIndex.load(tmp_path / "index"), input)


@given(
    files=st.lists(st.lists(st.sampled_from([b"a", b"bcd" * 30, b"\n", b"\r", b"|", b'"', BOM])), max_size=3),
    options=st.fixed_dictionaries(
        {"delimiter": st.sampled_from([None, "|", "||", "\n\n"]), "binary": st.booleans(), "mmap": st.booleans()},
        optional={"skip_header": st.just(1), "max_record_length": st.just(4)},
    ),
    window=st.integers(1, 99),
    job=st.integers(1, 99),
)
def test_any_bytes_and_options(tmp_path_factory, files, options, window, job):
    folder = tmp_path_factory.mktemp("any")
    for number, pieces in enumerate(files):
        (folder / str(number)).write_bytes(b"".join(pieces))
    with sizes(window), pytest.MonkeyPatch.context() as patch:
        patch.setattr(building, "JOB_SIZE", job)
        input = fs.TextInputFormat(folder, on_overlong="skip", threads=2, **options)
        assert_agrees(fs.LineIndex.build(input), input, [3])


@pytest.mark.parametrize(
    "data, kind, options",
    [
        (numbered(30_000), fs.TextInputFormat, {}),
        (b"a\n" + b"x" * (5 << 20) + b"\nb\n" + b"y" * 8193 + b"\r\nc", fs.TextInputFormat, {}),
        (b"k\n1\n\n2\r\n\r\n3\n\n\n\n\n\n\n4\n\n", fs.CsvInputFormat, {}),
        ("\u010a\u0a05\nz\n".encode("utf-16"), fs.TextInputFormat, {"encoding": "utf-16"}),
        (b"caf\xe9\n\x80\n", fs.TextInputFormat, {"encoding": "cp1252"}),
        (b"ok\nb\xffd\n", fs.TextInputFormat, {"errors": "replace"}),
        (BOM + b"k=v=w\nlone\n", fs.KeyValueTextInputFormat, {"separator": "="}),
        (gzip.compress(b"a\nb\n"), fs.TextInputFormat, {"codec": None, "binary": True}),
        (bz2.compress(numbered(30_000), 1), fs.TextInputFormat, {"codec": "bzip2"}),
        (gzip.compress(numbered(9)), fs.CombineTextInputFormat, {}),
        (BOM + b"a\nb\n", fs.WholeFileInputFormat, {}),
        (b"", fs.WholeFileInputFormat, {"binary": True}),
        (b"", fs.TextInputFormat, {}),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_saved_index_keeps_the_options(write, tmp_path, data, kind, options):
    input = kind(write(data), **options)
    fs.LineIndex.build(input, save_to=tmp_path / "index")
    assert_agrees(fs.LineIndex.load(tmp_path / "index"), input)


def test_it_is_a_sequence(write):
    index, expected = fs.LineIndex.build(write(numbered(20_000)), binary=True), numbered(20_000).splitlines()
    for key in (0, -1, -20_000, True, np.int64(9), np.s_[:], np.s_[8000:9000], np.s_[-3:], np.s_[9:2], np.s_[::-999]):
        assert index[key] == expected[key]
    assert next(reversed(index)) == expected[-1] and expected[5] in index
    for key in (20_000, -20_001, 1 << 70, -1 << 70):
        with pytest.raises(IndexError, match="among 20000"):
            index[key]
    with pytest.raises(TypeError):
        index[1.0]


def test_locate_knows_only_where_records_begin(write, tmp_path, monkeypatch):
    paths = [write(b"head\nab\ncd\n", "a"), write(b"head\n", "b"), write(b"head\nef\n", "c")]
    index = fs.LineIndex.build(paths, skip_header=1)
    monkeypatch.chdir(tmp_path)
    assert (index.locate("a", 8), index.locate(Path("c"), 5)) == (1, 2)
    for place in [("a", 0), ("a", 6), ("a", 11), ("b", 5), ("c", 0), ("c", 8), ("d", 5)]:
        with pytest.raises(KeyError):
            index.locate(*place)


def test_equal_shares_of_unequal_records(write):
    input = fs.TextInputFormat([write(b"s\n" * 90, "a"), write(b"L" * 179 + b"\n", "b")])
    index = fs.LineIndex.build(input)
    assert [input.create_record_reader(split).count() for split in index.splits(2)] == [45, 46]
    assert_agrees(index, input, [2, 91, 200])


def test_offsets_past_4_gib(write):
    with open(path := write(b""), "r+b") as file:
        os.pwrite(file.fileno(), b"\nfirst\nsecond\n", 1 << 32)
    index = fs.LineIndex.build(path, max_record_length=99, on_overlong="skip", threads=1)
    assert (index[0], index[1], index.locate(path, (1 << 32) + 7)) == ("first", "second", 1)


def test_it_is_small_mapped_and_cheap_to_pickle(write, tmp_path):
    index = fs.LineIndex.build(write(numbered(100_000)))
    assert pickle.loads(pickle.dumps(index))[-1] == "line 99999"
    index.save(saved := tmp_path / "index")
    assert saved.stat().st_size < 7.1 * len(index) and str(saved) in Path("/proc/self/maps").read_text()
    assert len(pickled := pickle.dumps(index)) < 3000 and pickle.loads(pickled)[-1] == "line 99999"
    fs.LineIndex.build(write(b"other\n", "other"), save_to=saved)
    assert index[7] == "line 7"
    with pytest.raises(fs.FileChangedError, match="replaced"):
        pickle.loads(pickled)


def test_many_files_with_few_open(write, tmp_path):
    for number in range(400):
        write((bytes if number % 2 else gzip.compress)(b"%d\n" % number), f"data/{number:03}")
    code = """
        import resource, sys, fastsplit as fs, fastsplit.index.access
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
        fs.index.access.MOST_MAPS = 50
        index = fs.LineIndex.build(sys.argv[1])
        print(all(index[n * 7 % 400] == str(n * 7 % 400) for n in range(800)))
        print(open("/proc/self/maps").read().count(sys.argv[1]))
        index.close()
        print(open("/proc/self/maps").read().count(sys.argv[1]), index[1])
    """
    assert run_python(code, tmp_path / "data").stdout == "True\n50\n0 1\n"


def test_a_block_is_decoded_once_and_only_when_needed(write, monkeypatch):
    blocks = [bz2.compress(b"%d\n" % block * 100) for block in range(50)]
    index, decoded, real = fs.LineIndex.build(write(b"".join(blocks))), [], bz2.BZ2Decompressor
    monkeypatch.setattr(bz2, "BZ2Decompressor", lambda: decoded.append(1) or real())
    assert [index[number] for number in (4050, 4000, 1099, 4099, 1000)] == ["40", "40", "10", "40", "10"]
    assert len(decoded) == 2


@pytest.mark.parametrize("codec", ["gzip", "bgzf", "zstd", "xz"])
def test_threads_share_an_index_whose_cache_is_too_small(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(access, "CACHE_BYTES", 4000)
    input = sample(tmp_path, "text", codec)
    index, expected = fs.LineIndex.build(input), list(input.values())
    order = random.Random(1).sample(range(630), 630)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(index.__getitem__, order)) == [expected[number] for number in order]
    assert index._access._cache._size <= 4000 or codec == "gzip"


def test_a_fork_while_another_thread_reads(write):
    index = fs.LineIndex.build(write(gzip.compress(numbered(9))))
    child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(index[3] != "line 3"), daemon=True)
    with index._access.opened(0):
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_a_signal_interrupts_lookups_that_run_no_python(write):
    code = """
        import itertools, signal, sys, fastsplit as fs
        index = fs.LineIndex.build(sys.argv[1])
        index[0]
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(7))
        signal.setitimer(signal.ITIMER_REAL, 0.01)
        all(map(index.__getitem__, itertools.repeat(0)))
    """
    assert run_python(code, write(b"a\n")).returncode == 7


def test_undecodable_text_fails_only_its_own_record(write):
    index = fs.LineIndex.build(write(b"ok\nb\xffd\nend\n"))
    assert (index[0], index[2]) == ("ok", "end")
    for key in (1, slice(None)):
        with pytest.raises(fs.DecodeError, match=r"offset 3.*record 1.*errors="):
            index[key]


def test_what_cannot_be_indexed_says_why(write):
    class Upper(fs.TextInputFormat):
        def create_record_reader(self, split):
            raise AssertionError

    path = write(b"a\n")
    for input, reason in [(BytesIO(b"a\n"), "stream"), ("/proc/version", "stream"), (Upper(path), "own reader")]:
        with pytest.raises(fs.ConfigError, match=reason):
            fs.LineIndex.build(input)
    with pytest.raises(fs.ConfigError, match="binary= has no effect"):
        fs.LineIndex.build(fs.TextInputFormat(path), binary=True)


def test_a_failed_save_changes_nothing(write, tmp_path):
    data, target = write(b"a\n"), write(b"older", "index")
    with pytest.raises(fs.CorruptDataError):
        fs.LineIndex.build([data, write(gzip.compress(numbered(99))[:-9], "cut")], save_to=target)
    index = fs.LineIndex.build(data)
    for path, problem in [(data, "own inputs"), (tmp_path, "regular file"), (tmp_path / "no/index", "No such")]:
        with pytest.raises(fs.FastsplitError, match=problem):
            index.save(path)
    assert sorted(os.listdir(tmp_path)) == ["cut", "index", "input"]
    assert (Path(data).read_bytes(), Path(target).read_bytes()) == (b"a\n", b"older")


@pytest.mark.parametrize("codec", ["plain", "bgzf"])
def test_a_signed_url_and_its_secret(tmp_path, codec):
    with WebSite().started() as site:
        site.query = "signature=hunter2"
        url = (
            site.put("a", numbered(3000) if codec == "plain" else b"".join(units(codec, numbered(3000))))
            + "?signature=hunter2"
        )
        fs.LineIndex.build(url, save_to=(saved := tmp_path / "index"))
        assert b"hunter2" not in saved.read_bytes()
        with pytest.raises(fs.ConfigError, match="urls="):
            fs.LineIndex.load(saved)
        index = pickle.loads(pickle.dumps(fs.LineIndex.load(saved, urls=[url])))
        assert (index[2500], index.locate(url, 7), index[:] == list(fs.read_lines(url))) == ("line 2500", 1, True)
        site.ranges = False
        with pytest.raises(fs.ConfigError, match="ignores ranges"):
            fs.LineIndex.build(url)


def test_an_object_store(s3, tmp_path):
    options, saved = {**s3.options, "key": "dummy", "secret": "hunter2"}, tmp_path / "index"
    fs.LineIndex.build(s3.put("a", numbered(100_000)), storage_options=options, save_to=saved)
    assert b"hunter2" not in saved.read_bytes()
    index = fs.LineIndex.load(saved, storage_options=options)
    s3.reset()
    assert index[70_000:70_002] == ["line 70000", "line 70001"] and s3.sent < 10_000
    s3.put("a", numbered(100_000).upper())
    for stale in (lambda: index[50_000], lambda: fs.LineIndex.load(saved, storage_options=options)):
        with pytest.raises(fs.FileChangedError, match="Build the index again"):
            stale()


def test_the_command(write, tmp_path):
    path, saved = write(b'id,note\n1,"a\nb"\n2,c\n'), tmp_path / "index"
    assert command("index", path, "--format", "csv", "-o", saved).stdout == b"2\n"
    assert fs.LineIndex.load(saved)[:] == ['1,"a\nb"', "2,c"]
    refused = command("index", "-", "-o", saved, input=b"a\n")
    assert refused.returncode == 1 and b"cannot be indexed" in refused.stderr
