"""Generated inputs, seeded and kept between runs."""

import os
import random
import shutil
import subprocess

from support import require

SIZE = 256 << 20
DISTINCT = 16 << 20  # A file repeats this much text, which is more than any codec here can look back over.

WORDS = (
    "the of and to in is that for it as was with be by on not he this are or his from at which but have an had "
    "they you were their one all we can her has there been if more when will would who so no request session"
).split()
ROUTES = ("users", "orders", "cart/items", "search/suggestions")
LEVELS = ("INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR")


def short_line(draw):
    return str(draw.randrange(10 ** draw.randint(2, 6)))


def medium_line(draw):
    return " ".join(draw.choices(WORDS, k=draw.randint(1, 16)))


def log_line(draw):
    number = draw.randrange
    return (
        f"2023-06-{number(1, 31):02} {number(24):02}:{number(60):02}:{number(60):02},{number(1000):03} "
        f"{draw.choice(LEVELS)} [worker-{number(32)}] GET /api/v1/{draw.choice(ROUTES)}/{number(10 ** number(1, 8))} "
        f"status={draw.choice((200, 200, 404, 500))} bytes={number(10**5)}"
    )


def long_line(draw):
    return f'{{"id": {draw.randrange(10**9)}, "text": "{" ".join(draw.choices(WORDS, k=draw.randint(50, 920)))}"}}'


def csv_row(draw):
    quoted = f'"{medium_line(draw)}, ""{draw.choice(WORDS)}""{chr(10) * (draw.random() < 0.05)} {medium_line(draw)}"'
    return f"{draw.randrange(10**7)},{draw.choice(LEVELS)},{quoted},{draw.random():.4f}"


def log_entry(draw):
    frames = draw.randint(3, 20) if draw.random() < 0.1 else 0
    trace = (
        f"\n\tat org.example.{draw.choice(WORDS)}.Handler.run(Handler.java:{draw.randrange(999)})"
        for _ in range(frames)
    )
    return log_line(draw) + "".join(trace)


def key_and_value(draw):
    return f"user{draw.randrange(10**7)}\t{log_line(draw)[24:]}"


LOG_START = r"\d{4}-\d\d-\d\d "
SHAPES = {"5 B": short_line, "35 B": medium_line, "log": log_line, "2 KB": long_line}


class Inputs:
    def __init__(self, folder):
        self.folder = folder.absolute()
        self.folder.mkdir(parents=True, exist_ok=True)

    def made(self, name, make):
        """The path of `name`, which `make(path)` writes unless an earlier run has.

        A file is copied afresh each time. In a virtual machine, `read` can be several times slower on cached
        pages that came from the disk than on ones that were just written, which would flatter a memory map.
        """
        path = self.folder / name
        if not path.is_dir():
            partial = path.with_name("partial-" + name)
            if path.exists():
                shutil.copyfile(path, partial)
            else:
                make(partial)
            partial.rename(path)
            os.sync()
        return path

    def records(self, name, record, *, ending="\n", encoding="utf-8", size=SIZE, top=b""):
        """A file of at least `size` bytes of `record(random)`, each followed by `ending`."""

        def make(path):
            draw, run = random.Random(name), bytearray()
            while len(run) < min(size, DISTINCT):
                run += (record(draw) + ending).encode(encoding)
            with path.open("wb") as file:
                file.write(top)
                while file.tell() < size:
                    file.write(run)

        return self.made(name, make)

    def lines(self, shape="log"):
        return self.records(shape.replace(" ", "") + ".txt", SHAPES[shape])

    def small_files(self, count=100_000):
        """A folder of files of about 1 KB of log lines."""

        def make(folder):
            folder.mkdir(exist_ok=True)
            with self.lines().open("rb") as log:
                for number in range(count):
                    (folder / f"{number:06}.log").write_bytes(b"".join(log.readlines(980)))

        return self.made(f"{count}-files", make)

    def compressed(self, name, *command, of=None):
        """A file, by default the log lines, piped through a real compressor."""

        def make(path):
            require(command[0])
            with (of or self.lines()).open("rb") as plain, path.open("wb") as out:
                subprocess.run(command, stdin=plain, stdout=out, check=True)

        return self.made(name, make)


def evict(path):
    """Drop a file from the page cache."""
    with open(path, "rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def last(records):
    """The barest loop over `records`. Its answer is the last one."""
    for record in records:  # noqa: B007
        pass
    return record
