"""Other conditions, lines as `str`."""

import subprocess
import sys

import fastsplit as fs
from inputs import SIZE, evict, last, log_line


def built_in(path):
    with open(path) as file:
        return last(file)[:-1]


def race_open(race, input, path, **how):
    peers = {"`open(p)`": (lambda: built_in(path), 2)}
    race("`read_lines`", input, lambda: last(fs.read_lines(path)), peers, path.stat().st_size, **how)


def test_a_tiny_file(race, inputs):
    path, times = str(inputs.records("tiny.txt", lambda draw: "a tiny line, of 20 B"[1:], size=100)), range(20_000)
    peers = {"`open(p)`": (lambda: last(built_in(path) for _ in times), 0.33)}
    race("`read_lines`", "100 bytes", lambda: last(last(fs.read_lines(path)) for _ in times), peers, 100 * len(times))


def test_a_cold_cache(race, inputs):
    path = inputs.lines()
    race_open(race, "log, cold cache", path, before=lambda: evict(path))


def test_ten_times_the_size(race, inputs):
    race_open(race, "log, 2.5 GiB", inputs.records("log-x10.txt", log_line, size=10 * SIZE), rounds=2)


def test_a_pipe(race, inputs):
    path = inputs.lines()

    def piped(read):
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            return read(cat.stdout)

    peers = {"`open(p)`": (lambda: piped(lambda pipe: built_in(f"/dev/fd/{pipe.fileno()}")), 2)}
    race("`read_lines`", "log, a pipe", lambda: piped(lambda pipe: last(fs.read_lines(pipe))), peers, SIZE)


def test_small_splits(race, inputs):
    path, step = inputs.lines(), 64 << 10

    def ours():
        input = fs.TextInputFormat(path, max_split_size=step)
        for split in input.get_splits():
            for line in input.create_record_reader(split).values():  # noqa: B007
                pass
        return line

    def by_hand():
        for start in range(0, path.stat().st_size, step):
            with open(path, "rb") as file:
                file.seek(start)
                skipped = len(file.readline()) if start else 0
                for line in (file.read(max(step - skipped, 0)) + file.readline()).decode().splitlines():  # noqa: B007
                    pass
        return line

    race("a reader for each split", "log, 64 KiB splits", ours, {"`seek`, `read`, `splitlines`": (by_hand, 2)}, SIZE)


def test_start_up_and_memory(inputs, capsys):
    """These have limits rather than peers: 50 ms to import, and 100 MB to read any size of file."""
    code = """if True:
        import re, sys, time
        start = time.perf_counter()
        import fastsplit
        seconds = time.perf_counter() - start
        for line in fastsplit.read_lines(sys.argv[1:]):
            pass
        print(seconds * 1000, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
    """

    def measure(*paths):
        output = subprocess.run([sys.executable, "-c", code, *paths], capture_output=True, check=True).stdout
        return [float(figure) for figure in output.split()]

    large = inputs.records("log-x10.txt", log_line, size=10 * SIZE)
    with capsys.disabled():
        print(f"\nimport fastsplit: {min(measure()[0] for _ in range(9)):.0f} ms")
        print(f"resident, 5 GiB of plain lines: {measure(large, large)[1]:.0f} MiB")
        for path in sorted(set(inputs.folder.glob("log.*")) - {inputs.lines()}):
            print(f"resident, {path.name}: {measure(path)[1]:.0f} MiB")
