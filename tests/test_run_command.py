"""`fastsplit run`, and the progress bar of the command."""

import os
import re
import signal
import subprocess

import pytest

from compressed import log_lines
from processes import FASTSPLIT, await_deaths, await_ids, on_terminal, signal_a_side_thread, started
from samples import CODECS, FORMATS, sample
from support import command

LINES = log_lines(100000)  # Each of 8 splits is larger than a usual pipe.


@pytest.fixture
def path(write):
    return write(LINES)


def output(*arguments, **options):
    result = command("run", *arguments, **options)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout


def failure(*arguments, **options):
    result = command("run", *arguments, **options)
    assert result.returncode == 1 and b"Traceback" not in result.stderr
    return result.stderr.decode()


@pytest.mark.parametrize("name, codec", [*((name, "plain") for name in FORMATS), *(("csv", c) for c in CODECS[1:])])
def test_the_command_gets_each_record_once(tmp_path, name, codec):
    input_format = sample(tmp_path / "in", name, codec)
    options = [f"--{option.replace('_', '-')}={value}" for option, value in FORMATS[name][1].items()]
    arguments = [tmp_path / "in", "--format", "text" if name == "delimited" else name, *options, "-j3"]
    if name == "keyvalue":
        expected = "".join(f"{key}\t{value}\n" for key, value in input_format.records()).encode()
    elif name == "fixed":
        expected = b"".join(input_format.values())
    else:
        expected = "".join(value + FORMATS[name][1].get("delimiter", "\n") for value in input_format.values()).encode()
    assert output(*arguments, "--", "cat") == expected
    assert output(*arguments, "-o", tmp_path / "out", "--", "cat") == b""
    assert b"".join(part.read_bytes() for part in sorted(tmp_path.glob("out/part-*"))) == expected


def test_outputs_are_in_order_when_the_first_split_ends_last(path, tmp_path):
    script = """
        if [ "$FASTSPLIT_SPLIT" = 0 ]; then read line < gate; fi
        cat; head -c 5000000 /dev/zero
        if [ "$FASTSPLIT_SPLIT" = 2 ]; then echo > gate; fi
    """
    os.mkfifo(tmp_path / "gate")
    result = output(path, "-j2", "--num-splits=3", "--", "sh", "-c", script, cwd=tmp_path)
    assert result.replace(bytes(5000000), b"") == LINES


def test_the_command_is_a_list_and_knows_its_split(write):
    path = write(b"a\n", "$(it); *")
    arguments = ["$HOME; *", "--", "-j", ""]
    assert output(path, "--num-splits=1", "--", "printf", "[%s]", *arguments) == b"[$HOME; *][--][-j][]"
    names = output(path, "--num-splits=2", "--", "printenv", "FASTSPLIT_SPLIT", "FASTSPLIT_PATH")
    assert names.decode().splitlines() == ["0", path, "1", path]


def test_keys_terminators_and_headers(write):
    def sent(data, *options):
        return output(write(data), "--num-splits=2", *options, "--", "cat")

    assert sent(b"a\r\nb", "--keys") == b"0\ta\n3\tb\n"
    assert sent(b"a|b", "-d", "|", "--terminator", r"\0") == b"a\0b\0"
    assert sent(b"k=v\nk\n", "--format=keyvalue", "--separator==") == b"k=v\nk\n"
    assert sent(b"k=v\nk\n", "--format=keyvalue", "--separator==", "--keys") == b"k\tv\nk\t\n"
    assert sent(b"a,b\n1,22222\n3,4\n", "--format=csv", "--with-header") == b"a,b\n1,22222\na,b\n3,4\n"
    assert sent("é\n".encode("utf-16"), "--encoding=utf-16") == "é\n".encode()


@pytest.mark.parametrize("workers", ["-j1", "-j2"])
def test_a_command_may_stop_reading(write, workers):
    assert output(write(b"line\n" * 2_000_000), workers, "--num-splits=2", "--", "head", "-n1") == b"line\n" * 2


def test_a_status_is_a_failure_unless_it_is_allowed(write):
    arguments = write(b"yes\nyes\nno\nno\n"), "--max-split-size=7"
    message = failure(*arguments, "--", "grep", "-c", "yes")
    assert re.search(r"grep exited with status 1 on split 1 \(.*input:7\+7\).*--ok-status 1", message)
    assert output(*arguments, "--ok-status=1", "--", "grep", "-c", "yes") == b"2\n0\n"
    assert "killed by signal 9" in failure(*arguments, "--", "sh", "-c", "kill -9 $$")


def test_a_failure_is_seen_under_a_parent_that_ignores_its_children(path):
    assert "status 1" in failure(path, "--", "false", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_a_failed_split_leaves_no_part_and_is_all_that_is_run_again(path, tmp_path):
    script = 'cat; [ "$FASTSPLIT_SPLIT" != 3 -o -e mended ] && echo "$FASTSPLIT_SPLIT" >> calls'
    line = path, "-o", "out", "--", "sh", "-c", script
    assert "split 3" in failure("-j1", *line, cwd=tmp_path)
    assert sorted(os.listdir(tmp_path / "out")) == ["_lock", "_plan.json", "part-00000", "part-00001", "part-00002"]
    (tmp_path / "mended").touch()
    output("-j3", *line, cwd=tmp_path)
    assert (tmp_path / "calls").read_text().split() == list("0123")
    assert command("cat", tmp_path / "out").stdout == LINES


@pytest.mark.parametrize(
    "other, words",
    [
        (["--", "tac"], 'the command was "cat" and is "tac"'),
        (["--", "cat", "-n"], "differs in the command's arguments"),
        (["--keys", "--", "cat"], "--keys was false"),
        (["--num-splits=3", "--", "cat"], "another plan"),
        (["--skip-header=1", "--", "cat"], "skip_header"),
    ],
)
def test_another_run_is_refused(write, tmp_path, other, words):
    path, out = write(log_lines(50)), tmp_path / "out"
    output(path, "-o", out, "--", "cat")
    (out / "part-00001").unlink()
    before = {file: file.read_bytes() for file in out.iterdir()}
    assert words in failure(path, "-o", out, *other)
    assert {file: file.read_bytes() for file in out.iterdir()} == before


def test_a_command_never_takes_damaged_input_for_whole(write, tmp_path):
    script = "cat > /dev/null && touch whole"
    line = write(b"fine\n\xff\n"), "--num-splits=1", "-o", "out", "--", "sh", "-c", script
    assert "offset 5" in failure(*line, cwd=tmp_path)
    assert not [*tmp_path.glob("whole"), *tmp_path.glob("out/*part*")]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, signal_a_side_thread])
def test_a_signal_stops_the_commands_and_all_they_started(path, tmp_path, workers, number, send):
    (tmp_path / "ids").mkdir()
    line = *FASTSPLIT, "run", path, f"-j{workers}", "-o", "out", "--", "sh", "-c", "sleep 3600 & touch ids/$!; wait"
    with started(*line, cwd=tmp_path, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        ids = await_ids(tmp_path / "ids", workers)
        send(process.pid, number)
        await_deaths(ids)
        assert (process.communicate(), process.returncode) == ((b"", b""), 128 + number)
    assert not list(tmp_path.glob("out/part*"))


def test_a_failure_stops_the_other_commands(path):
    assert "status 7" in failure(path, "-j2", "--", "sh", "-c", '[ "$FASTSPLIT_SPLIT" = 1 ] && exit 7; sleep 3600')


def test_output_that_is_closed_or_full(path):
    with started(*FASTSPLIT, "run", path, "-j2", "--", "cat") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (128 + signal.SIGPIPE, b"")
    with open("/dev/full", "wb") as full, started(*FASTSPLIT, "run", path, "--", "cat", stdout=full) as process:
        assert process.wait() == 1 and b"No space left" in process.stderr.read()


def test_standard_input_flows_through():
    with started(*FASTSPLIT, "run", "-", "--", "cat", stdin=subprocess.PIPE) as process:
        process.stdin.write(b"live\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"live\n"
        assert (process.communicate(b"last"), process.returncode) == ((b"last\n", b""), 0)


def test_skipped_records_are_counted(write):
    result = command("run", write(b"a\nlong\nb\n"), "--max-record-length=2", "--on-overlong=skip", "--", "cat")
    assert (result.stdout, result.stderr) == (b"a\nb\n", b"fastsplit: overlong records skipped: 1\n")


def test_mistakes(path, tmp_path):
    assert "no COMMAND" in failure(path)
    assert "no COMMAND" in failure(path, "--")
    assert "cannot run 'grep a | wc'" in failure(path, "--", "grep a | wc")
    assert "--workers" in failure(path, "-j0", "--", "cat")
    assert "--format csv" in failure(path, "--with-header", "--", "cat")
    assert "stream" in failure("-", "-o", tmp_path / "out", "--", "cat", input=b"a\n")
    assert "cannot run" in failure(path, "-o", tmp_path / "out", "--", "no-such-program")
    assert output(path, "-o", tmp_path / "out", "--", "cat") == b""  # A slip does not spoil the folder.


def test_a_terminal_shows_a_bar_that_keeps_clear_of_the_output(path):
    bar = r"%\|.*\| \S+/3\.41M \[.*<.*B/s\]"
    assert re.search(bar, on_terminal(*FASTSPLIT, "run", path, "--", "cat", stdout=subprocess.DEVNULL))
    assert on_terminal(*FASTSPLIT, "run", path, "--no-progress", "--", "true") == ""
    for line, expected in [(("count", path), "100000"), (("run", path, "--num-splits=2", "--", "echo", "hi"), "hi")]:
        shown = on_terminal(*FASTSPLIT, *line)
        assert re.search(bar, shown)
        assert expected in [each.rpartition("\r")[2] for each in shown.split("\r\n")]
