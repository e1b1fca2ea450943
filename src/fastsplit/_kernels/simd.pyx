"""Chooses the CPU back end: the fastest, unless FASTSPLIT_BACKEND names another."""

import os

from fastsplit.errors import ConfigError

cdef const Backend* chosen = fs_backends()


cdef const Backend* chosen_backend() nogil:
    return chosen


def available():
    """The names of the back ends that this CPU can run, fastest first."""
    cdef const Backend* backend = fs_backends()
    names = []
    while backend.name:
        names.append(backend.name.decode())
        backend += 1
    return names


def current():
    """The name of the back end in use."""
    return chosen.name.decode()


def use(name):
    """Make scanners that are created from now on use the named back end."""
    global chosen
    names = available()
    if name not in names:
        raise ConfigError(f"this CPU has no back end {name!r}", remedy=f"Choose from {', '.join(names)}")
    chosen = fs_backends() + <int>names.index(name)


use(os.environ.get("FASTSPLIT_BACKEND") or current())
