"""Plain text."""

import mmap
import subprocess

import numpy as np
import pytest

import fastsplit as fs
from inputs import SHAPES, last


def whole(path):
    return fs.FileSplit(path, 0, path.stat().st_size)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("binary", [False, True])
def test_lines(race, inputs, shape, binary):
    path = inputs.lines(shape)
    goal = (2.5 if shape in ("log", "2 KB") else 2) - 0.5 * binary

    def built_in(buffering):
        with open(path, "rb" if binary else "r", buffering) as file:
            return last(file)[:-1]

    name = '`open(p, "rb")`' if binary else "`open(p)`"
    peers = {name: (lambda: built_in(-1), goal)}
    if binary:
        peers["the same, 1 MiB buffer"] = (lambda: built_in(1 << 20), None)
    work = "lines, `bytes`" if binary else "lines, `str`"
    race(work, shape, lambda: last(fs.read_lines(path, binary=binary)), peers, path.stat().st_size)


@pytest.mark.parametrize("shape", SHAPES)
def test_pairs(race, inputs, shape):
    split = whole(inputs.lines(shape))

    def plain_loop():
        with open(split.path, "rb") as file:
            offset = 0
            for line in file:
                pair = offset, line[:-1].decode()
                offset += len(line)
        return pair

    peers = {
        "the reference": (lambda: last(fs.reference.LineRecordReader(split)), 2 if shape == "2 KB" else 4),
        "a bare loop, LF only": (plain_loop, None),
    }
    race("pairs, `str`", shape, lambda: last(fs.LineRecordReader(split)), peers, split.length)


def test_batches(race, inputs):
    split = whole(inputs.lines())

    def ours():
        return sum(len(batch.ends) for batch in fs.LineRecordReader(split).batches())

    def reference():
        return last(enumerate(fs.reference.LineRecordReader(split), 1))[0]

    def flatnonzero(step=1 << 18):
        with open(split.path, "rb") as file:
            data = np.frombuffer(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ), np.uint8)
        return sum(len(np.flatnonzero(data[at : at + step] == 10)) for at in range(0, len(data), step))

    peers = {"the reference": (reference, 15), "`numpy.flatnonzero`": (flatnonzero, 2)}
    race("`batches()`", "log", ours, peers, split.length)


@pytest.mark.parametrize("shape", SHAPES)
def test_count(race, inputs, shape):
    path = inputs.lines(shape)

    def wc():
        return int(subprocess.run(["wc", "-l", path], capture_output=True, check=True).stdout.split()[0])

    peers = {"`wc -l`": (wc, 5 if shape == "log" else None)}
    race("`count()`", shape, lambda: fs.TextInputFormat(path).count(1), peers, path.stat().st_size, rounds=7)


def test_count_on_two_threads(race, inputs):
    path = inputs.lines()
    text = fs.TextInputFormat(path)
    peers = {"one thread": (lambda: text.count(1), 1.4)}
    race("`count()`, 2 threads", "log", lambda: text.count(2), peers, path.stat().st_size, rounds=15)
