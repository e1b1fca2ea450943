"""Wide: every interface on varied inputs."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa
import pytest

import fastsplit as fs
import usual
from fastsplit.cli.inputs import FORMATS
from inputs import LOG_START, WORDS, csv_row, key_and_value, last, log_entry, log_line, medium_line

SIZE = int(os.environ.get("WIDE_SIZE", 64 << 20))
RUSSIAN = (
    "и в не на что он как это все она так его но они было если только уже время человек работа сегодня 2023".split()
)


def chinese(draw):
    clauses = ("".join(chr(0x4E00 + draw.randrange(3000)) for _ in range(draw.randint(3, 15))) for _ in range(3))
    return "，".join(islice(clauses, draw.randint(1, 3))) + draw.choice(["。", "。", " (2023)", "!"])


def cyrillic(draw):
    return " ".join(draw.choices(RUSSIAN, k=draw.randint(3, 20))) + "."


def emoji(draw):
    return " ".join(draw.choices([*WORDS, *"😀🎉🔥👍❤🙏😂✨"], k=draw.randint(3, 30)))


def rare_accent(draw):
    return log_line(draw) + " café" * (draw.random() < 0.01)


def french(draw):
    return " ".join(draw.choices([*WORDS, "été", "à", "déjà", "où", "français", "très"], k=draw.randint(3, 30)))


def markup(draw):
    return "".join(f"</rec{draw.choice('oxa')}r{draw.choice('sx')}>{draw.choice(WORDS)}" for _ in range(9))


class Case(NamedTuple):
    make: Callable  # From `inputs` and a name, to a path.
    usual: tuple = ("lines",)  # A function of `usual`, and its arguments after the path.
    options: dict = {}  # noqa: RUF012
    format: str = "text"
    counted: bytes | None = b"\n"  # The byte that a user could count instead of the records.


def text(record, size=SIZE, **how):
    return lambda inputs, name: inputs.records(f"wide-{size}-{name}", record, size=size, **how)


def encoded(record, encoding, written=None, top=b""):
    make = text(record, encoding=written or encoding, top=top)
    return Case(make, ("lines", encoding), {"encoding": encoding}, counted=None if written else b"\n")


def delimited(record, delimiter):
    return Case(text(record, ending=delimiter), ("delimited", delimiter), {"delimiter": delimiter}, counted=None)


def compressed(usual, *command):
    def make(inputs, name):
        return inputs.compressed(f"wide-{SIZE}-{name}", *command, of=text(log_entry)(inputs, "multi-line"))

    return Case(make, usual, counted=None)


def small_files(inputs, name):
    return inputs.small_files(SIZE >> 11)


SNAPPY = "import sys, cramjam; sys.stdout.buffer.write(cramjam.snappy.compress(sys.stdin.buffer.read()))"
CASES = {
    "Chinese": Case(text(chinese)),
    "Cyrillic": Case(text(cyrillic)),
    "emoji": Case(text(emoji)),
    "rare accent": Case(text(rare_accent)),
    "Latin-1": encoded(french, "latin-1"),
    "cp1251": encoded(cyrillic, "cp1251"),
    "UTF-16": encoded(rare_accent, "utf-16", "utf-16-le", b"\xff\xfe"),
    "UTF-16 Chinese": encoded(chinese, "utf-16", "utf-16-le", b"\xff\xfe"),
    "GBK": encoded(chinese, "gbk", "gbk"),
    "CRLF": Case(text(medium_line, ending="\r\n")),
    "lone CR": Case(text(log_line, ending="\r"), counted=b"\r"),
    "long delimiter": delimited(log_line, "\n<<<<<<<< end of record >>>>>>>>\n"),
    "self-overlapping": delimited(lambda draw: log_entry(draw) + "\n" + medium_line(draw), "\n\n"),
    "near matches": delimited(markup, "</record>"),
    "empty lines": Case(text(lambda draw: "\n" * 999, size=SIZE // 8)),
    "10 MB records": Case(text(lambda draw: log_line(draw) * 110_000)),
    "wild lengths": Case(text(lambda draw: "x" * int(2 ** draw.uniform(0, 4) ** 2 - 1))),
    "key and value": Case(text(key_and_value), ("after_tab",), format="keyvalue"),
    "NLine": Case(text(medium_line), options={"lines_per_split": 10_000}, format="nline"),
    "fixed length": Case(
        text(lambda draw: f"{log_line(draw):99.99}"), ("fixed", "100"), {"record_length": 100}, "fixed", None
    ),
    "CSV": Case(text(csv_row, top=b"id,level,note,share\n"), ("rows",), {}, "csv", None),
    "multi-line": Case(text(log_entry), ("entries", LOG_START), {"record_start": LOG_START}, "multiline", None),
    "combined files": Case(small_files, ("lines_of_files",), {}, "combine", None),
    "whole files": Case(small_files, ("whole_files",), {}, "whole", None),
    "gzip": compressed(("decompressed", "gzip"), "gzip"),
    "BGZF": compressed(("decompressed", "gzip"), "bgzip"),
    "bzip2": compressed(("decompressed", "bz2"), "bzip2"),
    "xz": compressed(("decompressed", "lzma"), "xz", "-T2", "-1"),
    "zstd": compressed(("decompressed", "zstandard"), "zstd"),
    "lz4": compressed(("decompressed", "lz4.frame"), "lz4"),
    "Snappy": compressed(("framed_snappy",), sys.executable, "-c", SNAPPY),
}


def lists(records):
    return iter(lambda: list(islice(records, 2048)), [])


def count_bytes(path, byte):
    with open(path, "rb", 0) as file:
        return sum(block.count(byte) for block in iter(partial(file.read, 1 << 18), b""))


def drained(records):
    last(records)


def printed(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        buffer = bytearray(1 << 20)
        while process.stdout.readinto(buffer):
            pass
    return process.returncode


@pytest.mark.parametrize("interface", ["values", "pairs", "batches", "count", "Arrow", "command"])
@pytest.mark.parametrize("name", CASES)
def test_wide(race, inputs, name, interface):
    case = CASES[name]
    path = case.make(inputs, name.replace(" ", "-"))
    function, *arguments = case.usual
    flags = [
        f"--{option.replace('_', '-')}={value}".replace("\\", "\\" * (1 + (option == "delimiter")))
        for option, value in case.options.items()
    ]

    def ours():
        return getattr(fs, FORMATS[case.format][0])(path, **case.options)

    def theirs():
        return getattr(usual, function)(path, *arguments)

    def their_count():
        return count_bytes(path, case.counted) if case.counted else sum(map(len, lists(theirs())))

    # The loops over values differ in line ends, so their answers are not compared; the counts vouch for them.
    mine, peer = {
        "values": (lambda: drained(ours().values()), lambda: drained(theirs())),
        "pairs": (lambda: drained(ours().records()), lambda: drained(enumerate(theirs()))),
        "batches": (lambda: sum(len(batch.ends) for batch in ours().batches()), lambda: sum(map(len, lists(theirs())))),
        "count": (lambda: ours().count(), their_count),
        "Arrow": (
            lambda: sum(map(len, ours().to_arrow())),
            lambda: sum(len(pa.array(some)) for some in lists(theirs())),
        ),
        "command": (
            partial(printed, sys.executable, "-m", "fastsplit", "cat", path, "--format", case.format, *flags),
            partial(printed, sys.executable, usual.__file__, function, path, *arguments),
        ),
    }[interface]
    race(interface, name, mine, {"the usual way": (peer, 2)}, SIZE, rounds=2)
