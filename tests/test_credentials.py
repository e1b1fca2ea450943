"""Credentials reach the server, and nothing that is shown or saved."""

import base64
import json
import logging
import pickle
import traceback
import zipfile
import zlib
from itertools import repeat

import pytest
from fsspec.implementations.memory import MemoryFileSystem

import fastsplit as fs
from fastsplit.storage import urls
from support import command, read, values

pytestmark = pytest.mark.usefixtures("quick_retries")

SECRET = "hunter2"


def with_login(url, login):
    return url.replace("://", f"://{login}@")


def assert_reads_and_hides(input_format, expected, caplog):
    with caplog.at_level(logging.DEBUG, "fastsplit"):
        splits = input_format.get_splits()
        assert values(read(pickle.loads(pickle.dumps(input_format)), splits)) == expected
    shown = [repr(input_format), input_format.list_status(), splits, [*map(str, splits)], pickle.dumps(splits)]
    assert SECRET not in f"{shown} {json.dumps([split.to_dict() for split in splits])} {caplog.text}"


def assert_fails_and_hides(action, kind=fs.FastsplitError):
    with pytest.raises(kind) as caught:
        action()
    error = caught.value
    assert error.__cause__ is None and error.__context__ is None
    assert SECRET not in f"{error!r} {pickle.dumps(error)} {traceback.format_exception(error)}"
    return error


@pytest.mark.parametrize(("login", "sent"), [(f"me:{SECRET}%40", f"me:{SECRET}@"), (SECRET, f"{SECRET}:")])
def test_a_login_in_a_url(web, caplog, login, sent):
    web.authorization = "Basic " + base64.b64encode(sent.encode()).decode()
    web.put("d/a", b"line\n")
    input_format = fs.TextInputFormat(with_login(f"{web.url}/d/*", login))
    assert_reads_and_hides(input_format, ["line"], caplog)
    web.authorization = "another"
    assert_fails_and_hides(input_format.get_splits, fs.InputPermissionError)


def test_two_logins_for_one_host(web):
    inputs = [with_login(web.url, f"{user}:{SECRET}") for user in ("me", "you")]
    assert_fails_and_hides(lambda: fs.TextInputFormat(inputs), fs.ConfigError)


def test_a_signed_url_is_sent_as_it_stands_and_keeps_its_suffix(web, caplog):
    web.query = f"Credential=me%2F2023&Signature={SECRET}%7E*[]"
    input_format = fs.TextInputFormat(f"{web.put('a.deflate', zlib.compress(b'line'))}?{web.query}")
    assert_reads_and_hides(input_format, ["line"], caplog)
    with pytest.raises(fs.ConfigError, match="given the full URL"):
        list(fs.LineRecordReader(input_format.get_splits()[0]))


def test_urls_that_differ_only_in_their_queries(web):
    input_format = fs.TextInputFormat([web.put("get?id=1", b"one"), web.put("get?id=2", b"two")])
    splits = input_format.get_splits()
    assert len({split.id for split in splits}) == 2
    assert values(read(input_format, splits)) == ["one", "two"]


def test_s3_keys(s3, caplog):
    url = s3.put("a", b"line\n")
    for path, options in [(url, {"key": "me", "secret": SECRET}), (with_login(url, f"me:a/{SECRET}"), {})]:
        assert_reads_and_hides(fs.TextInputFormat(path, storage_options=s3.options | options), ["line"], caplog)
        assert_fails_and_hides(fs.TextInputFormat(path + "x", storage_options=s3.options | options).get_splits)


def test_a_login_further_down_a_chain(web, tmp_path, caplog):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a", b"line\n")
    url = with_login(web.put("a.zip", (tmp_path / "a.zip").read_bytes()), f"me:{SECRET}")
    assert_reads_and_hides(fs.TextInputFormat(f"zip://a::{url}"), ["line"], caplog)
    assert_fails_and_hides(fs.TextInputFormat(f"zip://a::{url}x").get_splits)


def test_a_delegation_token(hdfs, caplog):
    input_format = fs.TextInputFormat(hdfs.put("a", b"line\n"), storage_options={"token": SECRET})
    assert_reads_and_hides(input_format, ["line"], caplog)
    assert f"delegation={SECRET}" in hdfs.requests[-1]
    hdfs.statuses = repeat(502)
    assert_fails_and_hides(input_format.get_splits)


def test_errors_that_quote_the_url(web):
    url = f"{with_login(web.put('a', b'line'), f'me:{SECRET}')}?token={SECRET}"
    web.serve = lambda handler, path, query: handler.answer(302, b"", {"Location": handler.path})
    assert "TooManyRedirects" in str(assert_fails_and_hides(fs.TextInputFormat(url).get_splits))


def test_errors_that_quote_the_options(monkeypatch):
    def info(self, path):
        raise OSError(f"refused: {self.storage_options}")

    monkeypatch.setattr(MemoryFileSystem, "info", info)
    options = {"account": {"headers": [f"Bearer {SECRET}"]}, "host": "somewhere"}
    error = assert_fails_and_hides(fs.TextInputFormat("memory://a", storage_options=options).get_splits)
    assert "somewhere" in str(error)


def test_a_saved_run(s3, web, tmp_path):
    signed = f"{with_login(web.put('a', b'line'), f'me:{SECRET}')}?token={SECRET}"
    options = {"s3": {**s3.options, "key": "me", "secret": SECRET}}
    input_format = fs.TextInputFormat([signed, s3.put("a", b"1\n2\n")], storage_options=options)
    assert sum(input_format.map_splits(lambda reader: reader.count(), workers=2, output_dir=tmp_path)) == 3
    saved = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"s3://bucket/a" in saved and SECRET.encode() not in saved


def test_the_commands_plan(web):
    url = f"{with_login(web.put('a', b'line'), f'me:{SECRET}')}?token={SECRET}"
    result = command("splits", "--json", url)
    assert len(json.loads(result.stdout)) == 1 and SECRET.encode() not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sftp://me:p@ss@host:22/a@b", "sftp://host:22/a@b"),
        ("sftp://me:p#ss@host/a", "sftp://host/a"),
        ("https://me:p?ss@host/a", "https://host/a"),
        ("s3://key:/secret@bucket/a", "s3://bucket/a"),
        ("s3a://key:12/secret@bucket/a:b@c", "s3a://bucket/a:b@c"),
        ("abfs://container@account/a", "abfs://container@account/a"),
        ("HTTPS://host:8080/a@b#part", "https://host:8080/a@b"),
        ("http://[::1]:80/a@b", "http://[::1]:80/a@b"),
        ("gs://bucket/a::b?", "gs://bucket/a::b?"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert str(urls.parse(url)) == str(urls.parse(shown)) == shown
