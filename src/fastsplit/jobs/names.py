"""How paths, splits and exits are named in messages and in saved plans."""

import signal

from fastsplit.errors import printable
from fastsplit.splits import InputSplit
from fastsplit.storage import urls


def without_secrets(path: str) -> str:
    """Listings give no URL with credentials, but a subclass may make splits of its own."""
    return path if urls.remote_scheme(path) is None else str(urls.parse(path))


def split_name(number: int, split: InputSplit) -> str:
    parts = split.parts
    text = f"{without_secrets(parts[0].path)}:{parts[0].start}+{parts[0].length}" if parts else str(split)
    more = f" and {len(parts) - 1} more" if len(parts) > 1 else ""
    return printable(f"split {number} ({text}{more})")


def ending(status: int) -> str:
    """How a process ended, from its status as `subprocess` gives it."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"
