"""Parallel work."""

import multiprocessing
import subprocess
import sys
from itertools import pairwise

import fastsplit as fs
from support import require

WORKERS = 2


def count_errors(lines):
    found = 0
    for line in lines:
        if "ERROR" in line:
            found += 1
    return found


def by_lines(path, start, end):
    found = 0
    with open(path, "rb", 1 << 18) as file:
        file.seek(start)
        position = start + len(file.readline()) if start else 0
        for line in file:
            if position > end:
                break
            position += len(line)
            if "ERROR" in line.decode():
                found += 1
    return found


def by_blocks(path, start, end):
    found = 0
    with open(path, "rb") as file:
        file.seek(start)
        if start:
            file.readline()
        while file.tell() <= end and (block := file.read(min(end - file.tell(), 1 << 16)) + file.readline()):
            found += count_errors(block.decode().split("\n"))
    return found


def test_map_splits(race, inputs):
    path = inputs.lines()
    size = path.stat().st_size

    def ours(workers):
        return sum(fs.TextInputFormat(path).map_splits(lambda reader: count_errors(reader.values()), workers))

    def pool(read_range):
        ranges = pairwise(size * step // (4 * WORKERS) for step in range(4 * WORKERS + 1))
        with multiprocessing.Pool(WORKERS) as workers:
            return sum(workers.starmap(read_range, [(path, start, end) for start, end in ranges], 1))

    peers = {
        "one worker": (lambda: ours(1), 1.8),
        "`multiprocessing.Pool` over byte ranges": (lambda: pool(by_lines), 2),
        "the same, reading blocks and splitting them": (lambda: pool(by_blocks), None),
    }
    race("filter and count, `map_splits`, 2 workers", "log", lambda: ours(WORKERS), peers, size, rounds=7)


def test_run(race, inputs):
    require("parallel")
    path = inputs.lines()

    def total(*launcher):
        done = subprocess.run([*launcher, "grep", "-c", "ERROR"], stdout=subprocess.PIPE, check=True)
        return sum(map(int, done.stdout.split()))

    def ours():
        return total(sys.executable, "-m", "fastsplit", "run", path, f"-j{WORKERS}", "--no-progress", "--")

    # `--block -1` gives each of its jobs one block, which is its fastest way.
    peer = "parallel", "--pipepart", "-a", path, "--block", "-1", f"-j{WORKERS}", "--keep-order"
    peers = {"GNU `parallel --pipepart`": (lambda: total(*peer), 1.2)}
    race("`fastsplit run -- grep -c`, 2 workers", "log", ours, peers, path.stat().st_size, rounds=5)
