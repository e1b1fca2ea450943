"""URLs, and the parts of them that must stay out of splits, plans and errors."""

import os
import re
from typing import NamedTuple

WEB = ("http", "https")
S3 = ("s3", "s3a")

_SCHEME = re.compile(r"(?:[a-z]+::)*([a-z][a-z0-9+.-]*)://", re.IGNORECASE | re.ASCII)
# The first form is a password with a bare "/", "?" or "#". It is told from a port by its letters.
_LOGIN = re.compile(r"(?!arn:)([^/?#:@\[]*:(?!\d*(?:[/?#]|$))[^@/?#]*[/?#][^@]*|[^/?#]*)@")
_S3_LOGIN = re.compile(r"(?!arn:)([^/:@]*:[^@]*)@")  # A bucket has no port, and a secret may begin with "1/".
_LABEL = re.compile(r"(?:query|chain)-[0-9a-f]{12}")
_FILE = re.compile(r"file:(?://(?:localhost(?=/))?|(?=/))", re.IGNORECASE)
_ARCHIVES = ("zip", "tar", "libarchive", "reference")  # Their "::" may lead to a bare local path.


class Secret(NamedTuple):
    login: str = ""  # "user:password", as it stood in the URL.
    tail: str = ""  # A query from its "?", or the rest of a chain from its "::".


class Url(NamedTuple):
    """A URL in parts. `origin` and `path` may be shown, and the origin is the key to the secret.

    A label stands for a tail, in the place of a user's name, so that the path ends with the file's suffix:
    `https://host/a.gz?signature=1` is shown as `https://query-0123456789ab@host/a.gz`.
    """

    scheme: str
    user: str  # A label, a name that is no secret, or nothing.
    host: str
    path: str
    secret: Secret

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.user}{'@' * bool(self.user)}{self.host}"

    @property
    def has_label(self) -> bool:
        return _LABEL.fullmatch(self.user) is not None

    def __str__(self) -> str:
        return self.origin + self.path


def remote_scheme(path: str) -> str | None:
    """The scheme of a URL, with any caches that are chained before it, or None for a local path."""
    match = None if path[:1] == "/" else _SCHEME.match(path)
    return None if match is None or match[0].lower() == "file://" else match[0][:-3].lower()


def may_chain(scheme: str) -> bool:
    """Whether a scheme is that of a cache or an archive, which reads through another store."""
    return "::" in scheme or scheme in _ARCHIVES


def local_path(path: str) -> str:
    """The path that a `file:` URL names, or any other path as it is. Escapes count unless the name exists."""
    if path[:1] == "/" or (match := _FILE.match(path)) is None:
        return path
    from urllib.parse import unquote

    path = path[match.end() :]
    return path if os.path.lexists(path) else unquote(path, errors="surrogateescape")


def parse(url: str) -> Url:
    """Take apart a URL for which `remote_scheme` holds."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    target = scheme.rpartition("::")[2]
    is_web = target in WEB
    user = login = tail = ""
    if not is_web and (at := rest.find("::")) >= 0 and (scheme in _ARCHIVES or _SCHEME.match(rest, at + 2)):
        rest, tail = "/" + rest[:at].lstrip("/"), rest[at:]
        user = _label("chain", re.sub(r"://[^/]*@", "://", tail))
    elif match := target in S3 and _S3_LOGIN.match(rest) or _LOGIN.match(rest):
        login, rest = match[1], rest[match.end() :]
        if _LABEL.fullmatch(login) or not is_web and ":" not in login:  # On the web, a lone name is often a token.
            user, login = login, ""
    if is_web:
        rest, _, query = rest.partition("#")[0].partition("?")
        if query:
            user, tail = _label("query", query), f"?{query}"
    host, slash, path = rest.partition("/")
    return Url(scheme, user, host, slash + path, Secret(login, tail))


def _label(kind: str, tail: str) -> str:
    import hashlib

    return f"{kind}-{hashlib.sha256(os.fsencode(tail)).hexdigest()[:12]}"
