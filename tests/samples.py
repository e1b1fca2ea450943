"""One small input of several files for every format and codec."""

import bz2
import gzip
import lzma
import random
import struct
import zlib

import cramjam
import lz4.frame
import zstandard

import fastsplit as fs


def _in_blocks(compress):
    return lambda data: b"".join(compress(data[at : at + 1500]) for at in range(0, len(data), 1500))


def _bgzf_block(data):
    body = gzip.compress(data)[10:]
    return b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0" + struct.pack("<H", len(body) + 17) + body


CODECS = {
    "txt": bytes,
    "gz": gzip.compress,
    "bgz": lambda data: _in_blocks(_bgzf_block)(data) + _bgzf_block(b""),
    "bz2": _in_blocks(bz2.compress),
    "xz": _in_blocks(lzma.compress),
    "zst": _in_blocks(zstandard.compress),
    "lz4": lz4.frame.compress,
    "sz": lambda data: bytes(cramjam.snappy.compress(data)),
    "deflate": zlib.compress,
}

# For each format: its class, its options, the top of a file, and a record with a number and a word in it.
FORMATS = {
    "text": (fs.TextInputFormat, {}, "", "{} {}\r\n"),
    "delimited": (fs.TextInputFormat, {"delimiter": "||", "skip_header": 1}, "top||", "{}\n{}||"),
    "keyvalue": (fs.KeyValueTextInputFormat, {}, "", "{}\t{}\n"),
    "nline": (fs.NLineInputFormat, {"lines_per_split": 40}, "", "{} {}\n"),
    "fixed": (fs.FixedLengthInputFormat, {"record_length": 30}, "", "{:6}{:24}"),
    "csv": (fs.CsvInputFormat, {}, "id,note\n", '{},"one\n""{}"""\n'),
    "multiline": (fs.MultiLineInputFormat, {"record_start": r"\d"}, "", "{}\n  at {}\n"),
}


def sample(folder, format_name, suffix="txt", **options):
    """A format over a large file, a small one and an empty one, which are written to `folder`."""
    kind, needed, top, record = FORMATS[format_name]
    draw = random.Random(0)
    folder.mkdir(exist_ok=True)
    for name, numbers in {"a": range(600), "b": range(600, 630)}.items():
        text = top + "".join(record.format(number, draw.randbytes(draw.randrange(12)).hex()) for number in numbers)
        (folder / f"{name}.{suffix}").write_bytes(CODECS[suffix](text.encode()))
    (folder / f"c.{suffix}").touch()
    return kind(folder, **needed, **options)
