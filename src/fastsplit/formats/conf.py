"""Hadoop's settings, as a format's paths and options."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fastsplit.codecs import CompressionCodecFactory
from fastsplit.errors import ConfigError


def _number(text: str) -> int:
    match = re.fullmatch(r"\s*([+-]?)(?:0[xX]([0-9a-fA-F]+)|([0-9]+))\s*", text)
    if match is None:
        raise ValueError("a whole number")
    return int(match[1] + (match[2] or match[3]), 16 if match[2] else 10)


def _size(text: str) -> int:
    return max(_number(text), 0)


def _flag(text: str) -> bool:
    if text.strip().lower() not in ("true", "false"):
        raise ValueError("true or false")
    return text.strip().lower() == "true"


def _paths(text: str) -> list[str]:
    r"""Cut at commas outside braces. Hadoop stores a path's own commas and backslashes as `\,` and `\\`."""
    paths, depth = [""], 0
    for token in re.findall(r"\\[\\,]|.", text, re.DOTALL):
        depth = max(depth + (token == "{") - (token == "}"), 0)
        if token == "," and not depth:
            paths.append("")
        else:
            paths[-1] += token[-1]
    if not all(paths):
        raise ValueError("paths with commas between them")
    return paths


class _Setting(NamedTuple):
    name: str
    old_name: str | None
    parse: Callable[[str], Any] = str
    format: str = "FileInputFormat"  # The other formats pass over it, as Hadoop's do.


_FILES = "mapreduce.input.fileinputformat."
_COMBINE = "CombineFileInputFormat"

# Keyed by the option that each stands for.
_SETTINGS = {
    "paths": _Setting(_FILES + "inputdir", "mapred.input.dir", _paths),
    "recursive": _Setting(_FILES + "input.dir.recursive", "mapred.input.dir.recursive", _flag),
    "min_split_size": _Setting(_FILES + "split.minsize", "mapred.min.split.size", _size),
    "max_split_size": _Setting(_FILES + "split.maxsize", "mapred.max.split.size", _size),
    "min_split_size_per_node": _Setting(
        _FILES + "split.minsize.per.node", "mapred.min.split.size.per.node", _size, _COMBINE
    ),
    "min_split_size_per_rack": _Setting(
        _FILES + "split.minsize.per.rack", "mapred.min.split.size.per.rack", _size, _COMBINE
    ),
    "block_size": _Setting("fs.local.block.size", None, _size),
    "delimiter": _Setting("textinputformat.record.delimiter", None),
    "max_record_length": _Setting(
        "mapreduce.input.linerecordreader.line.maxlength", "mapred.linerecordreader.maxlength", _number
    ),
    "lines_per_split": _Setting(
        "mapreduce.input.lineinputformat.linespermap", "mapred.line.input.format.linespermap", _size, "NLineInputFormat"
    ),
    "separator": _Setting(
        "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
        "key.value.separator.in.input.line",
        format="KeyValueTextInputFormat",
    ),
    "record_length": _Setting("fixedlengthinputformat.record.length", None, _number, "FixedLengthInputFormat"),
}
_DEFAULT_STORE = _Setting("fs.defaultFS", "fs.default.name")
_FORMAT_CLASS = _Setting("mapreduce.job.inputformat.class", "mapreduce.inputformat.class")
_OLD_FORMAT_CLASS = _Setting("mapred.input.format.class", None)
_FILTER_CLASS = _Setting("mapreduce.input.pathFilter.class", "mapred.input.pathFilter.class")
_IGNORE_SUBDIRS = _Setting(_FILES + "input.dir.nonrecursive.ignore.subdirs", None, _flag)
_CODEC_CLASSES = _Setting("io.compression.codecs", None)

_KNOWN = {
    *(name for setting in (*_SETTINGS.values(), _OLD_FORMAT_CLASS, _FILTER_CLASS) for name in setting[:2]),
    _IGNORE_SUBDIRS.name,
    _FILES + "list-status.num-threads",  # These three have no bearing on splits or records.
    _FILES + "numinputfiles",
    "mapreduce.input.num.files",
}
_INPUT_PREFIXES = (
    *("mapreduce.input.", "mapred.input.", "mapred.min.split.", "mapred.max.split.", "mapred.line"),
    *("textinputformat.", "fixedlengthinputformat.", "key.value.separator.", "stream.recordreader."),
)
# Beside the names of our own classes. LZO is not read, but its files are refused and so cannot pass for text.
_HADOOP_CODECS = ("defaultcodec", "zstandardcodec", "lzocodec", "lzopcodec")
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:/")


def options_from(
    conf: Mapping[str, Any], lineage: Sequence[type], reads_lines: bool, given: dict[str, Any]
) -> dict[str, Any]:
    """The keywords, `paths` among them, for the format whose classes are `lineage`. Those `given` prevail."""
    if not isinstance(conf, Mapping):
        raise ConfigError(f"expected a mapping of Hadoop's settings, got {conf!r}")
    for problem, remedy in _objections(conf, lineage, given):
        raise ConfigError(problem, remedy=remedy)
    formats = {kind.__name__ for kind in lineage}
    wanted = {option: setting for option, setting in _SETTINGS.items() if setting.format in formats}
    options = {
        option: value
        for option, setting in wanted.items()
        if option not in given and (value := _value(conf, setting)) is not None
    }
    for option in wanted.keys() & {"paths", "record_length"}:
        if option not in options and option not in given:
            raise ConfigError(f"{wanted[option].name} is not set", remedy=f"Set it, or pass {option}=")
    for option in options.keys() & {"delimiter", "max_record_length"}:
        if not reads_lines:
            raise ConfigError(f"{wanted[option].name} does not apply to {lineage[0].__name__}", remedy="Unset it")
    if "max_record_length" in options:
        delimiter = {**options, **given}.get("delimiter") or "\n"
        options["max_record_length"] = _longest_value(options["max_record_length"], delimiter)
    if "paths" in options:
        options["paths"] = [_qualify(path, _value(conf, _DEFAULT_STORE)) for path in options["paths"]]
        if all(_SCHEME.match(path) for path in options["paths"]):
            options.pop("block_size", None)  # The setting is for local files.
    return {**options, **given}


def _objections(conf: Mapping[str, Any], lineage: Sequence[type], given: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The problem and the remedy for each input setting that cannot be honoured."""
    for name in conf:
        if name not in _KNOWN and str(name).startswith(_INPUT_PREFIXES):
            yield f"the input setting {name} is not supported", "Check its spelling, or unset it"
    if (named := _value(conf, _FILTER_CLASS)) and "path_filter" not in given:
        yield f"{_FILTER_CLASS.name} names the Java class {named}", "Pass path_filter= in its place"
    is_recursive = given.get("recursive", _value(conf, _SETTINGS["recursive"]))
    if _value(conf, _IGNORE_SUBDIRS) and not is_recursive and "path_filter" not in given:
        yield f"{_IGNORE_SUBDIRS.name} is not supported", "Leave the subdirectories out with path_filter="

    stock = next(kind for kind in lineage if kind.__module__.startswith("fastsplit."))
    for setting in (_FORMAT_CLASS, _OLD_FORMAT_CLASS):
        if (named := _value(conf, setting)) and _simple_name(named) not in (lineage[0].__name__, stock.__name__):
            yield f"{setting.name} names {named}, not {lineage[0].__name__}", "Use that format, or unset it"

    codecs = {*_HADOOP_CODECS, *(type(codec).__name__.lower() for codec in CompressionCodecFactory.default().codecs)}
    for named in (_value(conf, _CODEC_CLASSES) or "").replace(",", " ").split():
        if _simple_name(named).lower() not in codecs and "codec" not in given:
            yield f"{_CODEC_CLASSES.name} names the Java class {named}", "Register a CompressionCodec of that name"


def _simple_name(java_class: str) -> str:
    return re.split(r"[.$]", java_class.strip())[-1]


def _value(conf: Mapping[str, Any], setting: _Setting) -> Any:
    """The setting's value under either of its names, or None."""
    values = []
    for name in (setting.name, setting.old_name):
        if name is not None and conf.get(name) is not None:
            text = _expand(conf, name)
            try:
                values.append(setting.parse(text))
            except ValueError as expected:
                raise ConfigError(f"{name} must be {expected}, got {text!r}") from None
    if values[1:] and values[0] != values[1]:
        raise ConfigError(f"{setting.name} and its old name {setting.old_name} differ", remedy="Set just one")
    return values[0] if values else None


def _expand(conf: Mapping[str, Any], name: str, within: tuple[str, ...] = ()) -> str:
    """A value as text, with each `${setting}` and `${env.VARIABLE}` filled in."""
    value = conf[name]
    if not isinstance(value, str | int | os.PathLike):
        raise ConfigError(f"{name} must be text, a whole number or a truth value, got {value!r}")

    def fill(reference: re.Match[str]) -> str:
        other = reference[1]
        if other.startswith("env.") and other[4:] in os.environ:
            return os.environ[other[4:]]
        if conf.get(other) is None or other in (*within, name):
            raise ConfigError(f"{name} refers to {reference[0]}, which has no value", remedy="Set it")
        return _expand(conf, other, (*within, name))

    return re.sub(r"\$\{([^}$ ]+)\}", fill, os.fsdecode(value) if isinstance(value, os.PathLike) else str(value))


def _longest_value(maxlength: int, delimiter: str | bytes) -> int:
    """Hadoop keeps a record that, with its delimiter, is shorter than `maxlength`."""
    longest = maxlength - 1 - len(delimiter.encode() if isinstance(delimiter, str) else delimiter)
    if longest < 0:
        raise ConfigError(f"{_SETTINGS['max_record_length'].name} is {maxlength}, which no record fits")
    return longest


def _qualify(path: str, default_store: str | None) -> str:
    """A path with no scheme is on the default store. Hadoop writes local ones as `file:/a`."""
    if not _SCHEME.match(path) and default_store and not default_store.startswith(("file:", "local")):
        if not path.startswith("/") or not _SCHEME.match(default_store):
            raise ConfigError(f"it is unclear where this is on {default_store}", path, None, "Give a whole URL")
        scheme, _, rest = default_store.partition("://")
        path = f"{scheme}://{rest.partition('/')[0]}{path}"
    return re.sub(r"^file:(//(localhost)?)?(?=/)", "", path)
