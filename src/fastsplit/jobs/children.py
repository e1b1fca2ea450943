"""Child processes that are fed on one pipe and drained on another."""

import fcntl
import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, cast

from fastsplit.errors import ReaderStateError, WorkerError

PIPE_SIZE = 256 << 10  # Wide enough for a batch, and narrow enough to stay in the cache.


class Children:
    """Runs one command many times, from any threads."""

    def __init__(self, command: Sequence[str]) -> None:
        self._command = command
        self._running: set[subprocess.Popen[bytes]] = set()
        self._stopped = False
        self._starting = threading.Lock()  # So that `stop` misses no child.

    def run(self, feed: Callable[[BinaryIO], None], write: Callable[[bytes], object], env: Mapping[str, str]) -> int:
        """The status of a child that reads what `feed` writes. One that stops reading is judged by that alone.

        Its output passes through `write`, since many programs exit with 0 after a write to a full disk.
        """
        with self._starting:
            if self._stopped:
                raise ReaderStateError("the work was stopped")
            child = self._start(env)
        stdin, stdout = cast(BinaryIO, child.stdin), cast(BinaryIO, child.stdout)
        failures: list[BaseException] = []

        def drain() -> None:
            try:
                with stdout:
                    while data := os.read(stdout.fileno(), 1 << 16):
                        write(data)
            except BaseException as error:
                failures.append(error)
                _kill(child)

        drainer = threading.Thread(target=drain, name="fastsplit", daemon=True)
        try:
            drainer.start()
            with suppress(BrokenPipeError):
                feed(stdin)
                stdin.close()
            drainer.join()
            status = child.wait()
        except BaseException:
            _kill(child)  # Before its input closes, or it would take a part of the split for the whole.
            child.wait()
            raise
        finally:
            self._running.discard(child)
            with suppress(BrokenPipeError):
                stdin.close()
        if failures:
            raise failures[0]
        return status

    def stop(self) -> None:
        with self._starting:
            self._stopped = True
        for child in list(self._running):
            _kill(child)

    def _start(self, env: Mapping[str, str]) -> "subprocess.Popen[bytes]":
        try:
            # In a group of its own, so that whatever it starts can be stopped with it.
            child = subprocess.Popen(
                self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, **env}, process_group=0
            )
        except OSError as error:
            raise WorkerError(f"cannot run {self._command[0]!r}: {error.strerror}") from None
        self._running.add(child)
        with suppress(OSError):
            fcntl.fcntl(cast(BinaryIO, child.stdin), fcntl.F_SETPIPE_SZ, PIPE_SIZE)
        return child


def _kill(child: "subprocess.Popen[bytes]") -> None:
    if child.returncode is None:  # Once it has been waited for, its number may be another's.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
