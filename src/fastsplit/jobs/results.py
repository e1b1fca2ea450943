"""The results of `map_splits` in a run folder, and the record of the function that they came from."""

import json
from contextlib import suppress
from typing import Any

from fastsplit.errors import ConfigError, CorruptDataError
from fastsplit.jobs.fingerprint import function_digests
from fastsplit.jobs.folder import RunFolder
from fastsplit.jobs.outcomes import Packed, unpack

SUFFIX = ".pickle"
FUNCTION = "_function.json"


def load_result(folder: RunFolder, name: str) -> Any:
    value, error = unpack(Packed(folder.read(name) or b""), name)
    if error is not None:
        remedy = "Define the classes that it holds, or delete it to have its split done again"
        raise CorruptDataError("the saved result cannot be loaded", str(folder.path / name), None, remedy) from error
    return value


def vet_function(fn: Any, folder: RunFolder) -> None:
    """Refuse to mix the results of two functions. While there are no results, any function may take over."""
    digests, saved = function_digests(fn), _saved_digests(folder)
    if saved is None or not any(name.endswith(SUFFIX) and name.startswith("part-") for name in folder.names()):
        _save_digests(folder, {name: [digest] for name, digest in digests.items()})
    elif changed := [name for name in {**saved, **digests} if digests.get(name) not in saved.get(name, ())]:
        problem = f"the folder has the results of another function, which differs in {', '.join(changed)}"
        remedy = f"Name another output folder or, if those results still hold, delete {FUNCTION} from this one"
        raise ConfigError(problem, str(folder.path), None, remedy)


def note_side_effects(fn: Any, folder: RunFolder) -> None:
    """On threads a function may change what it refers to, such as a cache. It is still the same function."""
    saved = _saved_digests(folder) or {}
    now = function_digests(fn)
    both = {name: sorted({*digests, now.get(name, digests[0])}) for name, digests in saved.items()}
    if both != saved:
        with suppress(OSError):
            _save_digests(folder, both)


def _saved_digests(folder: RunFolder) -> dict[str, list[str]] | None:
    if (data := folder.read(FUNCTION)) is None:
        return None
    try:
        return {name: list(digests) for name, digests in json.loads(data).items()}
    except (AttributeError, TypeError, ValueError):
        remedy = "Delete it if the function is the same"
        raise CorruptDataError("the file is damaged", str(folder.path / FUNCTION), None, remedy) from None


def _save_digests(folder: RunFolder, digests: dict[str, list[str]]) -> None:
    folder.write(FUNCTION, json.dumps(digests).encode() + b"\n")
    folder.sync()
