"""Pipe each split's records through a command, on every core.

  fastsplit run 'logs/*.gz' --ok-status 1 -- grep ERROR
  fastsplit run big.txt --output-dir out -- sh -c 'cut -f 2 | sort -u'

Outputs come in the order of the splits, or go to DIR/part-00000 and so on. Run the
same line again to finish a DIR that was interrupted.
"""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

import fastsplit as fs
from fastsplit.cli.cat import encode, write_records
from fastsplit.cli.inputs import add_input_arguments, escaped, input_format
from fastsplit.cli.progress import add_progress_argument, report_skipped, shows_progress
from fastsplit.jobs.settings import Settings
from fastsplit.readers.options import parse_count
from fastsplit.storage.ahead import core_count


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s INPUT [INPUT ...] [options] -- COMMAND [ARGUMENT ...]"
    add_input_arguments(parser)
    add = parser.add_argument
    add("-o", "--output-dir", metavar="DIR", help="keep each split's output here, so that the run can be resumed")
    add("-j", "--workers", type=int, metavar="N", help="commands at once (default: one for each core)")
    accepted = "an exit status besides 0 that is no failure, such as 1 for grep"
    add("--ok-status", type=int, action="append", default=[], metavar="N", help=accepted)
    add("-k", "--keys", action="store_true", help="send each record's key and a tab before it")
    ending = r"what to send after each record (default: the delimiter, or \n; for fixed, nothing)"
    add("--terminator", type=escaped, metavar="TEXT", help=ending)
    add("--with-header", action="store_true", help="csv: send the file's header before each split's rows")
    add_progress_argument(parser)


def run(args: argparse.Namespace) -> None:
    import shutil

    from fastsplit.jobs.piping import Command, pipe_splits
    from fastsplit.jobs.run import running

    if not getattr(args, "command", None):
        raise fs.ConfigError("there is no COMMAND", remedy="Put it after --, as in: fastsplit run logs -- wc -l")
    if shutil.which(args.command[0]) is None:  # Before a folder is bound to the command.
        remedy = "Name a program and then its arguments; for a pipeline, use sh -c"
        raise fs.ConfigError(f"cannot run {args.command[0]!r}: there is no such program", remedy=remedy)
    if args.with_header and (args.format != "csv" or "header" in args):
        raise fs.ConfigError("--with-header is for --format csv with a header")
    workers = core_count() if args.workers is None else parse_count("--workers", args.workers, 1)
    input = input_format(args)
    if args.format == "keyvalue" and not args.keys:  # The command gets whole lines, not just their values.
        vars(args).pop("separator", None)
        input = input_format(argparse.Namespace(**{**vars(args), "format": "text"}))
    usual = "" if args.format == "fixed" else getattr(args, "delimiter", "\n")
    terminator = os.fsencode(usual if args.terminator is None else args.terminator)
    command = Command(args.command, partial(_feed, args, terminator), {0, *args.ok_status})
    shown = {
        "the work": "run",
        "the command": args.command[0],
        "--terminator": os.fsdecode(terminator),
        "--keys": args.keys,
        "--with-header": args.with_header,
    }
    work = Settings(shown, {"the command's arguments": args.command[1:]})
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If our parent ignores it, every command would seem to succeed.
    # The commands are in groups of their own, so these signals do not reach them but through us.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    with (
        running(input, workers, args.output_dir, work, num_splits=args.num_splits) as planned,
        planned.metering(shows_progress(args)) as (meter, bar),
    ):
        write: Callable[[bytes], object] = _write
        if bar is not None and sys.stdout.isatty():
            write = partial(bar.write_above, _write)
        skipped = pipe_splits(planned, input.create_record_reader, command, workers, meter, write)
    report_skipped(skipped)


def _feed(args: argparse.Namespace, terminator: bytes, reader: fs.RecordReader, stdin: BinaryIO) -> None:
    if args.with_header and (header := getattr(reader, "header", None)) is not None:
        stdin.write(encode(header) + terminator)
    write_records(reader, stdin, terminator, keys=args.keys)


def _write(data: bytes) -> None:
    """Write with no buffer, whose lock a thread that is stuck on a full pipe would hold at exit."""
    view = memoryview(data)
    while view:
        view = view[os.write(sys.stdout.fileno(), view) :]
