"""Into Arrow and into a pipe."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.csv
import pytest

import fastsplit as fs
from inputs import SIZE, log_line


@pytest.mark.parametrize("threads", [1, 2])
def test_arrow(race, inputs, threads):
    path = inputs.lines()
    pa.set_cpu_count(threads)

    def ours():
        return sum(map(len, fs.TextInputFormat(path, threads=threads).to_arrow()))

    def as_one_column():
        options = (
            pa.csv.ReadOptions(use_threads=threads > 1, column_names=["value"]),
            pa.csv.ParseOptions(delimiter="\x01", quote_char=False, ignore_empty_lines=False),
            pa.csv.ConvertOptions(column_types={"value": pa.string()}),
        )
        return len(pa.csv.read_csv(path, *options)) if threads > 1 else sum(map(len, pa.csv.open_csv(path, *options)))

    work = "`to_arrow()`" + ", 2 threads" * (threads > 1)
    race(work, "log", ours, {"`pyarrow.csv`": (as_one_column, 2)}, path.stat().st_size, rounds=5)


def bytes_piped(*command):
    total, buffer = 0, bytearray(1 << 20)
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        while length := process.stdout.readinto(buffer):
            total += length
    return total


@pytest.mark.parametrize("times", [1, 10])
def test_cat(race, inputs, times):
    path = inputs.lines() if times == 1 else inputs.records("log-x10.txt", log_line, size=10 * SIZE)
    size = path.stat().st_size
    ours = [sys.executable, "-m", "fastsplit", "cat", "--split", f"{path}:0+{size}"]
    peers = {"`cat`": (lambda: bytes_piped("cat", path), 0.8)}
    race("`fastsplit cat` of one split", f"log, {size / 2**20:.0f} MiB", lambda: bytes_piped(*ours), peers, size)
