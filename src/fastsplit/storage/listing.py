"""Turns paths, directories and globs into a list of files, by the same rules on every store."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, takewhile

from fastsplit.errors import InputIsADirectoryError, InputNotFoundError
from fastsplit.storage import globs
from fastsplit.storage.store import FileStatus, Kind, Store

PathFilter = Callable[[str], object]


def list_files(store: Store, path: str, recursive: bool, path_filter: PathFilter | None) -> list[FileStatus]:
    """The files that one absolute path or pattern stands for. A path that exists is never a pattern."""
    literal = store.status(path)
    if literal is not None:
        files = _files_of(store, [literal], recursive, path_filter)
    elif globs.is_pattern(path):
        choices = globs.alternatives(_with_literal_top(store, path))
        found = {match.path: match for choice in choices for match in _glob(store, choice)}
        matches = [found[name] for name in sorted(found) if _is_visible(name.rpartition("/")[2])]
        if not matches:
            raise InputNotFoundError("the pattern matches no files", path, None, "Check the pattern")
        matches = [each for each in matches if each.kind is not Kind.DIRECTORY or not store.is_loop(each.path)]
        files = _files_of(store, matches, recursive or "**" in path.split("/"), path_filter)
        files = list({file.path: file for file in files}.values())  # `**` matches a file and its parents.
    else:
        raise InputNotFoundError("no such file or directory", path, None, "Check the path")
    return files if path_filter is None else [file for file in files if path_filter(file.path)]


def _with_literal_top(store: Store, pattern: str) -> str:
    """The pattern with those of its leading directories escaped that exist, as the working directory does."""
    directories = filter(globs.is_pattern, accumulate(pattern.split("/")[:-1], "{}/{}".format))
    top = max(takewhile(store.status, directories), default="")
    return globs.escape(top) + pattern[len(top) :]


def _is_visible(name: str) -> bool:
    return name[:1] not in ("_", ".")


def _files_of(
    store: Store, matches: Iterable[FileStatus], recursive: bool, path_filter: PathFilter | None
) -> list[FileStatus]:
    files, directory = [], Kind.DIRECTORY  # An enum's members are slow to look up.
    for match in matches:
        if match.kind is not directory:
            files.append(match)
            continue
        for child in _walk(store, match.path) if recursive else store.children(match.path, _is_visible):
            if child.kind is not directory:
                files.append(child)
            elif not recursive and (path_filter is None or path_filter(child.path)):
                remedy = "Pass recursive=True, or leave it out with a glob or path_filter="
                raise InputIsADirectoryError("the input has a subdirectory", child.path, None, remedy)
    return files


def _walk(store: Store, directory: str) -> Iterator[FileStatus]:
    """Everything visible below `directory`, depth first."""
    for child in store.children(directory, _is_visible):
        if child.kind is not Kind.DIRECTORY:
            yield child
        elif not store.is_loop(child.path):
            yield child
            yield from _walk(store, child.path)


def _glob(store: Store, pattern: str) -> list[FileStatus]:
    """What a pattern with no braces matches."""
    scheme = "" if pattern[0] == "/" else pattern[: pattern.index("://") + 3]
    root, *parts = pattern.removeprefix(scheme).rstrip("/").split("/")
    if "*" in root or "?" in root:  # A store with no hosts, whose paths begin right after the scheme.
        root, parts = "", [root, *parts]
    if parts[-1:] == ["**"]:
        parts.append("*")
    directories = [scheme + root]
    for part in parts[:-1]:
        if part == "**":
            directories += [
                each.path
                for top in _existing(store, directories)
                for each in _walk(store, top)
                if each.kind is Kind.DIRECTORY
            ]
            directories = list(dict.fromkeys(directories))  # Or each further `**` would multiply the repeats.
        elif isinstance(name := globs.compile_name(part, pattern), str):
            directories = [f"{directory}/{name}" for directory in directories]
        else:
            matches = _children(store, directories, name.fullmatch)
            directories = [match.path for match in matches if match.kind is Kind.DIRECTORY]
    name = globs.compile_name(parts[-1] if parts else "", pattern)
    if isinstance(name, str):
        return list(filter(None, (store.status(f"{directory}/{name}") for directory in directories)))
    return _children(store, directories, name.fullmatch)


def _existing(store: Store, directories: list[str]) -> list[str]:
    statuses = filter(None, (store.status(directory or "/") for directory in directories))
    return [status.path for status in statuses if status.kind is Kind.DIRECTORY]


def _children(store: Store, directories: list[str], wanted: PathFilter) -> list[FileStatus]:
    return [child for directory in _existing(store, directories) for child in store.children(directory, wanted)]
