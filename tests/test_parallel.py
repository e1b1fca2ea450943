"""`map_splits` on its own processes and on executors."""

import io
import multiprocessing
import os
import pickle
import re
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import pytest

import fastsplit as fs
from compressed import log_lines, save
from fastsplit.jobs import processes, progress
from processes import await_deaths, await_ids, python, started, wait_until
from samples import CODECS, FORMATS, sample
from support import run_python


@pytest.fixture
def forking(monkeypatch):
    monkeypatch.setattr(processes, "UNSAFE_TO_FORK", ())  # Other tests import them.


@pytest.fixture(params=["forks", "interpreters", "process pool", "threads"])
def how(request, monkeypatch):
    """The keywords for each way to run."""
    monkeypatch.setattr(processes, "_can_fork", lambda: request.param == "forks")
    if request.param in ("forks", "interpreters"):
        yield {"workers": 2}
    else:
        with (ThreadPoolExecutor if request.param == "threads" else ProcessPoolExecutor)(2) as executor:
            yield {"executor": executor}


on_processes = pytest.mark.parametrize("how", ["forks", "interpreters", "process pool"], indirect=True)


@pytest.fixture
def text(write):
    """Ten splits of ten lines. The first line of all is "000", and of split 3 "031"."""
    return fs.TextInputFormat(write(b"".join(b"%03d\n" % i for i in range(100))), max_split_size=40)


def joined(lists):
    return [item for each in lists for item in each]


def shown(error):
    return "".join(traceback.format_exception(error))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("name", FORMATS)
def test_results_joined_are_the_input(forking, tmp_path, name, codec):
    input_format = sample(tmp_path / "in", name, codec)
    first = input_format.map_splits(list, 2, output_dir=tmp_path / "out")
    assert joined(first) == list(input_format.records()) != []
    (tmp_path / "out" / "part-00000.pickle").unlink()
    assert input_format.map_splits(list, 3, output_dir=tmp_path / "out") == first


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_travels_with_a_lambda(how, tmp_path, name):
    input_format, mark = sample(tmp_path, name, "zstd"), "closure"
    results = input_format.map_splits(lambda reader: [(mark, pair) for pair in reader], **how)
    assert joined(results) == [(mark, pair) for pair in input_format.records()]


def test_the_plan_is_the_formats_own_or_has_enough_for_all(forking, text):
    assert text.map_splits(lambda reader: reader.split, 3) == text.get_splits()
    unsized = fs.TextInputFormat(text.get_splits()[0].path)
    ids = unsized.map_splits(lambda reader: os.getpid(), 3)
    assert len(ids) >= 12 and len(set(ids)) == 3 and os.getpid() not in ids
    assert fs.TextInputFormat([]).map_splits(list) == []


def test_a_format_and_classes_made_on_the_spot(how):
    @dataclass
    class Total:
        value: int

    class Numbers(fs.RecordReader):
        def __init__(self, split):
            self.split = split

        def __iter__(self):
            return enumerate(range(self.split.start, self.split.end))

    class Ranges(fs.InputFormat):
        def get_splits(self, num_splits=None):
            return [fs.FileSplit("range", 0, 5), fs.FileSplit("range", 5, 5)]

        def create_record_reader(self, split):
            return Numbers(split)

    assert Ranges().map_splits(lambda reader: Total(sum(reader.values())), **how) == [Total(10), Total(35)]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_script_needs_no_main_guard(tmp_path, text, method):
    script = tmp_path / "script.py"
    script.write_text(
        f"""
import dataclasses, multiprocessing, sys, fastsplit as fs
multiprocessing.set_start_method({method!r})
print("top")
@dataclasses.dataclass
class Count:
    lines: int
def count(reader):
    print("worker")
    return Count(reader.count())
print(fs.TextInputFormat(sys.argv[1], block_size=400).map_splits(count, output_dir=sys.argv[2]) == [Count(100)])
"""
    )
    for expected in (b"top\nworker\nTrue\n", b"top\nTrue\n"):
        with started(sys.executable, script, text.get_splits()[0].path, tmp_path / "out") as process:
            assert process.communicate() == (expected, b"")


def test_a_library_whose_threads_a_fork_would_lose(text):
    code = """
        import sys, polars as pl, fastsplit as fs
        def distinct(reader):
            return len(pl.from_arrow(reader.to_arrow().read_all()).groupby("value").count().sort("value"))
        text = fs.TextInputFormat(sys.argv[1], max_split_size=200)
        print(distinct(text.reader()), text.map_splits(distinct))
    """
    assert run_python(code, text.get_splits()[0].path).stdout == "100 [51, 49]\n"


def test_inside_a_daemon_process(text):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(text.map_splits, [list]) == text.map_splits(list)


def test_an_error_keeps_its_type_and_traceback_and_names_its_split(how, text):
    class Odd(LookupError):
        def __init__(self, line, why):
            super().__init__(f"{line} is {why}")
            self.line = line

    def look_closely(reader):
        if "035" in reader.values():
            raise Odd("035", "odd")

    with pytest.raises(Odd, match="^035 is odd$") as caught:
        text.map_splits(look_closely, **how)
    assert caught.value.line == "035"
    assert f"split 3 ({text.get_splits()[3]})" in shown(caught.value)
    assert ", in look_closely" in shown(caught.value)
    assert not multiprocessing.active_children() or "executor" in how


@pytest.mark.parametrize(
    "fn, kind, words",
    [
        (lambda reader: next(iter(())), StopIteration, ""),
        (lambda reader: open("/no/such"), FileNotFoundError, "No such file or directory: '/no/such'"),  # noqa: SIM115
        (lambda reader: b"\xff".decode(), UnicodeDecodeError, "can't decode byte 0xff"),
        (lambda reader: sys.exit(0), fs.WorkerError, "sys.exit(0)"),
    ],
)
def test_errors_of_the_interpreter(how, text, fn, kind, words):
    with pytest.raises(kind) as caught:
        text.map_splits(fn, **how)
    assert words in str(caught.value) and "In split " in shown(caught.value)


def test_an_error_of_the_input(how, write):
    path = write(b"fine\n" * 10 + b"\xff\n")
    with pytest.raises(fs.DecodeError) as caught:
        fs.TextInputFormat(path).map_splits(list, **how)
    assert (caught.value.path, caught.value.offset) == (path, 50)


@on_processes
def test_what_cannot_be_pickled(how, text):
    lock = threading.Lock()

    def fail(reader):
        raise ValueError(threading.Lock())

    with pytest.raises(fs.ConfigError, match="cannot be sent to another process.*ThreadPoolExecutor"):
        text.map_splits(lambda reader: lock.locked(), **how)
    with pytest.raises(fs.WorkerError, match="result cannot be pickled"):
        text.map_splits(lambda reader: reader.values(), **how)
    with pytest.raises(fs.WorkerError, match="raised ValueError") as caught:
        text.map_splits(fail, **how)
    assert ", in fail" in shown(caught.value)


def test_an_executor_in_this_process_pickles_nothing(text):
    class Immediate(Executor):
        def submit(self, fn):
            future = Future()
            future.set_result(fn())
            return future

    lock = threading.Lock()
    assert text.map_splits(lambda reader: lock, executor=Immediate()) == [lock] * 10


@on_processes
@pytest.mark.parametrize("die", [lambda: os.kill(os.getpid(), signal.SIGKILL), lambda: os._exit(0)])
def test_a_dead_worker_is_an_error(how, text, die):
    words = "a worker of the executor died" if "executor" in how else r"split 3 .* (signal 9|status 0)"
    with pytest.raises(fs.WorkerError, match=words):
        text.map_splits(lambda reader: "035" in reader.values() and die(), **how)


def test_a_dead_worker_whose_child_lives_on(forking, text, monkeypatch):
    monkeypatch.setattr(processes, "GRACE", 3600)
    reading, writing = os.pipe()

    def die(reader):
        os.close(writing)
        if os.fork() == 0:
            os.read(reading, 1)
        os._exit(3)

    try:
        with pytest.raises(fs.WorkerError, match="status 3"):
            text.map_splits(die, 1)
    finally:
        os.close(reading)
        os.close(writing)


def test_an_error_stops_workers_that_are_busy(forking, text):
    with pytest.raises(ZeroDivisionError):
        text.map_splits(lambda reader: time.sleep(3600) if reader.split.start else 1 / 0, 2)
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("send, number", [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, 9)])
def test_workers_end_with_their_caller(text, tmp_path, send, number):
    code = """
        import os, signal, sys, time, fastsplit as fs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def hang(reader):
            open(f"{sys.argv[2]}/{os.getpid()}", "w").close()
            time.sleep(3600)
        fs.TextInputFormat(sys.argv[1]).map_splits(hang, 2)
    """
    (tmp_path / "ids").mkdir()
    with started(*python(code), text.get_splits()[0].path, tmp_path / "ids") as process:
        ids = await_ids(tmp_path / "ids", 2)
        send(process.pid, number)
        await_deaths(ids)
        assert process.communicate()[1].count(b"Traceback") == (number == signal.SIGINT)
        assert process.returncode == -number


@pytest.mark.parametrize("when", ["before", "after_in_parent"])
def test_ctrl_c_during_a_fork(text, when):
    code = f"""
        import os, signal, sys, fastsplit as fs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.register_at_fork({when}=lambda: signal.raise_signal(signal.SIGINT))
        try:
            fs.TextInputFormat(sys.argv[1]).map_splits(list, 2)
        except KeyboardInterrupt:
            os.wait()
    """
    assert "No child processes" in run_python(code, text.get_splits()[0].path).stderr


def test_the_tasks_of_a_broken_executor_are_left_for_it_to_fail(text):
    futures = []

    class Breaking(Executor):
        def submit(self, task):
            if futures:
                raise BrokenExecutor
            futures.append(Future())
            return futures[0]

    with pytest.raises(fs.WorkerError, match="split 0"):
        text.map_splits(list, executor=Breaking())
    futures[0].set_exception(BrokenExecutor())


def test_an_error_stops_the_threads_of_an_executor_and_leaves_it_open(text):
    begun = []

    def read_for_ever(reader):
        begun.append(reader)
        if reader.split.start == 0:
            wait_until(lambda: len(begun) > 1)
            raise KeyboardInterrupt
        while True:
            reader.count()

    with ThreadPoolExecutor(2) as executor:
        with pytest.raises(KeyboardInterrupt):
            text.map_splits(read_for_ever, executor=executor)
        assert executor.submit(int).result() == 0
    assert len(begun) <= 3


def test_streams_are_read_by_the_caller(how, write):
    path = write(b"file\n")
    with open(path, "rb") as file:
        mixed = fs.TextInputFormat([io.BytesIO(b"memory\n"), path, file], max_split_size=100)
        assert mixed.map_splits(lambda reader: list(reader.values()), **how) == [["memory"], ["file"], ["file"]]


def test_standard_input():
    code = 'import fastsplit as fs; print(fs.TextInputFormat("-").map_splits(lambda reader: reader.count()))'
    assert run_python(code, input="a\nb\n").stdout == "[2]\n"


def test_workers_share_the_cores(forking, write, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    path = save(write, "zstd", *(log_lines(30000, seed=seed) for seed in range(16)))

    def decoders(reader):
        before = threading.active_count()
        return max((threading.active_count() - before for _ in reader.batches()), default=0)

    packed = fs.TextInputFormat(path, block_size=os.path.getsize(path) // 4)
    assert [max(packed.map_splits(decoders, workers)) for workers in (4, 2)] == [0, 2]
    assert max(fs.TextInputFormat(path, threads=3).map_splits(decoders, 4)) > 0


def test_a_large_job_is_not_sent_with_every_task(write):
    sizes, table = [], os.urandom(1 << 20)

    class Measuring(ProcessPoolExecutor):
        def submit(self, task):
            sizes.append(len(pickle.dumps(task)))
            return super().submit(task)

    text = fs.TextInputFormat(write(b"line\n" * 200), max_split_size=5)
    with Measuring(1) as executor:  # Of two, either may be the one to take a task that brings the job.
        assert sum(text.map_splits(lambda reader: reader.count() * len(table), executor=executor)) == 200 << 20
    assert [size > 1 << 20 for size in sizes] == [True] + [False] * 199


def test_workers_that_come_late_are_sent_the_job(write):
    table = os.urandom(1 << 20)
    text = fs.TextInputFormat(write(b"a\nb\n"), max_split_size=2)
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:
        assert text.map_splits(lambda reader: len(table), executor=executor) == [1 << 20] * 2


def test_the_bar_shows_bytes_rate_and_time_left(how, text, capfd):
    text.map_splits(list, **how)
    assert capfd.readouterr() == ("", "")
    text.map_splits(list, progress=True, **how)
    assert re.search(r"100%.* 400/400 \[\d\d:\d\d<00:00, .*(B/s|s/B)\]", capfd.readouterr().err)


def test_the_bar_moves_within_a_split(forking, write, tmp_path, monkeypatch):
    monkeypatch.setattr(progress.Bar, "update", lambda _, length: (tmp_path / f"moved-{length}").touch())

    def read_half(reader):
        next(reader)
        wait_until((tmp_path / "moved-2").exists)
        return os.listdir(tmp_path)

    assert "moved-4" not in fs.TextInputFormat(write(b"a\nb\n"), block_size=4).map_splits(read_half, progress=True)[0]


@pytest.mark.parametrize("arguments", [{"fn": None}, {"workers": 0}, {"executor": ThreadPoolExecutor}])
def test_bad_arguments(text, arguments):
    with pytest.raises(fs.ConfigError):
        text.map_splits(**{"fn": list, **arguments})
