"""The examples that need nothing but files."""

import gzip
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, argument):
    command = [sys.executable, EXAMPLES / name, argument]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, timeout=300).stdout.splitlines()


def test_categories(write, tmp_path):
    write(b"Goal goal\nball", "sport/1.txt")
    write(gzip.compress(b"net ball goal"), "sport/2.txt.gz")
    write(b"atom", "science/1.txt")
    assert run("categories.py", tmp_path) == ["science: atom", "sport: goal ball net"]


def test_own_format(write):
    path = write(b'{"id": 1, "user": "some name"}\n' * 50_000 + b'\n{"at": null}')
    assert run("own_format.py", path) == ["50001 objects, with the fields at id user"]


def test_mapper(write):
    paths = [write(b"to be or\nnot to be\n" * 10_000, "a"), write(gzip.compress(b"be"), "b.gz")]
    assert run("mapper.py", ",".join(paths)) == ["be\t20001", "not\t10000", "or\t10000", "to\t20000"]


def test_demo():
    printed = run("demo.py", "4")
    plans = {line.split()[0]: line.count("+") for line in printed if line.startswith("  app.log")}
    assert plans == {"app.log": 4, "app.log.gz": 1, "app.log.zst": 4}
    assert sum(line.count("MB/s") == 2 for line in printed) == 5
