"""What a user would write without fastsplit. Each function takes a path and gives an iterator of records.

As a script, this prints the records: the peer of `fastsplit cat`.
"""

import io
import os
import sys
from functools import partial
from importlib import import_module
from itertools import chain


def lines(path, encoding="utf-8"):
    return open(path, encoding=encoding)  # noqa: SIM115


def decompressed(path, module):
    return import_module(module).open(path, "rt")


def delimited(path, delimiter):
    def lists():
        rest = ""
        with open(path, newline="") as file:
            while block := file.read(1 << 16):
                *records, rest = (rest + block).split(delimiter)
                yield records

    return chain.from_iterable(lists())


def framed_snappy(path):
    import cramjam

    with open(path, "rb") as file:
        return io.TextIOWrapper(io.BytesIO(cramjam.snappy.decompress(file.read())))


def deflated(path):
    import zlib

    with open(path, "rb") as file:
        return io.TextIOWrapper(io.BytesIO(zlib.decompress(file.read())))


def hadoop_blocks(path, codec):
    library = import_module("cramjam" if codec == "snappy" else "lz4.block")
    blocks = []
    with open(path, "rb") as file:
        while size := int.from_bytes(file.read(4)):
            chunk = file.read(int.from_bytes(file.read(4)))
            blocks.append(
                library.snappy.decompress_raw(chunk) if codec == "snappy" else library.decompress(chunk, size)
            )
    return io.TextIOWrapper(io.BytesIO(b"".join(blocks)))


def ranges(path, step):
    """Byte ranges made by hand, each opened by itself as a worker would."""

    def lines_in(start):
        with open(path, "rb") as file:
            file.seek(start)
            left = int(step) - (len(file.readline()) if start else 0)
            return (file.read(left) + file.readline()).decode().splitlines() if left >= 0 else []

    return chain.from_iterable(map(lines_in, range(0, os.path.getsize(path), int(step))))


def after_tab(path):
    return (line.partition("\t")[2] for line in lines(path))


def fixed(path, length):
    return iter(partial(open(path, "rb").read, int(length)), b"")  # noqa: SIM115


def rows(path):
    import csv

    reader = csv.reader(open(path, newline=""))  # noqa: SIM115
    next(reader)
    return reader


def entries(path, pattern):
    import re

    match, held = re.compile(pattern).match, []
    for line in lines(path):
        if match(line) and held:
            yield "".join(held)
            held = []
        held.append(line)
    yield "".join(held)


def lines_of_files(path):
    return chain.from_iterable(open(entry.path) for entry in os.scandir(path))  # noqa: SIM115


def whole_files(path):
    from pathlib import Path

    return map(Path.read_text, Path(path).iterdir())


if __name__ == "__main__":
    function = globals()[sys.argv[1]]
    records = function(*sys.argv[2:])
    if function is rows:
        import_module("csv").writer(sys.stdout).writerows(records)
    elif function is fixed:
        sys.stdout.buffer.writelines(record + b"\n" for record in records)
    else:
        sys.stdout.writelines((record + "\n" for record in records) if function in (delimited, ranges) else records)
