"""The line index."""

import mmap
import random

import numpy as np
import pytest

import fastsplit as fs

LOOKUPS = 500_000


def tell_loop(path):
    with open(path, "rb") as file:
        offsets = [0]
        while file.readline():
            offsets.append(file.tell())
    offsets.pop()
    return offsets


def line_ends(path, step=1 << 18):
    """In steps that stay in the cache, which is faster than one call."""
    with open(path, "rb") as file:
        data = np.frombuffer(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ), np.uint8)
    return np.concatenate([np.flatnonzero(data[at : at + step] == 10) + at for at in range(0, len(data), step)])


@pytest.mark.parametrize("threads", [2, 1])
def test_build(race, inputs, threads):
    path = inputs.lines()
    peers = {"`numpy.flatnonzero`": (lambda: len(line_ends(path)), 2 if threads == 2 else None)}
    if threads == 2:
        peers["a `tell` loop"] = (lambda: len(tell_loop(path)), 10)
    work = "`LineIndex.build`, " + ("2 threads" if threads == 2 else "1 thread")
    race(work, "log", lambda: len(fs.LineIndex.build(path, threads=threads)), peers, path.stat().st_size, rounds=5)


def test_random_lookups(race, inputs, tmp_path):
    path, offsets = inputs.lines(), tell_loop(inputs.lines())
    fs.LineIndex.build(path, binary=True, save_to=tmp_path / "index")
    index = fs.LineIndex.load(tmp_path / "index")
    numbers = random.Random(0).choices(range(len(offsets)), k=LOOKUPS)

    def ours():
        total = 0
        for number in numbers:
            total += len(index[number])
        return total + LOOKUPS  # The line ends.

    def seek_and_readline(buffering):
        total = 0
        with open(path, "rb", buffering) as file:
            for number in numbers:
                file.seek(offsets[number])
                total += len(file.readline())
        return total

    peers = {
        "`seek` and `readline`": (lambda: seek_and_readline(-1), 3),
        "the same, 256 B buffer": (lambda: seek_and_readline(256), None),
    }
    race("random `index[i]`", "log", ours, peers, ours())
