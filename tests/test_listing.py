import errno
import logging
import os
import pickle
from pathlib import Path

import pytest

import fastsplit as fs
from support import run_python

NAMES = "a.log b.log c.txt 10 9 B _SUCCESS .hidden q1 q[1] x,y sub/d.log sub/deep/e.log sub/_tmp/f.log _work/g.log"


@pytest.fixture
def listed(write, tmp_path):
    for name in NAMES.split():
        write(name.encode(), name)

    def listed(*paths, **options):
        files = fs.TextInputFormat([f"{tmp_path}/{path}" for path in paths], **options).list_status()
        return " ".join(str(Path(file.path).relative_to(tmp_path)) for file in files)

    return listed


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.log", "a.log b.log"),
        ("?", "9 B"),
        ("[a-b].*", "a.log b.log"),
        ("[!a].log", "b.log"),
        ("[^ab].*", "c.txt"),
        ("{b,a,missing,a}.log", "a.log b.log"),
        ("{c.txt,sub/{d,deep/e}.log}", "c.txt sub/d.log sub/deep/e.log"),
        ("q[1]", "q[1]"),
        ("q[12]", "q1"),
        (r"q\[*", "q[1]"),
        ("x,y", "x,y"),
        ("_SUCCESS", "_SUCCESS"),
        ("*/g.log", "_work/g.log"),
        ("**/*.log", "a.log b.log sub/d.log sub/deep/e.log"),
        ("sub/**", "sub/d.log sub/deep/e.log"),
        ("s*/d*", "sub/d.log sub/deep/e.log"),
        ("sub/deep/", "sub/deep/e.log"),
    ],
)
def test_paths_and_patterns(listed, pattern, expected):
    assert listed(pattern) == expected


def test_directories_are_sorted_and_hide_hidden_names(listed):
    assert listed("", recursive=True) == "10 9 B a.log b.log c.txt q1 q[1] sub/d.log sub/deep/e.log x,y"


def test_items_keep_their_order_and_may_repeat(listed):
    assert listed("c.txt", "*.log", "c.txt") == "c.txt a.log b.log c.txt"


def test_path_filter(listed):
    assert listed("", path_filter=lambda path: path.endswith(".log")) == "a.log b.log"
    assert listed("sub", path_filter=lambda path: path.endswith(".log"), recursive=True) == "sub/d.log sub/deep/e.log"


@pytest.mark.parametrize(
    ("path", "kind", "message"),
    [
        ("missing", FileNotFoundError, "missing: no such file"),
        ("a.log/x", FileNotFoundError, "no such file"),
        ("*.csv", FileNotFoundError, "matches no files"),
        ("_S*", FileNotFoundError, "matches no files"),
        ("sub", IsADirectoryError, "sub/deep: .*recursive=True"),
        ("a[", ValueError, "never closed"),
        ("a{b", ValueError, "never closed"),
        ("[z-a]", ValueError, "bad character range"),
    ],
)
def test_bad_paths_say_what_is_wrong(listed, path, kind, message):
    with pytest.raises(kind, match=message) as caught:
        listed(path)
    assert isinstance(caught.value, fs.FastsplitError)


def test_an_unreadable_file(write):
    path = write(b"secret\n")
    os.chmod(path, 0)
    code = """
        import os, sys, fastsplit as fs
        directory, name = os.path.split(sys.argv[1])
        os.chmod(directory, 0o755)
        os.chdir(directory)
        if os.geteuid() == 0:
            os.seteuid(65534)
        try:
            list(fs.LineRecordReader(fs.FileSplit(name, 0, 7)))
        except PermissionError as error:
            print(type(error).__name__, error)
    """
    assert run_python(code, path).stdout == "InputPermissionError input: Permission denied. Check its permissions.\n"


def test_links_loops_and_pipes_in_a_directory(write, tmp_path):
    write(b"a\n", "sub/a")
    (tmp_path / "link").symlink_to("sub/a")
    (tmp_path / "broken").symlink_to("nowhere")
    (tmp_path / "itself").symlink_to("itself")
    (tmp_path / "sub" / "up").symlink_to("..")
    os.mkfifo(tmp_path / "pipe")
    assert list(fs.read_lines(tmp_path, recursive=True)) == list(fs.read_lines(tmp_path / "**")) == ["a", "a"]


@pytest.mark.parametrize("name", ["with space", "co:lon", "new\nline", os.fsdecode(b"\xff\xfe"), "-", "a*b", "é"])
def test_odd_names(write, tmp_path, name):
    path = write(b"x\n", name)
    for given in (path, os.fsencode(path), Path(path), tmp_path, tmp_path / "*"):
        [split] = fs.TextInputFormat(given).get_splits()
        assert split.path == path
        assert list(fs.LineRecordReader(fs.InputSplit.from_dict(split.to_dict()))) == [(0, "x")]


def test_splits_do_not_depend_on_the_working_directory(write, tmp_path, monkeypatch):
    write(b"x\n", "a")
    monkeypatch.chdir(tmp_path)
    input = fs.TextInputFormat("./a")
    monkeypatch.chdir("/")
    assert [str(split) for split in input.get_splits()] == [f"{tmp_path}/a:0+2"]


def test_an_empty_directory_has_no_splits(tmp_path):
    input = fs.TextInputFormat(tmp_path)
    assert (input.get_splits(), list(input.values()), input.count()) == ([], [], 0)


def test_the_numbers_of_files_and_splits_are_logged(write, caplog):
    with caplog.at_level(logging.INFO, "fastsplit"):
        fs.TextInputFormat([write(b"x" * 30, "a"), write(b"", "b")], max_split_size=10).get_splits()
    assert caplog.messages == ["Total input files to process: 2", "Number of splits: 4"]


@pytest.mark.parametrize("name", ["run[1]", "run?", "run*", "run{1,2}", "run{", "ru\\n1", "run[1]/run[1]"])
def test_a_directory_that_exists_is_no_pattern(write, tmp_path, monkeypatch, name):
    write(b"right", f"{name}/a.log")
    write(b"wrong", "run1/a.log")
    monkeypatch.chdir(tmp_path / name)
    assert list(fs.read_lines(["*.log", "{a,b}.log", tmp_path / name / "**"])) == ["right"] * 3


def test_a_pattern_is_no_path_filter():
    with pytest.raises(fs.ConfigError, match="path_filter must be a function"):
        fs.TextInputFormat("logs", path_filter="*.log")


def test_a_missing_file_has_the_usual_errno(listed):
    with pytest.raises(FileNotFoundError) as caught:
        listed("missing")
    assert caught.value.errno == pickle.loads(pickle.dumps(caught.value)).errno == errno.ENOENT
