"""One small input of several files for every format and codec."""

import random

import fastsplit as fs
from compressed import UNITS, units

CODECS = ("plain", *UNITS)

# For each format: its class, its options, the top of a file, and a record with a number and a word in it.
FORMATS = {
    "text": (fs.TextInputFormat, {}, "", "{} {}\r\n"),
    "delimited": (fs.TextInputFormat, {"delimiter": "||", "skip_header": 1}, "top||", "{}\n{}||"),
    "keyvalue": (fs.KeyValueTextInputFormat, {}, "", "{}\t{}\n"),
    "nline": (fs.NLineInputFormat, {"lines_per_split": 40}, "", "{} {}\n"),
    "fixed": (fs.FixedLengthInputFormat, {"record_length": 30}, "", "{:6}{:24}"),
    "csv": (fs.CsvInputFormat, {}, "id,note\n", '{},"one\n""{}"""\n'),
    "multiline": (fs.MultiLineInputFormat, {"record_start": r"\d"}, "", "{}\n  at {}\n"),
    "combine": (fs.CombineTextInputFormat, {}, "", "{} {}\n"),
    "whole": (fs.WholeFileInputFormat, {}, "", "{} {}\n"),
}


def sample(folder, format_name, codec="plain", **options):
    """A format over a large file, a small one and an empty one, which are written to `folder`."""
    kind, needed, top, record = FORMATS[format_name]
    draw = random.Random(0)
    suffix = ".txt" if codec == "plain" else UNITS[codec][0]
    folder.mkdir(exist_ok=True)
    for name, numbers in {"a": range(600), "b": range(600, 630)}.items():
        text = top + "".join(record.format(number, draw.randbytes(draw.randrange(12)).hex()) for number in numbers)
        pieces = [text[at : at + 1500].encode() for at in range(0, len(text), 1500)]
        (folder / f"{name}{suffix}").write_bytes(b"".join(pieces if codec == "plain" else units(codec, *pieces)))
    (folder / f"c{suffix}").touch()
    return kind(folder, **needed, **options)
