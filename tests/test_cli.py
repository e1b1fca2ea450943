import gzip
import json
import os
import select
import signal
import subprocess
import sys

import pytest

import fastsplit as fs
from compressed import log_lines
from processes import FASTSPLIT, started
from support import BOM, command


def output(*arguments, **options):
    result = command(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


def test_splits_as_a_table_and_as_json(write, tmp_path):
    path = write(b"x" * 25, "a\x1b[31m\n")
    write(gzip.compress(b"", mtime=0), "b.gz")
    assert output("splits", tmp_path, "--max-split-size", "20B").decode().splitlines() == [
        "split  start  length  codec  hosts      path",
        f"    0      0      20  none   localhost  {tmp_path}/a\\x1b[31m\\n",
        f"    1     20       5  none   localhost  {tmp_path}/a\\x1b[31m\\n",
        f"    2      0      20  gzip   localhost  {tmp_path}/b.gz",
    ]
    stored = json.loads(output("splits", path, "--num-splits", 2, "--json"))
    assert list(map(fs.InputSplit.from_dict, stored)) == fs.TextInputFormat(path).get_splits(2)


def test_splits_says_how_to_write_a_file_that_divides(write):
    result = command("splits", write(gzip.compress(log_lines(999))), "--max-split-size", "1KiB")
    assert result.returncode == 0 and b"bgzip" in result.stderr


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        (BOM + b"a\r\nb\rc", "", b"a\nb\nc\n"),
        (gzip.compress(b"a\nb\n"), "--keys", b"0\ta\n2\tb\n"),
        (b"a\0b\nc\0", r"-d \0 --terminator \xff", b"a\xffb\nc\xff"),
        (b"h\ncaf\xe9\n", "--encoding latin-1 --skip-header 1", "café\n".encode()),
        (b"caf\xe9\n", "--binary", b"caf\xe9\n"),
        (b'k;v\n1;"a\nb"\n', "--format csv --terminator |", b'1;"a\nb"|'),
        (b"k=v\n", "--format keyvalue --separator = --keys", b"k\tv\n"),
        (b"abcd", "--format fixed --record-length 2", b"ab\ncd\n"),
        (b">a\nAC\n>b\n", "--format multiline --record-start > --terminator |", b">a\nAC|>b|"),
    ],
)
def test_cat_and_count(write, data, options, expected):
    assert output("cat", write(data), *options.split()) == output("cat", "-", *options.split(), input=data) == expected


def test_one_split_by_number_range_or_json(write):
    path = write(b"aa\nbb\ncc\ndd\n")
    stored = json.dumps(json.loads(output("splits", path, "--max-split-size", 4, "--json"))[1])
    assert output("cat", path, "--max-split-size", 4, "--split", 1) == b"cc\n"
    assert output("cat", "--split", f"{path}:4+4") == output("cat", "--split", stored) == b"cc\n"
    assert output("count", path, path, "-j", 2) == b"8\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("count missing", "missing: no such file"),
        ("count .", "Pass --recursive"),
        ("cat bad", "--errors replace, or read bytes with --binary"),
        ("cat bad --split 4", "no split 4"),
        ("cat bad --delimiter=", "must not be empty"),
        ("splits bad --max-split-size=-5", "--max-split-size must be"),
        ("cat bad --format fixed", "needs --record-length"),
        ("cat bad --no-header", "--no-header does not apply to --format text"),
        ("cat", "no INPUT"),
        ("count bad --bogus", "--help"),
    ],
)
def test_errors_are_one_line(write, tmp_path, arguments, message):
    write(b"\xc3\x28\n", "bad")
    write(b"", "sub/empty")
    result = command(*arguments.split(), cwd=tmp_path)
    [line] = result.stderr.decode().splitlines()
    assert result.returncode != 0 and message in line


@pytest.mark.parametrize(("name", "expected"), [("cat", b"a\n"), ("count", b"1\n")])
def test_skipped_records_are_counted(write, name, expected):
    result = command(name, write(b"a\nlong\n"), "--max-record-length", 2, "--on-overlong", "skip")
    assert (result.stdout, result.stderr) == (expected, b"fastsplit: overlong records skipped: 1\n")


def test_cat_prints_the_records_before_bad_text(write):
    result = command("cat", write(b"ok\nb\xffd\nend\n"))
    assert (result.returncode, result.stdout) == (1, b"ok\n")


@pytest.mark.parametrize(("options", "expected"), [([], b"live\n"), (["--keys"], b"0\tlive\n")])
def test_live_input_flows_through(write, options, expected):
    with started(*FASTSPLIT, "cat", *options, write(b""), "-", stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"live\n")
        assert select.select([process.stdout], [], [], 60)[0] and process.stdout.readline() == expected


def test_a_terminator_does_not_complete_a_character(write):
    assert command("cat", write(b"caf\xc3\n"), "--terminator", r"\xa9").returncode == 1


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(write):
    cat = [sys.executable, "-m", "fastsplit", "cat", write(b"line\n" * 10**6)]
    with subprocess.Popen(cat, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"line\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    with open("/dev/full", "wb") as full:
        result = subprocess.run(cat, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and result.stderr.count(b"\n") == 1 and b"No space" in result.stderr


@pytest.mark.parametrize("name", ["splits", "cat", "count"])
def test_help_has_examples(name):
    assert f"  fastsplit {name} ".encode() in output(name, "--help")


def test_unbuffered_output_survives_a_stop(write):
    path = write(text := b"line\n" * 10**6)
    arguments = [sys.executable, "-u", "-m", "fastsplit", "cat", path, "--terminator", "." * 9]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, bufsize=0) as child:
        received = b""
        for _ in range(20):  # The pipe is mostly full, so the stops fall within writes.
            received += child.stdout.read(100_000)
            child.send_signal(signal.SIGSTOP)
            os.waitpid(child.pid, os.WUNTRACED)
            child.send_signal(signal.SIGCONT)
        assert len(received + child.stdout.read()) == len(text) + 8 * 10**6
