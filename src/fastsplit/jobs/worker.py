"""A worker process. It is sent splits, and answers each with numbers of bytes done and then a packed outcome."""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection

from fastsplit.jobs.job import Job
from fastsplit.jobs.outcomes import Outcome, pack
from fastsplit.jobs.progress import Meter
from fastsplit.storage.ahead import TICK


def serve(connection: Connection, job: Job | None, parent: int, reports: bool) -> None:
    """Work until sent an empty message. A worker that was not forked has no `job`, and is sent it first."""
    # Ctrl-C is for the parent to act on. SIG_IGN would be inherited by the programs that the function starts.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_die_with, args=(parent,), name="fastsplit", daemon=True).start()
    meter = Meter(connection.send if reports else None)
    with suppress(EOFError, ConnectionError):
        pickled = connection.recv_bytes() if job is None else b""
        while (task := connection.recv_bytes()) != b"":
            try:
                job = job or pickle.loads(pickled)
                outcome = job.run(pickle.loads(task), meter)
            except Exception as error:
                outcome = Outcome(error=error)
            flush_output()  # The worker is killed if another split fails.
            connection.send(pack(outcome, job.main_classes if job else frozenset()))
            del outcome


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(TICK)
    os._exit(1)
