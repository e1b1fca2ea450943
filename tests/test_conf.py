"""`from_conf`. The tests in hadoop/ check that Hadoop takes the same settings the same way."""

import pytest

import fastsplit as fs
from fastsplit.formats.conf import options_from

FILES = "mapreduce.input.fileinputformat."


def options(conf, kind=fs.TextInputFormat, **given):
    return options_from({"mapred.input.dir": "in", **conf}, kind.__mro__, True, given)


@pytest.mark.parametrize(
    "new, old, text, option, value",
    [
        (FILES + "split.minsize", "mapred.min.split.size", " 0x64 ", "min_split_size", 100),
        (FILES + "split.maxsize", "mapred.max.split.size", 7, "max_split_size", 7),
        (FILES + "split.minsize.per.node", "mapred.min.split.size.per.node", "010", "min_split_size_per_node", 10),
        (FILES + "split.minsize.per.rack", "mapred.min.split.size.per.rack", "-1", "min_split_size_per_rack", 0),
        (FILES + "input.dir.recursive", "mapred.input.dir.recursive", "TRUE", "recursive", True),
    ],
)
def test_old_and_new_names(new, old, text, option, value):
    for names in ([new], [old], [new, old]):
        combined = fs.CombineTextInputFormat.from_conf({FILES + "inputdir": "in", **dict.fromkeys(names, text)})
        assert getattr(combined, option) == value


@pytest.mark.parametrize(
    "kind, given, expected",
    [
        (fs.TextInputFormat, {}, ["a=1", "b=2"]),
        (fs.KeyValueTextInputFormat, {}, ["1", "2"]),
        (fs.NLineInputFormat, {}, ["a=1", "b=2"]),
        (fs.FixedLengthInputFormat, {}, [b"a=1\n", b"b=2\n"]),
        (fs.CsvInputFormat, {"sep": "="}, ["b=2"]),
        (fs.MultiLineInputFormat, {"record_start": "a"}, ["a=1\nb=2"]),
        (fs.CombineTextInputFormat, {"binary": True}, [b"a=1", b"b=2"]),
        (fs.WholeFileInputFormat, {}, ["a=1\nb=2\n"]),
    ],
)
def test_every_format_takes_what_is_its_own_from_a_jobs_settings(write, kind, given, expected):
    conf = {
        "mapred.input.dir": write(b"a=1\nb=2\n"),
        "mapred.line.input.format.linespermap": "2",
        "mapred.min.split.size.per.node": "1",
        "key.value.separator.in.input.line": "=",
        "fixedlengthinputformat.record.length": "4",
        FILES + "list-status.num-threads": "8",
        FILES + "input.dir.nonrecursive.ignore.subdirs": "false",
        "mapreduce.job.inputformat.class": "org.apache.hadoop.mapreduce.lib.input." + kind.__name__,
        "io.compression.codecs": "org.apache.hadoop.io.compress.BZip2Codec, org.apache.hadoop.io.compress.DefaultCodec",
        "fs.defaultFS": "file:///",
        "mapreduce.job.reduces": 3.0,
        "hadoop.tmp.dir": "/tmp/hadoop-${user.name}",
    }
    input = kind.from_conf(conf, **given)
    assert (list(input.values()), len(input.get_splits())) == (expected, 1)


@pytest.mark.parametrize(
    "text, paths",
    [
        ("a, b", ["a", " b"]),
        ("a/{b,c{d,e}},f", ["a/{b,c{d,e}}", "f"]),
        (r"a\,b,c\\,\[d", ["a,b", "c\\", r"\[d"]),
        ("file:/a,file:///b,s3://c/d", ["/a", "/b", "s3://c/d"]),
        ("${root}/a,${env.PLACE}", ["/data/2023/a", "there"]),
    ],
)
def test_input_paths(monkeypatch, text, paths):
    monkeypatch.setenv("PLACE", "there")
    assert options({"mapred.input.dir": text, "root": "/data/${year}", "year": 2023}) == {"paths": paths}


def test_paths_with_no_scheme_are_on_the_default_store():
    conf = {"fs.default.name": "hdfs://master:8020/", "fs.local.block.size": 5}
    assert options({**conf, "mapred.input.dir": "/logs"}) == {"paths": ["hdfs://master:8020/logs"]}
    assert options({**conf, "mapred.input.dir": "file:/logs"}) == {"paths": ["/logs"], "block_size": 5}


def test_keywords_prevail():
    conf = {"mapred.max.split.size": "1k", "mapred.input.pathFilter.class": "org.example.Logs"}
    given = {"paths": "elsewhere", "max_split_size": "1KiB", "path_filter": bool}
    assert options(conf, **given) == given


def test_a_line_over_the_limit_raises(write):
    conf = {"mapred.input.dir": write(b"a\nbcd\n"), "mapreduce.input.linerecordreader.line.maxlength": 4}
    with pytest.raises(fs.RecordTooLongError):
        list(fs.TextInputFormat.from_conf(conf).values())


@pytest.mark.parametrize(
    "name, value",
    [
        ("mapreduce.input.pathFilter.class", "org.example.Logs"),
        ("mapreduce.input.multipleinputs.dir.formats", "/a;org.example.Format"),
        (FILES + "input.dir.nonrecursive.ignore.subdirs", True),
        (FILES + "split.maxSize", 1),
        (FILES + "inputdir", "another"),
        ("mapred.input.dir", "a,,b"),
        ("mapred.input.dir", ["a"]),
        ("mapred.input.dir", "${mapred.input.dir}"),
        ("mapred.input.dir", "/user/${user.name}"),
        ("mapred.input.dir.recursive", "yes"),
        ("mapred.min.split.size", "1k"),
        ("mapred.input.format.class", "org.apache.hadoop.mapred.SequenceFileInputFormat"),
        ("io.compression.codecs", "org.example.Rot13Codec"),
        ("mapreduce.input.linerecordreader.line.maxlength", 0),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_named(name, value):
    with pytest.raises(fs.ConfigError, match=name):
        fs.TextInputFormat.from_conf({"mapred.input.dir": "in", name: value})


@pytest.mark.parametrize(
    "kind, conf, message",
    [
        (fs.TextInputFormat, {}, "inputdir is not set"),
        (fs.TextInputFormat, "job.xml", "expected a mapping"),
        (fs.TextInputFormat, {"mapred.input.dir": "in", "fs.defaultFS": "hdfs://master"}, "Give a whole URL"),
        (fs.TextInputFormat, {"mapred.input.dir": "in", "textinputformat.record.delimiter": ""}, "not be empty"),
        (fs.CsvInputFormat, {"mapred.input.dir": "in", "textinputformat.record.delimiter": "|"}, "does not apply"),
        (fs.FixedLengthInputFormat, {"mapred.input.dir": "in"}, "record.length is not set"),
    ],
)
def test_other_bad_settings(kind, conf, message):
    with pytest.raises(fs.ConfigError, match=message):
        kind.from_conf(conf)
