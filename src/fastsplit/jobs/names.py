"""How splits, URLs and exits are named in messages and in saved plans."""

import re
import signal

from fastsplit.errors import printable
from fastsplit.splits import InputSplit

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^?\s]*\?)(\S*=\S*)")


def without_secrets(text: str) -> str:
    """Drop the user and password of each URL. A query may be a signature or may choose the file, so it is hashed."""
    if "://" not in text:
        return text
    import hashlib

    def hashed(match: re.Match[str]) -> str:
        return match[1] + hashlib.sha256(ascii(match[2]).encode()).hexdigest()[:12]

    return _QUERY.sub(hashed, _USER.sub("", text))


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
