"""Compressed files for tests, written by the real compressors and their libraries."""

import bz2
import gzip
import lzma
import random
import struct
import subprocess
import zlib

import cramjam
import lz4.block
import lz4.frame
import zstandard

from support import require

BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def piped(data, *command):
    require(command[0])
    return subprocess.run(command, input=data, capture_output=True, check=True).stdout


def log_lines(count, ending=b"\n", seed=0):
    draw = random.Random(seed)
    return b"".join(b"%07d %x%s" % (i, draw.getrandbits(draw.randrange(1, 200)), ending) for i in range(count))


def bgzf_block(data, level=6):
    deflated = zlib.compress(data, level, wbits=-15)
    header = BGZF_END[:16] + struct.pack("<H", len(deflated) + 25)
    return header + deflated + struct.pack("<II", zlib.crc32(data), len(data))


def zstd_frame(data, **options):
    return zstandard.ZstdCompressor(**{"write_checksum": True, **options}).compress(data)


def seekable_zstd(pieces):
    frames = list(map(zstd_frame, pieces))
    table = b"".join(struct.pack("<II", len(frame), len(piece)) for frame, piece in zip(frames, pieces))
    table += struct.pack("<IBI", len(frames), 0, 0x8F92EAB1)
    return b"".join(frames) + struct.pack("<II", 0x184D2A5E, len(table)) + table


def _hadoop(compress):
    def block(data):
        chunk = bytes(compress(data))
        return struct.pack(">II", len(data), len(chunk)) + chunk if data else bytes(4)

    return block


# For each codec, a suffix and a function that writes one unit of which a file may hold several.
UNITS = {
    "gzip": (".gz", gzip.compress),
    "bgzf": (".bgz", bgzf_block),
    "bzip2": (".bz2", lambda data: bz2.compress(data, 1)),
    "zstd": (".zst", zstd_frame),
    "xz": (".xz", lambda data: lzma.compress(data, preset=0)),
    "lz4": (".lz4", lambda data: lz4.frame.compress(data, content_checksum=True)),
    "snappy": (".sz", lambda data: bytes(cramjam.snappy.compress(data))),
    "deflate": (".deflate", zlib.compress),
    "hadoop-snappy": (".snappy", _hadoop(cramjam.snappy.compress_raw)),
    "hadoop-lz4": (".lz4", _hadoop(lambda data: lz4.block.compress(data, store_size=False))),
}
SPLITTABLE = ("bgzf", "bzip2", "zstd", "xz")


def units(codec, *pieces):
    """The compressed units that, joined, are a file of `pieces`."""
    return [*map(UNITS[codec][1], pieces), *[BGZF_END] * (codec == "bgzf")]


def save(write, codec, *pieces):
    return write(b"".join(units(codec, *pieces)), "input" + UNITS[codec][0])
