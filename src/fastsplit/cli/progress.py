"""What a subcommand says on standard error as it works."""

import argparse
import sys


def add_progress_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-progress", action="store_true", help="show no progress bar, even on a terminal")


def shows_progress(args: argparse.Namespace) -> bool:
    return not args.no_progress and sys.stderr.isatty()


def report_skipped(count: int) -> None:
    if count:
        print(f"fastsplit: overlong records skipped: {count}", file=sys.stderr)
