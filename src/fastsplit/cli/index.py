"""Build an index of the records, for `LineIndex.load`, and print how many there are.

  fastsplit index 'logs/*.log' --output logs.idx
  fastsplit index table.csv --format csv --output table.idx
"""

import argparse

import fastsplit as fs
from fastsplit.cli.inputs import add_input_arguments, input_format


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="where to save the index")


def run(args: argparse.Namespace) -> None:
    print(len(fs.LineIndex.build(input_format(args), save_to=args.output)))
