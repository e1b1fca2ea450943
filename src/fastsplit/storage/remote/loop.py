"""What the file systems that run on fsspec's event loop need: care across forks, and bodies read as they come.

This reaches into asyncio and aiohttp, whose versions are pinned, where they offer no public way.
"""

import os
import select
import sys
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from fastsplit.storage.ahead import take
from fastsplit.storage.remote.reply import Reply, Version

T = TypeVar("T")

TURN_SIZE = 1 << 20  # How much of a body one turn on the loop collects.

# A forked child keeps its parent's too, as closing them would end their TLS sessions.
_filesystems: dict[tuple[int, str], Any] = {}


def _leave_parents_loop() -> None:
    """In a forked child, make way for a new loop: the thread of fsspec's stayed with the parent."""
    asyn = sys.modules.get("fsspec.asyn")
    thread = getattr(asyn, "iothread", [None])[0]
    if asyn is None or thread is None or thread.is_alive():
        return
    loop = asyn.loop[0]
    # fsspec closes its sessions at exit. It would wait for the loop, and then take the parent's sockets out of the
    # epoll set that both processes share.
    with suppress(AttributeError), select.epoll() as own:
        os.dup2(own.fileno(), loop._selector.fileno(), inheritable=False)
        loop._thread_id = None
    asyn.reset_lock()


os.register_at_fork(after_in_child=_leave_parents_loop)
_leave_parents_loop()


def shared_filesystem(key: object, create: Callable[[], Any]) -> Any:
    """This process's one file system for `key`. fsspec's own cache would open one for each thread."""
    from fsspec.utils import tokenize

    token = os.getpid(), tokenize(key)
    if token not in _filesystems:
        _filesystems.setdefault(token, create())
    return _filesystems[token]


def run(filesystem: Any, work: Coroutine[Any, Any, T]) -> T:
    """Do `work` on the loop. fsspec's `sync` can be a second late for Ctrl-C, and leaves the work running."""
    import asyncio

    done: SimpleQueue[Future[T]] = SimpleQueue()
    future = asyncio.run_coroutine_threadsafe(work, filesystem.loop)
    try:
        future.add_done_callback(done.put)
        return take(done).result()
    finally:
        future.cancel()


def streamed(filesystem: Any, response: Any, version: Version, offset: int) -> Reply:
    """A reply that reads an aiohttp response. Closing it never waits, so any thread may do so."""
    body = response.content
    if body.at_eof():
        return Reply(version, offset, iter(()))
    if body.is_eof() and not body._protocol._reading_paused:  # It has all come, and the loop is done with it.
        return Reply(version, offset, iter(list(body._buffer)))

    async def collect() -> tuple[list[bytes], Exception | None, bool]:
        pieces: list[bytes] = []
        wanted = 1 if version.size is None else TURN_SIZE  # A body of no length may be a live one.
        try:
            while wanted > 0 and (piece := await body.readany()):
                pieces.append(piece)
                wanted -= len(piece)
        except Exception as error:
            # aiohttp withholds what came before the error. Without it, a link that always drops early would never do.
            return [*pieces, body._read_nowait(-1)], error, True
        return pieces, None, body.at_eof()

    def pieces() -> Iterator[bytes]:
        has_ended = False
        while not has_ended:
            collected, error, has_ended = run(filesystem, collect())
            yield from collected
            if error is not None:
                raise error

    filesystem.loop.call_soon_threadsafe(_regulate, response)
    # Closing does nothing to a response that was read to its end, which has given its connection back.
    return Reply(version, offset, pieces(), partial(filesystem.loop.call_soon_threadsafe, response.close))


def discard(filesystem: Any, response: Any) -> None:
    """Let go of a response whose body is not wanted."""
    filesystem.loop.call_soon_threadsafe(_regulate, response)
    filesystem.loop.call_soon_threadsafe(response.close)


def _regulate(response: Any) -> None:
    """Set how a body flows from its socket."""
    body = response.content
    if body.at_eof():  # An empty one has no protocol.
        return
    protocol = body._protocol
    # If the last bytes fill the buffer, aiohttp pauses the connection and gives it back so. The next request on it
    # would get no answer until this body is read.
    body.on_eof(lambda: protocol._reading_paused and protocol.resume_reading())
    # Each call on the socket takes the GIL from the reader, so make them few.
    body._low_water, body._high_water = TURN_SIZE, 2 * TURN_SIZE
    if hasattr(protocol.transport, "max_size"):
        protocol.transport.max_size = TURN_SIZE
