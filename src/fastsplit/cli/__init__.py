"""The `fastsplit` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

import fastsplit
from fastsplit.cli import cat, count, index, run, splits
from fastsplit.cli.inputs import as_options
from fastsplit.errors import printable

COMMANDS = {"splits": splits, "cat": cat, "count": count, "index": index, "run": run}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)}. See '{self.prog} --help'.\n")


def _parser(arguments: list[str]) -> argparse.ArgumentParser:
    """Only a subcommand that is named gets its options, as setting them up is a part of every start."""
    parser = _Parser(prog="fastsplit", description="Plan splits over files and read their records.")
    parser.add_argument("--version", action="version", version=f"fastsplit {fastsplit.__version__}")
    commands = parser.add_subparsers(dest="command_name", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        text = module.__doc__ or ""
        command = commands.add_parser(
            name,
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name in arguments:
            module.add_arguments(command)
    return parser


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = _parser(arguments)
    if arguments[:1] != ["run"] or "--" not in arguments:
        return parser.parse_args(arguments)
    at = arguments.index("--")  # argparse would take the command for more inputs, and drop any `--` in it.
    return parser.parse_args(arguments[:at], argparse.Namespace(command=arguments[at + 1 :]))


def main(arguments: Sequence[str] | None = None) -> int:
    gc.freeze()  # Collections, and the last at exit above all, need not walk what the imports made.
    args = _parse(list(sys.argv[1:] if arguments is None else arguments))
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, Python drops the rest of a write that a signal, such as Ctrl-Z, cuts short.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    try:
        try:
            COMMANDS[args.command_name].run(args)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again at exit.
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except fastsplit.FastsplitError as error:
        error.problem = as_options(error.problem)
        error.remedy = error.remedy and as_options(error.remedy)
        print(f"fastsplit: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"fastsplit: {printable(str(error))}", file=sys.stderr)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return 0
