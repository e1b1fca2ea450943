"""Count the records.

  fastsplit count 'logs/*.gz'
  fastsplit count table.csv --format csv
"""

import argparse

from fastsplit.cli.inputs import add_input_arguments, input_format
from fastsplit.cli.progress import add_progress_argument, shows_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-j", "--workers", type=int, metavar="N", help="threads (default: one for each core)")
    add_progress_argument(parser)


def run(args: argparse.Namespace) -> None:
    print(input_format(args).count(args.workers, progress=shows_progress(args)))
