"""The plan that a run folder keeps, and the reasons to refuse a rerun."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fastsplit.errors import ConfigError, CorruptDataError, FileChangedError
from fastsplit.jobs.fingerprint import digest
from fastsplit.jobs.folder import PLAN, RunFolder
from fastsplit.jobs.names import without_secrets
from fastsplit.jobs.settings import Settings
from fastsplit.splits import CombineFileSplit, FileSplit, InputSplit
from fastsplit.storage.local import is_same_version

FORMAT_VERSION = 1
ANOTHER = "Run it as before, or name another output folder"


class Plan(NamedTuple):
    """Each field is as JSON has it, and holds no secrets."""

    settings: dict[str, Any]  # The work, the format and its options.
    num_splits: int | None
    splits: list[dict[str, Any]]
    versions: dict[str, str | None]  # Of each file.

    @classmethod
    def of(cls, settings: Settings, num_splits: int | None, splits: Sequence[InputSplit]) -> "Plan":
        plain = {name: each for name, each in settings.shown.items() if type(each) in (type(None), bool, int, str)}
        hashed = {name: each for name, each in settings.shown.items() if name not in plain} | settings.hidden
        stored = plain | {name: {"digest": digest(each)} for name, each in hashed.items()}
        versions = {without_secrets(part.path): part.version for split in splits for part in split.parts}
        return cls(stored, num_splits, list(map(_bounds, splits)), versions)

    @classmethod
    def load(cls, folder: RunFolder) -> "Plan | None":
        if (data := folder.read(PLAN)) is None:
            return None
        path = str(folder.path / PLAN)
        try:
            fields = json.loads(data)
            version = fields.pop("format_version")
            if version == FORMAT_VERSION:
                return cls(
                    dict(fields["settings"]), fields["num_splits"], [*fields["splits"]], dict(fields["versions"])
                )
        except (AttributeError, KeyError, TypeError, ValueError):
            raise CorruptDataError("the plan is damaged", path, None, "Name another output folder") from None
        problem = f"the plan has format version {version!r}, and this release reads {FORMAT_VERSION}"
        raise ConfigError(problem, path, None, "Upgrade fastsplit")

    def save(self, folder: RunFolder) -> None:
        folder.write(PLAN, json.dumps({"format_version": FORMAT_VERSION, **self._asdict()}).encode() + b"\n")
        folder.sync()  # No part may outlast its plan.

    def check(self, saved: "Plan", folder: RunFolder) -> None:
        """Raise unless the results of the saved plan are those that this one would give."""
        where = str(folder.path)
        for name in _differing(saved.settings, self.settings):
            was, now = (_shown(plan.settings, name) for plan in (saved, self))
            change = f"{name} was {was} and is {now}" if was and now else f"it differs in {name}"
            raise ConfigError(f"the folder is of another run: {change}", where, None, ANOTHER)
        for path in _differing(saved.versions, self.versions):
            if path not in saved.versions:
                is_output = path.startswith(f"{where}/")
                remedy = "Move the output folder out of the input" if is_output else ANOTHER
                raise FileChangedError(f"the file was no input of the run in {where}", path, None, remedy)
            if path not in self.versions:
                raise FileChangedError(f"the file was an input of the run in {where}, and is not", path, None, ANOTHER)
            if not is_same_version(path, saved.versions[path], self.versions[path]):
                remedy = "Name another output folder"
                raise FileChangedError(f"the file has changed since the run in {where} began", path, None, remedy)
        if self.splits != saved.splits:
            problem = f"the folder is of another plan, of {len(saved.splits)} splits where this has {len(self.splits)}"
            raise ConfigError(problem, where, None, ANOTHER)


def _shown(settings: Mapping[str, Any], name: str) -> str | None:
    """None for a digest, which tells a reader nothing."""
    if name not in settings:
        return "not set"
    return None if isinstance(settings[name], dict) else json.dumps(settings[name])


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> Iterable[str]:
    missing = object()
    return (key for key in {**first, **second} if first.get(key, missing) != second.get(key, missing))


def _bounds(split: InputSplit) -> dict[str, Any]:
    """Where a split lies. Its hosts and versions may differ between two plans of the same input."""
    if isinstance(split, CombineFileSplit):
        return {"parts": list(map(_bounds, split.parts))}
    if type(split) is not FileSplit:  # A subclass may hold anything, a password too.
        return {"digest": digest({**split.to_dict(), "version": None, "hosts": None})}
    exact = {name: at for name in ("first", "stop") if (at := getattr(split, name)) is not None}
    return {"path": without_secrets(split.path), "start": split.start, "length": split.length, **exact}
