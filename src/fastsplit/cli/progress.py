"""When a subcommand shows a progress bar."""

import argparse
import sys


def add_progress_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-progress", action="store_true", help="show no progress bar, even on a terminal")


def shows_progress(args: argparse.Namespace) -> bool:
    return not args.no_progress and sys.stderr.isatty()
