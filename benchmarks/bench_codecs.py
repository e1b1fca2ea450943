"""Compressed log lines."""

import bz2
import gzip
import lzma
import mmap
from functools import partial

import lz4.frame
import pytest
import xopen
import zstandard
from isal import isal_zlib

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
ROUNDS = {"bzip2": 1, "xz, many blocks": 2}  # These take seconds.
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
    race(
        "lines, `str`",
        codec,
        lambda: last(fs.read_lines(path)),
        peers,
        inputs.lines().stat().st_size,
        rounds=ROUNDS.get(codec),
    )


def inflate_blocks(data):
    at = total = 0
    while at < len(data):
        end = at + int.from_bytes(data[at + 16 : at + 18], "little") + 1
        total += len(isal_zlib.decompress(data[at:end], 31, 1 << 16))
        at = end
    return total


def drain(file):
    return sum(map(len, iter(partial(file.read, 1 << 20), b"")))


def unzstd(data):
    return drain(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True))


def in_steps(new, data):
    decompressor = new()
    return sum(len(decompressor.decompress(data[at : at + STEP])) for at in range(0, len(data), STEP))


def unlz4(data):
    context, at, total = lz4.frame.create_decompression_context(), 0, 0
    while at < len(data):
        decoded, used, _ = lz4.frame.decompress_chunk(context, data[at : at + (1 << 20)], max_length=2 << 20)
        at, total = at + used, total + len(decoded)
    return total


STEP = 256 << 10
BARE = {
    "gzip": partial(in_steps, partial(isal_zlib.decompressobj, 31)),
    "BGZF": inflate_blocks,
    "zstd, one frame": unzstd,
    "zstd, many frames": unzstd,
    "bzip2": partial(in_steps, bz2.BZ2Decompressor),
    "xz, many blocks": partial(in_steps, lzma.LZMADecompressor),
    "lz4": unlz4,
}


@pytest.mark.parametrize("codec", COMMANDS)
def test_count(race, inputs, codec):
    path, size = inputs.compressed(*COMMANDS[codec]), inputs.lines().stat().st_size
    lines = fs.TextInputFormat(inputs.lines()).count()

    def bare():
        with open(path, "rb") as file:
            return BARE[codec](memoryview(mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))) == size and lines

    peers = {"the bare decompressor": (bare, 0.9)}
    race("`count()`", codec, lambda: fs.TextInputFormat(path).count(1), peers, size, rounds=ROUNDS.get(codec))


@pytest.mark.parametrize("codec", ["BGZF", "zstd, many frames", "bzip2", "xz, many blocks"])
def test_count_on_two_threads(race, inputs, codec):
    input, size = fs.TextInputFormat(inputs.compressed(*COMMANDS[codec])), inputs.lines().stat().st_size
    peers = {"one thread": (lambda: input.count(1), 1.8)}
    race("`count()`, 2 threads", codec, lambda: input.count(2), peers, size, rounds=ROUNDS.get(codec))
