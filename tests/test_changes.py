"""Files that change between planning and reading, or during the read."""

import gzip
import os
import signal
import threading

import pytest

import fastsplit as fs
from compressed import log_lines
from support import read, run_python, until_error

SMALL, LARGE = b"line\n" * 10, b"line\n" * 10**6


def append(path, data=b"and more\n"):
    with open(path, "ab") as file:
        file.write(data)


def rewrite(path, extra):
    size = os.path.getsize(path)
    with open(path, "wb") as file:
        file.write(b"LINE\n" * (size // 5 + extra))


def replace(path):
    with open(path, "rb") as old, open(path + ".new", "wb") as new:
        new.write(old.read())
    os.replace(path + ".new", path)


CHANGES = {
    "truncated": lambda path: os.truncate(path, 10),
    "rewritten": lambda path: rewrite(path, 0),
    "rewritten longer": lambda path: rewrite(path, 9),
}


@pytest.mark.parametrize("data", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("change", [*CHANGES.values(), replace, os.unlink], ids=[*CHANGES, "replaced", "removed"])
def test_a_change_since_planning(write, data, change):
    input = fs.TextInputFormat(path := write(data))
    splits, lines = input.get_splits(3), input.values()
    change(path)
    for records in (lines, *map(input.create_record_reader, splits)):
        delivered, error = until_error(records, fs.FileChangedError)
        assert (delivered, error.path) == ([], path)


@pytest.mark.parametrize("mmap", [True, False])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_during_the_read(write, change, mmap):
    lines = fs.read_lines(path := write(LARGE), mmap=mmap)
    next(lines)
    change(path)
    assert set(until_error(lines, fs.FileChangedError)[0]) == {"line"}


def test_a_compressed_file_that_is_truncated_during_the_read(write):
    lines = fs.read_lines(path := write(gzip.compress(log_lines(200_000), 1)), threads=1)
    next(lines)
    os.truncate(path, 10)
    assert until_error(lines, fs.FileChangedError)[1].path == path


@pytest.mark.parametrize("data", [b"", SMALL + b"half a li", LARGE], ids=["empty", "small", "large"])
def test_a_file_that_only_grew_reads_as_planned(write, data):
    input = fs.TextInputFormat(path := write(data))
    splits, expected = input.get_splits(3), list(input.records())
    append(path)
    assert read(input, splits) == expected


def test_a_live_log_reads_as_planned_and_may_be_renamed(write):
    path, done = write(LARGE), threading.Event()

    def keep_appending():
        while not done.wait(0.0001):
            append(path, b"line\n")

    writer = threading.Thread(target=keep_appending)
    writer.start()
    try:
        for _ in range(30):
            [split] = fs.TextInputFormat(path).get_splits()
            assert sum(map(len, fs.LineRecordReader(split).batches())) == -(-split.length // 5)
    finally:
        done.set()
        writer.join()
    lines = fs.read_lines(path)
    next(lines)
    os.rename(path, path + ".1")
    assert 1 + len(list(lines)) == os.path.getsize(path + ".1") // 5


def test_growth_of_a_small_file_long_at_rest_cannot_be_told_from_a_rewrite(write):
    os.utime(path := write(SMALL), (0, 0))
    lines = fs.read_lines(path)
    append(path)
    assert "appended to or rewritten" in str(until_error(lines, fs.FileChangedError)[1])


RACE = """
    import faulthandler, io, json, os, random, sys, threading, time
    import fastsplit as fs
    from fastsplit.cli import main

    path, interface, rounds = sys.argv[1], sys.argv[2], int(sys.argv[3])
    LINES = 2_000 if interface == "small files" else 9_000
    OLD, NEW = "o" * 62 + "!", "n" * 40 + "!"
    old, new = ((line + "\\n").encode() * count for line, count in [(OLD, LINES), (NEW, 2 * LINES)])

    def all_of(input):
        return (reader.values() for reader in map(input.create_record_reader, splits))

    def printed(split):
        sys.stdout, sys.stderr = io.TextIOWrapper(io.BytesIO()), io.StringIO()
        status = main(["cat", "--split", json.dumps(split.to_dict())])
        lines, message = sys.stdout.buffer.getvalue().decode().splitlines(), sys.stderr.getvalue()
        sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
        yield lines
        if status:
            assert "changed" in message, message
            raise fs.FileChangedError(message)

    READS = {
        "command": lambda input: (lines for s in splits for lines in printed(s)),
        "arrow threads": lambda input: (b[0].to_pylist() for b in stream),
        "values": all_of,
        "small files": all_of,
        "pairs": lambda input: ([v for _, v in input.create_record_reader(s)] for s in splits),
        "batches": lambda input: (b.to_list() for s in splits for b in input.create_record_reader(s).batches()),
        "arrow": lambda input: (b[0].to_pylist() for s in splits for b in input.create_record_reader(s).to_arrow()),
        "open_split": lambda input: (input.open_split(s).read().decode().splitlines() for s in splits),
        "count": lambda input: ([OLD] * input.create_record_reader(s).count() for s in splits),
    }

    def change(delay, length, refill):
        time.sleep(delay)
        os.ftruncate(file, length)
        if refill:
            os.pwrite(file, new, 0)

    fs.formats.scanning.ARROW_PART = 280_000
    faulthandler.enable()
    sys.setswitchinterval(1e-5)
    draw, file, caught = random.Random(0), os.open(path, os.O_RDWR), 0
    for round in range(rounds):
        os.ftruncate(file, 0)
        os.pwrite(file, old, 0)
        input = fs.TextInputFormat(path, threads=2)
        splits = input.get_splits(1 if interface == "small files" else 2)
        stream = input.to_arrow() if interface == "arrow threads" else None
        span = 4e-3 if interface == "command" else 5e-4  # About as long as the read.
        plan = [draw.random() ** 2 * span, draw.randrange(len(old)), draw.random() < 0.5]
        (changer := threading.Thread(target=change, args=plan)).start()
        seen = []
        if round % 20 == 0:  # On a busy machine the change may never win a free race, so some are fixed.
            changer.join()
        try:
            for some in READS[interface](input):
                seen.extend(some)
                if round % 20 == 1:
                    changer.join()
            assert len(seen) == LINES
        except fs.FileChangedError:
            caught += 1
        assert set(seen) <= {OLD}, set(seen)
        changer.join()
    print(caught)
"""


@pytest.mark.parametrize(
    "interface",
    ["values", "small files", "pairs", "batches", "arrow", "arrow threads", "open_split", "count", "command"],
)
def test_racing_truncation_gives_no_signal_and_no_false_record(write, interface):
    result = run_python(RACE, write(b""), interface, 1000)
    assert (result.returncode, result.stderr) == (0, "")
    assert int(result.stdout) >= 50


@pytest.mark.parametrize("faulthandler", ["", "faulthandler.enable()"])
def test_a_fault_that_is_not_ours_still_ends_the_process(write, faulthandler):
    code = f"""
        import faulthandler, mmap, os, sys, fastsplit as fs
        fs.TextInputFormat(sys.argv[1]).count()
        {faulthandler}
        fs.TextInputFormat(sys.argv[1]).count()
        own = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
        os.truncate(sys.argv[1], 0)
        own[100_000]
    """
    result = run_python(code, write(LARGE))
    assert result.returncode == -signal.SIGBUS
    assert ("Bus error" in result.stderr) == bool(faulthandler)


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(os.devnull, path)])
def test_a_file_replaced_by_something_that_is_no_file(write, make):
    input = fs.TextInputFormat(path := write(SMALL))
    splits = input.get_splits()
    os.unlink(path)
    make(path)
    with pytest.raises(fs.FileChangedError, match="replaced"):
        read(input, splits)
