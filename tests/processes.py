"""Starting, watching and awaiting the processes of a test."""

import contextlib
import os
import pty
import subprocess
import sys
import termios
import textwrap
import time
from pathlib import Path

FASTSPLIT = (sys.executable, "-m", "fastsplit")


def python(code):
    return sys.executable, "-c", textwrap.dedent(code)


@contextlib.contextmanager
def started(*command, **options):
    """A process in a session of its own, which does not outlive the block."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)


def await_ids(folder, count):
    """The ids of `count` processes, once each has made a file of that name in `folder`."""
    wait_until(lambda: len(os.listdir(folder)) >= count)
    return list(map(int, os.listdir(folder)))


def await_deaths(ids):
    def is_dead(id):
        try:
            return Path(f"/proc/{id}/stat").read_text().rpartition(") ")[2][0] == "Z"
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_until(lambda: all(map(is_dead, ids)))


def await_work(id, seconds):
    """Wait until a process has had that much more CPU time, however busy the machine is."""

    def used():
        user, system = Path(f"/proc/{id}/stat").read_text().rpartition(") ")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    goal = used() + seconds
    wait_until(lambda: used() >= goal)


def signal_a_side_thread(id, number):
    """Any thread of a process may be the one to receive a signal. Linux prefers the one whose id is given."""

    def side_threads():
        return set(map(int, os.listdir(f"/proc/{id}/task"))) - {id}

    wait_until(side_threads)
    os.kill(min(side_threads()), number)


def on_terminal(*command, stdout=None):
    """What a command shows on a terminal that is its standard error and, by default, its output."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 100))
    shown = b""
    with started(*command, stdout=stdout or theirs, stderr=theirs) as process, open(ours, "rb", 0) as terminal:
        os.close(theirs)
        with contextlib.suppress(OSError):  # How a terminal says that it has no more writers.
            while data := terminal.read(4096):
                shown += data
        assert process.wait() == 0, shown
    return shown.decode()
