"""The settings that a run's results depend on."""

from typing import Any, NamedTuple


class Settings(NamedTuple):
    """By name. A saved plan holds the plain values among `shown`, and only a digest of any other."""

    shown: dict[str, Any]
    hidden: dict[str, Any]  # These may hold credentials.
