from collections.abc import Iterable

from fastsplit.splits import FileSplit

def planned_split(
    path: str,
    start: int,
    end: int,
    hosts: Iterable[str],
    version: str | None,
    first: int | None = None,
    stop: int | None = None,
) -> FileSplit: ...
