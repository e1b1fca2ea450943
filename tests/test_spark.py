"""RDDs and DataFrames give each record once, in order."""

import runpy
from pathlib import Path

import pytest

import fastsplit as fs
from compressed import log_lines
from engines import spark_session
from fastsplit.integrations.spark import to_dataframe, to_rdd
from samples import sample

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pyspark")

TEXT = log_lines(20_000)


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


def test_an_rdd_has_a_partition_for_each_split(spark, tmp_path):
    table = sample(tmp_path, "csv", "zstd", max_split_size=2500)
    expected = [list(table.create_record_reader(split)) for split in table.get_splits()]
    assert len(expected) > 3
    assert to_rdd(spark.sparkContext, table, keys=True).glom().collect() == expected


def test_lines_are_those_of_sparks_own_readers(spark, write):
    path = write(TEXT + "\r\nCR\ré\n\nlast".encode())
    text = fs.TextInputFormat(path)
    rdd, frame = to_rdd(spark.sparkContext, text, num_splits=3), to_dataframe(spark, text, num_splits=3)
    assert rdd.collect() == spark.sparkContext.textFile(path).collect()
    theirs = spark.read.text(path)
    assert (frame.schema, frame.collect()) == (theirs.schema, theirs.collect())
    assert rdd.getNumPartitions() == frame.rdd.getNumPartitions() == 3


def test_a_dataframe_has_the_columns_of_to_arrow(spark, tmp_path):
    pairs = sample(tmp_path, "keyvalue", "bgzf", max_split_size=4000, binary=True)
    frame = to_dataframe(spark, pairs, path=True, position=True)
    assert frame.dtypes == [("value", "binary"), ("key", "binary"), ("path", "string"), ("position", "bigint")]
    assert [row.asDict() for row in frame.collect()] == pairs.to_arrow(path=True, position=True).read_all().to_pylist()


def test_no_input(spark, tmp_path):
    nothing = fs.TextInputFormat(tmp_path)
    assert to_rdd(spark.sparkContext, nothing).collect() == to_dataframe(spark, nothing).collect() == []


def test_workers_read_from_s3(spark, s3):
    input_format = fs.TextInputFormat(s3.put("a", TEXT), binary=True, storage_options=s3.options)
    assert to_rdd(spark.sparkContext, input_format, num_splits=4).collect() == TEXT.splitlines()


def test_a_changed_file_fails_the_job(spark, write):
    text = fs.TextInputFormat(write(b"old\n"))
    lazy = to_rdd(spark.sparkContext, text), to_dataframe(spark, text)
    write(b"another\n")
    for records in lazy:
        with pytest.raises(Exception, match="FileChangedError"):
            records.collect()


def test_the_example(spark, write, monkeypatch, capsys):
    path = write(b"INFO\nERROR one\nERROR two\n")
    monkeypatch.setattr("sys.argv", ["", path])
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "spark_errors.py"))  # It finds the open session.
    assert capsys.readouterr().out == f"2\n{path} 2\n"
