"""Beside Hadoop."""

import subprocess
import sys
from operator import itemgetter

import pytest

import fastsplit as fs
import planning
from hadoop.oracle import INPUT, Oracle
from inputs import last
from report import Timed
from support import require

BUFFER = {"io.file.buffer.size": 65536}  # Hadoop's default is 4 KiB.
READER = "Hadoop's `LineRecordReader`"
COUNT, LAST_KEY = itemgetter(0), itemgetter(1)


@pytest.fixture
def hadoop():
    """A JVM for each race, so that its compiler has seen no other work."""
    require("java", "javac")
    with Oracle() as oracle:
        yield oracle


def in_jvm(time_it, *arguments, answer=int):
    """A peer that is timed inside the JVM, after it has run long enough to be compiled."""

    def peer():
        seconds, result = time_it(*arguments)
        return Timed(seconds, answer(result))

    spent = 0
    while spent < 2:
        spent += peer().seconds
    return peer


def reader(path, **options):
    return fs.LineRecordReader(fs.FileSplit(path, 0, path.stat().st_size), **options)


def test_pairs(race, inputs, hadoop):
    path = inputs.lines()
    peers = {READER: (in_jvm(hadoop.time_reading, path, BUFFER, answer=LAST_KEY), 2)}
    race("pairs, `bytes`", "log", lambda: last(reader(path, binary=True))[0], peers, path.stat().st_size, rounds=5)


def test_batches(race, inputs, hadoop):
    path = inputs.lines()

    def ours():
        return sum(len(batch.ends) for batch in reader(path).batches())

    peers = {READER: (in_jvm(hadoop.time_reading, path, BUFFER, answer=COUNT), 6)}
    race("`batches()`", "log", ours, peers, path.stat().st_size, rounds=5)


def test_bzip2(race, inputs, hadoop):
    path = inputs.compressed("log.bz2", "bzip2")

    def ours():
        return last(enumerate(fs.read_lines(path), 1))[0]

    peers = {READER: (in_jvm(hadoop.time_reading, path, BUFFER, answer=COUNT), 2.5)}
    race("lines, `str`", "log, bzip2", ours, peers, inputs.lines().stat().st_size, rounds=1)


@pytest.mark.parametrize("lines", [10_000, 1000, 100, 10])
def test_nline_planning(race, inputs, hadoop, lines):
    path = inputs.lines()
    conf = {INPUT: path, "mapreduce.input.lineinputformat.linespermap": lines, **BUFFER}

    def ours():
        return len(fs.NLineInputFormat.from_conf(conf).get_splits())

    peers = {"Hadoop's `NLineInputFormat`": (in_jvm(hadoop.time_planning, "NLine", conf), 5)}
    race(f"NLine planning, {lines:,} lines a split", "log", ours, peers, path.stat().st_size, rounds=5)


@pytest.mark.parametrize("case", planning.CASES)
def test_planning_at_scale(capsys, case):
    """This has no peer. Each size runs in a process of its own, so that the peak memory is its alone."""
    with capsys.disabled():
        print(flush=True)
        for share in ("0.1", "1"):
            subprocess.run([sys.executable, planning.__file__, case, share], check=True)
