"""Leaks, threads, forks, signals and limits."""

import codecs
import contextlib
import gc
import gzip
import os
import signal
import subprocess
import sys
import textwrap
import threading
from collections import Counter
from pathlib import Path

import pytest

import fastsplit as fs
from compressed import bgzf_block, log_lines, piped, units
from processes import await_work
from support import cut, open_files, read, run_python, sizes, until_error

PEAK = 'int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10'


def held(folder):
    """Descriptors, maps of files, Python's blocks and resident KiB."""
    gc.collect()
    maps = Path("/proc/self/maps").read_text().count(f"{folder}/")
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * 4
    return open_files(folder), maps, sys.getallocatedblocks(), resident


def assert_no_leak(folder, work, repeats):
    for _ in range(repeats // 10 + 1):
        work()
    before = held(folder)
    for _ in range(repeats):
        work()
    descriptors, maps, blocks, resident = (after - earlier for after, earlier in zip(held(folder), before))
    assert (descriptors, maps) == (0, 0) and blocks < 1000
    assert resident < 8000 or "asan" in os.environ.get("LD_PRELOAD", "")  # ASan holds freed memory back.


def test_a_million_records_leak_nothing(write, tmp_path):
    path = write("".join(f"{i}\tcafé {'x' * (i % 40)}\n" if i % 3 else "plain\n" for i in range(50_000)).encode())

    def work():
        for input in (fs.TextInputFormat(path), fs.KeyValueTextInputFormat(path, binary=True)):
            assert sum(1 for _ in input.records()) == sum(len(batch.to_list()) for batch in input.batches())

    assert_no_leak(tmp_path, work, 5)


def test_a_hundred_thousand_readers_leak_nothing(write, tmp_path):
    plain, bad = write(b"line\n" * 99), write(b"\x1f\x8b damaged", "input.gz")
    splits = [*cut(plain, 50), *cut(bad), fs.FileSplit(plain + "?", 0, 1), fs.FileSplit(plain, 0, 9, version="0")]

    def work():
        for split in splits:
            with contextlib.suppress(fs.FastsplitError):
                next(fs.LineRecordReader(split).values())

    with sizes(window=64, chunk=128):  # So that they are mapped, and dropped half read.
        assert_no_leak(tmp_path, work, 20_000)


def test_a_failed_reader_has_closed_its_file(write, tmp_path):
    reader = fs.LineRecordReader(cut(write(b"\x1f\x8b damaged"))[0])
    with pytest.raises(fs.CorruptDataError):
        next(reader)
    assert not open_files(tmp_path)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_two_threads_on_one_reader_get_each_record_once(write, compress):
    text = log_lines(100_000)
    with sizes(window=2000):
        lines = fs.read_lines(write(compress(text)), binary=True)
    shares = [[], []]

    def take(share):
        while True:
            with contextlib.suppress(fs.ReaderStateError):
                return share.extend(lines)

    threads = [threading.Thread(target=take, args=[share]) for share in shares]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert Counter(shares[0] + shares[1]) == Counter(text.splitlines())


@pytest.mark.parametrize("kind", [fs.TextInputFormat, fs.KeyValueTextInputFormat])
@pytest.mark.parametrize("way", ["values", "records"])
def test_a_reader_is_busy_while_an_error_handler_runs(write, kind, way):
    def intrude(error):  # As another thread may.
        with pytest.raises(fs.ReaderStateError, match="another thread"):
            next(records)
        return "?", error.end

    codecs.register_error("intrude", intrude)
    path = write(b"a\xff\tb\xff\nc\td\ne\t\xff\n")
    records = getattr(kind(path, errors="intrude"), way)()
    assert ascii(list(records)) == ascii(list(getattr(kind(path, errors="replace"), way)())).replace("\\ufffd", "?")


def test_a_reader_that_is_closed_while_an_error_handler_runs(write, tmp_path):
    codecs.register_error("close", lambda error: (lines.close() or "?", error.end))
    lines = fs.read_lines(write(b"\xff\n" * 10**6), errors="close")
    assert until_error(lines, fs.ReaderStateError)[0] == ["?"] and not open_files(tmp_path)


def test_the_collector_may_run_a_second_user_of_a_reader(write):
    code = """
        import contextlib, gc, sys, fastsplit as fs
        def intrude(*_):  # As another thread may, during any finalizer.
            with contextlib.suppress(fs.ReaderStateError, StopIteration):
                taken.append(next(pairs))
        pairs, taken = fs.TextInputFormat(sys.argv[1]).records(), []
        gc.callbacks.append(intrude)
        kept = list(pairs)
        print(len(taken) > 0, sorted(kept + taken) == [(2 * number, "a") for number in range(20_000)])
    """
    assert run_python(code, write(b"a\n" * 20_000)).stdout == "True True\n"


def test_a_reader_across_a_fork(write):
    code = """
        import os, sys, fastsplit as fs
        started, fresh = fs.read_lines(sys.argv[1], threads=2), fs.read_lines(sys.argv[1], threads=2)
        next(started)
        if os.fork() == 0:
            try:
                list(started)
            except fs.ReaderStateError as error:
                print("fork" in str(error), len(list(fresh)))
            sys.exit()
        print(os.wait()[1], 1 + len(list(started)))
    """
    result = run_python(code, write(piped(log_lines(200_000), "bgzip")))
    assert (result.stdout, result.stderr) == ("True 200000\n0 200000\n", "")


@pytest.mark.parametrize(
    "call",
    [
        "collections.deque(fs.read_lines(plain, delimiter='\\0'), 0)",
        "fs.TextInputFormat(plain, delimiter='\\0', block_size='1TB').count(2)",
        "fs.LineRecordReader(fs.FileSplit(plain, 1, 1 << 50), delimiter='\\0\\0').count()",
        "fs.CsvInputFormat(plain, header=False, on_overlong='skip', max_record_length=9).get_splits()",
        "fs.TextInputFormat(packed).count(2)",
        "collections.deque(fs.read_lines(packed), 0)",
    ],
)
def test_ctrl_c_interrupts_and_leaves_no_thread(write, call):
    os.truncate(plain := write(b""), 1 << 40)
    packed = write(units("bzip2", b"a line\n" * 10**5)[0] * 20_000, "packed")
    code = f"""
        import collections, signal, sys, threading, fastsplit as fs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        plain, packed = sys.argv[1:]
        try:
            print(flush=True)
            {call}
        except KeyboardInterrupt:
            pass
        print(threading.active_count())
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(code), plain, packed], stdout=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            await_work(child.pid, 0.3)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=10)[0] == b"1\n"  # Left alone, each call takes minutes.
        finally:
            child.kill()


def test_offsets_past_4_gib_in_bounded_memory(write):
    edge = 1 << 32
    with open(path := write(b""), "r+b") as file:
        for offset in range(0, edge, 1 << 20):
            os.pwrite(file.fileno(), b"\n", offset)
        os.pwrite(file.fileno(), b"\nfirst\nsecond\n", edge)
    input = fs.TextInputFormat(path)
    assert read(input, [fs.FileSplit(path, edge - 1, 99)]) == [(edge + 1, "first"), (edge + 7, "second")]
    code = f"import re, sys, fastsplit as fs; print(sum(1 for _ in fs.read_lines(sys.argv[1])), {PEAK})"
    count, megabytes = map(int, run_python(code, path).stdout.split())
    assert count == 4099 and megabytes < 100


@pytest.mark.parametrize("ending", [b"\n", b"\r", b"x"])
def test_a_file_that_ends_exactly_on_a_page(backend, write, ending):
    input = fs.TextInputFormat(path := write((b"1234567\n" * 2**16)[:-1] + ending))
    assert input.count(1) == len(read(input, cut(path, 4096))) == 2**16


def test_files_that_lie_about_their_size():
    for path in ("/proc/version", "/proc/filesystems", "/sys/devices/system/cpu/online"):
        input = fs.TextInputFormat(path)
        assert list(input.values()) == [line for _, line in read(input, input.get_splits(3))]
        assert list(input.values()) == Path(path).read_text().splitlines() != []


def test_a_low_limit_on_open_files(write, tmp_path):
    for number in range(600):
        write(b"a\n" if number % 2 else bgzf_block(b"a\n") + bgzf_block(b""), str(number))
    code = """
        import resource, sys, fastsplit as fs
        resource.setrlimit(resource.RLIMIT_NOFILE, (12, 12))
        input = fs.TextInputFormat(sys.argv[1])
        readers = [input.create_record_reader(split) for split in input.get_splits()]
        print(input.count(), len(list(input.values())), sum(reader.count() for reader in readers))
    """
    assert run_python(code, tmp_path).stdout == "600 600 600\n"


@pytest.mark.parametrize("options", [{}, {"delimiter": "\0\0"}, {"delimiter": "\0x"}])
def test_splits_inside_one_record_read_only_their_own_bytes(write, monkeypatch, options):
    from fastsplit.storage.local import LocalSource

    os.truncate(path := write(b""), size := 1 << 22)
    lengths, chunks = [], LocalSource.chunks
    monkeypatch.setattr(LocalSource, "chunks", lambda *args: (lengths.append(len(c)) or c for c in chunks(*args)))
    input = fs.TextInputFormat(path, **options)
    assert sum(input.create_record_reader(split).count() for split in input.get_splits(64)) in (1, size // 2)
    assert sum(lengths) < 3 * size
