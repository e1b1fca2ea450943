"""Other formats."""

import csv
import os
from pathlib import Path

import pytest

import fastsplit as fs
import usual
from inputs import LOG_START, csv_row, key_and_value, last, log_entry, log_line


def size_of(folder):
    return sum(entry.stat().st_size for entry in os.scandir(folder))


@pytest.fixture(params=["at rest", "just written"])
def small_files(request, inputs):
    """Planning opens a file that was modified lately, to be able to tell later whether it only grew."""
    folder = inputs.small_files()
    for entry in os.scandir(folder):
        os.utime(entry, (0, 0) if request.param == "at rest" else None)
    os.sync()
    return folder, f"100,000 files of 1 KB, {request.param}"


@pytest.mark.parametrize("planned", [False, True])
def test_lines_of_small_files(race, small_files, planned):
    folder, input = small_files

    def ours():
        text = fs.CombineTextInputFormat(folder)
        if not planned:
            return last(text.values()) is not None
        return all(last(text.create_record_reader(split).values()) for split in text.get_splits())

    def scandir():
        for entry in os.scandir(folder):
            with open(entry.path) as file:
                for line in file:  # noqa: B007
                    pass
        return line is not None

    work = "list, `get_splits`, read lines" if planned else "list and read lines"
    race(work, input, ours, {"`os.scandir` and `open`": (scandir, 2)}, size_of(folder))


def test_whole_small_files(race, small_files):
    folder, input = small_files
    peers = {"`Path.read_text`": (lambda: sum(map(len, map(Path.read_text, folder.iterdir()))), 1.5)}

    def ours():
        return sum(map(len, fs.WholeFileInputFormat(folder).values()))

    race("whole files", input, ours, peers, size_of(folder))


def test_key_value(race, inputs):
    path = inputs.records("key-value.txt", key_and_value)

    def ours():
        for key, value in fs.KeyValueTextInputFormat(path).records():  # noqa: B007
            pass
        return key, value

    def partition():
        with open(path) as file:
            for line in file:
                key, _, value = line.partition("\t")
        return key, value[:-1]

    race("KeyValue pairs", "log", ours, {"`partition` over `open`": (partition, 3)}, path.stat().st_size)


def test_fixed_length(race, inputs):
    path = inputs.records("fixed.bin", lambda draw: f"{log_line(draw):100.100}", ending="")

    def ours():
        return last(fs.FixedLengthInputFormat(path, record_length=100).values())

    peers = {"a `read(n)` loop": (lambda: last(usual.fixed(path, 100)), 2)}
    race("FixedLength records", "100 B", ours, peers, path.stat().st_size)


def test_csv_planning(race, inputs):
    path = inputs.records("table.csv", csv_row, top=b"id,level,note,share\n")
    size = path.stat().st_size
    table = fs.CsvInputFormat(path, max_split_size="1MiB")  # The last cut is near the end, so all is scanned.
    rows = table.count()

    def ours():
        return table.get_splits()[-1].first > 0.99 * size

    def count_rows():
        with open(path, newline="") as file:
            return sum(1 for _ in csv.reader(file)) - 1 == rows

    race("CSV planning scan", "a quoted field in every row", ours, {"`csv.reader`": (count_rows, 15)}, size)


def test_multi_line(race, inputs):
    path = inputs.records("entries.txt", log_entry)

    def ours():
        return last(fs.MultiLineInputFormat(path, record_start=LOG_START).values())

    peers = {"`re.match` on each line": (lambda: last(usual.entries(path, LOG_START))[:-1], 2)}
    race("multi-line records", "log with stack traces", ours, peers, path.stat().st_size)
