"""Given the same settings, fastsplit and Hadoop give the same splits, hosts, keys and values."""

import bz2
import os
import random
from itertools import accumulate

import pytest

import fastsplit as fs
from hadoop.oracle import INPUT, HadoopError, Planned
from support import BOM, placed, values

MIN, MAX = "mapreduce.input.fileinputformat.split.minsize", "mapreduce.input.fileinputformat.split.maxsize"
PER_NODE, PER_RACK = MIN + ".per.node", MIN + ".per.rack"
BLOCK, DELIMITER = "fs.local.block.size", "textinputformat.record.delimiter"
LINES = "mapreduce.input.lineinputformat.linespermap"

both_apis = pytest.mark.parametrize("old", [False, True], ids=["mapreduce", "mapred"])


@pytest.fixture
def draw(request):
    return random.Random(request.node.name)


def ours(name, conf, num_splits=None, *, read=True, blocks=None, **options):
    """What `Oracle.plan` gives, from fastsplit."""
    kind = getattr(fs, name + "InputFormat")
    input = (placed(kind, blocks) if blocks else kind).from_conf(conf, binary=True, **options)
    return [
        Planned(
            [(part.path, part.start, part.length) for part in split.parts],
            list(split.hosts),
            list(input.create_record_reader(split)) if read else [],
        )
        for split in input.get_splits(num_splits)
    ]


def records(plan):
    return [split.records for split in plan]


def joined(plan):
    return [pair for split in plan for pair in split.records]


def text(draw, pieces=(b"\n", b"\r", b"\r\n", b"a", b"bcd", b"\t", b"\xff", b"\xc3\xa9"), most=60):
    """It begins with a letter, so that it is never taken for compressed data."""
    return draw.choice([b"", b"", BOM]) + b"x" + b"".join(draw.choices(pieces, k=draw.randrange(most)))


def files(draw, write, content, most=3):
    contents = [b"" if draw.random() < 0.15 else content() for _ in range(draw.randint(1, most))]
    return [write(data, f"file-{number}") for number, data in enumerate(contents)]


def sizing(draw, old):
    """Settings and `num_splits`. The old API has no maximum."""
    conf = {name: draw.randint(1, most) for name, most in ((MIN, 20), (BLOCK, 60)) if draw.random() < 0.5}
    return (conf, draw.randrange(12)) if old else ({**conf, MAX: draw.randint(-1, 50)}, None)


@both_apis
@pytest.mark.parametrize("delimiter", [None, "|", "\r\n", "ab", "abc", "é"])
def test_text(hadoop, write, draw, old, delimiter):
    pieces = (b"\n", b"\r", b"\r\n", b"a", b"ab", b"abc", b"|", b"\xc3", "é".encode())
    for _ in range(25):
        conf, num_splits = sizing(draw, old)
        conf[INPUT] = ",".join(files(draw, write, lambda: text(draw, pieces)))
        if delimiter:
            conf[DELIMITER] = delimiter
        assert ours("Text", conf, num_splits) == hadoop.plan("Text", conf, num_splits), conf


@both_apis
@pytest.mark.parametrize("data", [BOM, BOM + b"\n", BOM + BOM + b"a\n" + BOM + b"b", b"\n", b"\r\n\n\r", BOM[:2]])
def test_byte_order_marks_and_bare_line_ends(hadoop, write, old, data):
    for size in (1, 2, 3, 4, 100):
        conf, num_splits = {INPUT: write(data), BLOCK: size}, 1 if old else None
        assert ours("Text", conf, num_splits) == hadoop.plan("Text", conf, num_splits), conf


@pytest.mark.parametrize("size", [(11 << 25) // 10, (11 << 25) // 10 + 1, 70 << 20, 5 << 30])
@pytest.mark.parametrize("num_splits", [None, 0, 2, 7])
def test_default_sizes(hadoop, write, size, num_splits):
    conf = {INPUT: write(b"")}
    os.truncate(conf[INPUT], size)
    assert ours("Text", conf, num_splits, read=False) == hadoop.plan("Text", conf, num_splits, read=False)


@pytest.fixture
def tree(write, tmp_path):
    names = "10 9 B a ab a,b é _SUCCESS .hidden"
    for name in [*(f"flat/{name}" for name in names.split()), "deep/x/1", "deep/y/z/2", "deep/_tmp/3", "deep/y/_4"]:
        write(name.encode(), name)
    (tmp_path / "empty").mkdir()
    (tmp_path / "flat/link").symlink_to(tmp_path / "deep/x/1")
    (tmp_path / "flat/broken").symlink_to(tmp_path / "nothing")
    return tmp_path


@both_apis
@pytest.mark.parametrize(
    "paths",
    [
        "@/flat/*",
        "@/flat/?",
        "@/flat/[a-z]*",
        "@/flat/[!a]*",
        "@/flat/[^0-9]",
        "@/flat/a,@/flat/9,@/flat/a",
        r"@/flat/{a\,a\,missing\,B}",
        r"@/{flat/a{b\,}\,deep/x/1}",
        r"@/flat/a\,b",
        "@/deep/*/3",
        "@/deep/_tmp/3",
        "@/empty",
        "file:@/flat/a,file://@/flat/B",
    ],
)
def test_globs_and_lists(hadoop, tree, old, paths):
    conf, num_splits = {"mapred.input.dir": paths.replace("@", str(tree))}, 1 if old else None
    assert ours("Text", conf, num_splits) == hadoop.plan("Text", conf, num_splits)


@both_apis
@pytest.mark.parametrize("folder, recursive", [("flat", False), ("deep", True), ("*", True)])
def test_directories_are_hadoops_but_sorted(hadoop, tree, old, folder, recursive):
    conf = {"root": tree, INPUT: "${root}/" + folder, "mapred.input.dir.recursive": recursive}
    num_splits = 1 if old else None
    assert ours("Text", conf, num_splits) == sorted(hadoop.plan("Text", conf, num_splits))


@pytest.mark.parametrize("path", ["missing", "flat/*.txt", "flat/[a", "flat/{a", "deep"])
def test_both_refuse_bad_paths(hadoop, tree, path):
    conf = {INPUT: f"{tree}/{path}"}
    with pytest.raises(HadoopError):
        hadoop.plan("Text", conf, 1)
    with pytest.raises(fs.FastsplitError):
        ours("Text", conf, 1)


@both_apis
def test_overlong_lines_are_those_that_hadoop_skips(hadoop, write, old):
    path = write(b"".join(b"x" * length + b"\n" for length in [3, 0, 9, 7, 8, 6, 1]))
    for limit in range(2, 12):
        conf, num_splits = {INPUT: path, "mapred.linerecordreader.maxlength": limit}, 1 if old else None
        kept = values(joined(ours("Text", conf, num_splits, on_overlong="skip")))
        assert kept == values(joined(hadoop.plan("Text", conf, num_splits)))


@both_apis
@pytest.mark.parametrize("separator", [None, "a", "c"])
def test_key_value(hadoop, write, draw, old, separator):
    for _ in range(15):
        conf, num_splits = sizing(draw, old)
        conf[INPUT] = ",".join(files(draw, write, lambda: text(draw)))
        if separator:
            conf["key.value.separator.in.input.line"] = separator
        assert ours("KeyValueText", conf, num_splits) == hadoop.plan("KeyValueText", conf, num_splits), conf


@both_apis
def test_nline(hadoop, write, draw, old):
    for _ in range(60):
        conf = {INPUT: ",".join(files(draw, write, lambda: text(draw))), LINES: draw.choice([0, 1, 1, 2, 3, 7, 99])}
        num_splits = 3 if old else None
        expected = [split._replace(hosts=["localhost"]) for split in hadoop.plan("NLine", conf, num_splits)]
        assert ours("NLine", conf, num_splits) == expected, conf


@both_apis
def test_fixed_length(hadoop, write, draw, old):
    for length in [1, 2, 3, 7, 20] * 8:
        conf, num_splits = sizing(draw, old)
        conf[INPUT] = ",".join(files(draw, write, lambda n=length: b"x".ljust(n) + draw.randbytes(n * 9)))
        conf["fixedlengthinputformat.record.length"] = length
        assert ours("FixedLength", conf, num_splits) == hadoop.plan("FixedLength", conf, num_splits), conf


def numbered(draw, count, endings=(b"\n",)):
    return b"".join(
        b"%d %x%b" % (n, draw.getrandbits(draw.randint(1, 160)), draw.choice(endings)) for n in range(count)
    )


@both_apis
@pytest.mark.parametrize("delimiter, endings", [(None, [b"\n"]), (None, [b"\r\n", b"\n"]), ("|", [b"|"])])
@pytest.mark.parametrize("streams", [False, True], ids=["blocks", "streams"])
def test_bzip2_split_by_split(hadoop, write, draw, old, delimiter, endings, streams):
    """Keys are left out: after the first split, Hadoop's depend on the plan."""
    data = numbered(draw, 2000 if streams else 13_000, endings)
    step = 3001 if streams else len(data)
    path = write(b"".join(bz2.compress(data[at : at + step], 1) for at in range(0, len(data), step)), "input.bz2")
    for share in (2, 3) if not streams else (2, 3, 5, 7, 11):
        conf = {INPUT: path, BLOCK: os.path.getsize(path) // share, **({DELIMITER: delimiter} if delimiter else {})}
        plans = [plan("Text", conf, 1 if old else None) for plan in (ours, hadoop.plan)]
        mine, theirs = ([split._replace(records=values(split.records)) for split in plan] for plan in plans)
        assert mine == theirs
        assert len(mine) == share and all(records(mine))


@pytest.mark.parametrize("delimiter", ["<>", "\r"])
def test_bzip2_without_hadoops_doubled_records(hadoop, write, delimiter):
    pieces = [piece.replace(" ", delimiter) for piece in ("a b ", "c d", " e f ")]
    streams = [bz2.compress(piece.encode()) for piece in pieces]
    conf = {INPUT: write(b"".join(streams), "input.bz2"), **({DELIMITER: delimiter} if delimiter == "<>" else {})}
    doubled = False
    for size in range(20, 100):
        conf[MAX] = size
        theirs = values(joined(hadoop.plan("Text", conf)))
        doubled |= len(theirs) > 6
        assert values(joined(ours("Text", conf))) == list(dict.fromkeys(theirs)) == b"a b c d e f".split()
    assert doubled


CODECS = {"gzip": ".gz", "deflate": ".deflate", "snappy": ".snappy", "lz4": ".lz4"}


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("step", [5000, 700_000], ids=["small writes", "a block of several chunks"])
def test_files_that_hadoop_compressed(hadoop, write, draw, codec, step):
    data = BOM + numbered(draw, 600) * 36
    compressed = hadoop.compress(codec, *(data[at : at + step] for at in range(0, len(data), step)))
    conf = {INPUT: write(compressed, "input" + CODECS[codec]), MAX: 100}
    plan = ours("Text", conf)
    assert plan == hadoop.plan("Text", conf)
    assert values(joined(plan)) == data[3:].splitlines()


@pytest.mark.parametrize("codec", [*CODECS, "bzip2"])
def test_hadoops_files_joined_end_to_end(hadoop, write, draw, codec):
    """Hadoop itself stops at the empty block that follows an empty file or a large write."""
    pieces = [b"one\ntw", b"", b"o\n" + numbered(draw, 500) * 25, b"last"]
    path = write(b"".join(hadoop.compress(codec, piece) for piece in pieces), "input" + CODECS.get(codec, ".bz2"))
    assert list(fs.read_lines(path, binary=True)) == b"".join(pieces).splitlines()


@pytest.mark.parametrize("codec", CODECS)
def test_other_formats_on_compressed_files(hadoop, write, codec):
    path = write(hadoop.compress(codec, b"a\tb\n" * 50), "input" + CODECS[codec])
    conf = {INPUT: f"{path},{path}", MAX: 10, "fixedlengthinputformat.record.length": 8}
    for name in ("KeyValueText", "FixedLength", "CombineText"):
        assert ours(name, conf) == hadoop.plan(name, conf)


def scatter(draw, paths, hosts, racks, lengths=(5, 40)):
    """Blocks for each file, with up to three replicas each."""
    rack_of = {f"node{n}.cluster": f"/rack{draw.randrange(racks)}" for n in range(hosts)}
    blocks = {}
    for path in paths:
        blocks[path], offset, size = [], 0, os.path.getsize(path)
        while offset < size:
            replicas = tuple(draw.sample(list(rack_of), draw.randint(1, min(3, hosts))))
            length = min(draw.randint(*lengths), size - offset)
            blocks[path].append(fs.BlockLocation(offset, length, replicas, tuple(map(rack_of.get, replicas))))
            offset += length
    return blocks


def test_hosts_of_the_first_byte(hadoop, write, draw):
    for _ in range(30):
        paths = files(draw, write, lambda: text(draw))
        conf, blocks = {INPUT: ",".join(paths), MAX: draw.randint(1, 70)}, scatter(draw, paths, 6, 3)
        assert ours("Text", conf, blocks=blocks) == hadoop.plan("Text", conf, blocks=blocks)


def test_ranked_hosts(hadoop, write, draw):
    """Hadoop breaks ties by chance, so each host and each rack here holds a different share."""
    compared = 0
    for _ in range(300):
        path = write(b"x" * draw.randint(2000, 6000))
        blocks = scatter(draw, [path], 5, 3, (100, 600))
        conf, num_splits = {INPUT: path}, draw.choice([1, 2, 3, 20])
        plans = (plan("Text", conf, num_splits, read=False, blocks=blocks) for plan in (ours, hadoop.plan))
        for mine, theirs in zip(*plans, strict=True):
            [(_, start, length)] = mine.parts
            spanned = [block for block in blocks[path] if start - block.length < block.offset < start + length]
            if len(spanned) == 1 or not has_ties(spanned, start, start + length):
                assert mine == theirs
                compared += len(spanned) > 1
    assert compared > 100


def has_ties(blocks, start, end):
    def shares(names_of):
        held = {}
        for block in blocks:
            for name in set(names_of(block)):
                held[name] = held.get(name, 0) + min(end, block.offset + block.length) - max(start, block.offset)
        return held

    hosts = [(rack, share) for (rack, _), share in shares(lambda block: zip(block.racks, block.hosts)).items()]
    racks = list(shares(lambda block: block.racks).values())
    return len(set(hosts)) < len(hosts) or len(set(racks)) < len(racks)


def packing(draw):
    """A maximum of 0 is Hadoop's default, no bound."""
    sizes = accumulate(draw.randint(1, 40) for _ in range(3))
    return {
        name: size * (draw.random() < odds)
        for name, size, odds in zip((PER_NODE, PER_RACK, MAX), sizes, (0.5, 0.5, 0.9))
    }


def with_sorted_hosts(plan):
    return [split._replace(hosts=sorted(split.hosts)) for split in plan]


@both_apis
@pytest.mark.parametrize("hosts, racks", [(0, 0), (1, 1), (4, 2), (7, 4), (40, 15)])
def test_combine(hadoop, write, draw, old, hosts, racks):
    for _ in range(30):
        paths = files(draw, write, lambda: text(draw, most=120), most=12)
        paths.insert(1, write(hadoop.compress("gzip", text(draw, most=200)), "unsplittable.gz"))
        conf, num_splits = {INPUT: ",".join(paths), MIN: 50, **packing(draw)}, 3 if old else None
        blocks = scatter(draw, paths, hosts, racks) if hosts else None
        expected = with_sorted_hosts(hadoop.plan("CombineText", conf, num_splits, blocks=blocks))
        assert ours("CombineText", conf, num_splits, blocks=blocks) == expected, conf


def test_combine_with_pools(hadoop, write, draw):
    suffixes = ["1", "11", "4"]
    pools = [lambda path, suffix=suffix: path.endswith(suffix) for suffix in suffixes]
    for _ in range(30):
        paths = files(draw, write, lambda: text(draw), most=16)
        conf, blocks = {INPUT: ",".join(paths), **packing(draw)}, scatter(draw, paths, 6, 3)
        expected = with_sorted_hosts(hadoop.plan("CombineText", conf, blocks=blocks, pools=suffixes))
        assert ours("CombineText", conf, blocks=blocks, pools=pools) == expected, conf


@pytest.mark.parametrize("sizes", [{PER_NODE: 9, MAX: 8}, {PER_RACK: 9, MAX: 8}, {PER_NODE: 9, PER_RACK: 8}])
def test_both_refuse_minimums_out_of_order(hadoop, write, sizes):
    conf = {INPUT: write(b"a\n"), **sizes}
    with pytest.raises(HadoopError, match="Minimum split size"):
        hadoop.plan("CombineText", conf)
    with pytest.raises(fs.ConfigError, match=r"\(9\) is over .* \(8\)"):
        ours("CombineText", conf)
