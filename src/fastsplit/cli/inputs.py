"""The options that describe the input, which every subcommand takes. They mirror the formats' keywords."""

import argparse
import codecs
import os
import re
from typing import Any

import fastsplit as fs

_LINE_OPTIONS = ("delimiter",)
_PACKING_OPTIONS = ("min_split_size_per_node", "min_split_size_per_rack")

# For each format: its class's name, the options that it alone takes, and those of them that it needs.
FORMATS: dict[str, tuple[str, tuple[str, ...], tuple[str, ...]]] = {
    "text": ("TextInputFormat", _LINE_OPTIONS, ()),
    "keyvalue": ("KeyValueTextInputFormat", (*_LINE_OPTIONS, "separator"), ()),
    "nline": ("NLineInputFormat", (*_LINE_OPTIONS, "lines_per_split"), ()),
    "fixed": ("FixedLengthInputFormat", ("record_length",), ("record_length",)),
    "csv": ("CsvInputFormat", ("header", "sep", "quotechar", "escapechar", "multiline"), ()),
    "multiline": ("MultiLineInputFormat", ("record_start",), ("record_start",)),
    "combine": ("CombineTextInputFormat", (*_LINE_OPTIONS, *_PACKING_OPTIONS), ()),
    "whole": ("WholeFileInputFormat", _PACKING_OPTIONS, ()),
}
_SPECIFIC = {name for _, names, _ in FORMATS.values() for name in names}
_COMMON = (
    *("min_split_size", "max_split_size", "block_size", "recursive", "binary", "encoding", "errors"),
    *("skip_header", "codec", "mmap", "threads", "max_record_length", "on_overlong", "storage_options"),
)


def escaped(text: str) -> str | bytes:
    r"""An argument with `\n`, `\t`, `\0` and `\xff` resolved: text, unless that would not be UTF-8."""
    data: bytes = codecs.escape_decode(os.fsencode(text))[0]  # type: ignore[assignment]
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def storage_option(text: str) -> tuple[list[str], Any]:
    """The keys that lead to an option, and its value: JSON if it is valid as such, or else text."""
    import json

    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError("expected KEY=VALUE")  # Not the text, which may be a secret.
    try:
        return key.split("."), json.loads(value)
    except ValueError:
        return key.split("."), value


def _nested(settings: list[tuple[list[str], Any]]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for (*outer, last), value in settings:
        place = options
        for key in outer:
            place = place.setdefault(key, {})
            if not isinstance(place, dict):
                raise fs.ConfigError(f"--storage-option gives {key} both a value and keys")
        place[last] = value
    return options


def add_input_arguments(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    what = "a file, directory, quoted glob or URL, or - for standard input"
    parser.add_argument("paths", nargs="*" if optional else "+", metavar="INPUT", help=what)

    def group(title: str) -> Any:
        return parser.add_argument_group(title, argument_default=argparse.SUPPRESS).add_argument

    add = group("planning (a SIZE is like 4096, 64KiB or 1GB)")
    add("--num-splits", type=int, metavar="N", default=None, help="aim at this many splits")
    add("--min-split-size", metavar="SIZE", help="the smallest split, but for a file's last")
    add("--max-split-size", metavar="SIZE", help="the largest split, give or take 10%%")
    add("--block-size", metavar="SIZE", help="the usual split (default: the store's, or 32MiB)")
    add("-r", "--recursive", action="store_true", help="read subdirectories too")

    add = group("reading")
    add("--format", choices=FORMATS, default="text", help="what a record is (default: text, a line)")
    add(
        "-d",
        "--delimiter",
        type=escaped,
        metavar="TEXT",
        help=r"what ends a record, such as '|', '\0' or '\n\n'",
    )
    add("--skip-header", type=int, metavar="N", help="pass over the first N records of each file")
    add("--binary", action="store_true", help="take records as bytes, with no check that they are text")
    add("--encoding", metavar="NAME", help="the input's encoding (default: utf-8); output is UTF-8")
    add("--errors", metavar="HOW", help="for undecodable bytes: strict (default), replace, ignore, ...")
    add("--codec", metavar="NAME", help="auto (default), none, or gzip, bzip2, zstd, xz, lz4, ...")
    add("--max-record-length", metavar="SIZE", help="the longest record allowed (default: 1GiB)")
    add("--on-overlong", choices=("raise", "skip"), help="what to do with a longer one (default: raise)")
    add("--threads", type=int, metavar="N", help="the most threads that decode (default: one for each core)")
    add("--no-mmap", dest="mmap", action="store_false", help="read local files rather than map them")
    add(
        "--storage-option",
        dest="storage_options",
        action="append",
        type=storage_option,
        metavar="KEY=VALUE",
        help="an fsspec option for URLs, such as anon=true or client_kwargs.region_name=eu-west-1; may be repeated",
    )

    add = group("for one format")
    add("--separator", type=escaped, metavar="TEXT", help="keyvalue: what follows the key (default: tab)")
    add("--lines-per-split", type=int, metavar="N", help="nline: the lines in each split (default: 1)")
    add("--record-length", type=int, metavar="N", help="fixed: the bytes in each record")
    add("--record-start", metavar="REGEX", help="multiline: matches the first line of each record")
    add("--min-split-size-per-node", metavar="SIZE", help="combine, whole: the least left on a node to be a split")
    add("--min-split-size-per-rack", metavar="SIZE", help="combine, whole: the least left in a rack to be a split")
    add("--no-header", dest="header", action="store_false", help="csv: the first row is a record")
    add("--sep", type=escaped, metavar="CHAR", help="csv: what parts fields (default: found for each file)")
    add("--quotechar", metavar="CHAR", help='csv: what quotes a field (default: ")')
    add("--escapechar", metavar="CHAR", help="csv: what makes the next character plain (default: none)")
    add("--no-multiline", dest="multiline", action="store_false", help="csv: no row has several lines")


def input_format(args: argparse.Namespace) -> fs.FileInputFormat:
    """The format that the arguments describe."""
    class_name, specific, required = FORMATS[args.format]
    given = vars(args)
    for name in sorted(_SPECIFIC.intersection(given).difference(specific)):
        option = _option(name, "False" if given[name] is False else "")
        raise fs.ConfigError(f"{option} does not apply to --format {args.format}")
    for name in required:
        if name not in given:
            raise fs.ConfigError(f"--format {args.format} needs {_option(name, '')}")
    options = {name: given[name] for name in (*_COMMON, *specific) if name in given}
    if options.get("codec") == "none":
        options["codec"] = None
    if "storage_options" in options:
        options["storage_options"] = _nested(options["storage_options"])
    kind: type[fs.FileInputFormat] = getattr(fs, class_name)
    return kind(args.paths, **options)


def as_options(text: str) -> str:
    """Put the command's options in place of the keywords in a message: `--binary` for `binary=True`."""
    names = "|".join([*_COMMON, *_SPECIFIC])
    text = re.sub(rf"^({names})(?= must)", lambda match: _option(match[1], ""), text)
    return re.sub(rf'\b({names})=("[\w-]+"|\w*)', lambda match: _option(*match.groups()), text)


def _option(name: str, value: str) -> str:
    option = "storage-option" if name == "storage_options" else name.replace("_", "-")
    if name == "multiline" and value == "True":
        return "the default, without --no-multiline"
    if value in ("True", "False", ""):
        return f"--no-{option}" if value == "False" else f"--{option}"
    return f"--{option} " + value.strip('"').lower()
