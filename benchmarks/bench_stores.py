"""Object stores."""

import multiprocessing
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import fsspec
import pytest

import fastsplit as fs
import servers
from inputs import log_line

OBJECT_SIZE = 64 << 20  # moto reads all of an object for each request, so a larger one would time little else.


class GigabitS3(servers.S3):
    """moto behind a link of 1 Gbit/s, which all connections share."""

    _link = threading.Lock()
    _free_at = 0

    def _serve(self, environ, start_response, step=256 << 10):
        (body,) = super()._serve(environ, start_response)
        for at in range(0, len(body), step):
            piece = body[at : at + step]
            with self._link:  # A sender that woke late catches up, by a few milliseconds at most.
                arrival = self._free_at = max(self._free_at, time.perf_counter() - 0.005) + len(piece) * 8e-9
            time.sleep(max(arrival - time.perf_counter(), 0))
            yield piece


class DistantS3(servers.S3):
    """moto with 20 ms added to each request."""

    def _serve(self, environ, start_response):
        time.sleep(0.02)
        return super()._serve(environ, start_response)


LINKS = {"loopback": servers.S3, "1 Gbit/s": GigabitS3}


def serve(kind, objects, pipe):
    with kind().started() as server:
        pipe.send(([server.put(*each) for each in objects.items()], server.options))
        pipe.recv()


@contextmanager
def served(kind, objects):
    """The URLs of the objects and the options, on a server that has a process to itself."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(kind, objects, theirs), daemon=True)
    process.start()
    theirs.close()
    yield ours.recv()
    ours.send("stop")
    process.join()


@pytest.fixture
def s3_object(inputs, link):
    """The URL, options and size of log lines."""
    data = inputs.records("s3.txt", log_line, size=OBJECT_SIZE).read_bytes()
    with served(LINKS[link], {"log.txt": data}) as ((url,), options):
        yield url, options, len(data)


def count_errors(lines):
    return sum(1 for line in lines if "ERROR" in line)


@pytest.mark.parametrize("link", LINKS)
def test_lines_from_s3(race, s3_object, link):
    import boto3
    import smart_open

    url, options, size = s3_object
    client = boto3.client("s3", **options)

    def ours():
        return count_errors(fs.read_lines(url, storage_options=options))

    def with_fsspec(**tuning):
        with fsspec.open(url, "rt", **options, **tuning) as file:
            return count_errors(file)

    def with_smart_open():
        with smart_open.open(url, transport_params={"client": client, "buffer_size": 1 << 20}) as file:
            return count_errors(file)

    answer = ours()

    def download():
        body = client.get_object(Bucket="bucket", Key="log.txt")["Body"]
        assert sum(map(len, body.iter_chunks(1 << 20))) == size
        return answer

    # Where the link is the limit, nothing can be twice as fast, and the goal is to keep it full.
    lead, share = (2, None) if link == "loopback" else (None, 0.9)
    peers = {
        '`fsspec.open(url, "rt")`': (with_fsspec, lead),
        "the same, 16 MiB blocks": (lambda: with_fsspec(default_block_size=16 << 20), None),
        "`smart_open`": (with_smart_open, lead),
        "a bare download with boto3": (download, share),
    }
    race("lines from S3, filter and count", f"log, {link}", ours, peers, size)


def test_small_objects_from_s3(race, inputs):
    import boto3
    from botocore.config import Config

    lines = inputs.records("s3.txt", log_line, size=OBJECT_SIZE).read_bytes().splitlines(keepends=True)
    objects = {f"logs/{number:03}": b"".join(lines[number * 200 : (number + 1) * 200]) for number in range(500)}
    with served(DistantS3, objects) as (_, options):
        filesystem = fsspec.filesystem("s3", **options, config_kwargs={"max_pool_connections": 32})
        client = boto3.client("s3", **options, config=Config(max_pool_connections=32))

        def ours():
            return count_errors(fs.read_lines("s3://bucket/logs/", storage_options=options))

        def with_cat():
            contents = filesystem.cat(filesystem.ls("bucket/logs/", refresh=True))
            return sum(count_errors(data.decode().splitlines()) for data in contents.values())

        def count_in(entry):
            return count_errors(
                client.get_object(Bucket="bucket", Key=entry["Key"])["Body"].read().decode().splitlines()
            )

        def with_threads():
            with ThreadPoolExecutor(32) as pool:
                return sum(pool.map(count_in, client.list_objects_v2(Bucket="bucket", Prefix="logs/")["Contents"]))

        peers = {"`s3fs.cat(list)`, 32 connections": (with_cat, None), "boto3 on 32 threads": (with_threads, None)}
        race(
            "lines from S3, filter and count",
            "500 small logs, 20 ms away",
            ours,
            peers,
            sum(map(len, objects.values())),
        )


class Simulated(fsspec.AbstractFileSystem):
    """100 TB of lines in objects of 1 GB, which answers at once."""

    protocol = "simulated"

    def ls(self, path, **_):
        return [self.info(f"bucket/part-{number:06}") for number in range(100_000)]

    def info(self, path, **_):
        return {
            "name": path,
            "size": 10**9,
            "type": "directory" if path == "bucket" else "file",
            "ETag": f"{path:032}",
        }

    def cat_file(self, path, start, end):
        return b"\n" * (end - start)


def plan_100_terabytes():
    fsspec.register_implementation("simulated", Simulated)
    start = time.perf_counter()
    splits = fs.TextInputFormat("simulated://bucket", block_size="128MiB").get_splits()
    seconds = time.perf_counter() - start
    assert sum(split.length for split in splits) == 10**14
    with open("/proc/self/status") as status:  # `ru_maxrss` would start from the parent's.
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    return len(splits), seconds, peak * 1024


def test_planning_100_terabytes(capsys):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        splits, seconds, peak = fresh.submit(plan_100_terabytes).result()
    with capsys.disabled():
        print(f"\nPlanning 100 TB: {splits} splits in {seconds:.1f} s and {peak / 1e6:.0f} MB (goal: 10 s, 1000 MB)")
