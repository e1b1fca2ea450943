"""Remote stores give the records of local files, and fetch little else."""

import gzip
import heapq
import io
import json
import os
import pickle
import random
import signal
import subprocess
import threading
import time
import zipfile
from itertools import islice, repeat

import fsspec
import pytest

import fastsplit as fs
from compressed import UNITS, log_lines, units
from fastsplit.storage import overlap
from fastsplit.storage.remote import loop, remote_store, source
from processes import python, started
from samples import CODECS, FORMATS, sample
from support import command, read, run_example, run_python, until_error, values

pytestmark = pytest.mark.usefixtures("quick_retries")

TEXT = log_lines(120_000)  # About 4 MB.
LINES = TEXT.splitlines()


def text(server, path, **options):
    return fs.TextInputFormat(path, binary=True, storage_options=server.options, **options)


def names(server, pattern, **options):
    files = text(server, f"{server.url}/{pattern}", **options).list_status()
    return [file.path.removeprefix(f"{server.url}/") for file in files]


@pytest.fixture
def small_requests(monkeypatch):
    for name, size in {"HEAD_SIZE": 64, "SMALL_READ": 100, "REQUEST_SIZE": 2000}.items():
        monkeypatch.setattr(source, name, size)


@pytest.fixture
def memory():
    filesystem = fsspec.filesystem("memory")
    yield filesystem
    filesystem.store.clear()


def ranges(splits):
    return [(os.path.basename(part.path), part.start, part.length) for split in splits for part in split.parts]


def assert_same_as_local(local, remote):
    planned, splits = local.get_splits(), remote.get_splits()
    assert ranges(splits) == ranges(planned)
    splits = [fs.InputSplit.from_dict(json.loads(json.dumps(split.to_dict()))) for split in splits]
    assert read(pickle.loads(pickle.dumps(remote)), splits) == list(remote.records())
    here, there = (os.path.dirname(plan[0].parts[0].path) for plan in (planned, splits))
    assert repr(list(remote.records())).replace(there, here) == repr(list(local.records()))  # Keys may be paths.


@pytest.mark.parametrize(
    ("format_name", "codec"), [*((name, "plain") for name in FORMATS), *(("text", codec) for codec in UNITS)]
)
def test_each_format_and_codec_from_each_server(server, tmp_path, small_requests, format_name, codec):
    local = sample(tmp_path, format_name, codec, max_split_size=4000)
    for file in tmp_path.iterdir():
        server.put(f"in/{file.name}", file.read_bytes())
    kind, options, *_ = FORMATS[format_name]
    assert_same_as_local(
        local, kind(f"{server.url}/in", max_split_size=4000, storage_options=server.options, **options)
    )


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("format_name", FORMATS)
def test_each_format_with_each_codec_from_any_file_system(memory, tmp_path, small_requests, format_name, codec):
    local = sample(tmp_path, format_name, codec, max_split_size=2500)
    memory.pipe({f"/in/{file.name}": file.read_bytes() for file in tmp_path.iterdir()})
    kind, options, *_ = FORMATS[format_name]
    assert_same_as_local(local, kind("memory://in", max_split_size=2500, **options))


def test_a_split_made_by_hand_and_its_remainder(server):
    url = server.put("a", TEXT)
    with fs.LineRecordReader(fs.FileSplit(url, 0, 2**40), binary=True, storage_options=server.options) as reader:
        assert list(islice(reader.values(), 10)) == LINES[:10]
        rest = reader.remaining()
    assert values(read(text(server, url), [rest])) == LINES[10:]
    server.put("a", TEXT[::-1])
    with pytest.raises(fs.FileChangedError):
        read(text(server, url), [rest])


def test_listing(server):
    for name in ["d/b.log", "d/a b+c%#.log", "d/_SUCCESS", "d/.crc", "d/sub/c.log", "d/sub/c.txt", "dd/e.log"]:
        server.put(name, name.encode())
    odd = "d/a%20b%2Bc%25%23.log" if server.url.startswith("http") else "d/a b+c%#.log"
    assert names(server, "d", recursive=True) == [odd, "d/b.log", "d/sub/c.log", "d/sub/c.txt"]
    assert names(server, "d/sub/") == names(server, "d/sub/c.{txt,log}") == ["d/sub/c.log", "d/sub/c.txt"]
    assert names(server, "*/[b-z].log") == ["d/b.log", "dd/e.log"]
    assert names(server, "**/c.log") == ["d/sub/c.log"]
    assert list(text(server, f"{server.url}/d/a*").values()) == [b"d/a b+c%#.log"]
    with pytest.raises(fs.InputIsADirectoryError):
        names(server, "d")
    for missing in ("d/none", "d/*.none", "none/*"):
        with pytest.raises(fs.InputNotFoundError):
            names(server, missing)


def test_no_listing_is_remembered(server):
    server.put("d/a", b"old\n")
    input_format = text(server, f"{server.url}/d")
    assert list(input_format.values()) == [b"old"]
    server.put("d/a", b"newer\n")
    server.put("d/b", b"added\n")
    assert list(input_format.values()) == [b"newer", b"added"]


@pytest.mark.parametrize("kind", [fs.TextInputFormat, fs.CombineTextInputFormat])
@pytest.mark.parametrize(("fixture", "requests"), [("s3", 4), ("hdfs", 2)])
def test_planning_makes_no_request_for_a_small_file(request, fixture, requests, kind):
    server = request.getfixturevalue(fixture)
    urls = [server.put(f"d/{number:04}", b"line\n") for number in range(1100)]  # An S3 page holds 1000.
    splits = kind(f"{server.url}/d", storage_options=server.options).get_splits()
    assert [part.path for split in splits for part in split.parts] == urls
    assert len(server.requests) == requests


def test_a_small_object_takes_one_request(s3):
    input_format = text(s3, s3.put("a.gz", gzip.compress(TEXT[:500_000])))
    splits = input_format.get_splits()
    s3.reset()
    assert values(read(input_format, splits)) == TEXT[:500_000].splitlines()
    assert len(s3.requests) == 1


def in_company(server, count, after=0):
    """Past `after` requests, answer none of the next `count` until all have come. Return their barrier."""
    barrier, numbers = threading.Barrier(count, timeout=30), iter(range(-after, 10**6))
    server.on_request = lambda: next(numbers) in range(count) and barrier.wait()
    return barrier


def test_small_objects_are_fetched_together_and_read_in_order(server, write):
    contents = [b"", b"one\ntwo", gzip.compress(b"three\n"), TEXT, b"four\n"]
    paths = [server.put(f"d/{number}", data) for number, data in enumerate(contents)]
    paths.insert(2, write(gzip.compress(b"local")))
    reader = text(server, paths).reader()
    barrier = in_company(server, len(contents))
    assert list(reader.values()) == [b"one", b"two", b"local", b"three", *LINES, b"four"]
    assert not barrier.broken


def test_small_objects_on_a_server_without_ranges_are_fetched_together(web):
    web.ranges = False
    reader = text(web, [web.put(name, name.encode() * (name != "b")) for name in "abc"]).reader()
    barrier = in_company(web, 3)
    assert list(reader.values()) == [b"a", b"c"] and not barrier.broken


def test_fetching_ahead_is_bounded_in_bytes(web, monkeypatch):
    monkeypatch.setattr(overlap, "FETCHED_BYTES", 15)
    lines = text(web, [web.put(str(number), b"line\n") for number in range(9)]).values()
    web.reset()
    assert list(islice(lines, 3)) == [b"line"] * 3 and len(web.requests) == 3
    assert len(list(lines)) == 6 and len(web.requests) == 9


def test_a_failure_ahead_waits_for_its_turn(web):
    urls = [web.put(name, name.encode()) for name in "abc"]
    reader = text(web, urls).reader()
    web.put("c", b"C")
    lines, error = until_error(reader.values(), fs.FileChangedError)
    assert (lines, error.path) == ([b"a", b"b"], urls[2])
    assert [part.path for part in reader.remaining().parts] == urls[2:]


def test_a_list_of_urls_is_examined_together(server):
    a, b, c, d = (server.put(name, b"line\n") for name in ["a", "b", "c", "d/e"])
    barrier = in_company(server, 4)
    files = text(server, [c, f"{server.url}/d", a, b, c], path_filter=lambda path: path != b).list_status()
    assert [file.path for file in files] == [c, d, a, c] and not barrier.broken
    with pytest.raises(fs.InputNotFoundError):
        text(server, [a, a + "none"]).list_status()


def test_the_files_of_an_index_page_are_examined_together(web):
    urls = [web.put(f"d/{number}", b"line\n") for number in range(5)]
    barrier = in_company(web, 5, after=2)
    assert [file.path for file in text(web, f"{web.url}/d/").list_status()] == urls and not barrier.broken


@pytest.mark.parametrize("kind", [fs.TextInputFormat, fs.CombineTextInputFormat])
@pytest.mark.parametrize(("fixture", "at_once", "requests"), [("s3", 3, 3), ("hdfs", 6, 12)])
def test_large_files_are_probed_together_and_once(request, monkeypatch, fixture, at_once, requests, kind):
    server = request.getfixturevalue(fixture)
    monkeypatch.setattr(server, "block_size", 1000, raising=False)
    for name, data in {"a": TEXT[:2000], "b": gzip.compress(TEXT[:20_000]), "c": TEXT[:2000]}.items():
        server.put(f"d/{name}", data)
    input_format = kind(f"{server.url}/d", max_split_size=1000, storage_options=server.options)
    files = input_format.list_status()
    input_format.list_status = lambda: files
    server.reset()
    barrier = in_company(server, at_once)
    assert sorted(name for name, *_ in ranges(input_format.get_splits())) == list("aabcc")
    assert len(server.requests) == requests and not barrier.broken


def test_what_a_subclass_overrides_runs_in_order_on_the_callers_thread(web):
    asked = []

    class Asking(fs.TextInputFormat):
        def is_splitable(self, path):
            asked.append((path, threading.current_thread()))
            return super().is_splitable(path)

    urls = [web.put(name, TEXT[:2000]) for name in "abc"]
    assert len(Asking(urls, max_split_size=1000).get_splits()) == 6
    assert asked == [(url, threading.current_thread()) for url in urls]


def test_keys_that_no_directory_could_hold(s3):
    for name, data in {"d": b"", "d/": b"", "d//a": b"1", "d/b": b"2", "d/b/c": b"3", "d/e?f::g@h": b"4"}.items():
        s3.put(name, data)
    assert list(text(s3, "s3a://bucket/d", recursive=True).values()) == [b"1", b"2", b"3", b"4"]
    assert (names(s3, "d/b"), names(s3, "d/b/")) == (["d/b"], ["d/b/c"])
    with pytest.raises(fs.InputNotFoundError):
        text(s3, "s3://no-such-bucket/d").get_splits()


def test_s3_rights_that_cover_only_the_input(s3):
    s3.put("d/a", b"line\n")
    s3.refused = "HEAD "
    assert list(text(s3, f"{s3.url}/d").values()) == [b"line"]
    with pytest.raises(fs.InputPermissionError):
        names(s3, "d/a")
    s3.refused = "GET /bucket?"
    assert list(text(s3, s3.put("empty", b"")).values()) == []


def test_all_splits_fetch_at_most_a_twentieth_more_than_the_object(server):
    input_format = text(server, server.put("a", TEXT), max_split_size="512KiB")
    splits = input_format.get_splits()
    assert len(splits) == 8
    assert values(read(input_format, splits)) == LINES
    assert len(TEXT) < server.sent <= 1.05 * len(TEXT)


@pytest.mark.parametrize("codec", ["bgzf", "bzip2", "zstd"])
def test_a_compressed_split_fetches_little_beyond_its_range(web, codec):
    draw = random.Random(0)
    piece = b"".join(draw.randbytes(30).hex().encode() + b"\n" for _ in range(1000))
    unit, *end = units(codec, piece)
    data = unit * 600 + b"".join(end)
    input_format = text(web, web.put("a" + UNITS[codec][0], data), max_split_size="1MiB")
    split = input_format.get_splits()[3]
    web.reset()
    assert input_format.create_record_reader(split).count() > 0
    assert split.length < web.sent < split.length + 1_500_000


def test_a_lookup_in_an_index_fetches_little(server):
    index = fs.LineIndex.build(server.put("a", TEXT), binary=True, storage_options=server.options)
    server.reset()
    assert index[100_000] == LINES[100_000]
    assert server.sent < 100_000


@pytest.mark.parametrize("replacement", [TEXT.upper(), TEXT[:100], TEXT + b"more\n", b"", None], ids=range(5))
def test_an_object_replaced_since_planning(server, replacement):
    input_format = text(server, server.put("a", TEXT), max_split_size="2MiB")
    splits = input_format.get_splits()
    server.delete("a") if replacement is None else server.put("a", replacement)
    for split in splits:
        assert until_error(input_format.create_record_reader(split), fs.FileChangedError)[0] == []


@pytest.mark.parametrize("replacement", [TEXT.upper(), TEXT[:100]], ids=range(2))
def test_an_object_replaced_while_it_is_read(server, monkeypatch, replacement):
    monkeypatch.setattr(source, "REQUEST_SIZE", 200_000)
    lines = text(server, server.put("a", TEXT)).values()
    first = next(lines)
    server.put("a", replacement)
    rest, _ = until_error(lines, fs.FileChangedError)
    assert [first, *rest] == LINES[: 1 + len(rest)]


def test_a_file_replaced_on_any_file_system(memory):
    memory.pipe("/a.log", b"old\n")
    input_format = fs.TextInputFormat("memory://*.log")
    splits = input_format.get_splits()
    assert read(input_format, splits) == [(0, "old")]
    memory.pipe("/a.log", b"new\n")
    with pytest.raises(fs.FileChangedError):
        read(input_format, splits)


def test_a_dropped_connection_resumes(server):
    input_format = text(server, server.put("a", TEXT))
    splits = input_format.get_splits()
    server.reset()
    server.cuts = iter([0, 100, 1_500_000, 7, 1_500_000])
    assert values(read(input_format, splits)) == LINES
    assert next(server.cuts, "all were met") == "all were met"


def test_any_progress_earns_another_try(server):
    input_format = text(server, server.put("a", TEXT[:200_000]))
    server.cuts = repeat(10_000)
    assert list(input_format.values()) == TEXT[:200_000].splitlines()


def test_a_connection_that_always_drops_is_an_error(server):
    input_format = text(server, url := server.put("a", TEXT))
    reader = input_format.reader()
    server.cuts = iter([2_000_000, *repeat(0, 100)])
    lines, error = until_error(reader.values(), fs.InputError)
    assert lines == LINES[: len(lines)]
    assert (error.path, type(error)) == (url, fs.InputError)


def test_a_server_that_shortens_ranges(web):
    web.longest_range = 300_000
    input_format = text(web, web.put("a", TEXT), max_split_size="2MiB")
    assert values(read(input_format, input_format.get_splits())) == LINES


@pytest.mark.parametrize("fixture", ["web", "hdfs"])
def test_only_errors_that_may_pass_are_retried(request, fixture):
    server = request.getfixturevalue(fixture)
    input_format = text(server, server.put("a", b"line\n"))
    server.statuses = iter([503, 429, None, 500])
    assert list(input_format.values()) == [b"line"]
    for status, kind, requests in [(503, fs.InputError, 4), (401, PermissionError, 1), (400, fs.InputError, 1)]:
        server.reset()
        server.statuses = repeat(status)
        with pytest.raises(kind, match=str(status)):
            input_format.get_splits()
        assert len(server.requests) == requests


@pytest.mark.parametrize("cuts", [[], [100_000, 50, 2_000_000]])
@pytest.mark.parametrize("etags", [True, False])
@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_a_server_without_ranges_is_one_split(web, framing, etags, cuts):
    web.ranges, web.framing, web.etags = False, framing, etags
    input_format = text(web, web.put("a", TEXT), max_split_size="1MiB")
    (split,) = input_format.get_splits()
    web.cuts = iter(cuts)
    assert values(read(input_format, [pickle.loads(pickle.dumps(split))])) == LINES
    assert input_format.count(2) == len(LINES)


def test_a_file_without_ranges_is_held_to_its_version_too(web):
    web.ranges, web.framing = False, "chunked"
    input_format = text(web, web.put("a.gz", gzip.compress(b"old\n")))
    splits = input_format.get_splits()
    assert read(input_format, splits) == [(0, b"old")]
    web.put("a.gz", gzip.compress(b"new\n"))
    with pytest.raises(fs.FileChangedError):
        read(input_format, splits)


def test_with_no_etag_a_second_try_must_find_the_same_bytes(web):
    web.ranges = web.etags = False
    reader = text(web, web.put("a", TEXT)).reader()

    def drop_and_replace():
        web.put("a", TEXT.upper())
        yield 3_000_000

    web.cuts = drop_and_replace()
    lines, _ = until_error(reader.values(), fs.FileChangedError)
    assert lines == TEXT[:3_000_000].splitlines()[:-1]


def test_a_server_that_stops_honouring_ranges(web):
    input_format = text(web, web.put("a", TEXT), max_split_size="2MiB")
    splits = input_format.get_splits()
    web.ranges = False
    assert values(read(input_format, splits)) == LINES


def test_a_page_with_no_links_is_not_an_empty_directory(web):
    web.headers = {"Content-Type": "text/html"}
    assert text(web, web.put("empty/", b"<h1>Index of /empty</h1>")).get_splits() == []
    with pytest.raises(fs.InputError, match="no index of files"):
        text(web, web.put("app/", b"<script></script>")).get_splits()


def test_an_index_page_may_spell_its_links_in_any_way(web):
    for name in "a b", "c", "e":
        web.put(f"~d/{name}", name.encode())
    web.put("~d/", b'<a href="a b"></a><a href="a%20b"></a><a href="/%7Ed/c"></a><a href="./e"></a>')
    web.headers = {"Content-Type": "text/html"}
    assert list(text(web, f"{web.url}/~d/").values()) == [b"a b", b"c", b"e"]


def test_a_subdirectory_that_is_known_only_with_its_slash(web):
    web.redirects = False
    web.put("d/a", b"a")
    web.put("d/sub/b", b"b")
    assert list(text(web, f"{web.url}/d/", recursive=True).values()) == [b"a", b"b"]


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
def test_an_index_page_that_is_cut_short_loses_no_file(web, framing):
    web.ranges, web.framing = False, framing
    urls = [web.put(f"d/{number}", b"line") for number in range(10)]
    web.cuts = iter([None, 150])
    assert [file.path for file in text(web, f"{web.url}/d/").list_status()] == urls


def test_odd_headers(web):
    input_format = text(web, web.put("a", gzip.compress(TEXT)))
    for headers in {"Content-Encoding": "gzip"}, {"Content-Range": "bytes 0-0/*"}:
        web.headers = headers
        assert list(input_format.values()) == LINES
    for headers in {"Content-Encoding": "br"}, {"Content-Range": "bytes 5-9/100"}:
        web.headers = headers
        with pytest.raises(fs.InputError, match="Download the file first"):
            input_format.get_splits()


def test_hdfs_blocks_hosts_and_racks_reach_the_plan(hdfs):
    input_format = text(hdfs, url := hdfs.put("a", TEXT))
    expected = [(block << 20, (f"node{block}", f"node{block + 1}")) for block in range(4)]
    assert [(split.start, split.hosts) for split in input_format.get_splits()] == expected
    # Of the first three blocks, node1 and node2 hold two each. Ties go to node0's rack, which is also node2's.
    assert text(hdfs, url, min_split_size="3MiB").get_splits(1)[0].hosts == ("node2", "node0")
    hdfs.locates = False
    assert [(split.start, split.hosts) for split in input_format.get_splits()] == [(at, ()) for at, _ in expected]


def test_an_hdfs_file_that_was_appended_to_reads_as_planned(hdfs):
    input_format = text(hdfs, hdfs.put("a", b"one\ntw"))
    splits = input_format.get_splits()
    hdfs.put("a", b"one\ntwo\n", keep_id=True)
    assert values(read(input_format, splits)) == [b"one", b"tw"]


def test_a_datanodes_error_is_not_data(hdfs):
    hdfs.datanode_status = 500
    assert until_error(text(hdfs, hdfs.put("a", b"line\n")).values(), fs.InputError)[0] == []


def test_many_readers_may_stand_still_at_once(s3):
    lines = [b"%07d" % number + b"." * 5000 for number in range(1600)]
    input_format = text(s3, [s3.put("a", b"\n".join(lines))] * 12)
    readers = [input_format.create_record_reader(split).values() for split in input_format.get_splits()]
    assert list(islice(heapq.merge(*readers), 0, None, 12)) == lines


def test_a_body_that_waits_for_its_reader_stalls_no_other_request(web, monkeypatch):
    monkeypatch.setattr(loop, "TURN_SIZE", 1)  # So that any body overfills its buffer.
    store, url = remote_store("http", {"read_bufsize": 1}), web.put("a", b"line\n")
    waiting = store.fetch(url, 0, 5)
    assert [b"".join(reply.pieces) for reply in (store.fetch(url, 0, 2), waiting)] == [b"li", b"line\n"]
    assert len(web.requests) == 2


def test_a_child_that_exits_leaves_the_parents_connections_working(web):
    code = """
        import os, sys
        import fastsplit as fs

        text = fs.TextInputFormat(sys.argv[1])
        text.count(1)
        if os.fork() == 0:
            sys.exit()
        os.wait()
        text.count(1)
    """
    result = run_python(code, web.put("a", b"line\n"))
    assert (result.returncode, result.stderr, len(web.requests)) == (0, "", 4)


@pytest.mark.parametrize("url", ["http://{}/a", "webhdfs://{}/a", "s3://bucket/a"])
def test_ctrl_c_on_any_thread_ends_a_wait_for_a_server(url):
    code = """
        import signal, socket, sys, threading
        import fastsplit as fs

        def interrupt():
            held.append(silent.accept()[0])
            held[0].recv(1)
            signal.pthread_kill(threading.get_ident(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        silent, held = socket.create_server(("127.0.0.1", 0)), []
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        threading.Thread(target=interrupt).start()
        try:
            fs.read_lines(sys.argv[1].format(address), storage_options={"s3": {"endpoint_url": f"http://{address}"}})
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(code, url).stdout == "interrupted\n"


@pytest.mark.parametrize("call", ["sum(1 for _ in text.values())", "text.count(2)"])
def test_ctrl_c_ends_the_waits_of_other_threads_for_a_server(server, call):
    url, released = server.put("a.gz", gzip.compress(random.Random(0).randbytes(3 << 20), 1)), threading.Event()
    code = f"""
        import json, signal, sys, fastsplit as fs, fastsplit.codecs.content, fastsplit.storage.remote.source
        signal.signal(signal.SIGINT, signal.default_int_handler)
        fs.codecs.content.LARGEST_HELD = fs.storage.remote.source.REQUEST_SIZE = 1 << 20
        text = fs.TextInputFormat([sys.argv[1]] * 2, binary=True, threads=2, storage_options=json.loads(sys.argv[2]))
        text.list_status = lambda files=text.list_status(): files
        text.is_splitable = lambda path: False
        print(flush=True)
        sys.stdin.readline()
        {call}
    """
    with started(*python(code), url, json.dumps(server.options), stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        served, stalled = iter(range(2)), threading.Event()
        server.on_request = lambda: next(served, None) is None and (stalled.set(), released.wait())
        try:
            process.stdin.write(b"\n")
            assert stalled.wait(60)
            time.sleep(0.5)  # Until the threads have used up what came.
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == -signal.SIGINT  # The server's silence would last for a minute.
        finally:
            released.set()


def test_forked_children_read_and_leave_the_parent_sound(server):
    code = """
        import gc, json, multiprocessing, sys
        import fastsplit as fs

        text = fs.TextInputFormat(sys.argv[1], max_split_size="1MiB", storage_options=json.loads(sys.argv[2]))

        def count(split):
            gc.collect()
            return text.create_record_reader(split).count()

        splits = text.get_splits()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(sum(pool.map(count, splits)), sum(map(count, splits)))
    """
    result = run_python(code, server.put("a", TEXT), json.dumps(server.options))
    assert (result.stdout, result.stderr) == (f"{len(LINES)} {len(LINES)}\n", "")


def test_a_program_may_end_in_the_middle_of_a_read(server):
    code = """
        import json, sys
        import fastsplit as fs

        lines = fs.read_lines(sys.argv[1], storage_options=json.loads(sys.argv[2]))
        print(next(lines))
    """
    result = run_python(code, server.put("a", TEXT * 10), json.dumps(server.options))
    assert (result.returncode, result.stdout, result.stderr) == (0, LINES[0].decode() + "\n", "")


def test_chained_urls(web, tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("a.log", TEXT[:100_000])
        archive.writestr("d/b.log", b"b\n")
    for where in tmp_path / "logs.zip", web.put("logs.zip", (tmp_path / "logs.zip").read_bytes()):
        input_format = text(web, f"zip://**/*.log::{where}", max_split_size=30_000)
        assert values(read(input_format, input_format.get_splits())) == [*TEXT[:100_000].splitlines(), b"b"]
    cached = fs.read_lines(f"simplecache::{web.put('c.log', b'c')}", storage_options={"cache_storage": str(tmp_path)})
    assert list(cached) == ["c"]


def test_a_large_member_of_a_zip_file_is_read_in_one_pass(tmp_path, monkeypatch):
    monkeypatch.setattr("fastsplit.storage.remote.store.LARGEST_CUT_MEMBER", 1000)
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("a.log", TEXT)
    input_format = fs.TextInputFormat(f"zip://a.log::{tmp_path}/logs.zip", binary=True, max_split_size="1MiB")
    (split,) = input_format.get_splits()
    assert values(read(input_format, [split])) == LINES


def test_file_urls_are_local_files(write, tmp_path):
    path = write(b"line\n", "a b.log")
    for url in (tmp_path / "a b.log").as_uri(), f"file:{path}", f"file://localhost{path}", f"file://{tmp_path}/*.log":
        assert [split.path for split in fs.TextInputFormat(url).get_splits()] == [path]
    assert list(fs.LineRecordReader(fs.FileSplit(f"file://{path}", 0, 5))) == [(0, "line")]


def test_options_for_each_scheme(s3, web):
    web.authorization = "Bearer token"
    options = {"s3": s3.options, "http": {"headers": {"Authorization": "Bearer token"}}}
    assert list(fs.read_lines([s3.put("a", b"1"), web.put("b", b"2")], storage_options=options)) == ["1", "2"]
    assert list(fs.read_lines("s3a://bucket/a", storage_options=options)) == ["1"]
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("c", b"3")
    chain = f"zip://c::{web.put('c.zip', packed.getvalue())}"
    assert list(fs.read_lines(chain, storage_options={"zip": {"mode": "r"}, "http": options["http"]})) == ["3"]


def test_mistakes_are_clear_errors(web, monkeypatch):
    with pytest.raises(fs.ConfigError, match="Protocol not known: nonesuch"):
        fs.read_lines("nonesuch://a/b")
    with pytest.raises(fs.ConfigError, match="nonesuch.*storage_options"):
        fs.read_lines(web.put("a", b""), storage_options={"nonesuch": 1})
    with pytest.raises(fs.ConfigError, match="must be a dict"):
        fs.read_lines("a", storage_options="anon")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(fs.MissingExtraError, match=r"\[s3\]"):
        fs.read_lines("s3://bucket/a", storage_options={"endpoint_url": web.url})


def test_the_command_takes_storage_options(s3):
    endpoint = f"client_kwargs.endpoint_url={s3.options['endpoint_url']}"
    url = s3.put("a", b"one\ntwo\n")
    assert command("cat", url, "--storage-option", endpoint, "--storage-option", "anon=false").stdout == b"one\ntwo\n"
    refused = command("cat", "-", "--storage-option", "hunter2")
    assert refused.returncode == 2 and b"KEY=VALUE" in refused.stderr and b"hunter2" not in refused.stderr


def test_the_example(s3):
    s3.put("logs/app.log.gz", gzip.compress(b"INFO\nERROR one\nERROR two\n"))
    result = run_example("s3_errors.py", "s3://bucket/logs", s3.options["endpoint_url"])
    assert result == "s3://bucket/logs/app.log.gz 2\n"
