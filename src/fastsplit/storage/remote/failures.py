"""Turns the libraries' errors into ours, without the credentials that they may quote."""

import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NoReturn
from urllib.parse import quote, quote_plus, unquote

from fastsplit.errors import (
    ConfigError,
    FastsplitError,
    InputError,
    InputIsADirectoryError,
    InputNotFoundError,
    InputPermissionError,
    MissingExtraError,
)
from fastsplit.storage.ahead import TICK, heed_dismissal

DELAYS = (0, 0.2, 1, 3, 6)  # Seconds before each new try. Progress starts the count again.

_HARMLESS_OPTIONS = ("endpoint_url", "region_name", "host", "profile", "user")
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]+")


class PassingError(InputError):
    """A failure that another try may not meet."""


def wait_to_retry(failures: int, error: InputError) -> None:
    """Sleep after failure number `failures`, counted from 0, or give up."""
    if failures >= len(DELAYS):
        give_up(error)
    end = time.monotonic() + DELAYS[failures]
    while (left := end - time.monotonic()) > 0:
        time.sleep(min(left, TICK))  # A signal that another thread received wakes no one.
        heed_dismissal()


def give_up(error: InputError) -> NoReturn:
    _raise_alone(InputError(error.problem, error.path, error.offset, "Check the server and the network, and try again"))


def http_error(status: int, path: str) -> InputError:
    problem = f"the server answers with status {status}"
    if status in (404, 410):
        return InputNotFoundError(problem, path, None, "Check the path")
    if status in (401, 403):
        return _refused(problem, path)
    return (PassingError if status >= 500 or status in (408, 429) else InputError)(problem, path)


def _refused(problem: str, path: str) -> InputError:
    return InputPermissionError(problem, path, None, "Check the credentials in storage_options= or the URL")


@contextmanager
def translated(path: str, secrets: Iterable[Any]) -> Iterator[None]:
    """Raise any error as one of ours, with no text from `secrets` in it and no other error chained to it."""
    try:
        yield
    except FastsplitError as error:
        _raise_alone(error)
    except MemoryError:
        raise
    except Exception as error:
        _raise_alone(_translate(error, _scrubbed(str(error), secrets).rstrip("."), path))


def _raise_alone(error: Exception) -> NoReturn:
    try:
        raise error from None
    finally:
        error.__context__ = None  # `from None` only hides it, and error reporters look anyway.


def _translate(error: Exception, text: str, path: str) -> FastsplitError:
    problem = f"{type(error).__name__}: {text}" if text else type(error).__name__
    if (status := getattr(getattr(error, "response", None), "status_code", None)) is not None:
        return http_error(status, path)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return InputNotFoundError("no such file or directory", path, None, "Check the path")
    if isinstance(error, IsADirectoryError):
        return InputIsADirectoryError("it is a directory", path, None, "Name a file")
    if isinstance(error, PermissionError) or re.search("Credentials|Authentication", type(error).__name__):
        return _refused(problem, path)
    if isinstance(error, ImportError):
        return MissingExtraError(text, path, None, "Install the fsspec package for this kind of URL")
    if isinstance(error, TypeError | ValueError | KeyError) and not isinstance(error, OSError):
        return ConfigError(problem, path, None, "Check the URL and storage_options=")
    return PassingError(problem, path)


def _scrubbed(text: str, secrets: Iterable[Any]) -> str:
    words = {word for secret in _texts(list(secrets)) for word in (secret, *re.split(r"[\s:]", secret))}
    forms = {form for word in words if len(word) > 3 for form in (word, quote(word), quote_plus(word), unquote(word))}
    text = _URL_SECRETS.sub("", text)
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***")
    return text


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str | bytes):
        yield value if isinstance(value, str) else value.decode("ascii", "replace")
    elif isinstance(value, Mapping):
        yield from _texts([each for name, each in value.items() if name not in _HARMLESS_OPTIONS])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _texts(each)
