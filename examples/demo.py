"""Plan and read sample logs, check the answers, and time fastsplit beside plain Python.

    python examples/demo.py [MEGABYTES]
"""

import gzip
import random
import sys
import tempfile
import time
from itertools import chain, zip_longest
from pathlib import Path

import zstandard

import fastsplit as fs

ROUNDS = 3


def log_lines(count):
    draw = random.Random(0)
    for number in range(count):
        level = draw.choice(["INFO", "INFO", "INFO", "WARN", "ERROR"])
        when = f"2023-06-30 12:{number // 60 % 60:02}:{number % 60:02}.{draw.randrange(1000):03}"
        request = f"GET /api/items/{draw.randrange(10**6)} user={draw.getrandbits(48):x}"
        yield f"{when} {level} {request} status=200 took={draw.randrange(900)}ms"


def write_samples(folder, lines, repeats):
    """The same text as a plain file, as gzip, and as zstd in several frames."""
    text = "".join(line + "\n" for line in lines).encode()
    contents = {"app.log": text, "app.log.gz": gzip.compress(text, 6), "app.log.zst": zstandard.compress(text)}
    for name, content in contents.items():
        with open(folder / name, "wb") as file:
            file.writelines([content] * repeats)
    return [folder / name for name in contents]


def check(what, found, expected):
    if any(ours != theirs for ours, theirs in zip_longest(found, expected)):
        sys.exit(f"Wrong answer: {what}")


def plan_and_check(path, expected):
    text = fs.TextInputFormat(path)
    splits = text.get_splits(4)
    lines = (line for split in splits for line in text.create_record_reader(split).values())
    check(f"the lines of {path.name}", lines, expected)
    codec = text.get_codec(str(path))
    ranges = "  ".join(f"{split.start}+{split.length}" for split in splits)
    print(f"  {path.name:<12} {codec.name if codec else 'plain':<6} {ranges}")


def loop(records):
    """A bare `for` loop, whose last record shows that it came to the end."""
    record = None
    for record in records:  # noqa: B007
        pass
    return record


def loop_over_file(opener, path):
    with opener(path, "rt", encoding="utf-8") as file:
        return loop(file).removesuffix("\n")


def count_with_open(path):
    with open(path, "rb") as file:
        return sum(1 for _ in file)


def best_time(function):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return min(times), answer


def race(size, work, ours, peer_name, peer):
    (our_time, our_answer), (peer_time, peer_answer) = best_time(ours), best_time(peer)
    check(work, [our_answer], [peer_answer])
    our_rate, peer_rate = (f"{size / 1e6 / seconds:,.0f} MB/s" for seconds in (our_time, peer_time))
    print(f"  {work:<19}{our_rate:>12}   {peer_name:<20}{peer_rate:>11}{peer_time / our_time:>7.1f}x")


def race_lines(size, work, path, peer_name, opener):
    race(size, work, lambda: loop(fs.read_lines(path)), peer_name, lambda: loop_over_file(opener, path))


def main(folder, megabytes):
    lines = list(log_lines(10_000))
    repeats = max(round(megabytes * 1e6 / sum(len(line) + 1 for line in lines)), 1)
    plain, gzipped, zstd = paths = write_samples(folder, lines, repeats)
    size = plain.stat().st_size
    print(f"Sample: {len(lines) * repeats:,} log lines, {size / 1e6:.0f} MB, in three files.")

    print("\nAsking for 4 splits of each, shown as start+length. gzip cannot be split.")
    for path in paths:
        plan_and_check(path, chain.from_iterable([lines] * repeats))
    for split in fs.TextInputFormat(plain).get_splits(4):
        check(f"the keys of {split}", fs.LineRecordReader(split), fs.reference.LineRecordReader(split))
    print("Read split by split, each file gave every line once, in order.")

    print(f"\nSpeed in decoded bytes, the best of {ROUNDS} runs. Decoding and count() use several cores.")
    print(f"  {'':<19}{'fastsplit':>12}   beside")
    whole = fs.FileSplit(plain, 0, size)
    race(
        size,
        "(key, line) pairs",
        lambda: loop(fs.LineRecordReader(whole)),
        "fastsplit.reference",
        lambda: loop(fs.reference.LineRecordReader(whole)),
    )
    race_lines(size, "lines", plain, "open()", open)
    race_lines(size, "lines of gzip", gzipped, "gzip.open()", gzip.open)
    race_lines(size, "lines of zstd", zstd, "zstandard.open()", zstandard.open)
    race(size, "count()", fs.TextInputFormat(plain).count, "open(), in binary", lambda: count_with_open(plain))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="fastsplit-demo-") as folder:
        main(Path(folder), float(sys.argv[1]) if len(sys.argv) > 1 else 64)
