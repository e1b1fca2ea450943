"""What many tests share."""

import contextlib
import os
import shutil
import subprocess
import sys
import textwrap
from itertools import pairwise
from unittest import mock

import pytest

import fastsplit as fs
from fastsplit.readers import framing
from fastsplit.storage import local, streams

BOM = b"\xef\xbb\xbf"


def require(*programs):
    """Skip the test for want of a system program, except in CI, where nothing may skip."""
    for program in programs:
        if shutil.which(program) is None:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is not installed")


@contextlib.contextmanager
def sizes(window=framing.WINDOW_SIZE, chunk=None):
    """Shrink the windows of formats made inside the block, and the chunks that files are mapped or read in."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(mock.patch.object(framing, "WINDOW_SIZE", window))
        if chunk is not None:
            stack.enter_context(mock.patch.multiple(local, MAP_SIZE=chunk, READ_SIZE=max(chunk // 2, 1)))
            stack.enter_context(mock.patch.object(streams, "READ_SIZE", chunk))
        yield


def cut(path, *cuts):
    """The splits of a file that meet at `cuts`."""
    edges = [0, *sorted(cuts), os.path.getsize(path)]
    return [fs.FileSplit(path, start, end - start) for start, end in pairwise(edges)]


def read(input_format, splits):
    """The `(key, value)` pairs of the splits, joined."""
    return [pair for split in splits for pair in input_format.create_record_reader(split)]


def values(pairs):
    return [value for _, value in pairs]


def until_error(records, kind):
    """The records that come before an error of that kind, and the error."""
    delivered = []
    with pytest.raises(kind) as caught:
        delivered.extend(records)
    return delivered, caught.value


def open_files(folder):
    """How many descriptors are of files in `folder`. Others, such as earlier tests' sockets, may close at any time."""
    count = 0
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            count += os.readlink(f"/proc/self/fd/{name}").startswith(f"{folder}/")
    return count


def run_python(code, *arguments, **options):
    """Run `code` in a process of its own."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def command(*arguments, **options):
    """Run the `fastsplit` command. Its output is in bytes."""
    full = [sys.executable, "-m", "fastsplit", *map(str, arguments)]
    return subprocess.run(full, capture_output=True, timeout=300, **options)


def placed(kind, blocks):
    """A subclass of a format that finds each path's list of `BlockLocation`s in `blocks`."""

    class Placed(kind):
        def block_locations(self, file):
            return blocks[file.path]

    return Placed


def run_example(name, *arguments):
    """Run a program in examples/, and return what it prints."""
    program = os.path.join(os.path.dirname(__file__), "..", "examples", name)
    result = subprocess.run(
        [sys.executable, program, *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    return result.stdout
