"""What the file systems that run on fsspec's event loop need: care across forks, and bodies read as they come."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from fastsplit.storage.remote.reply import Reply, Version

TURN_SIZE = 1 << 20  # How much of a body one turn on the loop collects.

# Never emptied: if a forked child let go of its parent's, their sockets would leave the epoll set that both share.
_filesystems: dict[tuple[int, str], Any] = {}


def shared_filesystem(key: object, create: Callable[[], Any]) -> Any:
    """This process's one file system for `key`. fsspec's own cache would open one for each thread."""
    from fsspec import asyn, utils

    token = os.getpid(), utils.tokenize(key)
    if token not in _filesystems:
        if asyn.iothread[0] is not None and not asyn.iothread[0].is_alive():
            asyn.reset_lock()  # The loop's thread stayed with the parent.
        _filesystems.setdefault(token, create())
    return _filesystems[token]


def streamed(filesystem: Any, response: Any, version: Version, offset: int) -> Reply:
    """A reply that reads an aiohttp response. Closing it never waits, so any thread may do so."""
    from fsspec.asyn import sync

    async def collect() -> tuple[list[bytes], Exception | None]:
        pieces: list[bytes] = []
        wanted = 1 if version.size is None else TURN_SIZE  # A body of no length may be a live one.
        try:
            while wanted > 0 and (piece := await response.content.readany()):
                pieces.append(piece)
                wanted -= len(piece)
        except Exception as error:
            # aiohttp withholds what came before the error. Without it, a link that always drops early would never do.
            return [*pieces, response.content._read_nowait(-1)], error
        return pieces, None

    def pieces() -> Iterator[bytes]:
        while True:
            collected, error = sync(filesystem.loop, collect)
            yield from collected
            if error is not None:
                raise error
            if not collected:
                return

    # A response that was read to its end has given its connection back already.
    return Reply(version, offset, pieces(), partial(filesystem.loop.call_soon_threadsafe, response.close))
