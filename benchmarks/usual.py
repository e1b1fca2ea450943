"""What a user would write without fastsplit. Each function takes a path and gives an iterator of records.

As a script, this prints the records: the peer of `fastsplit cat`.
"""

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
    import io

    import cramjam

    with open(path, "rb") as file:
        return io.TextIOWrapper(io.BytesIO(cramjam.snappy.decompress(file.read())))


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
    import os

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
        sys.stdout.writelines((record + "\n" for record in records) if function is delimited else records)
