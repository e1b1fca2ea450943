"""Keeps watch on the readers at work: to show how far they have come, and to stop them."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fastsplit.errors import ReaderStateError
from fastsplit.readers.reader import RecordReader
from fastsplit.storage.ahead import TICK


class Meter:
    """Tells `report`, if there is one, of each further run of input bytes that is done."""

    def __init__(self, report: Callable[[int], object] | None = None) -> None:
        self.report = report
        self._readers: dict[int, RecordReader] = {}
        self._stopped = False

    def add(self, length: int) -> None:
        if self.report is not None:
            self.report(length)

    @contextmanager
    def watch(self, reader: RecordReader, length: int) -> Iterator[RecordReader]:
        """Follow a reader of `length` bytes while the block uses it, and close it afterwards."""
        self._readers[id(reader)] = reader
        try:
            with reader, self._following(reader, length):
                if self._stopped:
                    raise ReaderStateError("the work was stopped")
                yield reader
        finally:
            del self._readers[id(reader)]

    def stop(self) -> None:
        """Close the readers of other threads, which makes their next read fail."""
        self._stopped = True
        for reader in list(self._readers.values()):
            with suppress(Exception):  # A user's reader may object. The reason for stopping matters more.
                reader.close()

    @contextmanager
    def _following(self, reader: RecordReader, length: int) -> Iterator[None]:
        if self.report is None:
            yield
            return
        ended, reported = threading.Event(), 0

        def follow() -> None:
            nonlocal reported
            while not ended.wait(TICK):
                with suppress(Exception):  # The reader may be between two windows.
                    step = max(int(min(reader.progress, 1) * length) - reported, 0)
                    reported += step
                    self.add(step)

        follower = threading.Thread(target=follow, name="fastsplit", daemon=True)
        follower.start()
        try:
            yield
        finally:
            ended.set()
            follower.join()
        self.add(length - reported)


class Bar:
    """A bar on standard error, with bytes, rate and time left."""

    def __init__(self, total: int, done: int) -> None:
        from tqdm import tqdm

        # With tqdm's own thread and lock, a forked worker could inherit a lock that is held.
        quiet: Any = type("tqdm", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
        self._bar = quiet(total=total, initial=done, unit="B", unit_scale=True, miniters=0, dynamic_ncols=True)
        self._lock = threading.Lock()
        self._line_is_open = False

    def update(self, length: int) -> None:
        with self._lock:
            if self._line_is_open:
                self._bar.n += length
            else:
                self._bar.update(length)

    def write_above(self, write: Callable[[bytes], object], data: bytes) -> None:
        """Write to the bar's own terminal. The bar stays away until the line is complete."""
        with self._lock:
            if not self._line_is_open:
                self._bar.clear()
            write(data)
            self._line_is_open = not data.endswith(b"\n")

    def close(self) -> None:
        if self._line_is_open:
            self._bar.disable = True
        self._bar.leave = self._bar.format_dict["elapsed"] > 1 or not sys.stderr.isatty()
        self._bar.close()


@contextmanager
def metering(show: bool, total: int, done: int = 0) -> Iterator[tuple[Meter, Bar | None]]:
    """A meter, and the bar that it drives if one is to be shown."""
    bar = Bar(total, done) if show else None
    try:
        yield Meter(None if bar is None else bar.update), bar
    finally:
        if bar is not None:
            bar.close()
