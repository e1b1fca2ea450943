"""Wide: every interface on varied inputs."""

import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import islice
from operator import call
from typing import NamedTuple

import pyarrow as pa
import pytest

import fastsplit as fs
import usual
from compressed import UNITS
from fastsplit.cli.inputs import FORMATS
from inputs import LOG_START, WORDS, csv_row, evict, key_and_value, last, log_entry, log_line, medium_line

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
    feed: Callable = call  # Calls a contender with a path to the input.
    is_cold: bool = False
    times: int = 1
    goal: float = 2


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


def in_blocks(usual, codec):
    """As Hadoop writes it, which no command does."""

    def make(inputs, name):
        plain = text(log_entry)(inputs, "multi-line")
        suffix, compress = UNITS[codec]

        def write(path):
            with plain.open("rb") as file:
                step = -1 if codec == "deflate" else 200 << 10
                path.write_bytes(b"".join(map(compress, iter(partial(file.read, step), b""))))

        return inputs.made(f"wide-{SIZE}-{name}{suffix}", write)

    return Case(make, usual, counted=None)


def through_a_pipe(contender, path):
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        return contender(f"/proc/{os.getpid()}/fd/{cat.stdout.fileno()}")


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
    "deflate": in_blocks(("deflated",), "deflate"),
    "Hadoop Snappy": in_blocks(("hadoop_blocks", "snappy"), "hadoop-snappy"),
    "Hadoop LZ4": in_blocks(("hadoop_blocks", "lz4"), "hadoop-lz4"),
    "100 bytes": Case(text(lambda draw: "a tiny line of 20 B", size=100), counted=None, times=5000, goal=0.33),
    "64 KiB splits": Case(text(log_entry), ("ranges", "65536"), {"max_split_size": 65536}, counted=None),
    "cold cache": Case(text(log_entry), is_cold=True),
    "a pipe": Case(text(log_entry), feed=through_a_pipe),
    "ten times the size": Case(text(log_entry, size=10 * SIZE)),
}


def lists(records):
    return iter(lambda: list(islice(records, 2048)), [])


def count_bytes(path, byte):
    with open(path, "rb", 0) as file:
        return sum(block.count(byte) for block in iter(partial(file.read, 1 << 18), b""))


def drained(records):
    last(records)
    return 0


def counted(records):
    return sum(map(len, lists(records)))


def printed(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0) as process:
        buffer = bytearray(1 << 20)
        while process.stdout.readinto(buffer):
            pass
    return process.returncode


# For each interface, our way from a format or a reader, and the usual way from an iterator of records.
# The loops over values differ in line ends, so their answers are not compared; the counts vouch for them.
INTERFACES = {
    "values": (lambda input: drained(input.values()), drained),
    "pairs": (
        lambda input: drained(input if isinstance(input, fs.RecordReader) else input.records()),
        lambda records: drained(enumerate(records)),
    ),
    "batches": (lambda input: sum(len(batch.ends) for batch in input.batches()), counted),
    "count": (lambda input: input.count(), counted),
    "Arrow": (
        lambda input: sum(map(len, input.to_arrow())),
        lambda records: sum(len(pa.array(some)) for some in lists(records)),
    ),
}


@pytest.mark.parametrize("interface", [*INTERFACES, "command"])
@pytest.mark.parametrize("name", CASES)
def test_wide(race, inputs, name, interface):
    case = CASES[name]
    path = str(case.make(inputs, name.replace(" ", "-")))
    function, *arguments = case.usual
    kind, usual_records = getattr(fs, FORMATS[case.format][0]), getattr(usual, function)
    flags = [
        f"--{option.replace('_', '-')}={value}".replace("\\", "\\" * (1 + (option == "delimiter")))
        for option, value in case.options.items()
    ]

    def ours(source):
        if interface == "command":
            return printed(sys.executable, "-m", "fastsplit", "cat", source, "--format", case.format, *flags)
        input, read = kind(source, **case.options), INTERFACES[interface][0]
        if "max_split_size" in case.options:
            return sum(read(input.create_record_reader(split)) for split in input.get_splits())
        return read(input)

    def theirs(source):
        if interface == "command":
            return printed(sys.executable, usual.__file__, function, source, *arguments)
        if interface == "count" and case.counted:
            return count_bytes(source, case.counted)
        return INTERFACES[interface][1](usual_records(source, *arguments))

    def before():
        if case.is_cold:
            evict(path)

    def run(contender):
        times = range(1 if interface == "command" else case.times)
        return lambda: last(case.feed(contender, path) for _ in times)

    race(interface, name, run(ours), {"the usual way": (run(theirs), case.goal)}, SIZE, before=before, rounds=2)
