"""Compressed log lines."""

import bz2
import gzip
import lzma
from functools import partial

import lz4.frame
import pytest
import xopen
import zstandard

import fastsplit as fs
from inputs import last

COMMANDS = {
    "gzip": ("log.gz", "gzip"),
    "BGZF": ("log.bgz", "bgzip"),
    "zstd, one frame": ("log.zst", "zstd"),
    "zstd, many frames": ("log.frames.zst", "pzstd", "-p1", "-c"),
    "bzip2": ("log.bz2", "bzip2"),
    "xz, many blocks": ("log.xz", "xz", "-T2", "-3"),
    "lz4": ("log.lz4", "lz4"),
}
XOPEN = {f"`xopen`, `threads={threads}`": partial(xopen.xopen, threads=threads) for threads in (0, 1, 2)}
PEERS = {
    "gzip": {"`gzip.open`": (gzip.open, 3), **{name: (opener, 1.25) for name, opener in XOPEN.items()}},
    "BGZF": {name: (opener, 2) for name, opener in XOPEN.items()},
    "zstd, one frame": {"`zstandard.open`": (zstandard.open, 1.8)},
    "zstd, many frames": {"`zstandard.open`": (zstandard.open, 2.5)},
    "bzip2": {"`bz2.open`": (bz2.open, 2)},
    "xz, many blocks": {"`lzma.open`": (lzma.open, 2)},
    "lz4": {"`lz4.frame.open`": (lz4.frame.open, 4)},
}


@pytest.mark.parametrize("codec", COMMANDS)
def test_lines(race, inputs, codec):
    path = inputs.compressed(*COMMANDS[codec])

    def usual(opener):
        with opener(path, "rt") as file:
            return last(file)[:-1]

    peers = {name: (partial(usual, opener), goal) for name, (opener, goal) in PEERS[codec].items()}
    race("lines, `str`", codec, lambda: last(fs.read_lines(path)), peers, inputs.lines().stat().st_size)
