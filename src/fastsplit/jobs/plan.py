"""The plan that a run folder keeps, and the reasons to refuse a rerun."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from fastsplit.errors import ConfigError, CorruptDataError, FileChangedError
from fastsplit.jobs.folder import PLAN, RunFolder
from fastsplit.jobs.names import without_secrets
from fastsplit.splits import InputSplit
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
    def of(cls, settings: Mapping[str, Any], num_splits: int | None, splits: Sequence[InputSplit]) -> "Plan":
        versions = {without_secrets(part.path): part.version for split in splits for part in split.parts}
        return cls(_storable(settings), num_splits, [_storable(_bounds(s.to_dict())) for s in splits], versions)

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
            was, now = (
                json.dumps(plan.settings[name]) if name in plan.settings else "not set" for plan in (saved, self)
            )
            raise ConfigError(f"the folder is of another run: {name} was {was} and is {now}", where, None, ANOTHER)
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


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> Iterable[str]:
    missing = object()
    return (key for key in {**first, **second} if first.get(key, missing) != second.get(key, missing))


def _bounds(split: dict[str, Any]) -> dict[str, Any]:
    """A split's `to_dict()`, less what may differ between two plans of the same input."""
    kept = {key: value for key, value in split.items() if key not in ("version", "hosts")}
    return {**kept, "parts": list(map(_bounds, kept["parts"]))} if split.get("type") == "combine" else kept


def _storable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_storable, value))
    return without_secrets(value) if isinstance(value, str) else value
