"""Show how the input divides into splits.

  fastsplit splits logs/ --max-split-size 64MiB
  fastsplit splits 'logs/*.bz2' --num-splits 8 --json
"""

import argparse
import sys
from functools import cache

import fastsplit as fs
from fastsplit.cli.inputs import add_input_arguments, input_format
from fastsplit.errors import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON list of what InputSplit.from_dict takes")


def run(args: argparse.Namespace) -> None:
    input = input_format(args)
    splits = input.get_splits(args.num_splits)
    codec_of = cache(input.get_codec)

    def codec(part: fs.FileSplit) -> fs.CompressionCodec | None:
        return None if part.version is None else codec_of(part.path)  # A look at a stream would use it up.

    if args.json:
        import json

        print("[" + ",\n ".join(json.dumps(split.to_dict()) for split in splits) + "]")
    else:
        rows = [("split", "start", "length", "codec", "hosts", "path")]
        for number, split in enumerate(splits):
            for part in split.parts:
                name = getattr(codec(part), "name", "-" if part.version is None else "none")
                hosts = ",".join(split.hosts) or "-"
                rows.append((str(number), str(part.start), str(part.length), name, hosts, part.path))
        _print_table([tuple(map(printable, row)) for row in rows])

    if args.format in ("whole", "fixed"):
        return  # No codec would let these divide a compressed file.
    usual = input.compute_split_size(
        goal_size=input.max_split_size or sys.maxsize,
        min_size=input.min_split_size,
        block_size=input.block_size or fs.FileStatus._field_defaults["block_size"],
    )
    for part in (part for split in splits for part in split.parts):
        if part.start == 0 and part.length > 2 * usual and (used := codec(part)) and not input.is_splitable(part.path):
            advice = f"this {used.name} file is one split; to divide it, {used.splittable_form}"
            print(f"fastsplit: {printable(part.path)}: {advice}", file=sys.stderr)


def _print_table(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for *cells, path in rows:
        print(*(f"{cell:{side}{width}}" for cell, side, width in zip(cells, ">>><<", widths)), path, sep="  ")
