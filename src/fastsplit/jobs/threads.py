"""Runs work on threads, while the caller's stays free to act on a failure or a signal."""

from collections.abc import Callable
from queue import SimpleQueue

from fastsplit.storage.ahead import Worker, take


def on_threads(work: Callable[[], None], count: int, stop: Callable[[], None], grace: float | None = None) -> None:
    """Call `work` on `count` threads. At the first exception, call `stop`, give them `grace` seconds, and raise it."""
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def report() -> None:
        try:
            work()
        except BaseException as error:
            endings.put(error)
        else:
            endings.put(None)

    threads = [Worker(report) for _ in range(count)]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            if (error := take(endings)) is not None:
                raise error
    except BaseException:
        for thread in threads:
            thread.dismissed = True
        stop()
        raise
    finally:
        for thread in filter(Worker.is_alive, threads):
            thread.join(grace and grace / count)
