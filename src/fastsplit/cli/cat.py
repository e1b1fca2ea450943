"""Print the records, of all the input or of one split, each on a line.

  fastsplit cat 'logs/*.gz'
  fastsplit cat big.txt --max-split-size 4MiB --split 3 --keys
  fastsplit cat --split big.txt:4194304+4194304
"""

import argparse
import contextlib
import fcntl
import os
import re
import sys
from typing import Any, BinaryIO

import fastsplit as fs
from fastsplit.cli.inputs import add_input_arguments, escaped, input_format
from fastsplit.cli.progress import report_skipped
from fastsplit.readers.scanning import ScanningRecordReader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser, optional=True)
    which = "just this split: its number in the plan, PATH:START+LENGTH, or its JSON"
    parser.add_argument("-s", "--split", help=which)
    parser.add_argument("-k", "--keys", action="store_true", help="print each record's key and a tab before it")
    ending = r"what to print after each record (default: \n)"
    parser.add_argument("--terminator", type=escaped, default="\n", metavar="TEXT", help=ending)


def run(args: argparse.Namespace) -> None:
    if not args.paths and (args.split is None or args.split.isdecimal()):
        raise fs.ConfigError("there is no INPUT", remedy="Name a file, or - for standard input")
    input = input_format(args)
    out = sys.stdout.buffer
    with contextlib.suppress(OSError):  # A wider pipe takes fewer turns with its reader.
        fcntl.fcntl(out.fileno(), fcntl.F_SETPIPE_SZ, 1 << 20)
    reader = input.reader() if args.split is None else input.create_record_reader(_split(args, input))
    with reader:
        write_records(reader, out, os.fsencode(args.terminator), keys=args.keys)
    report_skipped(reader.skipped)


def write_records(reader: fs.RecordReader, out: BinaryIO, terminator: bytes, *, keys: bool = False) -> None:
    """Write the reader's values, as UTF-8 if they are text."""
    assert isinstance(reader, ScanningRecordReader)
    parts = reader.split.parts
    may_be_live = len(parts) < 2 or any(part.version is None or part.path[0] != "/" for part in parts)
    if keys:
        for pairs in reader._pairs_by_window():
            out.writelines(b"%b\t%b%b" % (encode(key), encode(value), terminator) for key, value in pairs)
            if may_be_live:
                out.flush()
        return
    for batch in reader.batches():
        try:
            out.write(batch.join(terminator))
        except fs.DecodeError:  # One at a time, the records before the bad one get out.
            out.writelines(encode(value) + terminator for value in batch)
        if may_be_live:
            out.flush()


def encode(field: Any) -> bytes:
    return field if isinstance(field, bytes) else str(field).encode("utf-8", "surrogateescape")


def _split(args: argparse.Namespace, input: fs.FileInputFormat) -> fs.InputSplit:
    if args.split.isdecimal():
        splits: list[fs.InputSplit] = input.get_splits(args.num_splits)
        if int(args.split) >= len(splits):
            raise fs.ConfigError(f"there is no split {args.split}: the plan has {len(splits)}, numbered from 0")
        return splits[int(args.split)]
    if match := re.fullmatch(r"(.+):(\d+)\+(\d+)", args.split, re.DOTALL):
        return fs.FileSplit(match[1], int(match[2]), int(match[3]))
    import json

    try:
        return fs.InputSplit.from_dict(json.loads(args.split))
    except json.JSONDecodeError:
        raise fs.ConfigError(f"--split must be a number, PATH:START+LENGTH or JSON, got {args.split!r}") from None
