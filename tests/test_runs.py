"""Run folders, of `map_splits` and of `fastsplit run`: resuming, refusing, and surviving."""

import errno
import functools
import io
import json
import os
import random
import re
import resource
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import fastsplit as fs
from compressed import log_lines
from fastsplit.jobs import processes
from fastsplit.jobs.fingerprint import function_digests
from fastsplit.jobs.run import part_name
from processes import FASTSPLIT, python, started, wait_until
from servers import WebSite
from support import command, run_python

LINES = log_lines(400)


@pytest.fixture(autouse=True)
def forking(monkeypatch):
    monkeypatch.setattr(processes, "UNSAFE_TO_FORK", ())  # Other tests import them.


@pytest.fixture
def path(write):
    return write(LINES, "in/a.log")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def snapshot(folder):
    return {file.name: (file.read_bytes(), file.stat().st_ino, file.stat().st_mtime_ns) for file in folder.iterdir()}


def parts(folder):
    return sorted(folder.glob("part-*"))


def refused(out, kind, words, input_format, fn=list):
    before = snapshot(out)
    with pytest.raises(kind, match=words):
        input_format.map_splits(fn, 2, output_dir=out)
    assert snapshot(out) == before


def test_a_rerun_does_only_what_is_missing(path, out, tmp_path):
    def first_line(reader):
        if reader.split.start > len(LINES) // 3 and not (tmp_path / "mended").exists():
            raise OSError("a passing fault")
        with (tmp_path / "calls").open("a") as calls:
            print(reader.split.start, file=calls)
        return next(reader)

    text = fs.TextInputFormat(path)
    with pytest.raises(OSError, match="passing"):
        text.map_splits(first_line, 1, output_dir=out)
    assert sorted(os.listdir(out)) == ["_function.json", "_lock", "_plan.json", *(f"part-0000{i}.pickle" for i in "01")]
    (tmp_path / "mended").touch()
    expected = [next(text.create_record_reader(split)) for split in text.get_splits(4)]
    assert text.map_splits(first_line, 5, output_dir=out) == expected
    finished = snapshot(out)
    assert text.map_splits(first_line, 2, output_dir=out) == expected
    assert snapshot(out) == finished and "_SUCCESS" in finished
    assert sorted(map(int, (tmp_path / "calls").read_text().split())) == [split.start for split in text.get_splits(4)]


@pytest.mark.parametrize(
    "kind, options, words",
    [
        (fs.TextInputFormat, {"max_split_size": 999}, "max_split_size was null and is 999"),
        (fs.TextInputFormat, {"delimiter": " "}, 'delimiter was not set and is " "'),
        (fs.TextInputFormat, {"delimiter": b" "}, "delimiter"),
        (fs.TextInputFormat, {"skip_header": 1}, "skip_header"),
        (fs.TextInputFormat, {"binary": True}, "binary"),
        (fs.KeyValueTextInputFormat, {}, "the format was"),
    ],
)
def test_other_options_are_refused(path, out, kind, options, words):
    fs.TextInputFormat(path).map_splits(list, 2, output_dir=out)
    refused(out, fs.ConfigError, words, kind(path, **options))


def test_options_that_do_not_touch_the_records_may_change(path, out):
    first = fs.TextInputFormat(path).map_splits(list, 2, output_dir=out)
    assert fs.TextInputFormat(Path(path).parent, mmap=False, threads=1).map_splits(list, output_dir=out) == first


def test_the_options_and_plans_of_subclasses_count(path, out, monkeypatch):
    class Own(fs.KeyValueTextInputFormat):
        def __init__(self, password, **options):
            super().__init__(path, **options)
            self._password = password

        def get_splits(self, num_splits=None):
            return super().get_splits(int(os.getenv("SPLITS", "2")))

    Own("hunter2").map_splits(list, output_dir=out)
    assert b"hunter2" not in (out / "_plan.json").read_bytes()
    refused(out, fs.ConfigError, "_password", Own("other"))
    refused(out, fs.ConfigError, "separator", Own("hunter2", separator=" "))
    monkeypatch.setenv("SPLITS", "3")
    refused(out, fs.ConfigError, "of 2 splits where this has 3", Own("hunter2"))


def rewrite_keeping_the_time(file):
    before = file.stat()
    file.write_bytes(LINES.swapcase())
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def append(file):
    with file.open("ab") as grown:
        grown.write(b"more\n")


@pytest.mark.parametrize(
    "change",
    [
        append,
        rewrite_keeping_the_time,
        lambda file: os.truncate(file, 10),
        lambda file: os.replace(shutil.copy2(file, f"{file}.new"), file),
        lambda file: file.with_name("b.log").write_bytes(b"new\n"),
        Path.unlink,
    ],
)
@pytest.mark.parametrize("finished", [True, False])
def test_changed_input_is_refused(path, out, change, finished):
    text = fs.TextInputFormat(Path(path).parent)
    text.map_splits(list, 2, output_dir=out)
    if not finished:
        parts(out)[3].unlink()
    change(Path(path))
    refused(out, fs.FileChangedError, r"in/[ab]\.log", text)


def test_a_file_that_has_come_to_rest_is_the_same_file(path, out, monkeypatch):
    text = fs.TextInputFormat(path)
    first, version = text.map_splits(list, 2, output_dir=out), text.get_splits()[0].version
    parts(out)[0].unlink()
    monkeypatch.setattr("fastsplit.storage.local.ACTIVE_SECONDS", -100)
    assert text.get_splits()[0].version != version
    assert text.map_splits(list, 2, output_dir=out) == first


def finder(word):
    return lambda reader: sum(word in line for line in reader.values())


def test_another_function_is_refused_until_its_record_is_deleted(path, out):
    text = fs.TextInputFormat(path)
    with pytest.raises(TypeError):
        text.map_splits(finder(None), 2, output_dir=out)
    first = text.map_splits(finder("a"), 2, output_dir=out)  # The failure left no results to mix with.
    assert text.map_splits(finder("a"), output_dir=out) == first
    refused(out, fs.ConfigError, "differs in word.*delete _function.json", text, finder("b"))
    refused(out, fs.ConfigError, "differs in its code", text, lambda reader: 0)
    (out / "_function.json").unlink()
    assert text.map_splits(finder("b"), output_dir=out) == first


def test_a_function_on_threads_may_change_what_it_refers_to(path, out):
    calls = []
    with ThreadPoolExecutor(2) as threads:
        for _ in range(2):
            fs.TextInputFormat(path).map_splits(lambda _: calls.append(1), executor=threads, output_dir=out)
    assert len(calls) == 8


SCRIPT = """
import collections, dataclasses, functools, logging, pathlib, re, threading, numpy
from fastsplit.jobs.fingerprint import function_digests
WORDS, PATTERN, WEIGHTS = {"ant", "bee", "cat"}, re.compile("x+"), numpy.array([1, 77])
OTHERS = logging.getLogger("a"), threading.Lock(), pathlib.Path("here"), collections.Counter(up=1), {"key": [0.5]}
@dataclasses.dataclass
class Row:
    size: int = 10
    def wide(self): return self.size > 20
@functools.cache
def helper(n): return helper(n - 1) if n else 30
def fn(reader, limit=40):
    return [Row(), helper, WORDS, PATTERN, WEIGHTS, OTHERS, [each in {"p", "q", "r"} for each in reader]]
print(function_digests(fn))
"""


def test_what_makes_a_function_the_same_in_another_process():
    def digests(script, seed="1"):
        result = run_python(script, env={**os.environ, "PYTHONHASHSEED": seed})
        assert result.stderr == ""
        return result.stdout

    usual = digests(SCRIPT)
    assert digests("# Moved down.\n" + SCRIPT, seed="2") == usual
    for old in ("bee", "x+", "77", "here", "up=", "0.5", "10", "20", "30", "40", '"q'):
        assert digests(SCRIPT.replace(old, f"{old[:-1]}9{old[-1]}")) != usual, old


def test_the_users_other_modules_and_the_arguments_count(write, tmp_path):
    script = """
        import os, random, sys, lib.config
        from lib.config import helper
        from fastsplit.jobs.fingerprint import function_digests
        print(function_digests(lambda: [lib.config.WORD, helper(), sys.argv[1], random.random(), os.path.join]))
    """
    source = "WORD, UNUSED = 'ant', 'bee'\ndef helper(): return 'cat'"

    def digests(source, argument="a"):
        write(source.encode(), "lib/config.py")
        result = run_python(script, argument, cwd=tmp_path, env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"})
        assert result.stderr == ""
        return result.stdout

    usual = digests(source)
    assert digests(source.replace("bee", "x")) == usual
    assert usual not in (digests(source.replace("ant", "x")), digests(source.replace("cat", "x")), digests(source, "b"))


def test_a_change_counts_however_deep_it_lies():
    def trie(word):
        return functools.reduce(lambda rest, letter: {letter: rest}, reversed(word), {})

    first, second = (function_digests(finder(trie("a" * 2000 + end))) for end in "bc")
    assert first != second


def test_callables_that_are_not_functions():
    class Finder:
        def __init__(self, word):
            self.word = word

        def find(self, reader):
            return self.word

    for make in (lambda word: Finder(word).find, lambda word: functools.partial(finder, word)):
        assert function_digests(make("a")) == function_digests(make("a")) != function_digests(make("b"))


def test_folders_that_are_not_this_runs(path, out, write):
    text = fs.TextInputFormat(path)
    write(b"mine", "out/part-00000")
    refused(out, fs.ConfigError, "files but no plan", text)
    write(b'{"format_version": 2}', "out/_plan.json")
    write(b"", "out/_lock")
    refused(out, fs.ConfigError, "format version 2", text)
    for damaged in (b'{"format_version": 1}', b"[]", b'{"form', b"\xff"):
        write(damaged, "out/_plan.json")
        refused(out, fs.CorruptDataError, "plan is damaged", text)
    with pytest.raises(fs.OutputError):
        text.map_splits(list, output_dir=path)
    with pytest.raises(fs.ConfigError, match="local path"):
        text.map_splits(list, output_dir="memory://out")


def test_the_names_of_many_parts_sort_in_order():
    assert [part_name(99_999, 100_000), part_name(99_999, 100_001)] == ["part-99999", "part-099999"]


def test_a_damaged_result_is_an_error(path, out):
    fs.TextInputFormat(path).map_splits(list, 2, output_dir=out)
    os.truncate(parts(out)[2], 100)
    refused(out, fs.CorruptDataError, "part-00002.pickle.*delete it", fs.TextInputFormat(path))


def test_a_stream_cannot_have_a_run_folder(out):
    stream = io.BytesIO(b"a\n")
    with pytest.raises(fs.ConfigError, match="stream cannot be read again"):
        fs.TextInputFormat(stream).map_splits(list, output_dir=out)
    assert stream.tell() == 0


def test_secrets_stay_out_of_the_folder(path, out):
    url = "https://user:hunter2@localhost/key?signature=hunter3"

    class Remote(fs.TextInputFormat):
        def get_splits(self, num_splits=None):
            return [fs.CombineFileSplit([fs.FileSplit(url, 0, 1)])]

        def create_record_reader(self, split):
            return fs.RecordReader()

    remote = Remote(path, storage_options={"secret": "hunter4"})
    with pytest.raises(NotImplementedError) as caught:
        remote.map_splits(list, output_dir=out / "a")
    assert "localhost/key" in caught.value.__notes__[0] and "hunter" not in caught.value.__notes__[0]
    assert command("run", path, "-o", out / "b", "--", "true", url).returncode == 0
    for folder in out.iterdir():
        saved = b"".join(file.read_bytes() for file in folder.iterdir())
        assert b"splits" in saved and b"hunter" not in saved
    assert json.loads((out / "a" / "_plan.json").read_text())["format_version"] == 1


def test_two_runs_at_once_are_refused(path, out):
    def intrude(reader):
        with pytest.raises(fs.OutputError, match="another run"):
            fs.TextInputFormat(path).map_splits(list, output_dir=out)
        return command("run", path, "-o", out, "--", "cat").stderr

    with ThreadPoolExecutor(1) as thread:
        [message] = fs.TextInputFormat(path, block_size="1M").map_splits(intrude, executor=thread, output_dir=out)
    assert b"another run is using the folder" in message


def test_data_is_on_the_disk_before_it_has_its_name(path, out, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(Path(f"/proc/self/fd/{fd}").readlink().name) or fsync(fd))
    fs.TextInputFormat(path, block_size="1M").map_splits(list, output_dir=out)
    written = ("_plan.json", "_function.json", "part-00000.pickle", "_SUCCESS")
    assert synced == [name for each in written for name in (f"_partial-{each}", "out")]


COPY = """
    import sys, fastsplit as fs
    text = fs.TextInputFormat(sys.argv[1], max_split_size=sys.argv[4], binary=True)
    copy = lambda reader: b"".join(line + b"\\n" for line in reader.values())
    sys.stdout.buffer.writelines(text.map_splits(copy, int(sys.argv[3]), output_dir=sys.argv[2]))
"""


@pytest.fixture(params=["map_splits", "run"])
def copier(request):
    """The command that copies a file by way of a run folder, and a function that gives the copy."""
    if request.param == "map_splits":
        return (lambda *arguments: [*python(COPY), *map(str, arguments)]), lambda out, stdout: stdout

    def run(path, out, workers, size):
        return [*FASTSPLIT, "run", path, "-o", str(out), f"-j{workers}", f"--max-split-size={size}", "--", "cat"]

    return run, lambda out, stdout: b"".join(part.read_bytes() for part in parts(out))


def test_kill_9_at_random_moments(copier, write, out):
    arguments, copy = copier
    data, draw = log_lines(60000), random.Random(0)
    path, kept, kills = write(data), {}, 0
    while kills < 3 or not (out / "_SUCCESS").exists():
        if (out / "_SUCCESS").exists():  # The run outpaced the test.
            shutil.rmtree(out)
            kept = {}
        goal = len(kept) + draw.randrange(25)  # With 0, the kill falls around the saving of the plan.
        with started(*arguments(path, out, draw.randint(1, 3), "8K"), stdout=subprocess.DEVNULL) as process:
            wait_until(lambda: process.poll() is not None or out.exists() and len(parts(out)) >= goal)  # noqa: B023
            time.sleep(draw.random() / 500)
            if process.poll() is None:
                draw.choice([os.kill, os.killpg])(process.pid, 9)
            assert process.wait() in (0, -9), process.stderr.read()
        kills += process.returncode == -9
        now = {part: (part.stat().st_ino, part.stat().st_mtime_ns) for part in parts(out)}
        assert now.items() >= kept.items()
        kept = now
    last = subprocess.run(arguments(path, out, 2, "8K"), capture_output=True, check=True)
    assert copy(out, last.stdout) == data
    assert not list(out.glob("_partial*"))


def test_a_full_disk(copier, write, tmp_path):
    """On a small file system of the test's own or, where the kernel allows none, under a limit on file size."""
    arguments, copy = copier
    data = [log_lines(10), log_lines(20000)]
    write(data[0], "in/a")
    write(data[1], "in/b")
    out, disk = tmp_path / "out", tmp_path / "disk"
    disk.mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = 'mount -t tmpfs -o size=64k none "$0"'
    if shutil.which("unshare") and subprocess.run([*private, mount, disk], capture_output=True).returncode == 0:
        script = f'{mount} && "$@"; status=$?; cp -a "$0/out" "$0/../out"; exit $status'
        line = [*private, script, disk, *arguments(f"{tmp_path}/in", disk / "out", 1, "1G")]
        limit, number = None, errno.ENOSPC
    else:
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
        line, number = arguments(f"{tmp_path}/in", out, 1, "1G"), errno.EFBIG
    full = subprocess.run(line, capture_output=True, preexec_fn=limit)
    assert full.returncode == 1
    assert re.search(f"part-00001.*{os.strerror(number)}. Make room", full.stderr.decode())
    assert [part.stem for part in parts(out)] == ["part-00000"]
    assert not [*out.glob("_partial*"), *out.glob("_SUCCESS")]
    before = parts(out)[0].stat().st_ino
    last = subprocess.run(arguments(f"{tmp_path}/in", out, 2, "1G"), capture_output=True, check=True)
    assert copy(out, last.stdout) == b"".join(data) and parts(out)[0].stat().st_ino == before


def test_a_remote_run_resumes_and_sees_a_change(out):
    with WebSite().started() as site:
        site.query = "signature=hunter3"
        url = site.put("a.log", LINES).replace("://", "://user:hunter2@") + f"?{site.query}"
        text = fs.TextInputFormat(url, binary=True)
        first = text.map_splits(list, 2, output_dir=out)
        assert [line for pairs in first for _, line in pairs] == LINES.splitlines()
        parts(out)[1].unlink()
        assert text.map_splits(list, 1, output_dir=out) == first
        assert b"hunter" not in b"".join(file.read_bytes() for file in out.iterdir())
        site.put("a.log", LINES.swapcase())
        refused(out, fs.FileChangedError, "a.log", text)
