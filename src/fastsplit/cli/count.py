"""Count the records.

  fastsplit count 'logs/*.gz'
  fastsplit count table.csv --format csv
"""

import argparse

from fastsplit.cli.inputs import add_input_arguments, input_format
from fastsplit.cli.progress import add_progress_argument, report_skipped, shows_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="threads (default: one for each core)")
    add_progress_argument(parser)


def run(args: argparse.Namespace) -> None:
    input = input_format(args)
    if vars(args).get("on_overlong") != "skip":
        print(input.count(args.workers, progress=shows_progress(args)))
        return
    with input.reader() as reader:  # Only a reader knows how many it left out.
        print(reader.count())
    report_skipped(reader.skipped)
